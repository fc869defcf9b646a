//! Carrying a plan out. Each file is replaced whole, and an apply that is cut short can run again.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use paddock_base::Trace;
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};
use rustix::io::Errno;

use crate::copy::Copier;
use crate::folder::Folder;
use crate::make::make_folder;
use crate::merge::{Conflict, Outcome};
use crate::plan::{Plan, Step};

/// A file's name until it is complete.
const DRAFT: &str = ".paddock-fork.draft";

/// What is about to happen to an absolute path.
#[derive(Clone, Copy)]
pub enum Touch<'a> {
    /// Something appears there.
    Create(&'a Path),
    /// What is there may be changed in place.
    Edit(&'a Path),
    /// What is there goes, and something else may take its place.
    Replace(&'a Path),
}

/// Keeps what an apply destroys.
pub trait Recorder {
    /// If this fails, the change is not made.
    fn before(&self, touch: Touch) -> Result<()>;
}

impl Plan {
    /// Fails if the original is no longer as the preview found it.
    pub fn check(&self) -> Result<()> {
        for Step { path, found, .. } in &self.steps {
            ensure!(
                self.ours.entry(path)? == *found,
                "{} changed after the preview",
                path.display()
            );
        }
        self.commits.as_ref().map_or(Ok(()), |commits| commits.check())
    }

    /// Saves all that will be replaced. It changes nothing.
    pub fn save(&self, recorder: &dyn Recorder) -> Result<()> {
        let marked = self.changing().filter(|step| matches!(step.outcome, Outcome::Conflict(_)));
        let yours = make_folder(&self.fork.staging().join("yours"))?;
        Copier::default().copy_each([&self.ours, &yours], marked.map(|step| &step.path))?;
        let mut replaced =
            self.changing().filter(|step| step.found.is_some_and(|entry| entry.is_leaf()));
        replaced
            .try_for_each(|step| recorder.before(Touch::Replace(&self.ours.path.join(&step.path))))
    }

    /// Text with a conflict gets markers, and any other conflict stays as it is.
    pub fn carry_out(&self, recorder: &dyn Recorder, session: &str) -> Result<()> {
        let (deletions, others): (Vec<_>, Vec<_>) =
            self.changing().partition(|step| matches!(step.outcome, Outcome::Delete));
        for Step { path, .. } in deletions {
            self.delete(path, recorder).with_context(|| self.ours.cannot("delete", path))?;
        }
        for step in others {
            self.put(step, recorder).with_context(|| self.ours.cannot("write", &step.path))?;
        }
        if let Some(commits) = &self.commits {
            self.fork.bring_large_files(&commits.common_dir)?;
            commits.carry_out(recorder)?;
        }
        self.remember(session)
    }

    fn changing(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !step.stays())
    }

    /// The folders that this empties go too, unless the fork still has them.
    fn delete(&self, path: &Path, recorder: &dyn Recorder) -> Result<()> {
        let (folder, name) = self.ours.parent(path)?;
        fs::unlinkat(folder, name, AtFlags::empty())?;
        let work = Folder::at(&self.fork.path())?;
        for above in path.ancestors().skip(1).filter(|above| above.parent().is_some()) {
            let is_kept = work.entry(above)?.is_some_and(|entry| entry.kind().is_dir());
            if is_kept || !self.ours.list(above)?.is_empty() {
                break;
            }
            self.remove_folder(above, recorder)?;
        }
        Ok(())
    }

    /// It holds at most other folders.
    fn remove_folder(&self, path: &Path, recorder: &dyn Recorder) -> Result<()> {
        for (name, _) in self.ours.list(path)? {
            self.remove_folder(&path.join(name), recorder)?;
        }
        recorder.before(Touch::Replace(&self.ours.path.join(path)))?;
        let (folder, name) = self.ours.parent(path)?;
        Ok(fs::unlinkat(folder, name, AtFlags::REMOVEDIR)?)
    }

    fn put(&self, Step { path, outcome, .. }: &Step, recorder: &dyn Recorder) -> Result<()> {
        if self.ours.entry(path)?.is_some_and(|entry| entry.kind().is_dir()) {
            self.remove_folder(path, recorder)?;
        }
        let mut missing = Vec::new();
        for above in path.ancestors() {
            if self.ours.entry(above)?.is_some() {
                break;
            }
            missing.push(above);
        }
        while let Some(new) = missing.pop() {
            recorder.before(Touch::Create(&self.ours.path.join(new)))?;
            if new != path {
                let (folder, name) = self.ours.parent(new)?;
                fs::mkdirat(folder, name, Mode::from_raw_mode(0o777))?;
            }
        }
        recorder.before(Touch::Create(&self.ours.path.join(path.with_file_name(DRAFT))))?;
        match outcome {
            Outcome::Merge(text, mode)
            | Outcome::Conflict(Conflict { marked: Some((text, mode)), .. }) => {
                write(&self.ours, path, &mut &text[..], *mode)
            }
            Outcome::Take(mode) => write(&self.ours, path, &mut self.theirs.reader(path)?, *mode),
            Outcome::Delete | Outcome::Conflict(_) => Ok(()),
        }
    }
}

impl Step {
    /// Whether it is a conflict that no markers can show.
    pub fn stays(&self) -> bool {
        matches!(self.outcome, Outcome::Conflict(Conflict { marked: None, .. }))
    }
}

/// Puts a file at `path` in one step, or a link if `mode` says so.
pub(crate) fn write(root: &Folder, path: &Path, content: &mut dyn Read, mode: u32) -> Result<()> {
    let (folder, name) = root.parent(path)?;
    let discard = || fs::unlinkat(&folder, DRAFT, AtFlags::empty());
    // An apply that was killed may have left one.
    discard().or_else(|errno| if errno == Errno::NOENT { Ok(()) } else { Err(errno) })?;
    let mut draft = || -> io::Result<()> {
        if FileType::from_raw_mode(mode).is_symlink() {
            let mut target = Vec::new();
            content.read_to_end(&mut target)?;
            fs::symlinkat(OsStr::from_bytes(&target), &folder, DRAFT)?;
        } else {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(fs::openat(&folder, DRAFT, flags, Mode::RUSR | Mode::WUSR)?);
            io::copy(content, &mut file)?;
            fs::fchmod(&file, Mode::from_raw_mode(mode & 0o777))?;
        }
        Ok(fs::renameat(&folder, DRAFT, &folder, name)?)
    };
    let written = draft();
    if written.is_err() {
        discard().or_trace("removing a draft");
    }
    Ok(written?)
}
