//! A sealed note, outside the database, of how far the chain has reached. It gives away a
//! database that was swapped for an older copy.
//!
//! Commits are not synced, so after a power cut the note can be ahead of the database. It
//! therefore names two links: the latest, which binds until the machine restarts, and the last
//! one known to be on disk, which always binds.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::chain::{Key, Link};
use crate::error::{Error, Result};
use crate::files::Format;

const FORMAT: Format = Format("audit-head", 1);

/// Names one run of the kernel. `None` where `/proc` does not tell.
pub type Boot = Option<[u8; 36]>;

pub fn this_boot() -> Boot {
    let mut id = [0; 36];
    File::open("/proc/sys/kernel/random/boot_id").ok()?.read_exact(&mut id).ok()?;
    Some(id)
}

#[derive(Clone, Copy, Default)]
pub struct Witness {
    pub synced: Link,
    pub latest: Link,
    pub boot: Boot,
}

impl Witness {
    /// The link that the chain must contain.
    pub fn binding(&self, boot: Boot) -> Link {
        if boot.is_some() && boot == self.boot { self.latest } else { self.synced }
    }

    /// Of fixed length and within one disk sector, so that it can be overwritten in place.
    pub fn encode(&self, key: &Key) -> Vec<u8> {
        let mut body = self.boot.unwrap_or([0; 36]).to_vec();
        for link in [self.synced, self.latest] {
            body.extend(link.position.to_le_bytes());
            body.extend(link.hash);
        }
        body.extend(key.seal("witness", &[&body]));
        FORMAT.wrap(&body)
    }

    pub fn decode(path: &Path, content: &[u8], key: &Key) -> Result<Self> {
        fn link(bytes: &[u8]) -> Option<(Link, &[u8])> {
            let (position, rest) = bytes.split_first_chunk()?;
            let (hash, rest) = rest.split_first_chunk()?;
            Some((Link { position: i64::from_le_bytes(*position), hash: *hash }, rest))
        }
        let body = FORMAT.body(path, content)?;
        let parse = || {
            let (sealed, seal) = body.split_last_chunk()?;
            let (boot, rest) = sealed.split_first_chunk()?;
            let (synced, rest) = link(rest)?;
            let (latest, _) = link(rest)?;
            let witness = Self { synced, latest, boot: Some(*boot) };
            (*seal == key.seal("witness", &[sealed])).then_some(witness)
        };
        parse().ok_or_else(|| Error::damaged(path, "not sealed by this log's key"))
    }
}
