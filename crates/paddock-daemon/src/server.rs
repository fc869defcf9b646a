//! The daemon's life: what it holds, how it starts, and how it stops.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use paddock_session::Dirs;
use paddock_store::memory::Memory;
use paddock_sys::signal::{Mask, Signals};
use parking_lot::Mutex;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::watch;

use crate::listener::Listener;
use crate::presence::{self, Presence};
use crate::rules::{Current, Rules};
use crate::{api, dashboard, proxy, upkeep};

/// Enough for both listeners at their limits, with a connection upstream for each client.
const DESCRIPTORS: u64 = 4096;

/// All that requests share.
pub struct Daemon {
    pub dirs: Dirs,
    /// This binary. Its path is taken at the start, since an upgrade replaces the file.
    pub program: PathBuf,
    pub started: i64,
    pub port: u16,
    pub proxy_address: String,
    pub rules: Current,
    pub memory: Mutex<Memory>,
    pub guard: api::Guard,
    pub logins: dashboard::Logins,
    pub conversations: api::Conversations,
    pub guests: api::Guests,
    pub events: api::Events,
    pub tally: api::Tally,
    pub proxy: proxy::Proxy,
    pub problems: upkeep::Problems,
    pub stopping: watch::Sender<bool>,
}

/// Runs the daemon until it is told to stop. The process must not have a second thread yet.
pub fn serve(dirs: Dirs) -> Result<()> {
    Mask::EXTERNAL.install()?;
    let signals = Signals::open()?;
    let mut presence = Presence::claim(&dirs)?;
    std::env::set_current_dir(&dirs.home)?;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let current = current.map(|now| now.max(DESCRIPTORS).min(maximum.unwrap_or(u64::MAX)));
    setrlimit(Resource::Nofile, Rlimit { current, maximum })?;

    // A machine that fails closed has no rules until its first pull.
    let rules = Rules::load(&dirs).or_else(|error| match paddock_session::fleet::pull(&dirs) {
        Ok(_) => Rules::load(&dirs),
        Err(_) => Err(error),
    })?;
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4))
        .max_blocking_threads(64)
        .thread_name("daemon")
        .enable_all()
        .build()
        .context("cannot start the daemon's threads")?;
    let _inside = runtime.enter();
    let api = Listener::on_port(rules.settings.server.port, "server.port")?;
    let proxy = match &rules.socket {
        Some(path) => Listener::on_socket(path, &dirs)?,
        None => Listener::on_port(rules.settings.listen.port, "listen.port")?,
    };
    let token = crate::new_secret();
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
        memory: Mutex::new(Memory::open(&dirs.state)),
        guard: api::Guard::new(token),
        logins: Default::default(),
        conversations: Default::default(),
        guests: Default::default(),
        events: Default::default(),
        tally: Default::default(),
        proxy: proxy::Proxy::new(&dirs),
        problems: Default::default(),
        stopping: watch::Sender::new(false),
        dirs,
    });
    upkeep::start(&daemon)?;
    let own = Arc::clone(&daemon);
    std::thread::Builder::new().name("signals".into()).spawn(move || own.stop_on(&signals))?;
    let _ = writeln!(io::stderr(), "paddock: the API is at {api}, and the proxy at {proxy}");

    let listeners = [
        runtime.spawn(api.serve(api::router(&daemon), daemon.stopping.subscribe())),
        runtime.spawn(proxy.serve(proxy::router(&daemon), daemon.stopping.subscribe())),
    ];
    for listener in listeners {
        runtime.block_on(listener)?;
    }
    // The last replies and events go out meanwhile.
    std::thread::sleep(Duration::from_millis(100));
    daemon.events.wait_for_readers(Duration::from_secs(1));
    runtime.shutdown_timeout(Duration::from_secs(2));
    daemon.proxy.end_all();
    daemon.guests.end_all();
    Ok(())
}

impl Daemon {
    pub fn stop(&self) {
        self.stopping.send_replace(true);
    }

    fn stop_on(&self, signals: &Signals) {
        while let Ok(received) = signals.next() {
            if matches!(
                received.number,
                libc::SIGTERM | libc::SIGINT | libc::SIGHUP | libc::SIGQUIT
            ) {
                self.stop();
            }
        }
    }
}
