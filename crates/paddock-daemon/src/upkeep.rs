//! What the daemon does unasked. Each job has a thread, so that a slow server delays no revocation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use paddock_base::Trace;
use paddock_policy::settings::fleet::Config;
use paddock_session::{Dirs, Request, Setup, fleet};
use paddock_store::audit::Log;
use paddock_store::{events, seats};
use serde_json::json;

use crate::state::Daemon;

const SECOND: Duration = Duration::from_secs(1);
const EXPORT_PAUSE: Duration = Duration::from_secs(5);
/// The longest pause after a failure.
const RETRY_PAUSE: Duration = Duration::from_secs(30);

pub fn start(daemon: &Arc<Daemon>) -> Result<()> {
    repeat(daemon, "revocation", SECOND / 4, |daemon| daemon.proxy.sweep(&daemon.rules))?;
    repeat(daemon, "settings", SECOND / 2, |daemon| {
        daemon.rules.refresh(&daemon.dirs, || daemon.proxy.refresh());
        let failure = daemon.rules.get().err().map(|error| error.message);
        daemon.problems.note("loading the rules", failure);
    })?;
    repeat(daemon, "seats", SECOND / 2, |daemon| daemon.guests.sweep())?;
    repeat(daemon, "killed", SECOND / 2, announce_killed())?;
    let pause =
        |config: &Config| config.url.as_ref().map(|_| Duration::from_secs(config.refresh_seconds));
    let pull = for_fleet("pulling the fleet's policy", pause, |dirs| fleet::pull(dirs).map(drop));
    repeat(daemon, "pull", SECOND, pull)?;
    let pause = |config: &Config| config.otlp_endpoint.as_ref().map(|_| EXPORT_PAUSE);
    let export = for_fleet("exporting the audit log", pause, |dirs| fleet::export(dirs).map(drop));
    repeat(daemon, "export", SECOND, export)
}

fn repeat(
    daemon: &Arc<Daemon>,
    name: &str,
    pause: Duration,
    mut job: impl FnMut(&Daemon) + Send + 'static,
) -> Result<()> {
    let daemon = Arc::clone(daemon);
    std::thread::Builder::new().name(name.into()).spawn(move || {
        while !*daemon.stopping.borrow() {
            job(&daemon);
            std::thread::sleep(pause);
        }
    })?;
    Ok(())
}

/// A session that is killed cannot say that it has ended.
fn announce_killed() -> impl FnMut(&Daemon) + Send {
    let mut running = Vec::new();
    move |daemon| {
        let state = &daemon.dirs.state;
        let Some(seats) = seats::list(state).or_trace("listing sessions") else { return };
        let before =
            std::mem::replace(&mut running, seats.into_iter().map(|seat| seat.id).collect());
        for id in before.iter().filter(|id| !running.contains(*id)) {
            let entry = Log::open(state).and_then(|log| log.reader()?.session(id));
            if entry.is_ok_and(|entry| entry.is_some_and(|entry| entry.end.is_none())) {
                events::send(state, id, "session_ended", || json!({ "exit_status": null }));
            }
        }
    }
}

/// A job that is due as often as `pause` says, and never while that is `None`.
fn for_fleet(
    what: &'static str,
    pause: fn(&Config) -> Option<Duration>,
    job: fn(&Dirs) -> Result<()>,
) -> impl FnMut(&Daemon) + Send {
    let mut last: Option<(Instant, bool)> = None;
    move |daemon| {
        let Some(pause) = fleet_config(daemon).as_ref().and_then(pause) else {
            return daemon.problems.note(what, None);
        };
        let is_due = |(at, failed): (Instant, bool)| {
            at.elapsed() >= if failed { pause.min(RETRY_PAUSE) } else { pause }
        };
        if last.is_none_or(is_due) {
            let failure = job(&daemon.dirs).err().map(|error| format!("{error:#}"));
            last = Some((Instant::now(), failure.is_some()));
            daemon.problems.note(what, failure);
        }
    }
}

/// Also when the bundle is what keeps the rules from loading, since only a pull can mend that.
fn fleet_config(daemon: &Daemon) -> Option<Config> {
    if let Ok(rules) = daemon.rules.get() {
        return Some(rules.settings.fleet.clone());
    }
    let request = Request { without_workspace: true, without_bundle: true, ..Request::default() };
    Some(Setup::load(daemon.dirs.clone(), request).ok()?.engine.settings().fleet.clone())
}
