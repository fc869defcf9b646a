//! Notes how a phase or a session left things, so that later edits can be told apart.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::Path;

use paddock_base::Trace;

use crate::node::{Kind, Node, Time, time_of};
use crate::record::Record;
use crate::store::{HEARTBEAT, Store, seal};
use crate::timeline::Timeline;
use crate::{git, place};

/// What is at `path` now, with a descriptor as from [`Node::open`].
pub(crate) fn observe(path: &Path) -> io::Result<(Option<Node>, Option<File>)> {
    observe_on(&mut place::Tour::default(), path)
}

fn observe_on(tour: &mut place::Tour, path: &Path) -> io::Result<(Option<Node>, Option<File>)> {
    let Some((mut node, file)) = place::if_present(tour.at(path, Node::open_in))? else {
        return Ok((None, None));
    };
    if node.kind == Kind::File && git::is_index(path) {
        node.staged = file.as_ref().and_then(git::staged);
    }
    Ok((Some(node), file))
}

/// Visits what is at each of `paths`, parents first. With many, another thread looks ahead.
///
/// A name that cannot be read is not visited. It gets no `After`, so an undo leaves it alone.
pub(crate) fn visit_all(
    mut paths: Vec<&OsStr>,
    mut visit: impl FnMut(&Path, Option<Node>, Option<File>),
) {
    /// Three such batches are open at most.
    const BATCH: usize = 64;
    paths.sort_unstable();
    paths.dedup();
    let look = |batch: &[&OsStr]| -> Vec<_> {
        let mut tour = place::Tour::default();
        batch.iter().map(|path| observe_on(&mut tour, path.as_ref()).ok()).collect()
    };
    std::thread::scope(|scope| {
        let (sender, ahead) = std::sync::mpsc::sync_channel(1);
        let mut batches = paths.chunks(BATCH);
        let look_ahead = move || batches.try_for_each(|batch| sender.send(look(batch)));
        if paths.len() > BATCH {
            std::thread::Builder::new().spawn_scoped(scope, look_ahead).or_trace("looking ahead");
        } else {
            drop(look_ahead);
        }
        for batch in paths.chunks(BATCH) {
            let found = ahead.recv().unwrap_or_else(|_| look(batch));
            for (path, found) in batch.iter().zip(found) {
                if let Some((node, file)) = found {
                    visit(path.as_ref(), node, file);
                }
            }
        }
    });
}

/// Visits each touched name that can be read, and everything beneath those that are flagged as made
/// by the phase. `visit` says whether to enter such a folder.
fn search(touched: &[(&Path, bool)], mut visit: impl FnMut(&Path, Option<Node>) -> bool) {
    let listed: HashSet<&OsStr> = touched.iter().map(|(path, _)| path.as_os_str()).collect();
    let mut pending: Vec<_> =
        touched.iter().map(|(path, new)| (path.to_path_buf(), *new)).collect();
    pending.sort_unstable_by(|(one, _), (other, _)| other.as_os_str().cmp(one.as_os_str()));
    let mut tour = place::Tour::default();
    while let Some((path, new)) = pending.pop() {
        let Ok((node, _)) = observe_on(&mut tour, &path) else { continue };
        let is_folder = node.as_ref().is_some_and(Node::is_folder);
        if visit(&path, node) && is_folder && new {
            let entries = place::list(&path).unwrap_or_default().into_iter();
            let unlisted = entries.filter(|entry| !listed.contains(entry.path.as_os_str()));
            pending.extend(unlisted.map(|entry| (entry.path, true)));
        }
    }
}

/// Ends the journal of a supervisor that died, given the last time that its log showed life.
pub(crate) fn recover(
    store: &mut Store,
    timeline: &mut Timeline,
    last_beat: std::time::SystemTime,
) -> io::Result<()> {
    let died = time_of(last_beat + HEARTBEAT + HEARTBEAT / 4);
    store.main.detach_all()?;
    let mut records = unfinished(timeline, died);
    records.extend(ending(timeline, died, false));
    // The log knows each name as it was before the workspace was renamed.
    if let Some((before, now)) = &timeline.renamed {
        records.iter_mut().for_each(|record| record.rebase(now, before));
    }
    store.append(&records)?;
    seal::close(&store.folder);
    records.into_iter().for_each(|record| timeline.add(record));
    Ok(())
}

/// How the last phase has left the names that have no `After`, as far as they are from before `time`.
pub(crate) fn unfinished(timeline: &Timeline, time: Time) -> Vec<Record> {
    // A file that was being written stays open in one phase until the next has saved it.
    let phase = timeline.phases.len();
    let open = timeline.names.iter().filter_map(|(path, touches)| {
        let touch = touches.last().filter(|touch| touch.phase + 1 >= phase)?;
        touch.after.is_none().then_some((path.as_path(), touch.made && touch.phase == phase))
    });
    let mut records = Vec::new();
    search(&open.collect::<Vec<_>>(), |path, node| {
        let is_ours = predates(node.as_ref(), time);
        let last = timeline.names.get(path).and_then(|touches| touches.last());
        let is_carried = last.is_some_and(|touch| touch.phase < phase && touch.after.is_none());
        let record = if is_carried { Record::Again } else { Record::After };
        records.extend(is_ours.then(|| record(path.into(), node)));
        is_ours
    });
    records
}

/// The records that end a journal.
pub(crate) fn ending(timeline: &Timeline, time: Time, complete: bool) -> Vec<Record> {
    let mut records = Vec::new();
    // A file with several names may have changed through another since we last saw this one.
    for (path, touches) in &timeline.names {
        if let Some(Some(Some(last))) = touches.last().map(|touch| &touch.after)
            && last.is_shared()
            && timeline.has_found(last.id)
            && let Ok((Some(node), _)) = observe(path)
            && node.id == last.id
            && predates(Some(&node), time)
        {
            records.push(Record::Again(path.into(), Some(node)));
        }
    }
    records.push(Record::End { time, complete });
    records
}

fn predates(node: Option<&Node>, time: Time) -> bool {
    node.is_none_or(|node| node.last_edit() <= time)
}
