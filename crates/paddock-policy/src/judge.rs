//! How the broker and the gateway ask for a verdict, and what the engine may ask in return.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use crate::action::Action;
use crate::host::Host;
use crate::target::Target;

/// Policy, state, review and audit behind one call.
pub trait Judge: Send + Sync {
    /// Decides and records. Never waits for a person.
    fn judge(&self, action: &Action, circumstances: &Circumstances) -> Ruling;
}

/// What the caller must now do.
pub enum Ruling {
    /// Carry it out.
    Allow,
    /// Serve this content in place of the file.
    Substitute(Vec<u8>),
    /// Fail the call.
    Refuse(Refusal),
    /// A person is being asked. Once they allow it, start over and judge it afresh.
    Wait(Ticket),
}

/// Why not, for the agent.
#[derive(Clone, Debug, Default)]
pub struct Refusal {
    /// The rule's id.
    pub rule: String,
    /// The cause.
    pub reason: String,
    /// What would allow it, or what to do instead.
    pub hint: Option<String>,
}

/// Called once, with whether the answer allowed.
pub type OnAnswer = Box<dyn FnOnce(bool) + Send>;
/// Registers a waiter on an open question.
pub type Ticket = Box<dyn FnOnce(OnAnswer) + Send>;

/// What the caller has established about an action, beyond what the action says.
#[derive(Clone, Copy, Default)]
pub struct Circumstances<'a> {
    /// The thread that acts.
    pub caller: Option<i32>,
    /// The process, socket or port that it reaches belongs to the session.
    pub inside: bool,
    /// What kind of entry is moved or linked.
    pub moved: Option<Entry>,
    /// A write that changes only times or attributes.
    pub metadata: bool,
    /// It moves only because a folder above it does.
    pub carried: bool,
    /// A request's body, or what a file that is partly code would hold.
    pub content: Option<&'a [u8]>,
    /// What passes over this connection will not be judged request by request.
    pub raw: bool,
    /// The address that the name resolved to.
    pub resolved: Option<IpAddr>,
    /// The credential that the gateway will add.
    pub credential: Option<&'a str>,
    /// Tells apart a credential in the request that is not known to be the user's.
    pub foreign_key: Option<&'a str>,
    /// The request as the gateway holds it. Its action then names only method and URL.
    pub request: Option<&'a paddock_services::Request<'a>>,
    /// The call to a service, with all its arguments.
    pub call: Option<&'a paddock_services::Call>,
    /// What an `execve` would run.
    pub target: Option<&'a Target>,
    /// The program that the target is a copy of, if that one hands work outside.
    pub real_name: Option<&'a str>,
    /// Why the caller refuses whatever policy says, as rule id and sentence.
    pub obstacle: Option<(&'static str, &'a str)>,
    /// Why this change could not be saved for undo.
    pub unsaved: Option<&'a str>,
}

/// A kind of directory entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// Anything that is neither of the others.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Link,
}

/// What git does with a file that its config names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitUse {
    /// It is data, like a list of ignored names.
    Reads,
    /// It is a hook, or more config.
    Runs,
    /// It is a folder in the workspace, above something that git runs.
    LeadsTo,
}

/// What the engine may want to know about the machine. Each default is the cautious answer for a
/// machine of which nothing is known.
pub trait Facts {
    /// What is at `path`.
    fn entry(&self, _path: &Path) -> Option<Entry> {
        Some(Entry::File)
    }

    /// Whether the session made `path`, or a temp folder above it.
    fn is_own(&self, _path: &Path) -> bool {
        false
    }

    /// Whether git tracked `path` when the session started.
    fn is_tracked(&self, _path: &Path) -> bool {
        false
    }

    /// The content of a regular file, unless it is longer than `limit`.
    fn content(&self, _path: &Path, _limit: usize) -> Option<Vec<u8>> {
        None
    }

    /// Whether the user's or the workspace's git config names `path`.
    fn git_use(&self, _path: &Path) -> Option<GitUse> {
        None
    }

    /// Whether downloads from this host are routine: a registry, or the home of a credential.
    fn offers_downloads(&self, _host: &Host, _port: u16) -> bool {
        false
    }

    /// Whether Paddock itself serves this loopback port.
    fn is_own_port(&self, _port: u16) -> bool {
        false
    }

    /// The names that `/etc/hosts` gives `address`.
    fn names_of(&self, _address: IpAddr) -> Vec<Host> {
        Vec::new()
    }

    /// Tells the process of thread `tid` from all others, unless it is the session's first.
    fn command_of(&self, _tid: i32) -> Option<u64> {
        None
    }

    /// The program that a thread really runs.
    fn program(&self, _tid: i32) -> Option<PathBuf> {
        None
    }

    /// The working directory of a thread, or of a dry run.
    fn cwd(&self, _tid: Option<i32>) -> Option<PathBuf> {
        None
    }
}

/// Knows nothing.
impl Facts for () {}
