//! A folder of saved content: the pack, and a numbered file for each hard link or reflink.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use paddock_base::{Trace, make_private};
use rustix::fs::AtFlags;

use super::private;
use crate::content::Content;
use crate::place;
use crate::record::{Blob, Form};

pub(super) const PACK: &str = "pack";
/// How the name of a spare shelf begins.
pub(crate) const SPARE: &str = "spare-";
/// Up to this size a file is saved in one piece, and past it in blocks.
pub(crate) const PACK_LIMIT: u64 = 64 * 1024;

pub(crate) struct Shelf {
    pub number: u32,
    pub folder: PathBuf,
    pack: File,
    pack_end: u64,
    whole_bytes: u64,
    /// The last number that a blob has got.
    last_blob: u64,
}

pub(crate) fn shelf_folder(journal: &Path, number: u32) -> PathBuf {
    if number == 0 { journal.into() } else { journal.join(format!("{SPARE}{number}")) }
}

impl Shelf {
    /// Blobs are numbered from `last_blob` on. Each has a record, so the log's length will do.
    pub(super) fn open(journal: &Path, number: u32, last_blob: u64) -> io::Result<Self> {
        let folder = shelf_folder(journal, number);
        if number > 0 {
            make_private(&folder)?;
        }
        let pack = private().create(true).open(folder.join(PACK))?;
        let pack_end = pack.metadata()?.len();
        Ok(Self { number, folder, pack, pack_end, whole_bytes: 0, last_blob })
    }

    pub fn size(&self) -> u64 {
        self.pack_end + self.whole_bytes
    }

    pub fn pack(&mut self, bytes: &[u8]) -> io::Result<Blob> {
        let form = Form::Packed { offset: self.append(bytes)?, length: bytes.len() as u64 };
        Ok(Blob { shelf: self.number, form })
    }

    /// Gives the offset in the pack at which `bytes` now lie.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let offset = self.pack_end;
        if let Err(error) = self.pack.write_all_at(bytes, offset) {
            self.cut_back(offset)?;
            return Err(error);
        }
        self.pack_end += bytes.len() as u64;
        Ok(offset)
    }

    pub(super) fn pack_end(&self) -> u64 {
        self.pack_end
    }

    /// Frees what a failed save has added to the pack.
    pub(super) fn cut_back(&mut self, pack_end: u64) -> io::Result<()> {
        self.pack_end = pack_end;
        self.pack.set_len(pack_end)
    }

    pub fn new_blob(&mut self, form: fn(u64) -> Form) -> Blob {
        self.last_blob += 1;
        Blob { shelf: self.number, form: form(self.last_blob) }
    }

    /// Where the newest blob lies, if it is a file of its own.
    pub fn last_file(&self) -> PathBuf {
        self.folder.join(self.last_blob.to_string())
    }

    /// Such a file has been made, and takes `bytes`.
    pub fn count_file(&mut self, bytes: u64) {
        self.whole_bytes += bytes;
    }

    /// Saves a file by hard link. `journal` is a way to the journal's folder on the file's mount.
    pub fn link(&mut self, path: &Path, bytes: u64, journal: &Path) -> io::Result<Blob> {
        let blob = self.new_blob(Form::Whole);
        let link = shelf_folder(journal, self.number).join(self.last_blob.to_string());
        place::at(path, |folder, name| {
            Ok(rustix::fs::linkat(folder, name, rustix::fs::CWD, &link, AtFlags::empty())?)
        })?;
        self.count_file(bytes);
        Ok(blob)
    }

    /// Saves a file by reflink, if the file system can. Gives the copy too.
    pub fn reflink(&mut self, file: &File, bytes: u64) -> Option<(Blob, File)> {
        let blob = self.new_blob(Form::Whole);
        let path = self.last_file();
        let copy = private().create_new(true).open(&path).ok()?;
        if rustix::fs::ioctl_ficlone(&copy, file).is_err() {
            // An empty file that no record names does no harm.
            fs::remove_file(&path).or_trace("removing a shelf");
            return None;
        }
        self.count_file(bytes);
        Some((blob, copy))
    }

    /// Replaces a hard link by a copy, so that the original is free to change.
    pub fn detach(&self, number: u64) -> io::Result<()> {
        let blob = self.folder.join(number.to_string());
        let partial = self.folder.join("partial");
        let copy = || {
            let copy = private().create(true).truncate(true).open(&partial)?;
            Content::live(&blob)?.write_to(&copy)?;
            copy.set_modified(blob.metadata()?.modified()?)?;
            fs::rename(&partial, &blob)
        };
        copy().inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    /// Detaches each blob whose original still exists, because its removal never happened.
    pub fn detach_all(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            if let Ok(number) = entry.file_name().to_string_lossy().parse()
                && entry.metadata()?.nlink() > 1
            {
                self.detach(number)?;
            }
        }
        Ok(())
    }
}
