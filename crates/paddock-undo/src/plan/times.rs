//! A file goes back to its old time, unless something may have been built from the version that it
//! replaces. Make and Cargo would take that output for current, since it is newer.

use std::collections::HashSet;
use std::path::Path;

use super::trust::Trust;
use super::{Plan, Want};
use crate::content::Content;
use crate::node::{Node, Time, now};
use crate::{git, place};

/// A workspace with more names than this is taken to hold such output.
const MAX_SEARCHED: usize = 20_000;
/// How the names end of the files that describe a build which goes by times. Its output may lie
/// anywhere, also where nobody could look.
#[rustfmt::skip]
const BUILD_FILES: &[&str] = &[
    "Makefile", "makefile", ".mk", "Makefile.am", "Makefile.PL", "configure", "CMakeLists.txt",
    "meson.build", ".ninja", ".gn", "Cargo.toml", "pom.xml", "build.xml", "Rakefile", "Snakefile",
    "proj", ".cabal", ".gpr", "mix.exs", "Package.swift", "setup.py", "conf.py", "tsconfig.json",
];

/// Gives the present time to the sources whose content goes back, if newer output may stay.
pub(super) fn renew(plan: &mut Plan, phase: usize) {
    let timeline = &plan.history.timeline;
    let is_generated = |path: &Path| {
        git::is_internal(path) || path.ancestors().any(|up| timeline.rebuildable.contains_key(up))
    };
    let mut replaced = Vec::new();
    for (path, entry) in plan.entries.iter().filter(|(_, entry)| entry.is_pending()) {
        let (Want::File(index), Some(found)) = (&entry.want, &entry.now) else { continue };
        let file = &plan.files[*index];
        let is_same = file.survivor.as_ref().is_some_and(|survivor| survivor.same_content);
        let goes_back = file.is_saved() && found.is_file() && file.node.modified < found.modified;
        if goes_back && !is_same && !is_generated(path) {
            replaced.push((*index, found.modified));
        }
    }
    // A session can give its files any time, but has made none of these before `phase`.
    let earliest = replaced.iter().map(|(_, modified)| timeline.began(phase).max(*modified)).min();
    if earliest.is_some_and(|time| may_keep_output(plan, time)) {
        let present = now();
        replaced.iter().for_each(|(index, _)| plan.files[*index].node.modified = present);
    }
}

fn may_keep_output(plan: &Plan, time: Time) -> bool {
    let pending = plan.entries.values().filter(|entry| entry.is_pending());
    let survivors = plan.files.iter().filter_map(|file| file.survivor.as_ref());
    let repaired = survivors.filter(|survivor| survivor.reused).map(|survivor| &survivor.node);
    let going = pending.filter_map(|entry| entry.now.as_ref()).chain(repaired);
    let going: HashSet<_> = going.map(|node| node.id).collect();
    let is_newer = |path: &Path| {
        let found = Node::stat(path).ok().flatten();
        found.is_some_and(|node| node.modified > time && !going.contains(&node.id))
    };
    let mut searched = 0;
    let mut is_found = false;
    let walked = place::walk(plan.history.workspace(), |entry| {
        searched += 1;
        is_found = is_found
            || searched > MAX_SEARCHED
            || !entry.is_folder && (describes_build(&entry.path) || is_newer(&entry.path));
        !is_found && !entry.path.ends_with(".git")
    });
    is_found || walked.is_err()
}

fn describes_build(path: &Path) -> bool {
    BUILD_FILES.iter().any(|end| path.as_os_str().as_encoded_bytes().ends_with(end.as_bytes()))
}

/// What an earlier undo has brought back with a new time needs no second undo.
pub(super) fn accept_renewed(plan: &mut Plan, trust: &Trust) {
    let blobs = &plan.history.timeline.blobs;
    for (path, entry) in &mut plan.entries {
        let (Want::File(index), Some(found)) = (&entry.want, &entry.now) else { continue };
        let file = &plan.files[*index];
        let has_content = || file.open(blobs)?.equals(&Content::live(path)?);
        if file.is_saved()
            && found.modified > file.node.modified
            && entry.trusted
            && trust.is_restored(found)
            && found.looks_like(&Node { modified: found.modified, ..file.node.clone() })
            && has_content().unwrap_or(false)
        {
            entry.want = Want::Same;
        }
    }
}
