//! Carries out a plan, and journals every change so that it can be undone or resumed.
//!
//! All that is to come back is made before any name is removed or replaced, so a full disk stops
//! the undo early. A name that is taken, or is git's, gets its file by rename from a temporary one.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use paddock_base::Trace;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use super::files::WantedFile;
use super::{Entry, Mixing, Plan, Want, parent, repository};
use crate::error::{Context, Error};
use crate::journal::Recorder;
use crate::node::{FileId, Kind, Node, alike, now};
use crate::record::Record;
use crate::sessions::{self, Turn};
use crate::timeline::Timeline;
use crate::{Change, git, place, survey};

const TEMPORARY: &str = ".paddock-undo-";

/// How far an undo has come, in units of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Never more than `total`, and equal to it at the end.
    pub done: usize,
    /// The same in every call.
    pub total: usize,
}

pub(super) fn is_temporary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_bytes().starts_with(TEMPORARY.as_bytes()))
}

impl Plan<'_> {
    /// Does the undo and returns the id of its own journal, or `None` if there was nothing to do.
    /// After an error or a crash, a new plan for the same session picks up the rest.
    pub fn apply(self, progress: &mut dyn FnMut(Progress)) -> Result<Option<String>, Error> {
        let state_dir = &self.history.state_dir;
        let _turn = Turn::take(state_dir)?;
        let pending: Vec<_> = self.entries.iter().filter(|(_, entry)| entry.is_pending()).collect();
        if pending.is_empty() && self.resumes.is_none() {
            return Ok(None);
        }
        self.check_unchanged(&pending)?;
        let (id, recorder) = self.open_journal()?;
        let survivors = self.files.iter().filter_map(|file| file.survivor.as_ref());
        let obstacles = pending.iter().filter(|(_, entry)| match entry.want {
            Want::Folder(_) => entry.now.is_some() && !entry.is_folder(),
            Want::File(_) => entry.is_folder(),
            Want::Same | Want::Absent => false,
        });
        let mut run = Run {
            plan: &self,
            recorder,
            reused: survivors.filter(|it| it.reused).map(|it| it.node.id).collect(),
            obstacles: obstacles.map(|(path, _)| path.as_path()).collect(),
            prefix: format!("{TEMPORARY}{:x}", now()),
            staged: Vec::new(),
            done: 0,
            total: 2 * pending.len(),
            progress,
        };
        let result = run.all(&pending).and_then(|()| run.note_steps());
        let finished = run.recorder.finish(result.is_ok());
        result.and(finished).map(|_| Some(id))
    }

    /// The user may have read the preview for a long time.
    fn check_unchanged(&self, pending: &[(&PathBuf, &Entry)]) -> Result<(), Error> {
        let survivors = self.files.iter().filter_map(|file| file.survivor.as_ref());
        let survivors = survivors.map(|survivor| (&survivor.path, Some(&survivor.node)));
        let pending = pending.iter().map(|(path, entry)| (*path, entry.now.as_ref()));
        for (path, planned) in pending.chain(survivors) {
            let now = survey::observe(path).reading(path)?.0;
            let staged = |node: Option<&Node>| node.and_then(|node| node.staged);
            let refreshed = staged(planned).is_some() && staged(planned) == staged(now.as_ref());
            if !alike(planned, now.as_ref()) && !refreshed {
                return Err(Error::Stale(path.clone()));
            }
        }
        Ok(())
    }

    fn open_journal(&self) -> Result<(String, Recorder), Error> {
        let state_dir = &self.history.state_dir;
        let session = self.history.timeline.id.as_str();
        let folder = |id: &str| sessions::folder(state_dir, id).unwrap_or_default();
        let (id, store) = match &self.resumes {
            Some(id) => (id.clone(), Some(Timeline::reopen(&folder(id)).saving(&folder(id))?.1)),
            None => (sessions::next_undo(state_dir, session), None),
        };
        let origin = (self.history.workspace(), session);
        let recorder = Recorder::for_undo(state_dir, &id, origin, store, self.has_writer);
        Ok((id, recorder))
    }
}

struct Run<'a> {
    plan: &'a Plan<'a>,
    recorder: Recorder,
    /// The files that live on under another name, so that losing one name needs no copy.
    reused: HashSet<FileId>,
    /// Files that are where a folder should be, and the reverse.
    obstacles: HashSet<&'a Path>,
    prefix: String,
    /// Each temporary name, with the name that it is to get.
    staged: Vec<(PathBuf, &'a Path)>,
    done: usize,
    total: usize,
    progress: &'a mut dyn FnMut(Progress),
}

impl<'a> Run<'a> {
    fn all(&mut self, pending: &[(&'a PathBuf, &'a Entry)]) -> Result<(), Error> {
        self.make_room(pending)?;
        for (path, _) in pending.iter().filter(|(_, entry)| entry.mixing == Mixing::Merged) {
            self.recorder.append(&[Record::Merged(path.into())]).saving(path)?;
        }
        let mut folders = self.unlock_folders(pending)?;
        let (blocked, free): (Vec<_>, Vec<_>) =
            pending.iter().copied().partition(|(path, _)| self.is_blocked(path));
        self.make_folders(&free, &mut folders)?;
        for file in &self.plan.files {
            self.stage(file)?;
        }
        for (path, entry) in blocked.iter().rev() {
            self.clear(path, entry)?;
        }
        self.make_folders(&blocked, &mut folders)?;
        // Git's objects come back first and go last, so that no ref ever names a missing one.
        let mut staged = std::mem::take(&mut self.staged);
        staged.sort_by_cached_key(|(_, path)| !repository::is_object(path));
        for (temporary, path) in staged {
            self.switch(&temporary, path)?;
        }
        let mut extra: Vec<_> =
            free.iter().rev().filter(|(_, entry)| entry.now.is_some()).collect();
        // Folders keep their order, children first.
        extra.sort_by_cached_key(|(path, entry)| {
            (entry.is_folder(), !entry.is_folder() && repository::is_object(path))
        });
        for (path, entry) in extra {
            self.clear(path, entry)?;
        }
        // Children first, as a folder's mode may shut us out.
        folders.sort_by(|(one, _), (other, _)| other.cmp(one));
        for (path, node) in folders {
            self.recorder.before(&path, Change::Metadata)?;
            node.impose(&path).restoring(&path)?;
        }
        (self.progress)(Progress { done: self.total, total: self.total });
        Ok(())
    }

    /// Says which steps are now undone, unless something of them stays.
    fn note_steps(&mut self) -> Result<(), Error> {
        let timeline = &self.plan.history.timeline;
        let undid = Record::Undid { first: self.plan.step, last: timeline.steps.len() };
        let is_whole = self.plan.is_of_all_paths && !self.plan.keeps_anything();
        let records = if is_whole { &[undid][..] } else { &[] };
        self.recorder.append(records).saving(timeline.workspace())
    }

    /// Frees what the files that are given up take, before anything else is written.
    fn make_room(&mut self, pending: &[(&PathBuf, &Entry)]) -> Result<(), Error> {
        for (path, entry) in pending.iter().filter(|(_, entry)| entry.is_final) {
            let Some(now) = &entry.now else { continue };
            // Until then there may be no room even for the record.
            place::open(path, OFlags::WRONLY | OFlags::TRUNC).restoring(path)?;
            self.recorder.note_given_up(path, now)?;
        }
        Ok(())
    }

    /// Makes the missing folders, and adds all wanted ones to those that get their mode at the end.
    fn make_folders(
        &mut self,
        pending: &[(&PathBuf, &Entry)],
        folders: &mut Vec<(PathBuf, Node)>,
    ) -> Result<(), Error> {
        for (path, entry) in pending {
            let Want::Folder(node) = &entry.want else { continue };
            if !entry.is_folder() {
                self.recorder.before(path, Change::Create)?;
                place::at(path, |at, name| Ok(fs::mkdirat(at, name, Mode::RWXU)?))
                    .restoring(path)?;
            }
            folders.push((path.to_path_buf(), node.clone()));
        }
        Ok(())
    }

    /// Makes the user's read-only folders writable, and returns those that need their mode back.
    fn unlock_folders(
        &mut self,
        pending: &[(&PathBuf, &Entry)],
    ) -> Result<Vec<(PathBuf, Node)>, Error> {
        let parents: BTreeSet<&Path> = pending.iter().map(|(path, _)| parent(path)).collect();
        let above: BTreeSet<&Path> = parents.iter().flat_map(|path| path.ancestors()).collect();
        let mut unlocked = Vec::new();
        for path in above {
            let Some((node, _)) = Node::open(path).reading(path)? else { continue };
            let needed = if parents.contains(path) { 0o700 } else { 0o100 };
            if !node.is_folder() || node.mode & needed == needed {
                continue;
            }
            self.recorder.before(path, Change::Metadata)?;
            // Somebody else's folder may be open to us through its group.
            let opened = Node { mode: node.mode | needed, ..node.clone() }.impose(path).is_ok();
            if opened && !self.plan.entries.get(path).is_some_and(Entry::is_pending) {
                unlocked.push((path.to_owned(), node));
            }
        }
        Ok(unlocked)
    }

    /// Makes the file as it should be, and gives it to, or stages it for, each name that lacks it.
    fn stage(&mut self, file: &'a WantedFile) -> Result<(), Error> {
        let survivor = file.survivor.as_ref().filter(|survivor| survivor.reused);
        if let Some(survivor) = survivor {
            let path = &survivor.path;
            let change = if survivor.same_content { Change::Metadata } else { Change::Write };
            self.recorder.before(path, change)?;
            if !survivor.same_content {
                self.rewrite(file, path).restoring(path)?;
            }
            if !survivor.same_content || !survivor.node.looks_like(&file.node) {
                file.node.impose(path).restoring(path)?;
            }
        }
        let mut original = survivor.map(|survivor| survivor.path.clone());
        for path in &file.names {
            let entry = &self.plan.entries[path];
            let in_place =
                survivor.zip(entry.now.as_ref()).is_some_and(|(it, now)| it.node.id == now.id);
            if !entry.is_pending() || in_place {
                continue;
            }
            let direct = entry.now.is_none()
                && !self.is_blocked(path)
                && git::repository(path, |_| true).is_none();
            let target = if direct { path.clone() } else { self.temporary_name(path) };
            self.recorder.before(&target, Change::Create)?;
            if original.as_ref().is_none_or(|original| link(original, &target).is_err()) {
                // The copy is a new file, so the old one has to be saved before its name goes.
                if let Some(survivor) = survivor {
                    self.reused.remove(&survivor.node.id);
                }
                self.make(file, &target).restoring(path)?;
                original = Some(target.clone());
            }
            if direct {
                self.advance();
            } else {
                self.staged.push((target, path));
            }
            self.advance();
        }
        Ok(())
    }

    fn rewrite(&self, file: &WantedFile, path: &Path) -> io::Result<()> {
        let content = file.open(&self.plan.history.timeline.blobs)?;
        content.write_to(&place::open(path, OFlags::WRONLY | OFlags::TRUNC)?)
    }

    fn make(&self, file: &WantedFile, path: &Path) -> io::Result<()> {
        let private = Mode::RUSR | Mode::WUSR;
        place::at(path, |folder, name| match &file.node.kind {
            Kind::Symlink(target) => Ok(fs::symlinkat(target.as_slice(), folder, name)?),
            Kind::Fifo => Ok(fs::mknodat(folder, name, FileType::Fifo, private, 0)?),
            Kind::File => {
                let content = file.open(&self.plan.history.timeline.blobs)?;
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let made = File::from(fs::openat(folder, name, flags, private)?);
                // Half a file must not pass for the user's.
                content.write_to(&made).inspect_err(|_| {
                    fs::unlinkat(folder, name, AtFlags::empty()).or_trace("removing a draft");
                })
            }
            Kind::Folder | Kind::Special => Err(io::ErrorKind::Unsupported.into()),
        })?;
        file.node.impose(path)
    }

    /// A name in the nearest folder above `path` that can exist already.
    fn temporary_name(&self, path: &Path) -> PathBuf {
        let folder = path.ancestors().skip(1).find(|up| !self.is_blocked(up)).unwrap_or(path);
        folder.join(format!("{}-{}", self.prefix, self.staged.len()))
    }

    /// Removes what is at `path`, unless it stays or a rename will replace it.
    fn clear(&mut self, path: &Path, entry: &Entry) -> Result<(), Error> {
        let Some(now) = &entry.now else { return Ok(()) };
        if matches!(
            (&entry.want, now.is_folder()),
            (Want::Folder(_), true) | (Want::File(_), false)
        ) {
            return Ok(());
        }
        self.before_losing(path, now)?;
        let flags = if now.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        place::at(path, |folder, name| Ok(fs::unlinkat(folder, name, flags)?)).restoring(path)?;
        self.advance();
        Ok(())
    }

    fn switch(&mut self, temporary: &Path, path: &Path) -> Result<(), Error> {
        let replaced = self.plan.entries[path].now.as_ref().filter(|now| !now.is_folder());
        match replaced {
            Some(now) => self.before_losing(path, now)?,
            None => self.recorder.before(path, Change::Create)?,
        }
        let flags = if replaced.is_some() { RenameFlags::empty() } else { RenameFlags::NOREPLACE };
        place::at(temporary, |from, old| {
            place::at(path, |to, new| match fs::renameat_with(from, old, to, new, flags) {
                // Some network file systems know no flags.
                Err(Errno::INVAL) => Ok(fs::renameat(from, old, to, new)?),
                result => Ok(result?),
            })
        })
        .restoring(path)?;
        self.advance();
        Ok(())
    }

    fn is_blocked(&self, path: &Path) -> bool {
        !self.obstacles.is_empty() && path.ancestors().any(|up| self.obstacles.contains(up))
    }

    fn before_losing(&mut self, path: &Path, now: &Node) -> Result<(), Error> {
        let change = if self.reused.contains(&now.id) { Change::Metadata } else { Change::Remove };
        self.recorder.before(path, change)
    }

    fn advance(&mut self) {
        self.done = (self.done + 1).min(self.total);
        (self.progress)(Progress { done: self.done, total: self.total });
    }
}

fn link(existing: &Path, new: &Path) -> io::Result<()> {
    place::at(existing, |from, old| {
        place::at(new, |to, name| Ok(fs::linkat(from, old, to, name, AtFlags::empty())?))
    })
}
