//! Starting programs on the user's desktop.

use std::io;
use std::path::Path;

use paddock_base::Trace;
use paddock_policy::places::{Places, SessionPaths};

use super::helper::Helper;
use super::{command, search_path};

/// Any of these shows that there is one.
const SIGNS: [&str; 4] = ["DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "WSL_DISTRO_NAME"];

pub struct Desktop(Helper);

pub fn has_browser(site: &SessionPaths) -> bool {
    SIGNS.iter().any(|name| site.variables.contains_key(*name))
}

pub fn has_notifications(site: &SessionPaths) -> bool {
    site.variables.contains_key("DBUS_SESSION_BUS_ADDRESS")
}

impl Desktop {
    /// The process must not have a second thread. The child ends when this process does.
    pub fn fork() -> io::Result<Self> {
        let start = |(program, path, arguments)| {
            start(program, path, arguments);
            None
        };
        Helper::fork(c"desktop", start).map(Self)
    }
}

/// Starts `program` without waiting for it, through `desktop` if this process has one.
pub fn launch(desktop: Option<&Desktop>, program: &Path, arguments: Vec<String>, places: &Places) {
    let program = program.display().to_string();
    let path = search_path(places).display().to_string();
    match desktop {
        // Without it the question is still in the terminal, and the link in the log.
        Some(desktop) => {
            desktop.0.send(&(program, path, arguments)).or_trace("reaching the desktop");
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
