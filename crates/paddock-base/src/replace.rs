//! Replacing a file so that a reader finds the old content or the new, and never a part.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

/// An atomic write to a file whose folder exists. A link at the path is replaced, not followed.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Replace<'a> {
    path: &'a Path,
    mode: u32,
    is_durable: bool,
}

impl<'a> Replace<'a> {
    /// For the user alone, and without waiting for the disk.
    pub fn file(path: &'a Path) -> Self {
        Self { path, mode: 0o600, is_durable: false }
    }

    /// Gives the file exactly this mode, whatever the umask.
    pub fn mode(self, mode: u32) -> Self {
        Self { mode, ..self }
    }

    /// Waits until the file and its name would survive a power cut.
    pub fn durable(self) -> Self {
        Self { is_durable: true, ..self }
    }

    /// Puts `content` in place. A failure leaves no draft behind.
    pub fn write(self, content: &[u8]) -> io::Result<()> {
        let folder = self.path.with_file_name(".");
        let mut draft = NamedTempFile::new_in(&folder)?;
        draft.as_file_mut().write_all(content)?;
        draft.as_file().set_permissions(Permissions::from_mode(self.mode))?;
        if self.is_durable {
            draft.as_file().sync_all()?;
        }
        draft.persist(self.path)?;
        if self.is_durable {
            File::open(folder)?.sync_all()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_is_private_unless_given_a_mode() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("file");
        Replace::file(&path).mode(0o666).durable().write(b"older")?;
        assert_eq!(path.metadata()?.permissions().mode() & 0o777, 0o666);
        Replace::file(&path).write(b"new")?;
        assert_eq!(path.metadata()?.permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read(&path)?, b"new");
        Ok(())
    }

    #[test]
    fn a_failure_leaves_no_draft() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("folder");
        fs::create_dir(&path)?;
        assert!(Replace::file(&path).write(b"new").is_err());
        assert_eq!(fs::read_dir(&folder)?.count(), 1);
        Ok(())
    }
}
