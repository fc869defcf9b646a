//! The daemon as the command line sees it.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use paddock_base::Trace;
use paddock_session::Dirs;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde_json::Value;

use crate::api::Status;
use crate::presence;

const START_TIMEOUT: Duration = Duration::from_secs(60);
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const STOP_TIMEOUT: Timespec = Timespec { tv_sec: 5, tv_nsec: 0 };
const MAX_LOG: u64 = 1 << 20;

/// A daemon that holds its lock.
pub struct Running {
    dirs: Dirs,
    pid: i32,
    process: OwnedFd,
}

/// Starts the daemon in the background, and returns once it answers.
pub fn start(dirs: &Dirs) -> Result<Running> {
    if let Some(pid) = presence::holder(dirs) {
        bail!(presence::already_running(pid));
    }
    let path = dirs.state.join("daemon.log");
    let log = presence::open_private(&path)?;
    if log.metadata()?.len() > MAX_LOG {
        log.set_len(0)?;
    }
    let earlier = log.metadata()?.len() as usize;
    // A pipe that the daemon inherited would keep its reader waiting.
    paddock_sys::process::close_on_exec_all_but(&[])?;
    let mut child = Command::new(std::env::current_exe()?)
        .args(["daemon", "start", "--foreground", "--detach"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log)
        .spawn()
        .context("cannot start the daemon")?;

    let began = Instant::now();
    while child.try_wait()?.is_none() {
        let started = Running::find(dirs)?.filter(|running| running.pid as u32 == child.id());
        if let Some(running) = started.filter(|running| running.status().is_ok()) {
            return Ok(running);
        }
        ensure!(
            began.elapsed() < START_TIMEOUT,
            "the daemon does not answer; see {}",
            path.display()
        );
        std::thread::sleep(Duration::from_millis(10));
    }
    let log = fs::read(&path)?;
    let said = String::from_utf8_lossy(log.get(earlier..).unwrap_or_default());
    match said.lines().last() {
        Some(cause) => bail!("{}", cause.trim_start_matches("paddock: ")),
        None => bail!("the daemon ended at once ({})", child.wait()?),
    }
}

impl Running {
    /// The daemon of these folders, if it runs.
    pub fn find(dirs: &Dirs) -> Result<Option<Self>> {
        let Some(pid) = presence::holder(dirs).and_then(Pid::from_raw) else { return Ok(None) };
        let process = match pidfd_open(pid, PidfdFlags::empty()) {
            Err(rustix::io::Errno::SRCH) => return Ok(None),
            process => process.context("cannot find the daemon's process")?,
        };
        let pid = pid.as_raw_pid();
        // Its id could have been reused in between.
        Ok((presence::holder(dirs) == Some(pid)).then(|| Self { dirs: dirs.clone(), pid, process }))
    }

    /// What it says about itself.
    pub fn status(&self) -> Result<Status> {
        Ok(serde_json::from_value(self.call("GET", "/api/server/status")?)?)
    }

    /// A link that opens the dashboard once.
    pub fn dashboard_link(&self) -> Result<String> {
        let reply = self.call("POST", "/api/dashboard/links")?;
        reply["url"].as_str().map(String::from).context("the daemon gave no link")
    }

    /// Frees a seat that another program took through the API.
    pub fn end_session(&self, id: &str) -> Result<()> {
        self.call("POST", &format!("/api/ipc/sessions/{id}/kill")).map(drop)
    }

    /// Asks it to stop, then tells it to, and returns once it has.
    pub fn stop(self) -> Result<()> {
        let has_ended =
            || poll(&mut [PollFd::new(&self.process, PollFlags::IN)], Some(&STOP_TIMEOUT));
        let asked = self.call("POST", "/api/server/shutdown").or_trace("asking the daemon to stop");
        if asked.is_some() && has_ended()? > 0 {
            return Ok(());
        }
        for signal in [Signal::TERM, Signal::KILL] {
            // It may have ended just now.
            pidfd_send_signal(&self.process, signal).or_trace("signalling the daemon");
            if has_ended()? > 0 {
                return Ok(());
            }
        }
        bail!("the daemon, process {}, does not end", self.pid)
    }

    fn call(&self, method: &str, path: &str) -> Result<Value> {
        let port = self.dirs.daemon_port(|_| true).context("the daemon is starting or stopping")?;
        let file = presence::token_file(&self.dirs);
        let stale = || {
            format!(
                "the token in {} is stale or missing; `paddock daemon stop` and `start` make a new one",
                file.display()
            )
        };
        let token = fs::read_to_string(&file).with_context(stale)?;
        let token = token.split_whitespace().next().with_context(stale)?;
        let exchange = || -> io::Result<String> {
            let mut stream =
                TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), REPLY_TIMEOUT)?;
            stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
            let head = format!(
                "{method} {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\nAuthorization: Bearer {token}\r\n\r\n"
            );
            stream.write_all(head.as_bytes())?;
            io::read_to_string(stream.take(1 << 20))
        };
        let reply = exchange().with_context(|| {
            format!(
                "the daemon, process {}, does not answer; `paddock daemon stop` ends it",
                self.pid
            )
        })?;
        let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        match head.split(' ').nth(1).unwrap_or_default() {
            "401" | "403" => bail!(stale()),
            status if status.starts_with('2') => Ok(body),
            status => bail!("the daemon answered {status}: {}", body["message"]),
        }
    }
}
