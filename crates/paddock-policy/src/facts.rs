//! What the engine may ask about the machine.

use std::net::IpAddr;
use std::path::{Path, PathBuf};

use paddock_secrets::config::{Evidence, Unvouched};

use crate::host::Host;
use crate::places::Scrubbing;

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

    /// What a file that is partly code held before the session removed it, as git does to rewrite one.
    fn earlier_contents(&self, _path: &Path) -> Vec<Vec<u8>> {
        Vec::new()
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

    /// Where git would look for the repository that the workspace names by this local path.
    fn git_dirs_at(&self, _remote: &str) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether `path` lies in such a repository of the workspace's, or on the way to one.
    fn leads_to_remote(&self, _path: &Path) -> bool {
        false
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
