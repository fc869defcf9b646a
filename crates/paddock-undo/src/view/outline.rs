//! The lines that list what a step changed, or what an undo would do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use paddock_base::text::count;

use super::{Folds, Line, name};
use crate::change::{ChangeKind, Changed};
use crate::git;
use crate::plan::{Action, Item};
use crate::timeline::Timeline;

/// A folded folder with no more files than this names them.
const MAX_NAMED: usize = 3;

pub(crate) fn of_changes(timeline: &Timeline, changes: &[Changed], folds: &Folds) -> Vec<Line> {
    let workspace = timeline.workspace();
    let line = |change: &Changed| {
        Line::of_path(change.kind.word(), workspace, change.path, change.is_folder)
    };
    let folded = folds.sort(changes, |change| (change.path, change.is_folder));
    let (gits, files): (Vec<_>, Vec<_>) =
        folded.single.into_iter().partition(|change| change.is_gits());
    let mut lines: Vec<_> = files.into_iter().map(line).collect();
    let news = git::changes::describe(timeline, &gits).into_iter();
    lines.extend(news.map(|news| Line { verb: "git", path: None, name: news.text, note: None }));
    for (folder, fold, changes) in &folded.folders {
        let edits = folds.edits(*fold, changes);
        lines.extend(edits.iter().map(|change| line(change)));
        if edits.len() < changes.len() {
            let itself = changes.first().filter(|change| change.path == *folder);
            let verb = itself.map_or("changed", |change| change.kind.word());
            let note = contents(folder, changes);
            lines.push(Line { note, ..Line::of_path(verb, workspace, folder, true) });
        }
    }
    lines
}

/// What has changed in a folded folder, as `2 created, 1 deleted`.
pub(super) fn contents(folder: &Path, changes: &[&Changed]) -> Option<String> {
    let files: Vec<_> = changes.iter().filter(|change| !change.is_folder).collect();
    let parts: Vec<_> = if files.len() <= MAX_NAMED {
        files
            .iter()
            .map(|file| format!("{} {}", name(folder, file.path), file.kind.word()))
            .collect()
    } else {
        let kinds = [ChangeKind::Created, ChangeKind::Modified, ChangeKind::Deleted];
        let counts =
            kinds.map(|kind| (files.iter().filter(|file| file.kind == kind).count(), kind));
        let some = counts.into_iter().filter(|(number, _)| *number > 0);
        some.map(|(number, kind)| format!("{number} {}", kind.word())).collect()
    };
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The places that these phases changed, and that are not journaled.
pub(crate) fn of_skipped(timeline: &Timeline, phases: Range<usize>, only: &[PathBuf]) -> Vec<Line> {
    let is_meant = |(path, changed_in): &(&PathBuf, &Vec<usize>)| {
        let overlaps = |other: &PathBuf| path.starts_with(other) || other.starts_with(path);
        changed_in.iter().any(|phase| phases.contains(phase))
            && (only.is_empty() || only.iter().any(overlaps))
    };
    let line = |(path, _): (&PathBuf, _)| Line {
        note: Some("changed, but not journaled".into()),
        ..Line::of_path("skipped", timeline.workspace(), path, path.is_dir())
    };
    timeline.skipped.iter().filter(is_meant).map(line).collect()
}

/// What goes back comes first, and what stays comes last.
pub(crate) fn of_plan(timeline: &Timeline, items: &[Item], folds: &Folds) -> Vec<Line> {
    let workspace = timeline.workspace();
    let folded = folds.sort(items, |item| (&item.path, item.is_folder));
    let (gits, files): (Vec<_>, Vec<_>) = folded.single.into_iter().partition(|item| item.in_git);
    let mut lines: Vec<_> = files.into_iter().map(|item| of_item(workspace, item)).collect();
    lines.extend(of_git_items(workspace, &gits));
    for (folder, _, items) in folded.folders {
        let files: Vec<_> = items.iter().filter(|item| !item.is_folder).collect();
        if files.len() <= MAX_NAMED && items.len() == files.len() {
            lines.extend(files.into_iter().map(|item| of_item(workspace, item)));
            continue;
        }
        let mut groups = BTreeMap::new();
        for item in &items {
            *groups.entry(words(item)).or_insert(0) += usize::from(!item.is_folder);
        }
        let has_files = !files.is_empty();
        for ((verb, why), files) in groups.into_iter().filter(|(_, files)| *files > 0 || !has_files)
        {
            let files = count(files, "file");
            let note = Some(why.map_or_else(|| files.clone(), |why| format!("{files}: {why}")));
            lines.push(Line { note, ..Line::of_path(verb, workspace, folder, true) });
        }
    }
    lines.sort_by_key(|line| line.verb == "keep");
    lines
}

fn of_item(workspace: &Path, item: &Item) -> Line {
    let (verb, note) = words(item);
    Line { note, ..Line::of_path(verb, workspace, &item.path, item.is_folder) }
}

/// Branches, stashes, hooks and settings by name. The files that serve them are left out, unless
/// nothing else would be said.
fn of_git_items(workspace: &Path, items: &[&Item]) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut unnamed = BTreeMap::new();
    for item in items {
        let (verb, note) = words(item);
        match git::changes::title(workspace, &item.path)
            .filter(|_| !item.is_folder || item.path.ends_with(".git"))
        {
            Some(name) => {
                let verb =
                    if verb == "remove" && git::is_index(&item.path) { "restore" } else { verb };
                lines.push(Line { verb, path: None, name, note });
            }
            None => drop(unnamed.entry(verb == "keep").or_insert(note)),
        }
    }
    for (is_kept, note) in unnamed {
        if !lines.iter().any(|line| (line.verb == "keep") == is_kept) {
            let verb = if is_kept { "keep" } else { "restore" };
            lines.push(Line { verb, path: None, name: "git's objects and logs".into(), note });
        }
    }
    lines
}

fn words(item: &Item) -> (&'static str, Option<String>) {
    let for_good = "the disk is full, so what it holds now is not saved";
    let note = item.is_final.then(|| for_good.into());
    match item.action {
        Action::Restore => ("restore", note),
        Action::Remove => ("remove", note),
        Action::Merge => ("merge", Some("the edits made outside the session stay".into())),
        Action::RestoreUserEdit => ("restore", Some("to your own edit".into())),
        Action::Keep(reason) => ("keep", Some(reason.to_string())),
    }
}
