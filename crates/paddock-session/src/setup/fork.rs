//! Starting a session in a fork: making that if need be, and putting it in the workspace's place.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use paddock_base::Trace;
use paddock_base::text::shorten;
use paddock_fork::{Draft, Fork, GitDirs, InUse, Progress};
use paddock_policy::Settings;
use paddock_policy::places::{Forked, SessionPaths};
use paddock_policy::settings::{LogLevel, Size};
use paddock_sandbox::{overlays, procfs};

use crate::dirs::Dirs;
use crate::workspace::git;

/// A copy that takes longer than this shows how far it is. Off a terminal, it does so this seldom.
const QUIET_TIME: Duration = Duration::from_millis(500);
const LINE_INTERVAL: Duration = Duration::from_secs(5);

/// A session's hold on its fork.
#[derive(Clone, Debug)]
pub struct Entered {
    pub fork: Fork,
    pub paths: Forked,
    /// The original's `.paddock.toml`, which holds in place of the fork's.
    pub project_settings: Option<String>,
    _in_use: Arc<InUse>,
}

impl Entered {
    /// Finds or makes the fork `name` of the workspace of `site`. The original is still in sight.
    pub fn open(
        dirs: &Dirs,
        site: &SessionPaths,
        name: &str,
        settings: &Settings,
        notices: &mut Vec<String>,
    ) -> Result<Self> {
        let no_workspace =
            "there is no workspace here to fork, since / and the home folder never are one";
        let original = site.workspace.clone().context(no_workspace)?;
        let fork = match Fork::find(&dirs.state, &original, name)? {
            Some(fork) => fork,
            None => make(dirs, site, name, settings, notices)
                .with_context(|| format!("cannot make the fork `{name}`"))?,
        };
        Ok(Self {
            project_settings: super::read_settings(&original.join(super::PROJECT_FILE))?,
            paths: Forked {
                path: fork.path(),
                project: site.project().unwrap_or(&original).into(),
                original,
                is_mounted: false,
            },
            _in_use: Arc::new(fork.take()?),
            fork,
        })
    }

    /// Moves this process into the fork, at the workspace's own path if it can.
    pub fn enter(&mut self, notices: &mut Vec<String>) -> Result<()> {
        let here = std::env::current_dir()?;
        let paths = &mut self.paths;
        if !self.fork.is_relocated() {
            let mounted = overlays::show_at(&paths.path, &paths.original);
            paths.is_mounted = mounted.or_trace("mounting a fork").is_some();
            if !paths.is_mounted {
                self.fork.relocate()?;
            }
        }
        let here = if paths.is_mounted { here } else { paths.in_fork(&here).unwrap_or_default() };
        if !paths.is_mounted {
            notices.push(format!(
                "without a mount namespace, the fork runs at {}",
                paths.path.display()
            ));
        }
        let gone = || format!("the fork `{}` has no folder {}", self.fork.name, here.display());
        std::env::set_current_dir(&here).with_context(gone)
    }

    /// Has the rules take the fork for the workspace. It has a whole repository of its own.
    pub fn describe(&self, site: &mut SessionPaths) {
        site.git_dirs.clear();
        site.fork = Some(self.paths.clone());
        if !self.paths.is_mounted {
            site.workspace = Some(self.paths.path.clone());
            for value in site.variables.values_mut() {
                *value = redirected(&self.paths, value);
            }
        }
    }
}

/// A variable's value or an argument, with each path into the original led into the fork.
pub fn redirected(fork: &Forked, value: &str) -> String {
    let parts = value.split(':').map(|part| {
        let moved =
            fork.in_fork(Path::new(part)).and_then(|path| path.into_os_string().into_string().ok());
        moved.unwrap_or_else(|| part.into())
    });
    parts.collect::<Vec<_>>().join(":")
}

fn make(
    dirs: &Dirs,
    site: &SessionPaths,
    name: &str,
    settings: &Settings,
    notices: &mut Vec<String>,
) -> Result<Fork> {
    let original = site.workspace.as_deref().unwrap_or(Path::new(""));
    let Some(mut draft) = Draft::begin(&dirs.state, original, name)? else {
        return Fork::find(&dirs.state, original, name)?.context("its folder is damaged");
    };
    let common = site.git_dirs.first();
    let linked =
        common.map(|common| GitDirs { own: git::dir_of(original), common: common.clone() });
    let mut display = Display::new(name, settings);
    let filled = draft.fill(linked, git::is_lock, &mut |progress| display.show(progress));
    drop(display);
    filled?;
    let repository = common.cloned().unwrap_or_else(|| original.join(".git"));
    git::copy_marks(&dirs.state, [&repository, &draft.fork.path().join(".git")], &draft.git_dirs)?;
    notices.push(format!("made the fork `{name}`"));
    if let [first, more @ ..] = &draft.unreadable[..] {
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        let first = shorten(&first.to_string_lossy(), 200).into_owned();
        notices.push(format!("it lacks {first}{more}, which you may not read"));
    }
    // A thread that has ended is listed a moment longer, and the session must start with one.
    while procfs::threads(std::process::id() as i32).len() > 1 {
        std::thread::yield_now();
    }
    draft.finish()
}

/// Shows how far a long copy is.
struct Display<'a> {
    name: &'a str,
    next: Option<Instant>,
    is_on_screen: bool,
}

impl<'a> Display<'a> {
    fn new(name: &'a str, settings: &Settings) -> Self {
        let is_wanted = settings.general.log_level >= LogLevel::Info;
        Self { name, next: is_wanted.then(|| Instant::now() + QUIET_TIME), is_on_screen: false }
    }

    fn show(&mut self, Progress { files, bytes }: Progress) {
        if self.next.is_none_or(|next| Instant::now() < next) {
            return;
        }
        self.is_on_screen = std::io::stderr().is_terminal();
        if !self.is_on_screen {
            self.next = Some(Instant::now() + LINE_INTERVAL);
        }
        let end = if self.is_on_screen { "\x1b[K\r" } else { "\n" };
        let line = format!(
            "paddock: copying into the fork `{}`: {files} files, {}",
            self.name,
            Size(bytes)
        );
        write!(std::io::stderr(), "{line}{end}").or_trace("showing progress");
    }
}

impl Drop for Display<'_> {
    fn drop(&mut self) {
        if self.is_on_screen {
            write!(std::io::stderr(), "\x1b[K").or_trace("showing progress");
        }
    }
}

/// Where a session that starts in `here` may find itself, if its fork runs at its own path.
pub fn own_places(entered: Option<&Entered>, here: Option<&Path>) -> Vec<PathBuf> {
    let Some(Entered { paths, .. }) = entered else { return Vec::new() };
    here.and_then(|here| paths.in_fork(here)).into_iter().chain([paths.path.clone()]).collect()
}
