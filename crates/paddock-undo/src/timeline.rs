//! A log in memory, arranged to say what a name or a file was at a given step.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use crate::content::Content;
use crate::error::{Context, Error};
use crate::node::{FileId, Node, Time, alike};
use crate::place::if_present;
use crate::record::{Blob, Header, Reader, Record};
use crate::store::{self, LOG, Store};
use crate::{git, seal, sessions, survey};

pub(crate) struct Timeline {
    pub id: String,
    pub folder: PathBuf,
    pub header: Header,
    /// Label and start of each step. Steps count from 1.
    pub steps: Vec<(String, Time)>,
    pub names: BTreeMap<PathBuf, Vec<Touch>>,
    files: HashMap<FileId, Vec<(usize, Event)>>,
    checksums: HashMap<Blob, u32>,
    /// The skipped places that were changed, each with the last step that did.
    pub skipped: BTreeMap<PathBuf, usize>,
    pub ended: Option<Time>,
    pub complete: bool,
    log_end: u64,
}

/// What one step did to one name.
pub(crate) struct Touch {
    pub step: usize,
    pub before: Option<Node>,
    /// `None` while the step is open, or if the state could not be told from a later edit.
    pub after: Option<Option<Node>>,
    /// The name was absent at some time in the step, so nothing beneath it need have a record.
    pub made: bool,
}

enum Event {
    Seen(Node),
    Saved { modified: Time, blob: Option<Blob> },
}

/// Where the content that a file had at some step is now.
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
            let timeline = Self::read(&folder)?;
            if running || timeline.ended.is_some() {
                return Ok(timeline);
            }
            Ok(Self::reopen(&folder)?.0)
        };
        if_present(open()).reading(&folder)?.ok_or_else(missing)
    }

    /// Locks a journal that is not running, ends it if need be, and opens it for more records.
    pub fn reopen(folder: &Path) -> io::Result<(Self, Store)> {
        let log = store::private().open(folder.join(LOG))?;
        log.lock()?;
        let last_beat = log.metadata()?.modified()?;
        let mut timeline = Self::read(folder)?;
        let mut store = Store::resume(folder, log, timeline.log_end)?;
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
            steps: Vec::new(),
            names: BTreeMap::new(),
            files: HashMap::new(),
            checksums: HashMap::new(),
            skipped: BTreeMap::new(),
            ended: None,
            complete: false,
            log_end: 0,
        };
        while let Some(record) = reader.next()? {
            timeline.add(record);
        }
        timeline.log_end = reader.offset;
        Ok(timeline)
    }

    pub fn add(&mut self, record: Record) {
        let step = self.steps.len();
        match record {
            Record::Header(_) => {}
            Record::Step { label, began } => {
                self.steps.push((label, began));
                (self.ended, self.complete) = (None, false);
            }
            Record::Before(path, None) => self.touch(path.into(), None).made = true,
            Record::Before(path, Some(node)) => {
                self.files.entry(node.id).or_default().push((step, Event::Seen(node.clone())));
                self.touch(path.into(), Some(node));
            }
            Record::Content { id, modified, blob } => {
                self.files.entry(id).or_default().push((step, Event::Saved { modified, blob }));
            }
            Record::After(path, node) => self.touch(path.into(), None).after = Some(node),
            Record::Again(path, node) => {
                let touches = self.names.get_mut(Path::new(&path));
                if let Some(touch) = touches.and_then(|touches| touches.last_mut()) {
                    touch.after = Some(node);
                }
            }
            Record::Skipped(path) => drop(self.skipped.insert(path.into(), step)),
            Record::Checksum(blob, checksum) => drop(self.checksums.insert(blob, checksum)),
            Record::End { time, complete } => (self.ended, self.complete) = (Some(time), complete),
        }
    }

    fn touch(&mut self, path: PathBuf, before: Option<Node>) -> &mut Touch {
        let step = self.steps.len();
        let touches = self.names.entry(path).or_insert_with(|| Vec::with_capacity(1));
        if touches.last().is_none_or(|touch| touch.step != step) {
            // A file that stays open leaves one step as it enters the next.
            if let Some(left) = touches.last_mut().filter(|left| left.step + 1 == step) {
                left.after.get_or_insert_with(|| before.clone());
            }
            touches.push(Touch { step, before, after: None, made: false });
        }
        let last = touches.len() - 1;
        &mut touches[last]
    }

    /// The names touched in `step` or later, parents first, with those touches.
    pub fn since(&self, step: usize) -> impl Iterator<Item = (&Path, &[Touch])> {
        self.names.iter().filter_map(move |(path, touches)| {
            let first = touches.iter().position(|touch| touch.step >= step)?;
            Some((path.as_path(), &touches[first..]))
        })
    }

    /// How the journal left a name, if that is known.
    pub fn last_state(&self, path: &Path) -> Option<Option<&Node>> {
        self.names.get(path)?.last()?.after.as_ref().map(Option::as_ref)
    }

    /// The file that `node` is a later view of, as it was when `step` began. The two differ if the
    /// file was first changed through another name.
    pub fn rewind<'a>(&'a self, node: &'a Node, step: usize) -> &'a Node {
        let first = self.events(node.id, step).find_map(|event| match event {
            Event::Seen(seen) => Some(seen),
            Event::Saved { .. } => None,
        });
        first.filter(|_| !node.is_folder()).unwrap_or(node)
    }

    /// Where the content is that `node`, a rewound file, had when `step` began.
    pub fn content(&self, node: &Node, step: usize) -> Whereabouts {
        let mut found = Whereabouts::InPlace;
        for event in self.events(node.id, step) {
            match (event, found) {
                (Event::Seen(_), _) => {}
                (Event::Saved { blob: None, .. }, _) => found = Whereabouts::Unsaved,
                (Event::Saved { modified, .. }, Whereabouts::Unsaved)
                    if *modified != node.modified => {}
                (Event::Saved { blob: Some(blob), .. }, _) => return Whereabouts::Saved(*blob),
            }
        }
        found
    }

    /// A blob, unless it is not as it was saved.
    pub fn saved(&self, blob: Blob) -> io::Result<Content> {
        let content = Content::saved(&self.folder, blob)?;
        match self.checksums.get(&blob) {
            Some(&checksum) if checksum != content.checksum()? => Err(seal::damaged()),
            _ => Ok(content),
        }
    }

    fn events(&self, id: FileId, step: usize) -> impl Iterator<Item = &Event> {
        let events = self.files.get(&id).into_iter().flatten();
        events.filter(move |(at, _)| *at >= step).map(|(_, event)| event)
    }
}

/// The last of `touches` that found the name other than the one before had left it: the user
/// edited it in between, and an undo must go back no further.
pub(crate) fn after_user_edit<'a>(path: &Path, touches: &'a [Touch]) -> Option<&'a Touch> {
    let edited = |pair: &&[Touch]| {
        let Some(left) = &pair[0].after else { return false };
        let found = &pair[1].before;
        // The session itself can change a file through another name, and a folder that the
        // journal skips has no recorded state.
        let unsure = left.iter().chain(found).any(|node| node.is_shared() || node.is_folder());
        !unsure && !alike(left.as_ref(), found.as_ref())
    };
    // A repository's files go back together, so none of them may stop half way.
    touches.windows(2).rfind(edited).filter(|_| !git::is_internal(path)).map(|pair| &pair[1])
}
