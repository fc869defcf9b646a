//! Tells what the session or an undo left from what somebody changed afterwards.

use std::collections::HashMap;
use std::path::Path;

use crate::node::{FileId, Node, Time, alike, time_of};
use crate::timeline::Timeline;
use crate::{Error, History, sessions};

pub(super) struct Trust<'a> {
    session: &'a Timeline,
    /// The earlier undos of this session, oldest first.
    undos: Vec<Timeline>,
    /// How they left each file, which shows under all of its names.
    restored: HashMap<FileId, Node>,
    /// The end of the session, or of the last undo after it. An undo brings back everything but
    /// the change time, so only a later one proves an edit.
    horizon: Time,
}

impl<'a> Trust<'a> {
    pub fn load(history: &'a History) -> Result<Self, Error> {
        let session = &history.timeline;
        let mut horizon = session.ended.unwrap_or_default();
        let mut undos = Vec::new();
        for other in sessions::undos(&history.state_dir)? {
            if other.workspace != history.workspace()
                || time_of(other.started) <= session.header.started
            {
                continue;
            }
            let undo = Timeline::open(&history.state_dir, &other.id)?;
            horizon = horizon.max(undo.ended.ok_or(Error::Busy)?);
            if other.undoes.as_ref() == Some(&session.id) {
                undos.push(undo);
            }
        }
        let names = undos.iter().flat_map(|undo| undo.names.iter().map(move |name| (undo, name)));
        let names = names.filter(|(undo, (path, _))| !undo.merged.contains(*path));
        let left = names.filter_map(|(_, (_, touches))| touches.last()?.after.clone()?);
        let restored = left.map(|node| (node.id, node)).collect();
        Ok(Self { session, undos, restored, horizon })
    }

    pub fn unfinished(&self) -> Option<&Timeline> {
        self.undos.last().filter(|undo| !undo.complete)
    }

    /// Whether `now`, found at `path`, may be replaced without losing anybody's edit.
    pub fn allows(&self, path: &Path, now: Option<&Node>) -> bool {
        // What an undo has merged holds other people's edits.
        let undos = self.undos.iter().filter(|undo| !undo.merged.contains(path));
        let journals = undos.chain([self.session]);
        let mut left = journals.filter_map(|journal| journal.last_state(path));
        let Some(now) = now else { return left.any(|left| left.is_none()) };
        let restored = self.restored.get(&now.id).filter(|node| !node.is_folder());
        left.flatten().chain(restored).any(|left| {
            now.staged.is_some() && now.staged == left.staged
                || alike(Some(left), Some(now)) && (self.is_quiet(now) || now.links != left.links)
        })
    }

    /// Whether an earlier undo of the session has left the file just so.
    pub fn is_restored(&self, node: &Node) -> bool {
        self.restored.get(&node.id).is_some_and(|left| left.looks_like(node))
    }

    /// Whether the change time shows no edit, as far as it can show one.
    pub fn is_quiet(&self, node: &Node) -> bool {
        node.is_folder() || node.last_edit() <= self.horizon
    }
}
