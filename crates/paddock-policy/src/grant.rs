//! What an answer grants. A grant goes to the whole session.

use std::fmt;
use std::path::PathBuf;

use crate::host::HostRule;
use crate::pattern::PathPattern;
use paddock_base::text::{from_path, quote, shorten};

/// Something that a person has allowed, or could.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Grant {
    /// Reading a path and what lies beneath it, secrets aside.
    Read(PathBuf),
    /// Changing it too, files that run later aside.
    Write(PathBuf),
    /// Deleting a path and what lies beneath it, secrets aside.
    Delete(PathBuf),
    /// Reading one secret.
    Secret(PathBuf),
    /// Reading a masked copy of one secret.
    Masked(PathBuf),
    /// Changing one secret, or one file that runs later.
    Change(PathBuf),
    /// Deleting one such file.
    Discard(PathBuf),
    /// Setting one key to one value, in a file that is partly code.
    Entry {
        /// The file.
        path: PathBuf,
        /// As `KEY to VALUE`.
        entry: String,
    },
    /// Reading, or else changing, all of the workspace's `.env` files.
    EnvFiles {
        /// Whether it is about changes.
        change: bool,
    },
    /// All of one kind of work that one command does.
    WorkOf {
        /// Tells the command from any other.
        command: u64,
        /// Which.
        work: Work,
    },
    /// Changing a file although the change cannot be undone.
    WithoutUndo,
    /// Any traffic with a host.
    Host(HostRule),
    /// Short, bodiless GETs to any public host, while the session is untainted.
    PublicGets,
    /// Listening on an address other than loopback.
    Listen(HostRule),
    /// Connecting to a Unix socket.
    Socket(String),
    /// Connecting to the sockets of a program that was approved by name.
    SocketsOf(String),
    /// A family of commands that hand work outside.
    Command(String),
    /// A family of requests to Docker.
    Docker(paddock_services::docker::Family),
    /// One risky command, up to harmless changes of argument.
    Risk(String),
    /// One use of a key or token that stays outside, worded to follow "allows it to".
    Key(String),
    /// One rule's objection to one subject.
    Rule {
        /// The rule's id.
        rule: crate::Rule,
        /// What it objected to, worded to follow "allows it to".
        subject: String,
    },
}

/// What takes many files, and is one intention all the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Work {
    /// The hooks and config of the workspace's own repository.
    Hooks,
    /// Those of other repositories within the workspace.
    NestedHooks,
    /// The workspace's other files that run later.
    Settings,
    /// The folders on `PATH`, and those that their programs live in.
    Installing,
}

/// Completes "wants to".
impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Hooks => "set up this repository's hooks and config",
            Self::NestedHooks => "set up hooks and config of other repositories in the workspace",
            Self::Settings => "write the project's files that run by themselves",
            Self::Installing => "install or remove programs",
        })
    }
}

impl Grant {
    pub(crate) fn rule(rule: crate::Rule, subject: impl fmt::Display) -> Self {
        Self::Rule { rule, subject: subject.to_string() }
    }

    pub(crate) fn login(host: &HostRule) -> Self {
        Self::Key(format!("log in to {host} with your ssh keys"))
    }

    pub(crate) fn token(name: &str, host: &HostRule) -> Self {
        Self::Key(format!("send your {name} to {host}"))
    }

    /// The file or folder that may be read, changed or deleted.
    pub(crate) fn path(&self) -> Option<&std::path::Path> {
        match self {
            Self::Read(path) | Self::Write(path) | Self::Delete(path) => Some(path),
            _ => None,
        }
    }

    /// Whether it allows all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read(folder) | Self::Write(folder), Self::Read(path))
            | (Self::Delete(folder) | Self::Write(folder), Self::Delete(path))
            | (Self::Write(folder), Self::Write(path)) => path.starts_with(folder),
            (Self::Change(file), Self::Discard(path) | Self::Entry { path, .. }) => file == path,
            (Self::Host(wide), Self::Host(narrow)) => wide.includes(narrow),
            (Self::Command(family), Self::Command(command)) if family.ends_with(" *") => {
                paddock_services::glob(family, command) || family.trim_end_matches(" *") == command
            }
            (Self::Docker(family), Self::Docker(other)) => family.covers(*other),
            _ => self == other,
        }
    }

    /// The list in the settings that gives the same grant, and the entry for it.
    pub fn setting(&self) -> Option<(&'static str, String)> {
        let pattern = |path| PathPattern::literal(path).as_str().to_owned();
        Some(match self {
            Self::Read(path) => ("files.read", pattern(path)),
            Self::Write(path) | Self::Change(path) => ("files.write", pattern(path)),
            Self::Delete(path) | Self::Discard(path) => ("files.delete", pattern(path)),
            Self::Secret(path) => ("files.secrets", pattern(path)),
            Self::EnvFiles { change: false } => ("files.secrets", "{.env,.env[._-]*,*.env}".into()),
            Self::Key(usage) => ("keys.allow", usage.clone()),
            Self::Host(rule) => ("network.allow", rule.to_string()),
            Self::Listen(rule) => ("network.listen", rule.to_string()),
            Self::Socket(path) => ("sockets.allow", path.clone()),
            Self::Command(family) | Self::Risk(family) => ("exec.allow", family.clone()),
            _ => return None,
        })
    }

    /// The same as a flag of `paddock exec`, or else as a line of settings.
    pub fn remedy(&self, redact: &dyn Fn(&str) -> String) -> Option<String> {
        let flag = |name: &str, value: &str| format!("--{name} {}", quote(&redact(value)));
        Some(match self {
            Self::Read(path) => flag("read", &from_path(path)),
            Self::Write(path)
            | Self::Change(path)
            | Self::Delete(path)
            | Self::Discard(path)
            | Self::Entry { path, .. } => flag("write", &from_path(path)),
            Self::Host(rule) => flag("allow-host", &rule.to_string()),
            Self::Docker(_) => r#"sockets.allow = ["*/docker.sock"] in config.toml"#.into(),
            Self::WithoutUndo => "a larger undo.max_size in config.toml, or free disk space".into(),
            _ => {
                let (key, value) = self.setting()?;
                format!("{key} = [{}] in config.toml", toml::Value::from(redact(&value)))
            }
        })
    }
}

/// Completes "allows it to".
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Read(path) | Self::Secret(path) => write!(f, "read {}", from_path(path)),
            Self::Write(path) | Self::Change(path) => write!(f, "change {}", from_path(path)),
            Self::Delete(path) | Self::Discard(path) => write!(f, "delete {}", from_path(path)),
            Self::Entry { path, entry } => {
                write!(f, "set {} in {}", shorten(entry, 200), from_path(path))
            }
            Self::Masked(path) => write!(f, "read {} with its values masked", from_path(path)),
            Self::EnvFiles { change: false } => f.write_str("read the workspace's .env files"),
            Self::EnvFiles { change: true } => f.write_str("change the workspace's .env files"),
            Self::WorkOf { work, .. } => write!(f, "{work} until this command ends"),
            Self::WithoutUndo => f.write_str("make changes that cannot be undone"),
            Self::Host(rule) => write!(f, "reach {rule}"),
            Self::PublicGets => f.write_str("fetch pages from any public host"),
            Self::Listen(rule) => write!(f, "listen on {rule}"),
            Self::Socket(path) => write!(f, "connect to {path}"),
            Self::SocketsOf(program) => write!(f, "reach {program}'s socket"),
            Self::Command(family) | Self::Risk(family) => write!(f, "run {}", shorten(family, 200)),
            Self::Docker(family) => write!(f, "make Docker's {family} requests"),
            Self::Rule { subject, .. } | Self::Key(subject) => f.write_str(&shorten(subject, 200)),
        }
    }
}
