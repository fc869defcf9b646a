//! Where Paddock keeps its own files.

use std::env;
use std::fs;
use std::io::Read;
use std::path::PathBuf;

use anyhow::{Context, Result};
use paddock_base::{Replace, make_private};
use paddock_policy::places::{Served, SessionPaths};

use crate::outside::clipboard;

const REFUSALS: &str = "refusals.json";

/// The empty files in the support folder that a session reads something else through.
pub(crate) const SERVED: [(&str, Served); 3] = [
    ("clipboard/kinds", Served::ClipboardKinds),
    ("clipboard/image", Served::ClipboardImage),
    (REFUSALS, Served::Refusals),
];

/// Paddock's folders, by the XDG rules.
#[derive(Clone, Debug)]
pub struct Dirs {
    /// The user's home folder, canonical.
    pub home: PathBuf,
    /// Settings, profiles and saved answers.
    pub config: PathBuf,
    /// The audit log, the vault, journals and sockets.
    pub state: PathBuf,
    /// The few files of Paddock's that a session may read.
    pub support: PathBuf,
}

impl Dirs {
    /// Reads the environment. Creates nothing.
    pub fn find() -> Result<Self> {
        let home = env::home_dir()
            .filter(|home| home.is_absolute())
            .context("HOME is not an absolute path; set it to your home folder")?;
        let home = home.canonicalize().with_context(|| {
            format!("cannot use the home folder {}; check HOME", home.display())
        })?;
        let base = |variable, default| {
            let set = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
            set.unwrap_or_else(|| home.join(default)).join("paddock")
        };
        let config = base("XDG_CONFIG_HOME", ".config");
        let state = base("XDG_STATE_HOME", ".local/state");
        Ok(Self { support: base("XDG_DATA_HOME", ".local/share"), config, state, home })
    }

    /// The user's settings.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// The answers that were saved for a profile.
    pub fn rules_file(&self, profile: &str) -> PathBuf {
        self.config.join("rules").join(format!("{profile}.toml"))
    }

    /// The answers that were saved for a project. Its linked work trees share them.
    pub fn project_file(&self, site: &SessionPaths) -> Option<PathBuf> {
        let project = site.project()?;
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String =
            name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(40).collect();
        Some(
            self.config
                .join("projects")
                .join(format!("{name}-{}.toml", paddock_store::name_for(project))),
        )
    }

    /// Holds the loopback ports that the daemon serves, one per line, while it runs.
    pub fn ports_file(&self) -> PathBuf {
        self.state.join("daemon.ports")
    }

    /// The first port in that file that is `wanted`. The daemon keeps the file locked, so one that
    /// it left behind names none.
    pub fn daemon_port(&self, wanted: impl Fn(u16) -> bool) -> Option<u16> {
        let mut file = fs::File::open(self.ports_file()).ok()?;
        let mut content = [0; 256];
        let length = file.read(&mut content).ok()?;
        let lines = str::from_utf8(&content[..length]).ok()?.lines();
        let port = lines.filter_map(|line| line.parse().ok()).find(|port| wanted(*port))?;
        file.try_lock_shared().is_err().then_some(port)
    }

    /// Where the sessions' control sockets are.
    pub(crate) fn sockets(&self) -> PathBuf {
        self.state.join("sockets")
    }

    /// An empty file. Read from inside a session, it holds that session's certificate authority.
    pub(crate) fn authority_file(&self) -> PathBuf {
        self.support.join("session-ca.pem")
    }

    /// An empty file. Read from inside a session, it lists what that session was refused.
    pub fn refusals_file(&self) -> PathBuf {
        self.support.join(REFUSALS)
    }

    /// Stands in for a browser. The session shows the link to the user.
    pub(crate) fn opener(&self) -> PathBuf {
        self.support.join("bin/xdg-open")
    }

    /// Holds the programs that stand in for those of the clipboard.
    pub(crate) fn clipboard(&self) -> PathBuf {
        self.support.join("clipboard")
    }

    /// Makes the files of `support`, once.
    pub(crate) fn install_support(&self) -> Result<()> {
        let empty = SERVED.iter().map(|(name, _)| self.support.join(name));
        let empty = empty.chain([self.authority_file()]).map(|path| (path, ""));
        let pasters = clipboard::PROGRAMS.iter();
        let pasters = pasters.map(|(name, ..)| (self.clipboard().join(name), clipboard::STAND_IN));
        let files = empty.chain(pasters).chain([(self.opener(), "#!/bin/sh\n")]);
        for (path, script) in files.filter(|(path, _)| !path.exists()) {
            let mode = if script.is_empty() { 0o600 } else { 0o700 };
            make_private(path.parent().unwrap_or(&self.support))
                .and_then(|()| Replace::file(&path).mode(mode).write(script.as_bytes()))
                .with_context(|| format!("cannot write to {}", self.support.display()))?;
        }
        Ok(())
    }
}
