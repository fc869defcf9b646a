//! What an `execve` would run.

use std::path::PathBuf;

use paddock_base::text::{from_bytes, from_path};
use serde::{Deserialize, Serialize};

use crate::action::as_text;
use crate::{Origin, shell};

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

/// Who can change a program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Signing {
    /// Only root.
    System,
    /// Maybe others too.
    #[default]
    Unsigned,
}

/// What kind of file a program is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// A compiled program.
    Elf,
    /// It has a shebang.
    Script,
    /// It has no name in any folder.
    Memory,
    /// Anything else.
    #[default]
    Other,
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
    /// Who can change it.
    pub signing: Signing,
    /// What kind of file it is.
    #[serde(rename = "type")]
    pub format: Format,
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

impl Target {
    /// Fills in what the file's first bytes and its names say. `resolve` gives the canonical path
    /// of a shebang's program, and `replaces` says that the process has run a program before.
    pub fn identify(
        &mut self,
        head: &[u8],
        replaces: bool,
        resolve: impl FnOnce(&[u8]) -> Option<PathBuf>,
    ) {
        let canonical = from_path(&self.canonical_path).into_owned();
        if let Some(line) = head.strip_prefix(b"#!") {
            let line = line.split(|&byte| byte == b'\n').next().unwrap_or(line).trim_ascii();
            let interpreter = line.split(|byte| b" \t\0".contains(byte)).next().unwrap_or(line);
            self.interpreter = resolve(interpreter).map(PathBufText);
            self.shebang = Some(from_bytes(line).into_owned());
            self.script = Some(canonical.clone());
        }
        let is_binary = head.starts_with(b"\x7fELF");
        self.format = match self.format {
            Format::Memory => Format::Memory,
            _ if is_binary => Format::Elf,
            _ if self.shebang.is_some() => Format::Script,
            _ => Format::Other,
        };
        let names = [&self.requested, &canonical].map(|path| shell::base_name(path));
        let is = |test: fn(&str) -> bool| names.into_iter().any(test);
        if is_binary && (is(shell::is_shell) || is(shell::is_interpreter)) {
            self.script = self.arguments.get(1).filter(|first| !first.starts_with('-')).cloned();
        }
        self.operation = match () {
            () if is(shell::is_launcher) => Operation::LaunchApplication,
            () if replaces => Operation::ExecReplace,
            () if !is_binary => Operation::ExecuteScript,
            () if is(shell::is_shell) => Operation::InvokeShell,
            () if is(shell::is_interpreter) => Operation::InvokeInterpreter,
            () => Operation::ExecuteBinary,
        };
    }

    /// The web link that it is asked to open, if it is a launcher script.
    pub fn link(&self) -> Option<&str> {
        let [_, url] = &self.arguments[..] else { return None };
        let is_launcher =
            self.operation == Operation::LaunchApplication && self.format == Format::Script;
        let is_web = |origin: Origin| matches!(origin.scheme.as_str(), "http" | "https");
        (is_launcher && url.len() < 8192 && Origin::parse(url).is_some_and(is_web)).then_some(url)
    }
}

/// Whether the program at `path` is a shell.
pub fn shell_at(path: &std::path::Path) -> bool {
    path.file_name().and_then(|name| name.to_str()).is_some_and(shell::is_shell)
}

/// A path that serialises even when it is not UTF-8.
#[derive(Clone, Debug, Serialize)]
pub struct PathBufText(#[serde(serialize_with = "as_text")] pub PathBuf);
