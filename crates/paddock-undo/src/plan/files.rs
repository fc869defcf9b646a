//! Finds where each wanted file can come from: the journal, or the file itself under any name.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use super::trust::Trust;
use super::{Entry, Plan, State, Want};
use crate::content::Content;
use crate::error::{Context, Error};
use crate::node::{FileId, Kind, Node};
use crate::store::blobs::Blobs;
use crate::timeline::{Timeline, Whereabouts};
use crate::{place, survey};
use paddock_base::Trace;

/// A file, link or FIFO as it should be again, with the names that should share it.
pub(super) struct WantedFile {
    pub node: Node,
    pub names: Vec<PathBuf>,
    content: Whereabouts,
    /// What it is to hold, if that is a merge and no version of the journal's.
    pub merged: Option<Vec<u8>>,
    /// Whether its saved content is not as it was saved.
    pub is_damaged: bool,
    pub survivor: Option<Survivor>,
}

/// The same file as it exists today.
pub(super) struct Survivor {
    pub path: PathBuf,
    pub node: Node,
    pub same_content: bool,
    /// Whether it is repaired in place and linked, which also mends names that we do not know.
    pub reused: bool,
}

impl WantedFile {
    pub fn new(timeline: &Timeline, node: &Node, phase: usize) -> Self {
        let node = timeline.rewind(node, phase).clone();
        let saved = timeline.content(&node, phase);
        let is_damaged =
            matches!(saved, Whereabouts::Saved(blob) if timeline.blobs.open_checked(blob).is_err());
        let content = if is_damaged { Whereabouts::Unsaved } else { saved };
        Self { content, merged: None, is_damaged, node, names: Vec::new(), survivor: None }
    }

    pub fn merged(node: Node, text: Vec<u8>) -> Self {
        let content = Whereabouts::Unsaved;
        Self {
            content,
            merged: Some(text),
            is_damaged: false,
            node,
            names: Vec::new(),
            survivor: None,
        }
    }

    /// Whether `now` is this file, and needs no repair.
    pub fn is_at(&self, now: Option<&Node>) -> bool {
        self.survivor.as_ref().zip(now).is_some_and(|(survivor, now)| {
            survivor.node.id == now.id && survivor.same_content && now.looks_like(&self.node)
        })
    }

    /// Whether it is a file whose content comes out of the journal.
    pub fn is_saved(&self) -> bool {
        matches!(self.content, Whereabouts::Saved(_))
    }

    pub fn is_available(&self) -> bool {
        self.survivor.is_some() || !self.needs_survivor()
    }

    pub fn needs_survivor(&self) -> bool {
        match self.node.kind {
            Kind::File => self.merged.is_none() && !self.is_saved(),
            _ => self.node.kind == Kind::Special,
        }
    }

    pub fn open(&self, blobs: &Blobs) -> io::Result<Content> {
        if let Some(text) = &self.merged {
            return Ok(Content::Bytes(text.clone()));
        }
        match (self.content, &self.survivor) {
            (Whereabouts::Saved(blob), _) => blobs.open(blob),
            (_, Some(survivor)) => Content::live(&survivor.path),
            (_, None) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// Takes `now` as the survivor if the wanted content is in it, or can be put back into it.
    fn adopt(&mut self, blobs: &Blobs, path: &Path, now: &Node) -> io::Result<bool> {
        let same_content = match self.content {
            _ if now.kind != self.node.kind => return Ok(false),
            _ if now.kind != Kind::File => true,
            Whereabouts::Saved(blob) => blobs.open(blob)?.equals(&Content::live(path)?)?,
            _ if now.size != self.node.size => return Ok(false),
            Whereabouts::Unsaved if now.modified != self.node.modified => return Ok(false),
            Whereabouts::InPlace | Whereabouts::Unsaved => true,
        };
        let path = path.into();
        let node = now.clone();
        self.survivor = Some(Survivor { path, node, same_content, reused: false });
        Ok(true)
    }
}

/// Gives each wanted file its survivor, if it has one that nobody has edited.
pub(super) fn locate(plan: &mut Plan, trust: &Trust) -> Result<(), Error> {
    let timeline = &plan.history.timeline;
    let mut homes = homes(plan);
    let lost = plan.files.iter().filter(|file| {
        // The other names of a dependency lie in a store, and a search would be long and in vain.
        file.node.links as usize > file.names.len()
            && !homes.contains_key(&file.node.id)
            && !matches!(file.content, Whereabouts::Saved(blob) if blob.is_spare())
    });
    for (path, now) in search(plan.history.workspace(), lost.map(|file| file.node.id).collect()) {
        homes.entry(now.id).or_default().push(path.clone());
        plan.entries.entry(path).or_insert(Entry::new(trust.is_quiet(&now), Some(now)));
    }
    let mut taken = HashSet::new();
    for file in plan.files.iter_mut().filter(|file| file.merged.is_none()) {
        let mut paths = homes.get(&file.node.id).cloned().unwrap_or_default();
        paths.sort_by_key(|path| !file.names.contains(path));
        for path in paths {
            if let Some(Entry { now: Some(now), trusted, .. }) = plan.entries.get(&path)
                && (*trusted || now.looks_like(&file.node) && trust.is_quiet(now))
                && !taken.contains(&now.id)
                && file.adopt(&timeline.blobs, &path, now).reading(&path)?
            {
                taken.insert(now.id);
                break;
            }
        }
    }
    Ok(())
}

/// The names that hold each file now. An undo may have made a file anew, and a restart may have
/// renumbered its device: then it is known by looking as the journal saw it under that name.
fn homes(plan: &Plan) -> HashMap<FileId, Vec<PathBuf>> {
    let names = &plan.history.timeline.names;
    let seen_at = |path: &Path| {
        let touches = names.get(path).into_iter().flatten();
        touches.flat_map(|touch| touch.before.iter().chain(touch.after.iter().flatten()))
    };
    let known: HashSet<FileId> =
        names.keys().flat_map(|path| seen_at(path)).map(|node| node.id).collect();
    let present =
        || plan.entries.iter().filter_map(|(path, entry)| Some((path, entry.now.as_ref()?)));
    let mut homes: HashMap<_, Vec<_>> = HashMap::new();
    for (path, now) in present() {
        homes.entry(now.id).or_default().push(path.clone());
    }
    for (path, now) in present().filter(|(_, now)| !known.contains(&now.id)) {
        for seen in seen_at(path).filter(|seen| seen.looks_like(now)) {
            homes.entry(seen.id).or_default().push(path.clone());
        }
    }
    homes
}

/// Looks for the other names of hard-linked files. This alone costs a walk of the workspace.
fn search(workspace: &Path, ids: HashSet<FileId>) -> Vec<(PathBuf, Node)> {
    let mut inodes: HashSet<u64> = ids.iter().map(|id| id.inode).collect();
    let mut found = Vec::new();
    if !inodes.is_empty() {
        // A file that is not found comes back as a copy of its own.
        place::walk(workspace, |entry| {
            if inodes.contains(&entry.inode)
                && let Ok((Some(node), _)) = survey::observe(&entry.path)
                && ids.contains(&node.id)
            {
                inodes.remove(&entry.inode);
                found.push((entry.path.clone(), node));
            }
            !inodes.is_empty()
        })
        .or_trace("looking for moved files");
    }
    found
}

/// A survivor is reused unless that would change or share a name that has to stay as it is.
pub(super) fn decide_reuse(plan: &mut Plan) {
    let mut staying: HashMap<FileId, Vec<&Entry>> = HashMap::new();
    for entry in plan.entries.values().filter(|entry| !entry.is_pending()) {
        if let Some(now) = &entry.now {
            staying.entry(now.id).or_default().push(entry);
        }
    }
    for (index, file) in plan.files.iter_mut().enumerate() {
        let needed = file.names.iter().any(|name| plan.entries[name].is_pending());
        let Some(survivor) = &mut file.survivor else { continue };
        let agrees = |entry: &&Entry| match (&entry.want, entry.state) {
            (_, State::Kept(_)) => false,
            (Want::Same, _) => entry.trusted,
            (Want::File(wanted), _) => *wanted == index,
            _ => false,
        };
        survivor.reused =
            needed && staying.get(&survivor.node.id).into_iter().flatten().all(agrees);
    }
}
