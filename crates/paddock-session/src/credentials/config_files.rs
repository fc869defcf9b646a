//! Configuration on its way into a session, and back to disk when the session has rewritten it.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use paddock_policy::places::Scrubbing;
use paddock_policy::{Holding, Rewrite};
use paddock_secrets::config::{self, Evidence, Scrubber, Secret, Swap, Unvouched};
use parking_lot::Mutex;

use super::known::Values;
use crate::files::{FileVersion, open_regular, read_file};

/// A script that is longer than this is a program.
const MAX_SCRIPT: u64 = 1 << 20;
const MAX_REMEMBERED: usize = 20_000;
/// How programs, libraries and their data begin: ELF, Windows and .NET, WebAssembly, static
/// libraries, Java classes and archives, images, fonts, and Vim's spelling files.
const PROGRAMS: [&[u8]; 11] = [
    b"\x7fELF",
    b"MZ",
    b"\0asm",
    b"!<arch>",
    b"\xca\xfe\xba\xbe",
    b"PK\x03\x04",
    b"\x89PNG",
    b"\xff\xd8\xff",
    b"GIF8",
    b"\0\x01\0\0\0",
    b"VIMs",
];

#[derive(Default)]
pub struct ConfigFiles {
    /// What the scrubber made of each version of a file, under the known values that `known` is.
    searched: Mutex<Searched>,
    /// All that was ever taken out of each file. The user may have changed it since it was read.
    served: Mutex<HashMap<PathBuf, Vec<Swap>>>,
}

#[derive(Default)]
struct Searched {
    known: Option<Arc<Values>>,
    files: HashMap<(FileVersion, Evidence), Holding>,
}

/// Gives a secret's placeholder, or nothing if the session may have the real value.
pub type Placeholders<'a> = &'a mut dyn FnMut(&Secret) -> Option<String>;

impl ConfigFiles {
    /// What the scrubber makes of the file at `path`.
    pub fn holding(&self, path: &Path, scrubbing: Scrubbing, known: &Arc<Values>) -> Holding {
        let Some(version) = FileVersion::at(path) else { return Holding::Nothing };
        if scrubbing.evidence == Evidence::Value && version.size > MAX_SCRIPT {
            return Holding::Nothing;
        }
        let key = (version, scrubbing.evidence);
        {
            let mut searched = self.searched.lock();
            if searched.known.as_ref().is_none_or(|earlier| !Arc::ptr_eq(earlier, known))
                || searched.files.len() > MAX_REMEMBERED
            {
                *searched = Searched { known: Some(Arc::clone(known)), files: HashMap::new() };
            }
            if let Some(holding) = searched.files.get(&key) {
                return *holding;
            }
        }
        let holding = match search(path, scrubber(scrubbing, known)) {
            Ok(holding) => holding,
            // The session cannot read it either.
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) =>
            {
                return Holding::Nothing;
            }
            // Serving it then fails in the same way.
            Err(_) => return Holding::Secrets,
        };
        if version.is_settled() && FileVersion::at(path) == Some(version) {
            self.searched.lock().files.insert(key, holding);
        }
        holding
    }

    /// The file with a placeholder for each secret.
    pub fn scrubbed(
        &self,
        path: &Path,
        scrubbing: Scrubbing,
        known: &Values,
        placeholders: Placeholders,
    ) -> io::Result<Vec<u8>> {
        let content = read_file(path, config::MAX_BYTES)?;
        self.scrub(path, &content, scrubber(scrubbing, known), placeholders)
            .map_err(io::Error::other)
    }

    /// Whether the session has been given placeholders for `path`, which may be gone by now.
    pub fn was_served(&self, path: &Path) -> bool {
        self.served.lock().contains_key(path)
    }

    /// What `path` is to hold if a session writes `new` to it, and what that does to its secrets.
    pub fn restore(
        &self,
        path: &Path,
        scrubbing: Scrubbing,
        known: &Values,
        placeholders: Placeholders,
        new: &[u8],
    ) -> Option<(Vec<u8>, Rewrite)> {
        let scrubber = scrubber(scrubbing, known);
        let old = match read_file(path, config::MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            old => old.ok()?,
        };
        let before = self.scrub(path, &old, scrubber, placeholders).ok()?;
        let swaps = self.served.lock().get(path).cloned().unwrap_or_default();
        let restored = scrubber.restore(&old, new, &swaps);
        let is_unchanged = restored.content == old && !old.is_empty();
        Some((
            restored.content,
            Rewrite { before, is_unchanged, moved: restored.moved, lost: restored.lost },
        ))
    }

    fn scrub(
        &self,
        path: &Path,
        content: &[u8],
        scrubber: Scrubber,
        placeholders: Placeholders,
    ) -> Result<Vec<u8>, Unvouched> {
        let mut scrubbed = scrubber.scrub(content, placeholders)?;
        if !scrubbed.swaps.is_empty() {
            let mut served = self.served.lock();
            let earlier = served.remove(path).unwrap_or_default();
            Swap::keep_earlier(&mut scrubbed.swaps, earlier);
            served.insert(path.to_owned(), scrubbed.swaps);
        }
        Ok(scrubbed.content)
    }
}

fn scrubber(scrubbing: Scrubbing, known: &Values) -> Scrubber<'_> {
    Scrubber { syntax: scrubbing.syntax, evidence: scrubbing.evidence, known: &known.all }
}

fn search(path: &Path, scrubber: Scrubber) -> io::Result<Holding> {
    let (mut file, size) = open_regular(path)?;
    let mut content = Vec::new();
    (&mut file).take(4096).read_to_end(&mut content)?;
    if content.contains(&0) && PROGRAMS.iter().any(|start| content.starts_with(start)) {
        return Ok(Holding::Nothing);
    }
    if size > config::MAX_BYTES as u64 {
        return Ok(Holding::Unknown(Unvouched::TooLarge));
    }
    file.take(config::MAX_BYTES as u64).read_to_end(&mut content)?;
    Ok(match scrubber.find(&content) {
        Ok(secrets) if secrets.is_empty() => Holding::Nothing,
        Ok(_) => Holding::Secrets,
        Err(why) => Holding::Unknown(why),
    })
}
