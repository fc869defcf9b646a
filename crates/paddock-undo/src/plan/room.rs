//! An undo saves what it replaces, and makes files before it removes any. On a full disk it gives
//! up the largest files that the session wrote instead.

use super::{Entry, Plan, Want};
use crate::content::Content;
use crate::disk::Space;

/// What the undo's own log takes for each name, and a new file beyond its content.
const PER_NAME: u64 = 8 << 10;
const MARGIN: u64 = 1 << 20;

/// Marks files as final until the rest of the undo fits.
pub(super) fn make(plan: &mut Plan) {
    let places = [plan.history.state_dir.as_path(), plan.history.workspace()];
    let spaces = places.into_iter().filter_map(Space::at);
    let Some(available) = spaces.map(|space| space.available).min() else { return };
    let size_now =
        |entry: &Entry| entry.now.as_ref().filter(|now| now.is_file()).map(|now| now.size);
    let pending = || plan.entries.iter().filter(|(_, entry)| entry.is_pending());
    let most = |entry: &Entry| match entry.want {
        Want::File(index) => plan.files[index].node.size + size_now(entry).unwrap_or(0),
        _ => 0,
    };
    if pending().map(|(_, entry)| PER_NAME + most(entry)).sum::<u64>() + MARGIN <= available {
        return;
    }
    let mut needed = MARGIN;
    let mut candidates = Vec::new();
    for (path, entry) in pending() {
        let bytes = Content::live(path).and_then(|now| now.data_size());
        let bytes = bytes.ok().filter(|_| size_now(entry).is_some()).unwrap_or(0);
        let mut gain = bytes;
        if let Want::File(index) = entry.want {
            let file = &plan.files[index];
            if !file
                .survivor
                .as_ref()
                .is_some_and(|survivor| survivor.reused && survivor.same_content)
            {
                let blobs = &plan.history.timeline.blobs;
                needed += file.open(blobs).and_then(|old| old.data_size()).unwrap_or(0) + bytes;
                gain += bytes;
            }
        }
        needed += PER_NAME / 8;
        if bytes >= MARGIN / 16 && may_give_up(plan, entry) {
            candidates.push((gain, path.clone()));
        }
    }
    // If even that is not enough, nothing is lost for an undo that would fail anyway.
    if candidates.iter().map(|(gain, _)| gain).sum::<u64>() + available + MARGIN < needed {
        return;
    }
    candidates.sort();
    while needed > available
        && let Some((gain, path)) = candidates.pop()
    {
        needed = needed.saturating_sub(gain);
        plan.entries.entry(path).and_modify(|entry| entry.is_final = true);
    }
}

/// Whether all that the file holds is the session's, or is in the journal.
fn may_give_up(plan: &Plan, entry: &Entry) -> bool {
    let Some(now) = entry.now.as_ref().filter(|now| entry.trusted && !now.is_shared()) else {
        return false;
    };
    let timeline = &plan.history.timeline;
    let is_needed = plan.files.iter().any(|file| {
        let survivor = file.survivor.as_ref().filter(|survivor| survivor.node.id == now.id);
        survivor.is_some_and(|survivor| survivor.same_content || file.needs_survivor())
    });
    let is_written = !timeline.has_found(now.id) || timeline.was_at_risk(now.id, 0..usize::MAX);
    is_written && !is_needed && entry.mixing == super::Mixing::None
}
