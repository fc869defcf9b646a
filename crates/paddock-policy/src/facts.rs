//! What the engine may ask about the machine.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use paddock_secrets::config::{Evidence, Unvouched};

use crate::host::Host;
use crate::places::{AccountFile, Scrubbing};

/// What the scrubber makes of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holding {
    /// It holds no secret, or is a program, or is not there.
    Nothing,
    /// It must be served with placeholders.
    Secrets,
    /// It cannot be searched.
    Unknown(Unvouched),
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

/// What a file or a link holds at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// A link's is its target.
    pub content: Vec<u8>,
    /// Its permissions, or [`Version::LINK`].
    pub mode: u32,
}

impl Version {
    /// The mode of a link, as in git.
    pub const LINK: u32 = 0o120_000;

    /// Whether something with `content` and `mode` can do no more than this.
    pub fn covers(&self, content: &[u8], mode: u32) -> bool {
        let runs = |mode: u32| mode & 0o111 != 0;
        self.content == content
            && (self.mode == Self::LINK) == (mode == Self::LINK)
            && (runs(self.mode) || !runs(mode))
    }
}

/// One thing that the agent or the user has started, with all its processes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Command {
    /// Tells it from any other.
    pub id: u64,
    /// As it was started.
    pub line: String,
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

    /// Whether git tracks `path`, and no session has made it so without reading the file.
    fn is_tracked(&self, _path: &Path) -> bool {
        false
    }

    /// The content of a regular file, unless it is longer than `limit`.
    fn content(&self, _path: &Path, _limit: usize) -> Option<Vec<u8>> {
        None
    }

    /// The file or link at `path`, unless it is too long to judge.
    fn version(&self, _path: &Path) -> Option<Version> {
        None
    }

    /// What a file that runs later was before the session removed it, as git does to rewrite one.
    fn earlier_versions(&self, _path: &Path) -> Vec<Version> {
        Vec::new()
    }

    /// Whether a commit of the user's holds this content, with no lesser mode, in the place that
    /// `path` has in its work tree.
    fn is_committed(&self, _path: &Path, _content: &[u8], _mode: u32) -> bool {
        false
    }

    /// Whether the kernel lets the session run programs at `path`.
    fn is_on_floor(&self, _path: &Path) -> bool {
        false
    }

    /// Whether `folder` could be made private now.
    fn can_make_private(&self, _folder: &Path) -> bool {
        false
    }

    /// Whether the thread's program goes to a tool's `folder` of its own accord. It does not if its
    /// command names that. Nothing but the choice between two safe outcomes may rest on this.
    fn goes_unprompted(&self, _tid: i32, _folder: &Path) -> bool {
        false
    }

    /// Whether the thread opens `path` to trust the authorities in it, and that holds nothing else.
    fn loads_roots(&self, _tid: i32, _path: &Path, _is_inheritable: bool) -> bool {
        false
    }

    /// The user's token that a project's file would have sent to this host.
    fn unconfirmed_token(&self, _host: &Host, _port: u16) -> Option<String> {
        None
    }

    /// Whether the thread is that of the process `ancestor`, or lies below it.
    fn descends_from(&self, _tid: i32, _ancestor: i32) -> bool {
        false
    }

    /// Whether a [`Preparation`](crate::Preparation) at `path` has been tried in vain.
    fn failed_to_prepare(&self, _path: &Path) -> bool {
        false
    }

    /// The words that the thread's process was started with.
    fn arguments(&self, _tid: i32) -> Vec<String> {
        Vec::new()
    }

    /// Whether the thread is git, taking a push.
    fn receives_push(&self, _tid: i32) -> bool {
        false
    }

    /// The content of a regular file, unless it could still change through a descriptor or under another name.
    fn settled_content(&self, _path: &Path) -> Option<Vec<u8>> {
        None
    }

    /// The names in a folder.
    fn names_in(&self, _folder: &Path) -> Option<Vec<String>> {
        None
    }

    /// Whether `path`, which lies in an overlay, does not exist outside sessions.
    fn is_only_in_layer(&self, _path: &Path) -> bool {
        false
    }

    /// Whether `path` is the work tree of a submodule, or lies on the way to one.
    fn leads_to_submodule(&self, _path: &Path) -> bool {
        false
    }

    /// Where git would look for the repository that the workspace names by this local path.
    fn git_dirs_at(&self, _remote: &str) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether `path` lies in such a repository of the workspace's, or on the way to one.
    /// `None` if its git config cannot be read.
    fn leads_to_remote(&self, _path: &Path) -> Option<bool> {
        Some(false)
    }

    /// What the scrubber makes of the file at `path`.
    fn holding(&self, _path: &Path, _scrubbing: Scrubbing) -> Holding {
        Holding::Secrets
    }

    /// Whether a file that is no configuration shows by its content that it holds a secret.
    fn looks_secret(&self, _path: &Path, _evidence: Evidence) -> bool {
        false
    }

    /// Whether `path` lies in a git work tree, and is not plainly one of its tracked files.
    fn may_be_untracked(&self, _path: &Path) -> bool {
        false
    }

    /// Whether the user keeps `path` from other users, by its mode or that of a temp folder above it.
    fn is_private(&self, _path: &Path) -> bool {
        false
    }

    /// Whether a process belongs to the session.
    fn is_inside(&self, _pid: i32) -> bool {
        false
    }

    /// Whether `path` is included by git's config, or is where that has git store credentials.
    fn is_git_config(&self, _path: &Path) -> bool {
        false
    }

    /// Whether the user's or the workspace's git config names `path`.
    fn git_use(&self, _path: &Path) -> Option<GitUse> {
        None
    }

    /// Whether downloads from this host are routine: a registry, or the home of a credential.
    fn offers_downloads(&self, _host: &Host, _port: u16) -> bool {
        false
    }

    /// Whether requests to this host can be made with one of the user's accounts.
    fn has_account_at(&self, _host: &Host, _port: u16) -> bool {
        false
    }

    /// Whether the file is well formed, so that a copy with placeholders can be made.
    fn is_understood(&self, _path: &Path, _kind: AccountFile) -> bool {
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

    /// The command that a thread works for. The agent itself and a shell that takes commands are none.
    fn command_of(&self, _tid: i32) -> Option<Command> {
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
