//! Reading files that a session may be changing.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::Duration;

/// Some file systems count time in steps this long, so a file can change twice at one time.
const CLOCK_STEP: Duration = Duration::from_secs(2);

/// Names the content of a regular file, as far as `stat` can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileVersion {
    device: u64,
    inode: u64,
    pub size: u64,
    /// `st_ctime`, which unlike `st_mtime` cannot be set.
    changed: Duration,
}

impl FileVersion {
    pub fn at(path: &Path) -> Option<Self> {
        let about = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        let changed =
            Duration::new(about.ctime().try_into().unwrap_or(0), about.ctime_nsec() as u32);
        Some(Self { device: about.dev(), inode: about.ino(), size: about.len(), changed })
    }

    /// Whether any further change will give the file another version.
    pub fn is_settled(&self) -> bool {
        now() > self.changed + CLOCK_STEP
    }
}

/// Opens a regular file, and gives its size. A FIFO cannot make it wait.
pub fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    let file =
        File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path)?;
    let about = file.metadata()?;
    if !about.is_file() {
        return Err(io::Error::new(ErrorKind::InvalidInput, "it is not a regular file"));
    }
    Ok((file, about.len()))
}

/// The content of a regular file, unless it is longer than `limit`.
pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let (file, size) = open_regular(path)?;
    let mut content = Vec::with_capacity(limit.min(size as usize) + 1);
    file.take(limit as u64 + 1).read_to_end(&mut content)?;
    if content.len() > limit {
        return Err(io::Error::new(
            ErrorKind::FileTooLarge,
            format!("it is longer than {limit} bytes"),
        ));
    }
    Ok(content)
}

/// Whether `error` shows that nothing is there. After any other, the content is unknown.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// The time since 1970.
pub fn now() -> Duration {
    std::time::SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// The content of a file that holds certificates in PEM form, and no key.
pub fn certificates_in(path: &Path) -> Option<Vec<u8>> {
    let text = String::from_utf8(read_file(path, 4 << 20).ok()?).ok()?;
    let blocks = text.matches("-----BEGIN ").count();
    let is_all_public = blocks > 0 && blocks == text.matches("-----BEGIN CERTIFICATE-----").count();
    (is_all_public && paddock_secrets::scan(text.as_bytes()).next().is_none())
        .then(|| text.into_bytes())
}
