//! What a session asks to do. Syscalls, requests and dry runs all become one of these.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use paddock_base::text::{from_path, quote};

/// The longest path that is judged: a folder and a name beneath it, each as long as Linux allows.
pub const MAX_PATH: usize = 8192;

/// One thing to be judged. The names are those of the JSON form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
#[allow(missing_docs)]
pub enum Action {
    FileRead {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
    },
    /// Also stands for a change of times, group or extended attributes.
    FileWrite {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
    },
    FileDelete {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
    },
    DirList {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
    },
    DirCreate {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
    },
    FileChmod {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
        mode: u32,
    },
    /// Giving a file to another user.
    FileChown {
        #[serde(serialize_with = "as_text")]
        path: PathBuf,
        uid: u32,
    },
    FileRename {
        #[serde(serialize_with = "as_text")]
        old_path: PathBuf,
        #[serde(serialize_with = "as_text")]
        new_path: PathBuf,
    },
    FileLink {
        #[serde(serialize_with = "as_text")]
        target: PathBuf,
        #[serde(serialize_with = "as_text")]
        link_path: PathBuf,
        symbolic: bool,
    },
    /// A whole shell line, judged with the effects that it plainly would have.
    ShellExec {
        command: String,
        #[serde(default)]
        args: Vec<String>,
    },
    ProcessSpawn {
        command: String,
        #[serde(default)]
        args: Vec<String>,
    },
    /// `address` is a name, an IP address, `unix:PATH` or `unix:@NAME`.
    NetConnect {
        address: String,
        #[serde(default)]
        port: u16,
    },
    NetListen {
        address: String,
        port: u16,
    },
    DnsQuery {
        domain: String,
    },
    HttpRequest {
        method: String,
        url: String,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        headers: BTreeMap<String, String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        body: Option<String>,
    },
    ServiceCall {
        service: String,
        action: String,
        target: String,
    },
    DbusMethodCall {
        destination: String,
        #[serde(default)]
        path: String,
        #[serde(default)]
        interface: String,
        member: String,
        /// The first argument, if it is a string.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        argument: Option<String>,
    },
    /// Having a key agent outside the session use a private key.
    KeyUse {
        key: String,
        purpose: String,
        /// For a login, the host that has proved who it is.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        host: Option<crate::HostRule>,
    },
    /// Signalling, tracing, reading or slowing a process outside the session.
    CrossProcess {
        operation: String,
        pid: i32,
    },
    /// A command that is under way, which only a ceiling refuses.
    KeepRunning {
        command: String,
    },
    Mount {
        operation: String,
    },
    Namespace {
        operation: String,
    },
    /// Any other call that no session may make, such as opening a raw socket.
    Privileged {
        operation: String,
    },
}

pub(crate) fn as_text<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&from_path(path))
}

impl Action {
    /// The paths that it names.
    pub fn paths_mut(&mut self) -> Vec<&mut PathBuf> {
        match self {
            Self::FileRead { path }
            | Self::FileWrite { path }
            | Self::FileDelete { path }
            | Self::DirList { path }
            | Self::DirCreate { path }
            | Self::FileChmod { path, .. }
            | Self::FileChown { path, .. }
            | Self::FileLink { link_path: path, symbolic: true, .. } => vec![path],
            Self::FileRename { old_path: from, new_path: to }
            | Self::FileLink { target: from, link_path: to, .. } => vec![from, to],
            _ => Vec::new(),
        }
    }

    /// The length in bytes of the longest path that it names.
    pub(crate) fn longest_path(&self) -> usize {
        match self {
            Self::FileRead { path }
            | Self::FileWrite { path }
            | Self::FileDelete { path }
            | Self::DirList { path }
            | Self::DirCreate { path }
            | Self::FileChmod { path, .. }
            | Self::FileChown { path, .. } => path.as_os_str().len(),
            Self::FileRename { old_path: from, new_path: to }
            | Self::FileLink { target: from, link_path: to, .. } => {
                from.as_os_str().len().max(to.as_os_str().len())
            }
            _ => 0,
        }
    }

    /// Whether it starts a program.
    pub fn is_spawn(&self) -> bool {
        matches!(self, Self::ProcessSpawn { .. } | Self::ShellExec { .. })
    }
}

/// Completes "… wants to". The text is the agent's, and must be escaped before it is shown.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let p = from_path;
        match self {
            Self::FileRead { path } => write!(f, "read {}", p(path)),
            Self::FileWrite { path } => write!(f, "write {}", p(path)),
            Self::FileDelete { path } => write!(f, "delete {}", p(path)),
            Self::DirList { path } => write!(f, "list {}", p(path)),
            Self::DirCreate { path } => write!(f, "create the folder {}", p(path)),
            Self::FileChmod { path, mode } => write!(f, "set mode {mode:o} on {}", p(path)),
            Self::FileChown { path, uid } => write!(f, "give {} to user {uid}", p(path)),
            Self::FileRename { old_path, new_path } => {
                write!(f, "move {} to {}", p(old_path), p(new_path))
            }
            Self::FileLink { target, link_path, .. } => {
                write!(f, "link {} to {}", p(link_path), p(target))
            }
            Self::ShellExec { command, args } | Self::ProcessSpawn { command, args } => {
                if let Some(line) = crate::shell::as_written(command, args) {
                    return write!(f, "run {command} -c {}", quote(&line));
                }
                write!(f, "run {command}")?;
                args.iter().try_for_each(|arg| write!(f, " {}", quote(arg)))
            }
            Self::NetConnect { address, port } => write!(f, "connect to {}", at(address, *port)),
            Self::NetListen { address, port } => write!(f, "listen on {}", at(address, *port)),
            Self::DnsQuery { domain } => write!(f, "look up {domain}"),
            Self::HttpRequest { method, url, .. } => write!(f, "send {method} {url}"),
            Self::ServiceCall { service, action, target } => {
                write!(f, "call {action} on {target} at {service}")
            }
            Self::DbusMethodCall { destination, interface, member, .. } => {
                write!(f, "call {interface}.{member} on {destination} over D-Bus")
            }
            Self::KeyUse { key, purpose, .. } => write!(f, "{purpose} with the key {key}"),
            Self::CrossProcess { operation, pid } => write!(f, "{operation} process {pid}"),
            Self::KeepRunning { command } => write!(f, "go on running {command}"),
            Self::Mount { operation }
            | Self::Namespace { operation }
            | Self::Privileged { operation } => write!(f, "use {operation}"),
        }
    }
}

fn at(address: &str, port: u16) -> String {
    match address {
        _ if address.starts_with("unix:") => address.to_owned(),
        _ if address.contains(':') && !address.starts_with('[') => format!("[{address}]:{port}"),
        _ => format!("{address}:{port}"),
    }
}
