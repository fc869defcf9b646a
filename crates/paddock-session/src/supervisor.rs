//! Running one command in a session, from taking its seat to its exit status.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use paddock_policy::settings::LogLevel;
use paddock_sandbox::{Broker, Event, Launch, Terminal, Tree, procfs};
use paddock_store::audit::{self, Severity};
use paddock_store::seats::{self, SeatInfo};
use paddock_sys::signal;
use paddock_terminal::{PrivateTerminal, Relay};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

use crate::environment::{self, Environment};
use crate::hold::{self, Served};
use crate::machine::Machine;
use crate::private::Folders;
use crate::{Dirs, Mode, Session, Setup, Summary, session};

/// The exit status for Paddock's own failures.
pub const FAILURE: i32 = 125;
/// Real-time signals that other Paddock commands send to a supervisor.
const KILL: i32 = 60;
const RELOAD: i32 = 61;
const NEW_CANARIES: i32 = 62;
/// How long the agent has to act on SIGTERM or SIGHUP.
const GRACE: Duration = Duration::from_secs(10);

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
    if mode.observe && setup.bundle.is_some() {
        bail!("--observe would switch off your fleet's policy; leave it out");
    }
    let command = environment::command(&mut setup);
    let (settings, places) = (setup.engine.settings(), setup.engine.places());
    if settings.general.log_level >= LogLevel::Info {
        let homeless = "no workspace here, since / and the home folder never are one; writes will be asked about";
        let notices = setup
            .notices
            .iter()
            .map(String::as_str)
            .chain(places.site().workspace.is_none().then_some(homeless));
        notices.for_each(|notice| eprintln!("paddock: {}", paddock_base::text::escape(notice)));
    }
    let about = audit::Session { id: audit::new_session_id(), ..session::describe(&setup) };
    let audit::Session { id, workspace, command: shown, profile, started, pid } = about.clone();
    let limit = settings.supervisor.max_concurrent_sessions.into();
    // Whoever sees the seat may send a signal at once.
    let mask = signal::Mask::EXTERNAL.install()?;
    let mut seat = Some(
        seats::take(
            &setup.dirs.state,
            limit,
            &SeatInfo { id, pid, workspace, command: shown, profile, started },
        )
        .map_err(session::coded)?,
    );

    let mut machine = Machine::new(&setup)?;
    machine.private = setup.private.take();
    machine.private.as_ref().map(Folders::cover).transpose()?;
    let Environment { variables, withheld, replaced } =
        Environment::build(&setup, &machine, &about.id);
    let mut private = PrivateTerminal::open().context("cannot open a terminal for the session")?;
    let slave = private
        .as_ref()
        .map(|own| own.slave().try_clone_to_owned().map(|fd| (fd, own.replaces())))
        .transpose()?;
    let terminal = slave
        .as_ref()
        .map(|(slave, replaces)| Terminal { slave: slave.as_fd(), replaces: *replaces });
    let floor = if mode.observe { &["/".into()] } else { places.floor() };
    let mut tree = Launch { command: &command, environment: &variables, floor, mask, terminal }
        .start(|| drop((seat.take(), private.take())))?;

    // While the agent's process builds its walls.
    let session = Session::begin(setup, machine, &about, mode)?;
    *session.summary.lock() = Summary { withheld, placeholders: replaced, ..Summary::default() };
    let serve = || -> Result<_> {
        let listener = tree.listener()?;
        session.machine.keeper.store(tree.keeper(), Relaxed);
        session.machine.agent.store(tree.agent(), Relaxed);
        private.map(PrivateTerminal::start).transpose()?.map(|relay| session.terminal.set(relay));
        let broker = Broker::start(
            &tree,
            listener,
            Arc::clone(&session) as _,
            terminal.map(|terminal| terminal.slave),
        )?;
        // A command that is over at once needs neither of these threads.
        let mut news = [PollFd::new(&tree, PollFlags::IN)];
        let has_ended =
            poll(&mut news, Some(&BRIEF)) == Ok(1) && procfs::stat(tree.agent()).is_err();
        if !has_ended {
            broker.start_watch().and(session.start_recorder())?;
        }
        let event = supervise(&session, &tree, &broker)?;
        drop(broker.quiesce());
        Ok(event)
    };
    let event = { serve }();
    drop(slave);
    session.close_reviews();
    if let Some(terminal) = session.terminal.get() {
        if matches!(event, Ok(Event::Exited(_))) {
            terminal.finish()
        } else {
            terminal.finish_and_tidy()
        }
    }
    let status = match event {
        Ok(Event::Exited(code)) => code,
        Ok(Event::Killed(number)) => 128 + number,
        _ => FAILURE,
    };
    let summary = session.end(status);
    // The process is about to exit, and freeing the rules one by one would only delay that.
    std::mem::forget(session);
    if event? == Event::Lost {
        bail!("the session's keeper was killed, so the session has been ended");
    }
    Ok(Ended {
        id: about.id,
        status,
        summary: summary.with_context(|| {
            format!("the command ended with status {status}, but its record is incomplete")
        })?,
    })
}

/// Passes signals on and mirrors job control, until the tree has ended.
fn supervise(session: &Session, tree: &Tree, broker: &Arc<Broker>) -> Result<Event> {
    let terminal = session.terminal.get();
    let (mut deadline, mut may_stop) = (None::<Instant>, terminal.is_some());
    loop {
        let mut ready =
            [PollFd::new(tree, PollFlags::IN), PollFd::new(tree.signals(), PollFlags::IN)];
        let patience = deadline
            .and_then(|at| Timespec::try_from(at.saturating_duration_since(Instant::now())).ok());
        if rustix::io::retry_on_intr(|| poll(&mut ready, patience.as_ref()))? == 0 {
            deadline = None;
            tree.end();
        } else if ready[1].revents().is_empty() {
            match tree.next() {
                // Without a terminal, a stop that nobody outside asked for would only stall the broker.
                Event::Stopped if !may_stop => {}
                Event::Stopped => {
                    may_stop = terminal.is_some();
                    terminal.inspect(|terminal| terminal.suspend());
                    signal::stop_self()?;
                }
                ended => return Ok(ended),
            }
        } else {
            let received = tree.signals().next()?;
            match received.number {
                // These are about the supervisor's own children, pipes and leases.
                libc::SIGCHLD | libc::SIGPIPE | libc::SIGIO | libc::SIGURG | libc::SIGXFSZ => {}
                libc::SIGWINCH if terminal.is_some() => terminal.map_or((), Relay::resize),
                // An undo wakes a stopped supervisor, which then stops again.
                libc::SIGCONT | hold::SIGNAL => match hold::serve(session, tree, broker) {
                    Served::ReleasedStopped => signal::stop_self()?,
                    _ if received.number == hold::SIGNAL => {}
                    Served::Released | Served::NobodyAsked => {
                        terminal.inspect(|terminal| terminal.resume());
                        tree.signal(libc::SIGCONT, true);
                    }
                },
                KILL => {
                    session.record_event(
                        "session_killed",
                        Severity::High,
                        "the user ended the session",
                    );
                    tree.end();
                }
                RELOAD => session.end_unless(session.refresh(), tree),
                NEW_CANARIES => {
                    let planted = session::planted(&session.machine.dirs.state);
                    session
                        .end_unless(planted.map(|all| session.state.write().canaries = all), tree);
                }
                number => {
                    let name = [(libc::SIGTERM, "SIGTERM"), (libc::SIGINT, "SIGINT")]
                        .into_iter()
                        .find(|(own, _)| *own == number);
                    name.inspect(|(_, name)| {
                        session.record_event(
                            "shutdown_signal_received",
                            Severity::High,
                            &format!("the supervisor received {name}"),
                        )
                    });
                    if matches!(number, libc::SIGTERM | libc::SIGHUP) {
                        deadline.get_or_insert(Instant::now() + GRACE);
                    }
                    may_stop |= number == libc::SIGTSTP;
                    tree.signal(
                        number,
                        received.from_terminal || matches!(number, libc::SIGTSTP | libc::SIGHUP),
                    );
                }
            }
        }
    }
}

impl Session {
    /// False for the stand-alone proxy.
    pub(crate) fn has_processes(&self) -> bool {
        self.machine.keeper.load(Relaxed) != 0
    }

    /// Ends the session's tree, if it has one.
    pub(crate) fn terminate(&self) {
        if self.has_processes() {
            let _ = signal::send(std::process::id() as i32, KILL);
        }
    }

    /// Reads the settings again. Programs can still run only from the folders granted at the start.
    pub fn refresh(&self) -> Result<()> {
        let setup = Setup::load(self.machine.dirs.clone(), self.request.clone())?;
        self.observes.fetch_and(setup.bundle.is_none(), Relaxed);
        *self.engine.write() = Arc::new(setup.engine);
        self.record_event("policy_reloaded", Severity::Low, "the session took up new rules");
        Ok(())
    }

    fn end_unless(&self, taken_up: Result<()>, tree: &Tree) {
        if let Err(error) = taken_up {
            self.record_event(
                "session_killed",
                Severity::High,
                &format!("new rules could not be taken up: {error:#}"),
            );
            tree.end();
        }
    }
}

/// One process of a running session.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Member {
    /// Its id.
    pub pid: i32,
    /// How many parents it has within the session.
    pub depth: usize,
    /// Its command line, redacted. The process chooses this text.
    pub command: String,
}

/// The processes of a running session, each parent before its children.
pub fn processes(seat: &SeatInfo) -> Vec<Member> {
    let is_keeper = |pid: &i32| procfs::stat(*pid).is_ok_and(|stat| stat.name == "keeper");
    let below =
        |pid, depth| procfs::children(pid).into_iter().rev().map(move |child| (child, depth));
    let keeper = procfs::children(seat.pid as i32).into_iter().find(is_keeper);
    let (mut members, mut rest): (_, Vec<_>) =
        (Vec::new(), keeper.into_iter().flat_map(|keeper| below(keeper, 0)).collect());
    while let Some((pid, depth)) = rest.pop().filter(|_| members.len() < 2000) {
        let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        let mut words: Vec<_> = line
            .split(|&byte| byte == 0)
            .map(|word| String::from_utf8_lossy(word).into_owned())
            .collect();
        paddock_secrets::redact_args(&mut words);
        members.push(Member {
            pid,
            depth,
            command: paddock_base::text::shorten(words.join(" ").trim(), 300).into_owned(),
        });
        rest.extend(below(pid, depth + 1));
    }
    members
}

/// The kill switch. Returns once the session has ended.
pub fn kill(dirs: &Dirs, seat: &SeatInfo) -> Result<()> {
    let Some(supervisor) = find(dirs, seat)? else { return Ok(()) };
    // A supervisor that is stopped or stuck is killed, and its keeper then ends the tree.
    for (number, nanoseconds) in
        [(KILL, 0), (libc::SIGCONT, 800_000_000), (libc::SIGKILL, 999_000_000)]
    {
        let sent = signal::send_by_pidfd(supervisor.as_fd(), number);
        if sent.is_err()
            || poll(
                &mut [PollFd::new(&supervisor, PollFlags::IN)],
                Some(&Timespec { tv_sec: 0, tv_nsec: nanoseconds }),
            )? > 0
        {
            break;
        }
    }
    Ok(())
}

/// Has every running session read its settings again.
pub fn reload_all(dirs: &Dirs) -> Result<()> {
    tell_all(dirs, RELOAD)
}

/// Has every running session watch the canaries as they are now.
pub fn reload_canaries(dirs: &Dirs) -> Result<()> {
    tell_all(dirs, NEW_CANARIES)
}

fn tell_all(dirs: &Dirs, number: i32) -> Result<()> {
    for seat in seats::list(&dirs.state)? {
        find(dirs, &seat)?.map(|supervisor| signal::send_by_pidfd(supervisor.as_fd(), number));
    }
    Ok(())
}

/// The supervisor that holds `seat`. The seat is checked again, since a process id can be reused.
pub(crate) fn find(dirs: &Dirs, seat: &SeatInfo) -> Result<Option<std::os::fd::OwnedFd>> {
    let supervisor =
        Pid::from_raw(seat.pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    let is_held =
        seats::list(&dirs.state)?.iter().any(|own| own.id == seat.id && own.pid == seat.pid);
    Ok(supervisor.filter(|_| is_held))
}
