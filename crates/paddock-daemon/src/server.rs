//! The daemon's life: how it starts, and how it stops.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread::Builder;
use std::time::Duration;

use anyhow::{Context, Result};
use paddock_base::Trace;
use paddock_session::{Dirs, fleet, supervisor};
use paddock_store::memory::StateDb;
use paddock_sys::signal::{Mask, Signals};
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::watch;

use crate::listener::Listener;
use crate::presence::{self, Presence};
use crate::rules::{Current, Rules};
use crate::secret::new_secret;
use crate::state::{Daemon, guard::Guard, proxy::Proxy};
use crate::{api, proxy, upkeep};

/// Enough for both listeners at their limits, with a connection upstream for each client.
const MIN_DESCRIPTORS: u64 = 4096;

/// Runs the daemon until it is told to stop. The process must not have a second thread yet.
pub fn serve(dirs: Dirs) -> Result<()> {
    Mask::EXTERNAL.install()?;
    let signals = Signals::open()?;
    let mut presence = Presence::claim(&dirs)?;
    std::env::set_current_dir(&dirs.home)?;
    raise_descriptor_limit()?;

    // A machine that fails closed has no rules until its first pull.
    let rules = Rules::load(&dirs).or_else(|error| {
        fleet::pull(&dirs).or_trace("pulling the fleet's policy").ok_or(error)?;
        Rules::load(&dirs)
    })?;
    supervisor::start_diagnostics(&rules.settings, &dirs, "daemon");
    let runtime = new_runtime().context("cannot start the daemon's threads")?;
    let _inside = runtime.enter();
    let api = Listener::on_port(rules.settings.server.port, "server.port")?;
    let proxy = match &rules.socket {
        Some(path) => Listener::on_socket(path, &dirs)?,
        None => Listener::on_port(rules.settings.listen.port, "listen.port")?,
    };
    let token = new_secret();
    presence.publish(presence::token_file(&dirs), &token)?;
    let ports = [api.port(), proxy.port()].into_iter().flatten();
    presence
        .publish(dirs.ports_file(), &ports.map(|port| format!("{port}\n")).collect::<String>())?;

    let daemon = Arc::new(Daemon {
        program: std::env::current_exe()?,
        started: paddock_store::now(),
        port: api.port().unwrap_or_default(),
        proxy_address: proxy.to_string(),
        rules: Current::new(rules),
        memory: Mutex::new(StateDb::open(&dirs.state)),
        guard: Guard::new(token),
        projects: Default::default(),
        logins: Default::default(),
        conversations: Default::default(),
        guests: Default::default(),
        events: Default::default(),
        tally: Default::default(),
        proxy: Proxy::new(&dirs),
        problems: Default::default(),
        stopping: watch::Sender::new(false),
        dirs,
    });
    upkeep::start(&daemon)?;
    let events = paddock_store::events::listen(&daemon.dirs.state).context("cannot take events")?;
    let receiving = Arc::clone(&daemon);
    Builder::new().name("events".into()).spawn(move || receiving.events.receive(&events))?;
    let signalled = Arc::clone(&daemon);
    Builder::new().name("signals".into()).spawn(move || stop_on_signal(&signalled, &signals))?;
    let _ = writeln!(io::stderr(), "paddock: the API is at {api}, and the proxy at {proxy}");

    let listeners = [
        runtime.spawn(api.serve(api::router(&daemon), daemon.stopping.subscribe())),
        runtime.spawn(proxy.serve(proxy::router(&daemon), daemon.stopping.subscribe())),
    ];
    for listener in listeners {
        runtime.block_on(listener)?;
    }
    paddock_store::events::stop_listening(&daemon.dirs.state);
    // The last replies and events go out meanwhile.
    std::thread::sleep(Duration::from_millis(100));
    daemon.events.wait_for_readers(Duration::from_secs(1));
    runtime.shutdown_timeout(Duration::from_secs(2));
    daemon.proxy.end_all();
    daemon.guests.end_all();
    Ok(())
}

fn raise_descriptor_limit() -> io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|now| now.max(MIN_DESCRIPTORS).min(maximum.unwrap_or(u64::MAX)));
    Ok(setrlimit(Resource::Nofile, Rlimit { current, maximum })?)
}

fn new_runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4))
        .max_blocking_threads(64)
        .thread_name("daemon")
        .enable_all()
        .build()
}

fn stop_on_signal(daemon: &Daemon, signals: &Signals) {
    while let Some(received) = signals.next().or_trace("waiting for a signal") {
        if matches!(received.number, libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGQUIT) {
            daemon.stop();
        }
    }
}
