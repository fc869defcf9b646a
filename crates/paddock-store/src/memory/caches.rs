//! What is costly to find out again: hashes of programs, files that sessions made, small values.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::OptionalExtension;

use super::StateDb;
use crate::error::Result;

pub const SCHEMA: &str = "
    CREATE TABLE hashes(id INTEGER PRIMARY KEY, device INTEGER, inode INTEGER, size INTEGER,
        changed INTEGER, sha256 BLOB, UNIQUE(device, inode));
    CREATE TABLE paths(name TEXT, path BLOB, identity TEXT, PRIMARY KEY(name, path)) WITHOUT ROWID;
    CREATE TABLE cache(key TEXT PRIMARY KEY, expires INTEGER, value TEXT) WITHOUT ROWID;";

const MAX_HASHES: i64 = 4096;

/// Names the content of a file, as far as `stat` can.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileVersion {
    /// `st_dev`.
    pub device: u64,
    /// `st_ino`.
    pub inode: u64,
    /// `st_size`.
    pub size: u64,
    /// `st_ctime` in nanoseconds, which unlike `st_mtime` cannot be set.
    pub changed_ns: i64,
}

impl FileVersion {
    fn columns(&self) -> [i64; 4] {
        let [device, inode, size] = [self.device, self.inode, self.size].map(u64::cast_signed);
        [device, inode, size, self.changed_ns]
    }
}

impl StateDb {
    /// The SHA-256 remembered for exactly this version.
    pub fn hash(&self, file: &FileVersion) -> Result<Option<[u8; 32]>> {
        let sql = "SELECT sha256 FROM hashes WHERE (device, inode, size, changed) = (?, ?, ?, ?)";
        let mut select = self.db()?.prepare_cached(sql)?;
        Ok(select.query_row(file.columns(), |row| row.get(0)).optional()?)
    }

    /// Remembers a SHA-256. Only the newest 4,096 are kept.
    pub fn remember_hash(&self, file: &FileVersion, sha256: &[u8; 32]) -> Result<()> {
        let [device, inode, size, changed] = file.columns();
        self.write(|db| {
            db.prepare_cached("REPLACE INTO hashes VALUES(NULL, ?, ?, ?, ?, ?)")?
                .execute((device, inode, size, changed, sha256))?;
            db.prepare_cached("DELETE FROM hashes WHERE id <= ?")?
                .execute([db.last_insert_rowid() - MAX_HASHES])?;
            Ok(())
        })
    }

    /// Adds paths to a set, each with a string by which the caller knows the file again.
    pub fn remember_paths(
        &self,
        set: &str,
        paths: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<str>)>,
    ) -> Result<()> {
        self.write(|db| {
            let mut insert = db.prepare_cached("REPLACE INTO paths VALUES(?, ?, ?)")?;
            for (path, identity) in paths {
                insert.execute((set, path.as_ref().as_os_str().as_bytes(), identity.as_ref()))?;
            }
            Ok(())
        })
    }

    /// The paths of a set with their identities, sorted.
    pub fn paths(&self, set: &str) -> Result<Vec<(PathBuf, String)>> {
        let sql = "SELECT path, identity FROM paths WHERE name = ? ORDER BY path";
        let mut select = self.db()?.prepare_cached(sql)?;
        let rows = select.query_map([set], |row| {
            Ok((OsStr::from_bytes(row.get_ref(0)?.as_blob()?).into(), row.get(1)?))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Takes paths out of a set.
    pub fn forget_paths(
        &self,
        set: &str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<()> {
        self.write(|db| {
            let mut delete = db.prepare_cached("DELETE FROM paths WHERE name = ? AND path = ?")?;
            for path in paths {
                delete.execute((set, path.as_ref().as_os_str().as_bytes()))?;
            }
            Ok(())
        })
    }

    /// The value under `key`, unless it has expired.
    pub fn cached(&self, key: &str, now: i64) -> Result<Option<String>> {
        let sql = "SELECT value FROM cache WHERE key = ? AND expires > ?";
        let mut select = self.db()?.prepare_cached(sql)?;
        Ok(select.query_row((key, now), |row| row.get(0)).optional()?)
    }

    /// Keeps `value` for `ttl`, and drops what has expired.
    pub fn cache(&self, key: &str, value: &str, ttl: Duration, now: i64) -> Result<()> {
        let expires = now.saturating_add(crate::micros(ttl));
        self.write(|db| {
            db.execute("DELETE FROM cache WHERE expires <= ?", [now])?;
            db.execute("REPLACE INTO cache VALUES(?, ?, ?)", (key, expires, value))?;
            Ok(())
        })
    }
}
