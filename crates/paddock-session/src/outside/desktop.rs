//! Starting programs on the user's desktop. The supervisor sees the session's private folders in
//! place of the real ones, and a browser must not. So a child that was forked before does it.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;

use paddock_base::Trace;
use paddock_policy::places::{Places, SessionPaths};
use parking_lot::Mutex;

use super::{command, search_path};

/// Any of these shows that there is one.
const SIGNS: [&str; 4] = ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "WSL_DISTRO_NAME"];

pub struct Desktop(Mutex<UnixStream>);

pub fn has_browser(site: &SessionPaths) -> bool {
    SIGNS.iter().any(|name| site.variables.contains_key(*name))
}

pub fn has_notifications(site: &SessionPaths) -> bool {
    site.variables.contains_key("DBUS_SESSION_BUS_ADDRESS")
}

impl Desktop {
    /// The process must not have a second thread. The child ends when this process does.
    pub fn fork() -> io::Result<Self> {
        let (near, far) = UnixStream::pair()?;
        let mut near = Some(near);
        paddock_sys::process::fork(|| {
            drop(near.take());
            paddock_sys::signal::Mask::EXTERNAL.install().or_trace("blocking signals");
            rustix::thread::set_name(c"desktop").or_trace("naming a process");
            for line in BufReader::new(&far).lines().map_while(Result::ok) {
                if let Ok((program, path, arguments)) = serde_json::from_str(&line) {
                    start(program, path, arguments);
                }
            }
            0
        })?;
        Ok(Self(Mutex::new(near.ok_or(io::ErrorKind::BrokenPipe)?)))
    }
}

/// Starts `program` without waiting for it, through `desktop` if this process has one.
pub fn launch(desktop: Option<&Desktop>, program: &Path, arguments: Vec<String>, places: &Places) {
    let program = program.display().to_string();
    let path = search_path(places).display().to_string();
    match desktop {
        // Without it the question is still in the terminal, and the link in the log.
        Some(desktop) => {
            let line = serde_json::json!([program, path, arguments]);
            writeln!(desktop.0.lock(), "{line}").or_trace("reaching the desktop");
        }
        None => start(program, path, arguments),
    }
}

fn start(program: String, path: String, arguments: Vec<String>) {
    let child = command(program.as_ref(), path.as_ref()).args(arguments).spawn();
    std::thread::spawn(move || {
        child.and_then(|mut child| child.wait()).or_trace("running a desktop program")
    });
}
