//! A log in memory, arranged to say what a name or a file was in a given phase.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufReader};
use std::ops::{Range, RangeInclusive};
use std::path::{Path, PathBuf};

use crate::content::Content;
use crate::error::{Context, Error};
use crate::node::{FileId, Node, Time, alike, now};
use crate::place::if_present;
use crate::record::{Blob, Generated, Header, Reader, Record};
use crate::store::blobs::Blobs;
use crate::store::{self, LOG, Store, seal};
use crate::{sessions, survey, workspaces};

pub(crate) struct Timeline {
    pub id: String,
    pub folder: PathBuf,
    /// With the workspace under its present name, as all paths here are.
    pub header: Header,
    /// The workspace's name in the log and now, if the two differ.
    pub renamed: Option<(PathBuf, PathBuf)>,
    /// Steps count from 1.
    pub steps: Vec<StepStart>,
    /// When each phase began. They count from 1 too.
    pub phases: Vec<Time>,
    pub names: BTreeMap<PathBuf, Vec<Touch>>,
    files: HashMap<FileId, Vec<(usize, Event)>>,
    /// The name that the journal saw each file under last.
    homes: OnceCell<HashMap<FileId, PathBuf>>,
    pub blobs: Blobs,
    /// The skipped places that were changed, each with the phases that did.
    pub skipped: BTreeMap<PathBuf, Vec<usize>>,
    pub rebuildable: HashMap<PathBuf, Generated>,
    /// For an undo, the files that it merged, and the steps that it took back whole.
    pub merged: HashSet<PathBuf>,
    pub undid: Option<RangeInclusive<usize>>,
    /// When it ended or was held still, unless it has gone on since.
    pub ended: Option<Time>,
    pub complete: bool,
    log_end: u64,
    last_shelf: u32,
}

pub(crate) struct StepStart {
    pub label: String,
    pub phase: usize,
}

/// What one phase did to one name.
pub(crate) struct Touch {
    pub phase: usize,
    pub before: Option<Node>,
    /// `None` while the phase is open, or if the state could not be told from a later edit.
    pub after: Option<Option<Node>>,
    /// The name was absent at some time in the phase, so nothing beneath it need have a record.
    pub made: bool,
    /// The files that were moved here, and did not last.
    pub passed: Vec<FileId>,
}

enum Event {
    Seen(Node),
    Saved { modified: Time, blob: Option<Blob> },
    Left { modified: Time, blob: Blob },
}

/// Where the content that a file had in some phase is now.
#[derive(Clone, Copy)]
pub(crate) enum Whereabouts {
    Saved(Blob),
    /// Never overwritten or removed, so still in the file, under whatever name.
    InPlace,
    /// The journal could not take it. It survives only if the change did not go ahead.
    Unsaved,
}

impl Timeline {
    /// Reads a journal, and ends it first if its supervisor died.
    pub fn open(state_dir: &Path, id: &str) -> Result<Self, Error> {
        let missing = || Error::NoJournal(id.into());
        let folder = sessions::folder(state_dir, id).ok_or_else(missing)?;
        let open = || {
            let folder = folder.canonicalize()?;
            let running = sessions::is_running(&File::open(folder.join(LOG))?)?;
            if !running {
                seal::check(&folder)?;
            }
            let mut timeline = Self::read(&folder)?;
            if timeline.ended.is_some() {
                return Ok(timeline);
            }
            if !running {
                return Ok(Self::reopen(&folder)?.0);
            }
            let so_far = survey::unfinished(&timeline, now());
            so_far.into_iter().for_each(|record| timeline.add(record));
            Ok(timeline)
        };
        if_present(open()).reading(&folder)?.ok_or_else(missing)
    }

    /// Locks a journal that is not running, ends it if need be, and opens it for more records.
    pub fn reopen(folder: &Path) -> io::Result<(Self, Store)> {
        let log = store::private().open(folder.join(LOG))?;
        log.lock()?;
        let last_beat = log.metadata()?.modified()?;
        let mut timeline = Self::read(folder)?;
        let mut store = Store::resume(folder, log, timeline.log_end, timeline.last_shelf)?;
        if timeline.ended.is_none() {
            survey::recover(&mut store, &mut timeline, last_beat)?;
        }
        Ok((timeline, store))
    }

    pub fn read(folder: &Path) -> io::Result<Self> {
        let log = BufReader::with_capacity(1 << 16, File::open(folder.join(LOG))?);
        let (header, mut reader) = Reader::start(log)?.ok_or(rustix::io::Errno::NOENT)?;
        let mut timeline = Self {
            id: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            folder: folder.into(),
            header,
            renamed: None,
            steps: Vec::new(),
            phases: Vec::new(),
            names: BTreeMap::new(),
            files: HashMap::new(),
            homes: OnceCell::new(),
            blobs: Blobs { journal: folder.into(), ..Blobs::default() },
            skipped: BTreeMap::new(),
            rebuildable: HashMap::new(),
            merged: HashSet::new(),
            undid: None,
            ended: None,
            complete: false,
            log_end: 0,
            last_shelf: 0,
        };
        while let Some(record) = reader.next()? {
            timeline.add(record);
        }
        timeline.log_end = reader.offset;
        Ok(timeline)
    }

    pub fn add(&mut self, mut record: Record) {
        if let Some((before, now)) = &self.renamed {
            record.rebase(before, now);
        }
        let phase = self.phases.len();
        match record {
            Record::Header(_) => {}
            Record::Workspace(id) => self.follow(id),
            Record::Step { label, began } => {
                self.steps.push(StepStart { label, phase: phase + 1 });
                self.add(Record::Phase { began });
            }
            Record::Phase { began } => {
                self.phases.push(began);
                self.add(Record::Resumed);
            }
            Record::Named(label) => {
                self.steps.pop_if(|step| step.phase == phase);
                self.steps.push(StepStart { label, phase });
            }
            Record::Resumed => {
                self.ended = None;
                self.complete = false;
            }
            Record::End { time, complete } => {
                self.ended = Some(time);
                self.complete = complete;
            }
            Record::Before(path, None) => self.touch(path.into(), None).made = true,
            Record::Before(path, Some(node)) => {
                self.files.entry(node.id).or_default().push((phase, Event::Seen(node.clone())));
                self.touch(path.into(), Some(node));
            }
            Record::After(path, node) => self.touch(path.into(), None).after = Some(node),
            Record::Again(path, node) => {
                let touches = self.names.get_mut(Path::new(&path));
                if let Some(touch) = touches.and_then(|touches| touches.last_mut()) {
                    touch.after = Some(node);
                }
            }
            Record::Content { id, modified, blob } => {
                self.last_shelf = self.last_shelf.max(blob.map_or(0, |blob| blob.shelf));
                self.files.entry(id).or_default().push((phase, Event::Saved { modified, blob }));
            }
            Record::Left { id, modified, blob } => {
                self.last_shelf = self.last_shelf.max(blob.shelf);
                self.files.entry(id).or_default().push((phase, Event::Left { modified, blob }));
            }
            Record::Checksum(blob, checksum) => drop(self.blobs.checksums.insert(blob, checksum)),
            Record::Blocks(blob, delta) => drop(self.blobs.deltas.insert(blob, delta)),
            Record::Stamp { blob, size, modified } => {
                self.blobs.stamps.insert(blob, (size, modified));
            }
            Record::Doubted(blob) => drop(self.blobs.doubted.insert(blob)),
            Record::Skipped(path) => self.skipped.entry(path.into()).or_default().push(phase),
            Record::Rebuildable(path, kind) => drop(self.rebuildable.insert(path.into(), kind)),
            Record::Passed(path, id) => self.touch(path.into(), None).passed.push(id),
            Record::Merged(path) => drop(self.merged.insert(path.into())),
            Record::Undid { first, last } => self.undid = Some(first..=last),
        }
    }

    fn follow(&mut self, workspace: FileId) {
        let state_dir = self.folder.ancestors().nth(2);
        let found = state_dir.and_then(|state_dir| workspaces::locate(state_dir, workspace));
        if let Some(now) = found.filter(|now| *now != self.header.workspace) {
            let before = std::mem::replace(&mut self.header.workspace, now.clone().into());
            self.renamed = Some((before.into(), now));
        }
    }

    fn touch(&mut self, path: PathBuf, before: Option<Node>) -> &mut Touch {
        let phase = self.phases.len();
        let touches = self.names.entry(path).or_insert_with(|| Vec::with_capacity(1));
        if touches.last().is_none_or(|touch| touch.phase != phase) {
            // A file that stays open leaves one phase as it enters the next.
            if let Some(left) = touches.last_mut().filter(|left| left.phase + 1 == phase) {
                left.after.get_or_insert_with(|| before.clone());
            }
            touches.push(Touch { phase, before, after: None, made: false, passed: Vec::new() });
        }
        let last = touches.len() - 1;
        &mut touches[last]
    }

    pub fn workspace(&self) -> &Path {
        Path::new(&self.header.workspace)
    }

    /// The phases of these steps.
    pub fn phases_of(&self, steps: &RangeInclusive<usize>) -> Range<usize> {
        let start = |index: usize| self.steps.get(index).map_or(usize::MAX, |step| step.phase);
        start(steps.start().saturating_sub(1))..start(*steps.end())
    }

    pub fn began(&self, phase: usize) -> Time {
        self.phases.get(phase.wrapping_sub(1)).copied().unwrap_or(self.header.started)
    }

    /// The step that `phase` belongs to.
    pub fn step_of(&self, phase: usize) -> usize {
        self.steps.partition_point(|step| step.phase <= phase)
    }

    /// The names touched in these phases, parents first, with those touches.
    pub fn within(&self, phases: Range<usize>) -> impl Iterator<Item = (&Path, &[Touch])> {
        self.names.iter().filter_map(move |(path, touches)| {
            let first = touches.partition_point(|touch| touch.phase < phases.start);
            let end = touches.partition_point(|touch| touch.phase < phases.end);
            (first < end).then(|| (path.as_path(), &touches[first..end]))
        })
    }

    /// The same from `phase` to the end.
    pub fn since(&self, phase: usize) -> impl Iterator<Item = (&Path, &[Touch])> {
        self.within(phase..usize::MAX)
    }

    /// How the journal left a name, if that is known.
    pub fn last_state(&self, path: &Path) -> Option<Option<&Node>> {
        self.names.get(path)?.last()?.after.as_ref().map(Option::as_ref)
    }

    /// Whether any phase found the file already there.
    pub fn has_found(&self, id: FileId) -> bool {
        self.has_found_in(id, 0..usize::MAX)
    }

    pub fn has_found_in(&self, id: FileId, phases: Range<usize>) -> bool {
        self.events(id, phases).any(|event| matches!(event, Event::Seen(_)))
    }

    /// Whether the file was opened for writing, or lost a name, in these phases.
    pub fn was_at_risk(&self, id: FileId, phases: Range<usize>) -> bool {
        self.events(id, phases).any(|event| matches!(event, Event::Saved { .. }))
    }

    /// The file that `node` is a later view of, as it was when `phase` began. The two differ if the
    /// file was first changed through another name.
    pub fn rewind<'a>(&'a self, node: &'a Node, phase: usize) -> &'a Node {
        let first = self.events(node.id, phase..usize::MAX).find_map(|event| match event {
            Event::Seen(seen) => Some(seen),
            _ => None,
        });
        first.filter(|_| !node.is_folder()).unwrap_or(node)
    }

    /// Where the content is that `node`, a rewound file, had when `phase` began.
    pub fn content(&self, node: &Node, phase: usize) -> Whereabouts {
        let mut found = Whereabouts::InPlace;
        for event in self.events(node.id, phase..usize::MAX) {
            let Event::Saved { modified, blob } = event else { continue };
            match (blob.filter(|blob| !self.blobs.is_given_up(*blob)), found) {
                (None, _) => found = Whereabouts::Unsaved,
                (Some(_), Whereabouts::Unsaved) if *modified != node.modified => {}
                (Some(blob), _) => return Whereabouts::Saved(blob),
            }
        }
        found
    }

    /// What the journal has of the file that `node` shows as `phase` left it.
    pub fn saved_result(&self, node: &Node, phase: usize) -> Option<Content> {
        let is_it = |modified: &Time| *modified == node.modified;
        let left = self.events(node.id, 0..phase + 1).rev().find_map(|event| match event {
            Event::Left { modified, blob } if is_it(modified) => Some(*blob),
            _ => None,
        });
        let found_next =
            self.events(node.id, phase + 1..usize::MAX).find_map(|event| match event {
                Event::Saved { modified, blob } => Some(blob.filter(|_| is_it(modified))),
                _ => None,
            });
        let mut blobs = left.into_iter().chain(found_next.flatten());
        blobs.find_map(|blob| {
            self.blobs.open_checked(blob).ok().filter(|_| !self.blobs.is_given_up(blob))
        })
    }

    /// The same, or else the file itself if it still is as it was.
    pub fn result(&self, node: &Node, phase: usize) -> Option<Content> {
        self.saved_result(node, phase).or_else(|| self.unchanged(node))
    }

    /// What the file that `node` shows held when `phase` began.
    pub fn original(&self, node: &Node, phase: usize) -> Option<Content> {
        let node = self.rewind(node, phase);
        match self.content(node, phase) {
            Whereabouts::Saved(blob) => self.blobs.open_checked(blob).ok(),
            Whereabouts::InPlace | Whereabouts::Unsaved => {
                self.result(node, phase.saturating_sub(1))
            }
        }
    }

    fn unchanged(&self, node: &Node) -> Option<Content> {
        let homes = self.homes.get_or_init(|| {
            let last = |(path, touches): (&PathBuf, &Vec<Touch>)| {
                Some((touches.last()?.after.as_ref()?.as_ref()?.id, path.clone()))
            };
            self.names.iter().filter_map(last).collect()
        });
        let home = homes.get(&node.id)?;
        let (now, file) = Node::open(home).ok()??;
        let is_same = now.is_file() && now.size == node.size && now.modified == node.modified;
        file.filter(|_| is_same).map(Content::File)
    }

    fn events(&self, id: FileId, phases: Range<usize>) -> impl DoubleEndedIterator<Item = &Event> {
        let events = self.files.get(&id).map_or(&[][..], Vec::as_slice);
        let first = events.partition_point(|(phase, _)| *phase < phases.start);
        let end = events.partition_point(|(phase, _)| *phase < phases.end).max(first);
        events[first..end].iter().map(|(_, event)| event)
    }
}

/// Cuts `touches` wherever one found the name other than the one before had left it, because
/// somebody else had changed it in between.
pub(crate) fn runs(touches: &[Touch]) -> Vec<&[Touch]> {
    let mut runs = Vec::new();
    let mut start = 0;
    for (index, pair) in (1..).zip(touches.windows(2)) {
        let Some(left) = &pair[0].after else { continue };
        let found = pair[1].before.as_ref();
        // The session itself can change a file through another name, and a folder that the
        // journal skips has no recorded state.
        let is_unsure = left.iter().chain(found).any(|node| node.is_shared() || node.is_folder());
        let is_undone =
            || touches[start..index].iter().any(|touch| alike(touch.before.as_ref(), found));
        if !is_unsure && !alike(left.as_ref(), found) && !is_undone() {
            runs.push(&touches[start..index]);
            start = index;
        }
    }
    runs.push(&touches[start..]);
    runs
}
