//! Reads a command and says what is worrying about it.
//!
//! `syntax` parses, `walk` follows the parse as a shell would without running anything, and
//! `programs` knows what each program does with its arguments. The result is an early, readable
//! warning and never a guarantee: a value that only exists at run time raises no concern here.

mod options;
mod paths;
mod programs;
mod rules;
mod syntax;
mod text;
mod walk;
mod written;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use paths::base_name;
pub(crate) use programs::git_verb;
pub use programs::{delegating_programs, is_interpreter, is_launcher, is_shell};
pub(crate) use rules::RULES;
use walk::Walker;
pub use written::as_written;

/// The longest line, or sum of arguments, that is read.
pub const MAX_BYTES: usize = 1 << 20;
/// How deep compound commands, substitutions, wrappers and `eval` may nest, all counted together.
pub const MAX_NESTING: usize = 64;
/// Expanding a command may produce [`EXPANSION_ALLOWANCE`] bytes plus this many times its size.
pub const MAX_EXPANSION_FACTOR: usize = 16;
/// The bytes of expansion that even the shortest command may produce.
pub const EXPANSION_ALLOWANCE: usize = 1 << 20;

/// The options of a shell that take a value.
const SHELL_VALUED: &str = "-o -O --rcfile --init-file";

/// Inspects a whole shell line or script. A syntax error is skipped, and the rest is still read.
pub fn inspect_line(line: &str, place: &Place) -> Result<Inspection, Unreadable> {
    let mut walker = Walker::new(place, line.len())?;
    walker.source(line, "");
    walker.finish()
}

/// Inspects one `execve`, following wrappers and `sh -c`.
pub fn inspect_argv(argv: &[String], place: &Place) -> Result<Inspection, Unreadable> {
    let mut walker = Walker::new(place, argv.iter().map(|arg| arg.len() + 1).sum())?;
    walker.is_first = true;
    walker.run(argv, "");
    walker.finish()
}

/// Where a command runs. All three paths are absolute.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// What relative paths start from.
    pub cwd: &'a Path,
    /// The folder whose changes undo can repair.
    pub workspace: &'a Path,
    /// What `~` and `$HOME` stand for.
    pub home: &'a Path,
}

/// What a command would do, as far as its text tells.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inspection {
    /// Every simple command found, with wrappers removed.
    pub commands: Vec<Command>,
    /// What a person should hear of first, once per rule and family.
    pub concerns: Vec<Concern>,
    /// Local files whose content is plainly read or changed: absolute, lexically normalised, with
    /// globs left as written.
    pub files: Vec<(PathBuf, Touch)>,
    /// Destinations named to network clients, each with a scheme: `ssh://host`, `tcp://host:80`.
    pub urls: Vec<String>,
    /// Whether data is uploaded or sent somewhere.
    pub sends: bool,
}

/// One simple command after expansion. A value known only at run time reads `$NAME` or `$…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// The program's base name.
    pub program: String,
    /// The arguments after the program.
    pub args: Vec<String>,
    /// Whether it starts only after the program that was inspected, which is a shell or a wrapper.
    pub is_later: bool,
}

impl Command {
    /// Whether this may be the command that now starts, as far as its text was known.
    pub(crate) fn foretells(&self, program: &str, args: &[String]) -> bool {
        let known = self.args.iter().take_while(|arg| !arg.contains(['$', '…', '*', '?', '[']));
        let known = known.count();
        self.program == program
            && args.get(..known) == Some(&self.args[..known])
            && (known < self.args.len() || known == args.len())
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.program)?;
        self.args.iter().try_for_each(|arg| write!(f, " {arg}"))
    }
}

/// What is done to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Touch {
    /// Its content is read.
    Read,
    /// It is created, overwritten or appended to.
    Write,
    /// It is removed or moved away.
    Delete,
}

/// One worrying thing about a command.
#[derive(Clone, Debug, PartialEq)]
pub struct Concern {
    /// The filter that it belongs to.
    pub kind: Kind,
    /// The rule's id.
    pub rule: &'static str,
    /// From 3 to 8 asks a person; above 8 denies.
    pub score: f32,
    /// A sentence that a person can act on. It quotes the command, so escape it for display.
    pub message: String,
    /// The key that one approval covers: the same after a harmless change of argument, another for
    /// a more dangerous variant or another target.
    pub family: String,
    /// The command within the line that it hangs on, if that starts later and can be refused alone.
    pub later: Option<Arc<Command>>,
}

/// The kinds of concern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Runs code that nobody has seen, or changes privilege.
    Command,
    /// Loss that undo cannot repair.
    Destructive,
    /// Starts or changes something outside the session.
    Delegation,
}

/// The limit that a command exceeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// See [`MAX_BYTES`].
    TooLong,
    /// See [`MAX_NESTING`].
    TooDeep,
    /// See [`MAX_EXPANSION_FACTOR`].
    ExpandsTooFar,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooLong => write!(f, "the command is longer than {MAX_BYTES} bytes"),
            Self::TooDeep => write!(f, "the command nests more than {MAX_NESTING} levels deep"),
            Self::ExpandsTooFar => write!(f, "the command expands to too much text"),
        }?;
        f.write_str("; split it into smaller commands")
    }
}

impl std::error::Error for Unreadable {}
