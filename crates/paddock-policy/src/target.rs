//! What an `execve` would run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::action::as_text;

/// How a program is started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    /// A compiled program.
    ExecuteBinary,
    /// A file with a shebang, or text that the caller will hand to a shell.
    ExecuteScript,
    /// Python, Node and their like.
    InvokeInterpreter,
    /// A shell.
    InvokeShell,
    /// `xdg-open` and kin.
    LaunchApplication,
    /// A process that has run one program becomes another.
    ExecReplace,
    /// Nothing could be learned about the target.
    #[default]
    Unknown,
}

/// What an `execve` would run, with each way of naming it kept apart.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Target {
    /// How it is started.
    pub operation: Operation,
    /// The string that the caller passed.
    pub requested: String,
    /// That string as an absolute path.
    pub resolved_path: String,
    /// The same without links.
    #[serde(serialize_with = "as_text")]
    pub canonical_path: PathBuf,
    /// The file's device number.
    pub device: u64,
    /// Its inode number.
    pub inode: u64,
    /// Its length in bytes.
    pub size: u64,
    /// When its inode last changed, in nanoseconds since 1970.
    pub changed_ns: i64,
    /// Filled in only when it is needed.
    pub sha256: Option<String>,
    /// `system` for a file that only root can change, else `unsigned`.
    pub signing: &'static str,
    /// `elf`, `script`, `memory` or `other`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// Its permission bits.
    pub mode: u32,
    /// The script: the file itself, or the one that an interpreter is given.
    pub script: Option<String>,
    /// The canonical path of the shebang's program.
    pub interpreter: Option<PathBufText>,
    /// The first line of a script, without `#!`.
    pub shebang: Option<String>,
    /// All arguments, the zeroth included.
    pub arguments: Vec<String>,
    /// The variables that make a loader or interpreter run other code, as `NAME=value`.
    pub environment: Vec<String>,
    /// The parent of the process that starts it.
    #[serde(skip)]
    pub parent: i32,
}

/// A path that serialises even when it is not UTF-8.
#[derive(Clone, Debug, Serialize)]
pub struct PathBufText(#[serde(serialize_with = "as_text")] pub PathBuf);
