//! Running one command in a session, from taking its seat to its exit status.

mod ceilings;
mod diagnostics;
mod environment;
pub mod hold;
mod hooks;
mod offender;
mod others;
mod relays;
mod signals;

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use paddock_base::Trace;
use paddock_base::text::shorten;
use paddock_gateway::Uplink;
use paddock_policy::settings::LogLevel;
use paddock_sandbox::{Broker, Event, Launch, Stream, Terminal, Tree, procfs};
use paddock_store::audit;
use paddock_store::seats;
use paddock_sys::signal;
use paddock_terminal::PrivateTerminal;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::ceilings::Ceilings;
pub use self::diagnostics::start as start_diagnostics;
use self::environment::Environment;
pub use self::others::{Member, is_stopped, kill, processes, reload_all, reload_canaries};
use crate::audit::Summary;
use crate::editor;
use crate::inspect::HostFacts;
use crate::private::Folders;
use crate::session::{self, Mode, Session};
use crate::setup::{Setup, extra_roots};

/// The exit status for Paddock's own failures.
pub const FAILURE: i32 = 125;
/// The exit status of a session that has run out of time.
pub const TIMED_OUT: i32 = 124;
/// A command that is over within this time needs no further threads.
const BRIEF: Timespec = Timespec { tv_sec: 0, tv_nsec: 4_000_000 };

/// How a session ended.
pub struct Ended {
    /// The session's id.
    pub id: String,
    /// The command's exit status.
    pub status: i32,
    /// What it did.
    pub summary: Summary,
}

/// Runs the command of `setup`. The process must not have a second thread yet.
pub fn run(mut setup: Setup, mode: Mode) -> Result<Ended> {
    if mode.observe && setup.is_binding {
        let whose = if setup.bundle.is_some() { "your fleet's" } else { "this machine's" };
        bail!("--observe would switch off {whose} policy; leave it out");
    }
    let command = environment::command(&mut setup);
    let about = session::describe(&setup);
    diagnostics::start(setup.engine.settings(), &setup.dirs, &about.id);
    // Whoever sees the seat may send a signal at once.
    let mask = signal::Mask::EXTERNAL.install()?;
    let mut seat = Some(take_seat(&setup, &about)?);
    print_notices(&setup, &about);

    let facts = HostFacts::new(&mut setup)?;
    facts.private.as_ref().map(Folders::cover).transpose()?;
    let uplink = Uplink::new(extra_roots(&setup.engine));
    let Environment { variables, withheld, replaced } =
        Environment::build(&setup, &facts, &about.id, &uplink.authority_pin()?);
    let has_editor =
        setup.request.for_editor || editor::is_meant_for_editor(&setup.request.command);
    let mut streams = has_editor.then(editor::Streams::interpose).transpose()?;
    let mut private = PrivateTerminal::open().context("cannot open a terminal for the session")?;
    let slave = private.as_ref().map(|private| private.slave().try_clone_to_owned()).transpose()?;
    let terminal = slave.as_ref().zip(private.as_ref());
    let terminal = terminal
        .map(|(slave, private)| Terminal { slave: slave.as_fd(), replaces: private.replaces() });
    let places = setup.engine.places();
    let floor = &match &facts.private {
        _ if mode.observe => vec!["/".into()],
        Some(folders) => folders.with_overlaid(facts.floor(places), places),
        None => facts.floor(places).to_vec(),
    };
    let fork = setup.request.entered.as_ref().map(|entered| entered.fork.clone());
    let port_seed = fork.as_ref().map(|fork| {
        u64::from_str_radix(&paddock_store::name_for(&fork.path()), 16).unwrap_or_default()
    });
    let mut tree =
        Launch { command: &command, environment: &variables, floor, mask, terminal, port_seed }
            .start(|| drop((seat.take(), private.take(), streams.take())))?;

    // While the agent's process builds its walls.
    let session = Session::begin(setup, facts, uplink, &about, mode)?;
    session.decisions.audit.tally(|summary| {
        summary.withheld = withheld;
        summary.placeholders = replaced;
        summary.fork = fork.map(|fork| fork.name);
    });
    let is_replaced = private.as_ref().is_some_and(|private| private.replaces()[2]);
    let errors =
        slave.as_ref().filter(|_| is_replaced).map_or(rustix::stdio::stderr(), AsFd::as_fd);
    let errors = errors.try_clone_to_owned().ok().and_then(Stream::new);
    *session.decisions.teller.stream.lock() = errors.map(Arc::new);
    if let Some(streams) = streams {
        let editor = streams.relay(Arc::clone(&session.decisions))?;
        session.screen.editor.get_or_init(|| editor);
    }
    let event = serve(&session, &mut tree, private, slave.as_ref().map(AsFd::as_fd));
    drop((slave, session.decisions.teller.stream.lock().take()));
    if let Some(editor) = session.screen.editor.get() {
        editor.finish();
    }
    finish(session, event)
}

fn print_notices(setup: &Setup, about: &audit::SessionInfo) {
    if setup.engine.settings().general.log_level < LogLevel::Info {
        return;
    }
    let homeless =
        "no workspace here, since / and the home folder never are one; writes will be asked about";
    let homeless = setup.engine.places().site().workspace.is_none().then_some(homeless);
    let company = company(setup, about);
    for notice in setup.notices.iter().chain(&company).map(String::as_str).chain(homeless) {
        paddock_base::notice(notice);
    }
}

/// Says so if another session works on the same files.
fn company(setup: &Setup, about: &audit::SessionInfo) -> Option<String> {
    let running = seats::list(&setup.dirs.state).or_trace("listing sessions")?;
    let other =
        running.iter().find(|seat| seat.workspace == about.workspace && seat.id != about.id)?;
    (!about.workspace.is_empty()).then(|| {
        format!(
            "session {} ({}) is working on these files too; `--fork NAME` gives a session a copy of its own",
            other.id,
            shorten(&other.command, 40)
        )
    })
}

fn take_seat(setup: &Setup, about: &audit::SessionInfo) -> Result<seats::Seat> {
    let limit = setup.engine.settings().supervisor.max_concurrent_sessions.into();
    seats::take(&setup.dirs.state, limit, about).map_err(session::coded)
}

/// Serves the tree's calls until it has ended.
fn serve(
    session: &Session,
    tree: &mut Tree,
    private: Option<PrivateTerminal>,
    slave: Option<BorrowedFd>,
) -> Result<Event> {
    let listener = tree.listener()?;
    session.decisions.facts.processes.start(tree.keeper(), tree.agent());
    let mut ceilings = Ceilings::new(&session.decisions, tree);
    if let Some(private) = private {
        session.screen.attach(private.start()?);
    }
    let broker = Broker::start(tree, listener, hooks::new(session), slave)?;
    session.decisions.adaptation.broker.get_or_init(|| Arc::downgrade(&broker));
    let mut news = [PollFd::new(tree, PollFlags::IN)];
    let has_ended = poll(&mut news, Some(&BRIEF)) == Ok(1) && procfs::stat(tree.agent()).is_err();
    if !has_ended {
        broker.start_watch()?;
        session.start_flushing()?;
    }
    let event = signals::relay(session, tree, &broker, &mut ceilings)?;
    ceilings.tell_of_kills();
    drop(broker.quiesce());
    broker.remove_ipc_objects();
    if matches!(event, Event::Exited(_)) && !session.has_timed_out() {
        signals::await_answers(tree, &broker)?;
    }
    Ok(event)
}

fn finish(session: Session, event: Result<Event>) -> Result<Ended> {
    session.decisions.questions.close();
    match (session.screen.terminal(), &event) {
        (Some(terminal), Ok(Event::Exited(_))) => terminal.finish(),
        (Some(terminal), _) => terminal.finish_and_tidy(),
        (None, _) => {}
    }
    let status = match event {
        Ok(_) if session.has_timed_out() => TIMED_OUT,
        Ok(Event::Exited(code)) => code,
        Ok(Event::Killed(number)) => 128 + number,
        _ => FAILURE,
    };
    let summary = session.end(status);
    let id = session.id.clone();
    // The process is about to exit, and freeing the rules one by one would only delay that.
    std::mem::forget(session);
    if event? == Event::Lost {
        bail!("the session's keeper was killed, so the session has been ended");
    }
    let incomplete =
        || format!("the command ended with status {status}, but its record is incomplete");
    Ok(Ended { id, status, summary: summary.with_context(incomplete)? })
}
