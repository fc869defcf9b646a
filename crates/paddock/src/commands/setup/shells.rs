//! Paddock's block in the file that a shell reads as it starts.
//!
//! The block defines functions, and no aliases, so that the user's aliases with options still apply.
//! Agents read these files for their own shells, where a second session could not start, so the
//! block does nothing inside a session.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use paddock_base::Replace;

const BEGIN: &str =
    "# Start agents inside Paddock. `paddock setup --remove` takes these lines out.";
const END: &str = "# End of Paddock's lines.";

pub struct StartFile {
    pub path: PathBuf,
    shell: &'static str,
    /// Whether the user has settings for this shell.
    is_set_up: bool,
    content: Vec<u8>,
    /// Where the block is, or would be added.
    block: Range<usize>,
}

pub fn can_name_a_function(command: &str) -> bool {
    command.starts_with(|first: char| first.is_ascii_alphabetic())
        && command.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !["paddock", "command"].contains(&command)
}

impl StartFile {
    /// One for each shell, whether or not it exists.
    pub fn all(home: &Path) -> Result<Vec<Self>> {
        let folder = |variable, default: PathBuf| {
            let set = env::var_os(variable).map(PathBuf::from);
            set.filter(|path| path.is_absolute()).unwrap_or(default)
        };
        let bash = home.join(".bashrc");
        let zsh = folder("ZDOTDIR", home.into()).join(".zshrc");
        let fish = folder("XDG_CONFIG_HOME", home.join(".config")).join("fish");
        Ok(vec![
            Self::read("bash", bash.exists(), bash)?,
            Self::read("zsh", zsh.exists(), zsh)?,
            Self::read("fish", fish.exists(), fish.join("config.fish"))?,
        ])
    }

    fn read(shell: &'static str, is_set_up: bool, path: PathBuf) -> Result<Self> {
        let content = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let (mut marks, mut at) = (Vec::new(), 0);
        for line in content.split_inclusive(|byte| *byte == b'\n') {
            let mark = [BEGIN, END].into_iter().find(|mark| line.trim_ascii() == mark.as_bytes());
            marks.extend(mark.map(|mark| (mark, at..at + line.len())));
            at += line.len();
        }
        let block = match marks.as_slice() {
            [] => at..at,
            [(BEGIN, first), (END, last)] => first.start..last.end,
            _ => bail!(
                "cannot tell which lines of {} are Paddock's, so nothing was changed; remove them by hand",
                path.display()
            ),
        };
        Ok(Self { path, shell, is_set_up, content, block })
    }

    /// Whether this shell is the user's own, or one that they have set up.
    pub fn is_used(&self) -> bool {
        self.is_set_up
            || env::var_os("SHELL").is_some_and(|shell| Path::new(&shell).ends_with(self.shell))
    }

    /// The commands that the block now starts inside Paddock.
    pub fn commands(&self) -> BTreeSet<String> {
        let block = String::from_utf8_lossy(&self.content[self.block.clone()]);
        let name = |line: &str| {
            let name = line.trim().strip_prefix("function ")?.split([' ', ';']).next()?;
            can_name_a_function(name).then(|| name.to_owned())
        };
        block.lines().filter_map(name).collect()
    }

    /// Whether an alias takes `command` to some other name, and so past its function.
    pub fn has_alias_around(&self, command: &str) -> bool {
        String::from_utf8_lossy(&self.content).lines().any(|line| {
            let alias = line.trim().strip_prefix(&format!("alias {command}="));
            let target =
                alias.and_then(|value| value.split([' ', '\'', '"']).find(|w| !w.is_empty()));
            target.is_some_and(|target| ![command, "paddock"].contains(&target))
        })
    }

    /// The lines that start `commands` inside Paddock.
    pub fn block(&self, commands: &BTreeSet<String>) -> String {
        if commands.is_empty() {
            return String::new();
        }
        let mut lines = vec![BEGIN.to_owned()];
        if self.shell == "fish" {
            lines.push("if not set -q PADDOCK_SESSION".into());
            let function = |name| format!("  function {name}; paddock exec -- {name} $argv; end");
            lines.extend(commands.iter().map(function));
            lines.push("end".into());
        } else {
            lines.push("if [ -z \"${PADDOCK_SESSION-}\" ]; then".into());
            let function = |name| format!("  function {name} {{ paddock exec -- {name} \"$@\"; }}");
            lines.extend(commands.iter().map(function));
            lines.push("fi".into());
        }
        lines.push(END.into());
        lines.join("\n") + "\n"
    }

    /// Makes the block name exactly `commands`, and leaves every other byte as it is.
    pub fn write(&self, commands: &BTreeSet<String>) -> Result<()> {
        // The user may have saved the file while Paddock waited for their answer.
        let now = Self::read(self.shell, self.is_set_up, self.path.clone())?;
        let mut content = now.content[..now.block.start].to_vec();
        if content.last().is_some_and(|last| *last != b'\n') {
            content.push(b'\n');
        }
        content.extend(self.block(commands).as_bytes());
        content.extend(&now.content[now.block.end..]);
        replace(&self.path, &content).with_context(|| {
            format!(
                "cannot change {}; change it by hand, or where it comes from",
                self.path.display()
            )
        })
    }
}

/// Writes through a link, such as one into a repository of dotfiles, and keeps the mode.
fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    if path.symlink_metadata().is_err() {
        fs::create_dir_all(path.with_file_name(""))?;
        return Replace::file(path).durable().write(content);
    }
    let real = path.canonicalize()?;
    let writable = fs::OpenOptions::new().write(true).open(&real)?;
    let mode = writable.metadata()?.permissions().mode() & 0o7777;
    Replace::file(&real).mode(mode).durable().write(content)
}
