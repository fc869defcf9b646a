//! Unified patches of what a session itself did, which are safe to show on a terminal.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use paddock_base::text::{escape, escape_multiline, from_bytes};

use super::{Folds, name};
use crate::change::{ChangeKind, Changed, selects};
use crate::content::{Content, MAX_TEXT};
use crate::node::{FileId, Kind, Node, alike};
use crate::timeline::{Timeline, runs};
use crate::{git, survey};

/// After this long the comparison of one file settles for a longer patch.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// A name or label with its invalid bytes, and all that steers a terminal or cannot be seen, escaped.
pub fn printable(text: impl AsRef<OsStr>) -> String {
    escape(&from_bytes(text.as_ref().as_bytes())).into_owned()
}

/// How patches are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// As text alone.
    Plain,
    /// With a terminal's colours.
    Coloured,
}

/// A file before or after the change.
pub struct Side<'a> {
    path: &'a Path,
    /// As git writes it. `None` if there is no file.
    mode: Option<u32>,
    /// Its text, or the word for why that is not shown.
    text: Result<String, &'static str>,
}

/// The patches of some steps, one for each file. Each is worked out when it is asked for.
pub struct Patches<'a> {
    timeline: &'a Timeline,
    changes: Vec<Changed<'a>>,
    /// The places in `changes` of the old and the new name of each file that has moved.
    moves: HashMap<FileId, [usize; 2]>,
}

/// Source comes first, then lock files, git's hooks and settings, and edits to dependencies.
pub(crate) fn of<'a>(
    timeline: &'a Timeline,
    phases: Range<usize>,
    only: &[PathBuf],
) -> Patches<'a> {
    let mut changes = timeline.changes(phases);
    changes.retain(|change| selects(only, change.path));
    let folds = Folds::new(timeline, only);
    let folded = folds.sort(&changes, |change| (change.path, change.is_folder));
    let wants_git = only.iter().any(|root| git::is_internal(root));
    let mut shown = folded.single;
    shown.retain(|change| {
        !change.is_folder
            && (!change.is_gits() || wants_git || git::changes::is_setting(change, timeline))
    });
    shown.sort_by_key(|change| (change.is_gits(), is_lock_file(change.path)));
    shown.extend(folded.folders.iter().flat_map(|(_, fold, changes)| folds.edits(*fold, changes)));

    let changes: Vec<_> = shown.into_iter().cloned().collect();
    Patches { timeline, moves: moves(&changes), changes }
}

impl Patches<'_> {
    /// How many files are concerned.
    pub fn count(&self) -> usize {
        self.changes.len()
    }

    /// The patch of the file at `index`. It is empty for the old name of a file that has moved.
    pub fn get(&self, index: usize) -> String {
        let (timeline, change) = (self.timeline, &self.changes[index]);
        let moved = change.before().or(change.after()).and_then(|node| self.moves.get(&node.id));
        let patch = match moved {
            Some(&[from, to]) if to == index => patch(timeline, &self.changes[from], change),
            Some(&[from, _]) if from == index => String::new(),
            _ => {
                let runs = runs(change.touches).into_iter();
                let runs = runs.filter_map(|run| Changed::by(timeline, change.path, run));
                runs.map(|run| patch(timeline, &run, &run)).collect()
            }
        };
        let note = changed_since(timeline, change).filter(|_| !patch.is_empty());
        note.unwrap_or_default() + &patch
    }
}

fn moves(changes: &[Changed]) -> HashMap<FileId, [usize; 2]> {
    let of_kind = |kind| changes.iter().enumerate().filter(move |(_, change)| change.kind == kind);
    let gone: HashMap<_, _> =
        of_kind(ChangeKind::Deleted).filter_map(|(at, old)| Some((old.before()?.id, at))).collect();
    let moved = |(at, new): (usize, &Changed)| {
        let id = new.after()?.id;
        Some((id, [*gone.get(&id)?, at]))
    };
    of_kind(ChangeKind::Created).filter_map(moved).collect()
}

fn changed_since(timeline: &Timeline, change: &Changed) -> Option<String> {
    let now = survey::observe(change.path).ok()?.0;
    let name = name(timeline.workspace(), change.path);
    (!alike(timeline.last_state(change.path)?, now.as_ref()))
        .then(|| format!("# {name} has changed again since the session\n"))
}

/// From how `from` found its file to how `to` left it.
fn patch(timeline: &Timeline, from: &Changed, to: &Changed) -> String {
    let phases = from.phases().start..to.phases().end;
    let old = from.before().map(|node| timeline.rewind(node, phases.start));
    let is_known = to.touches.last().is_some_and(|touch| touch.after.is_some());
    let live = if is_known { None } else { survey::observe(to.path).ok().and_then(|now| now.0) };
    let new = to.after().or(live.as_ref());
    let is_only_moved = old.zip(new).is_some_and(|(old, new)| {
        old.id == new.id && !timeline.was_at_risk(old.id, phases.clone())
    });
    let mut old = Side::new(from.path, old, |node| timeline.original(node, phases.start));
    let mut new = Side::new(to.path, new, |node| match is_known {
        true => timeline.result(node, phases.end - 1),
        false => Content::live(to.path).ok(),
    });
    if is_only_moved {
        old.text = Ok(String::new());
        new.text = Ok(String::new());
    }
    unified(timeline.workspace(), &old, &new)
}

impl<'a> Side<'a> {
    fn new(
        path: &'a Path,
        node: Option<&'a Node>,
        open: impl FnOnce(&Node) -> Option<Content>,
    ) -> Self {
        let text = match node.map(|node| (&node.kind, node)) {
            None | Some((Kind::Folder, _)) => Ok(String::new()),
            Some((Kind::Symlink(target), _)) => Ok(printable(OsStr::from_bytes(target))),
            Some((Kind::Fifo | Kind::Special, _)) => Err("Special"),
            Some((Kind::File, node)) if node.size > MAX_TEXT => Err("Large"),
            Some((Kind::File, node)) => {
                open(node).and_then(|content| content.short()).ok_or("Unavailable").and_then(text)
            }
        };
        Self { path, mode: node.and_then(mode), text }
    }

    /// A file that no journal holds. It has no `mode` if it is absent, and no `content` if it is large.
    pub fn of(path: &'a Path, mode: Option<u32>, content: Option<Vec<u8>>) -> Self {
        Self { path, mode, text: content.ok_or("Large").and_then(text) }
    }

    /// The patch that makes `new` of it.
    pub fn patch(&self, new: &Self) -> String {
        unified(Path::new("/"), self, new)
    }
}

fn text(bytes: Vec<u8>) -> Result<String, &'static str> {
    if bytes.contains(&0) {
        Err("Binary")
    } else {
        Ok(escape_multiline(&from_bytes(&bytes)).into_owned())
    }
}

fn unified(workspace: &Path, old: &Side, new: &Side) -> String {
    let [old_mode, new_mode] = [old.mode, new.mode];
    let [old_name, new_name] =
        [old, new].map(|side| name(workspace, side.path).trim_start_matches('/').to_owned());
    let has_same_text = old.text.is_ok() && old.text == new.text;
    if has_same_text && old_mode == new_mode && old_name == new_name {
        return String::new();
    }
    let mut patch = format!("diff --git a/{old_name} b/{new_name}\n");
    patch += &match (old_mode, new_mode) {
        (None, Some(mode)) => format!("new file mode {mode:06o}\n"),
        (Some(mode), None) => format!("deleted file mode {mode:06o}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old:06o}\nnew mode {new:06o}\n"),
        _ => String::new(),
    };
    if old_name != new_name {
        patch += &format!("rename from {old_name}\nrename to {new_name}\n");
    }
    let from = old_mode.map_or("/dev/null".into(), |_| format!("a/{old_name}"));
    let to = new_mode.map_or("/dev/null".into(), |_| format!("b/{new_name}"));
    patch
        + &match (&old.text, &new.text) {
            (Err(why), _) | (_, Err(why)) => format!("{why} files {from} and {to} differ\n"),
            (Ok(old), Ok(new)) => {
                let diff = similar::TextDiff::configure().timeout(TIME_LIMIT).diff_lines(old, new);
                diff.unified_diff().header(&from, &to).to_string()
            }
        }
}

/// Writes one file's patch.
pub fn write_patch(patch: &str, style: Style, out: &mut dyn Write) -> io::Result<()> {
    if style == Style::Plain {
        return out.write_all(patch.as_bytes());
    }
    let mut is_heading = true;
    for line in patch.lines() {
        is_heading = line.starts_with("diff ") || is_heading && !line.starts_with('@');
        let colour = match line.bytes().next() {
            _ if is_heading => "1",
            Some(b'+') => "32",
            Some(b'-') => "31",
            Some(b'@') => "36",
            _ => "0",
        };
        writeln!(out, "\x1b[{colour}m{line}\x1b[0m")?;
    }
    Ok(())
}

/// Tools write these, and they are long.
fn is_lock_file(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes();
    [".lock", "-lock.json", "-lock.yaml", ".sum"].iter().any(|end| name.ends_with(end.as_bytes()))
}

/// The mode as git writes it. A patch knows no folders.
fn mode(node: &Node) -> Option<u32> {
    match node.kind {
        Kind::Folder => None,
        Kind::Symlink(_) => Some(0o120_000),
        _ => Some(0o100_000 | node.mode),
    }
}
