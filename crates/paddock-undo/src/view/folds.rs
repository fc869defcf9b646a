//! The dependency and build folders, each of which is shown as one line.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_index::hash::Kind;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::change::{ChangeKind, Changed};
use crate::content::Content;
use crate::git;
use crate::record::Generated;
use crate::timeline::Timeline;
use paddock_base::Trace;

/// The usual names of build output, for where git does not ignore it.
const OUTPUT: [&str; 6] = ["dist", "build", "_build", "target", ".next", "coverage"];
/// Up to this many changes in a folder that git merely ignores are shown as any others are.
const FEW: usize = 10;

/// Why a folder is folded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fold {
    Generated(Generated),
    Ignored,
}

pub(crate) struct Folds<'a> {
    timeline: &'a Timeline,
    /// The paths that were asked for. No folder at or above one of them is folded.
    only: &'a [PathBuf],
    /// Whether git's files are read to find more folders than the journal has marked.
    asks_git: bool,
    known: RefCell<HashMap<PathBuf, Option<Fold>>>,
    ignores: RefCell<HashMap<PathBuf, Gitignore>>,
    index: OnceCell<Option<gix_index::State>>,
}

/// Things with paths, sorted into those that are shown one by one and those that are folded.
pub(crate) struct Folded<'a, T> {
    pub single: Vec<&'a T>,
    pub folders: Vec<(&'a Path, Fold, Vec<&'a T>)>,
}

impl<'a> Folds<'a> {
    pub fn new(timeline: &'a Timeline, only: &'a [PathBuf]) -> Self {
        Self {
            timeline,
            only,
            asks_git: true,
            known: RefCell::default(),
            ignores: RefCell::default(),
            index: OnceCell::new(),
        }
    }

    /// Folds only what the journal has marked, which takes no reading.
    pub fn marked(timeline: &'a Timeline) -> Self {
        Self { asks_git: false, ..Self::new(timeline, &[]) }
    }

    /// `all` is sorted by path. `about` gives a thing's path, and whether that is a folder.
    pub fn sort<'t, T>(
        &self,
        all: impl IntoIterator<Item = &'t T>,
        about: impl Fn(&'t T) -> (&'t Path, bool),
    ) -> Folded<'t, T> {
        let mut folded = Folded { single: Vec::new(), folders: Vec::new() };
        for thing in all {
            let (path, is_folder) = about(thing);
            match folded.folders.last_mut().filter(|(folder, ..)| is_within(path, folder)) {
                Some((.., things)) => things.push(thing),
                None => match self.around(path, is_folder) {
                    Some((folder, fold)) => folded.folders.push((folder, fold, vec![thing])),
                    None => folded.single.push(thing),
                },
            }
        }
        let is_small = |(_, fold, things): &mut (_, Fold, Vec<_>)| {
            *fold == Fold::Ignored && things.len() <= FEW
        };
        let small: Vec<_> = folded.folders.extract_if(.., is_small).collect();
        folded.single.extend(small.into_iter().flat_map(|(.., things)| things));
        folded
    }

    /// The changes in a folded folder that somebody made to files that were there before. An
    /// installer replaces a package's whole folder, and a build rewrites its output.
    pub fn edits<'t, 'c>(&self, fold: Fold, changes: &[&'t Changed<'c>]) -> Vec<&'t Changed<'c>> {
        if fold == Fold::Generated(Generated::Output) {
            return Vec::new();
        }
        let is_edit = |change: &&&Changed| {
            let first = self.timeline.names.get(change.path).and_then(|all| all.first());
            change.kind == ChangeKind::Modified
                && !change.is_folder
                && first.is_some_and(|touch| touch.before.is_some())
                && !change.path.iter().any(|part| part == "__pycache__" || part == ".cache")
                && !self.is_in_replaced_folder(change)
        };
        let edits: Vec<_> = changes.iter().filter(is_edit).copied().collect();
        if fold == Fold::Ignored && edits.len() > FEW { Vec::new() } else { edits }
    }

    fn is_in_replaced_folder(&self, change: &Changed) -> bool {
        let touches = change.path.parent().and_then(|folder| self.timeline.names.get(folder));
        let phases = change.phases();
        touches.into_iter().flatten().any(|touch| touch.made && phases.contains(&touch.phase))
    }

    /// The outermost folded folder that `path` is, or lies in.
    fn around<'p>(&self, path: &'p Path, is_folder: bool) -> Option<(&'p Path, Fold)> {
        let depth = path.strip_prefix(self.timeline.workspace()).ok()?.iter().count();
        let inside: Vec<_> = path.ancestors().take(depth).skip(usize::from(!is_folder)).collect();
        let outside_git = inside.into_iter().rev().take_while(|folder| !folder.ends_with(".git"));
        let mut folds = outside_git.filter_map(|folder| Some((folder, self.fold_of(folder)?)));
        folds.next()
    }

    fn fold_of(&self, folder: &Path) -> Option<Fold> {
        if let Some(known) = self.known.borrow().get(folder) {
            return *known;
        }
        let is_output =
            || folder.file_name().is_some_and(|name| OUTPUT.iter().any(|output| name == *output));
        let fold = match self.timeline.rebuildable.get(folder) {
            _ if self.only.iter().any(|path| path.starts_with(folder)) => None,
            Some(kind) => Some(Fold::Generated(*kind)),
            None if !self.asks_git => None,
            None if is_output() => Some(Fold::Generated(Generated::Output)),
            None => self.is_ignored(folder).then_some(Fold::Ignored),
        };
        let fold = fold.filter(|_| !self.asks_git || !self.holds_tracked(folder));
        self.known.borrow_mut().insert(folder.into(), fold);
        fold
    }

    fn is_ignored(&self, folder: &Path) -> bool {
        let workspace = self.timeline.workspace();
        let mut ignores = self.ignores.borrow_mut();
        let mut above = folder.ancestors().skip(1).take_while(|above| above.starts_with(workspace));
        let verdict = above.find_map(|above| {
            let rules = ignores.entry(above.into()).or_insert_with(|| ignore_rules(above));
            let found = rules.matched(folder, true);
            (!found.is_none()).then(|| found.is_ignore())
        });
        verdict.unwrap_or(false)
    }

    fn holds_tracked(&self, folder: &Path) -> bool {
        let workspace = self.timeline.workspace();
        let index = self.index.get_or_init(|| read_index(workspace));
        let Some((index, inside)) = index.as_ref().zip(folder.strip_prefix(workspace).ok()) else {
            return false;
        };
        let prefix = [inside.as_os_str().as_bytes(), b"/"].concat();
        index.prefixed_entries(prefix[..].into()).is_some()
    }
}

fn is_within(path: &Path, folder: &Path) -> bool {
    let rest = path.as_os_str().as_bytes().strip_prefix(folder.as_os_str().as_bytes());
    rest.is_some_and(|rest| rest.first().is_none_or(|next| *next == b'/'))
}

fn ignore_rules(folder: &Path) -> Gitignore {
    let text = Content::live(&folder.join(".gitignore")).ok().and_then(|file| file.short());
    let mut rules = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(&text.unwrap_or_default()).lines() {
        // Git passes over a pattern that it cannot read, too.
        rules
            .add_line(None, line.trim_start_matches('\u{feff}'))
            .or_trace("reading an ignore rule");
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}

fn read_index(workspace: &Path) -> Option<gix_index::State> {
    let pointer = Content::live(&workspace.join(".git")).ok()?.short();
    let named = pointer.as_deref().and_then(|text| text.trim_ascii().strip_prefix(b"gitdir: "));
    let git_dir = workspace.join(std::ffi::OsStr::from_bytes(named.unwrap_or(b".git")));
    let index = Content::live(&git_dir.join("index")).ok()?;
    let bytes = index.read(0, index.size().ok().filter(|size| *size <= git::INDEX_LIMIT)?).ok()?;
    [Kind::Sha1, Kind::Sha256].into_iter().find_map(|kind| {
        let options = gix_index::decode::Options {
            thread_limit: Some(1),
            alloc_limit_bytes: Some(git::INDEX_LIMIT as usize),
            ..Default::default()
        };
        let time = std::time::UNIX_EPOCH.into();
        Some(gix_index::State::from_bytes(&bytes, time, kind, options).ok()?.0)
    })
}
