//! `daemon` and `dashboard`.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::Result;
use paddock_base::Trace;
use paddock_base::text::escape;
use paddock_daemon::{Running, Status};
use paddock_session::Dirs;

use crate::cli::Daemon;
use crate::output::Out;
use crate::show::time;

pub fn daemon(dirs: Dirs, command: Daemon, out: Out) -> Result<i32> {
    match command {
        Daemon::Start { foreground: true, detach } => {
            if detach {
                rustix::process::setsid()?;
            }
            paddock_daemon::serve(dirs)?;
        }
        Daemon::Start { .. } => describe(&paddock_daemon::start(&dirs)?.status()?, out)?,
        Daemon::Stop => match Running::find(&dirs)? {
            Some(running) => {
                running.stop()?;
                writeln!(out, "The daemon has stopped.")?;
            }
            None => writeln!(out, "The daemon is not running.")?,
        },
        Daemon::Status => {
            let Some(running) = Running::find(&dirs)? else {
                writeln!(out, "The daemon is not running; start it with `paddock daemon start`.")?;
                return Ok(1);
            };
            describe(&running.status()?, out)?;
        }
    }
    Ok(0)
}

pub fn dashboard(dirs: &Dirs, out: Out) -> Result<i32> {
    let running = Running::find(dirs)?.map_or_else(|| paddock_daemon::start(dirs), Ok)?;
    let link = running.dashboard_link()?;
    writeln!(out, "{link}")?;
    let has_desktop =
        ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().any(|name| std::env::var_os(name).is_some());
    // A script that reads the link means to use it, and it works only once.
    if has_desktop && io::stdout().is_terminal() {
        let mut opener = Command::new("xdg-open");
        opener.arg(&link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        // Without an opener, the printed link is enough.
        opener.spawn().or_trace("starting xdg-open");
    }
    Ok(0)
}

fn describe(status: &Status, out: Out) -> io::Result<()> {
    let Status { pid, started, api, proxy, problems, .. } = status;
    writeln!(out, "The daemon is running as process {pid}, since {}.", time(*started))?;
    writeln!(out, "API:      {api}\nProxy:    {}", escape(proxy))?;
    problems.iter().try_for_each(|problem| writeln!(out, "Problem:  {}", escape(problem)))
}
