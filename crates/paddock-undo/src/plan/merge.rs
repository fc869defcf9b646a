//! Takes a session's edits out of text that somebody else has edited too, by a three-way merge.

use std::path::Path;

use rustix::fs::OFlags;

use super::files::WantedFile;
use crate::change::Changed;
use crate::content::{Content, is_binary};
use crate::node::{Node, now};
use crate::place;
use crate::timeline::{Timeline, Touch};

pub(super) enum Merged {
    /// None of the session's edits is left in it.
    Same,
    Into(Box<WantedFile>),
    /// Both changed the same lines.
    Conflict,
    /// It is not text throughout, or the journal lacks a version.
    Impossible,
}

/// `runs` are the session's touches, cut where somebody else came in between.
pub(super) fn take_out(
    timeline: &Timeline,
    path: &Path,
    found: Option<&Node>,
    runs: &[&[Touch]],
) -> Merged {
    let found = found.filter(|node| node.is_file() && !node.is_shared());
    let Some((found, current)) =
        found.and_then(|node| Some((node, text(Content::live(path).ok())?)))
    else {
        return Merged::Impossible;
    };
    let mut merged = current.clone();
    let mut mode = found.mode;
    for run in runs.iter().rev().filter_map(|run| Changed::by(timeline, path, run)) {
        let is_file = |node: &&Node| node.is_file();
        let Some((before, after)) = run.before().filter(is_file).zip(run.after().filter(is_file))
        else {
            return Merged::Impossible;
        };
        if mode == after.mode {
            mode = before.mode;
        }
        if before.id == after.id && !timeline.was_at_risk(before.id, run.phases()) {
            continue;
        }
        let Some((base, target)) = versions(timeline, &run) else { return Merged::Impossible };
        match diffy::merge_bytes(&base, &merged, &target) {
            Ok(text) => merged = text,
            Err(_) => return Merged::Conflict,
        }
    }
    if merged == current && mode == found.mode {
        return Merged::Same;
    }
    let node = Node { mode, size: merged.len() as u64, modified: now(), ..found.clone() };
    Merged::Into(Box::new(WantedFile::merged(node, merged)))
}

/// The text as a run left it, and as it found it.
fn versions(timeline: &Timeline, run: &Changed) -> Option<(Vec<u8>, Vec<u8>)> {
    // A file that was moved here is no edit of the one that it replaced.
    let is_moved_here = |touch: &Touch| {
        let mut new = touch.after.iter().flatten().map(|node| node.id);
        new.any(|id| {
            touch.before.as_ref().is_none_or(|old| old.id != id)
                && timeline.has_found_in(id, touch.phase..touch.phase + 1)
        })
    };
    if run.touches.iter().any(is_moved_here) {
        return None;
    }
    let phases = run.phases();
    let left = text(timeline.saved_result(run.after()?, phases.end - 1))?;
    Some((left, text(timeline.original(run.before()?, phases.start))?))
}

/// Whether `path` was written again with just what the session left in it, as editors and git do.
pub(super) fn is_as_left(timeline: &Timeline, path: &Path, found: Option<&Node>) -> bool {
    let is_same = || {
        let touch = timeline.names.get(path)?.last()?;
        let left = touch.after.as_ref()?.as_ref()?;
        let found = found.filter(|found| found.is_file() && !found.is_shared())?;
        if !left.is_file() || found.size != left.size || found.mode != left.mode {
            return None;
        }
        timeline.saved_result(left, touch.phase)?.equals(&Content::live(path).ok()?).ok()
    };
    super::repository::may_merge(path) && is_same().unwrap_or(false)
}

pub(super) fn is_text(path: &Path) -> bool {
    place::open(path, OFlags::RDONLY).is_ok_and(|file| !is_binary(&file))
}

fn text(content: Option<Content>) -> Option<Vec<u8>> {
    content?.short().filter(|bytes| !bytes.contains(&0))
}
