//! An open log, and the one way to change it: lock, check the head, commit, tell the witness.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use paddock_base::Trace;
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
use rustix::fs::OFlags;

use super::chain::{Key, Link, Seal};
use super::folder::{Folder, WITNESS};
use super::witness::{self, Boot, Witness};
use crate::error::{Context, Error, Result};
use crate::files::Lock;
use crate::sqlite;

/// The mark on the last row that retention removed.
pub const BASE: &str = "base";
/// The mark on the newest row.
pub const HEAD: &str = "head";

pub struct Store {
    pub db: Connection,
    pub key: Key,
    pub folder: Folder,
    /// Also the writers' lock, which keeps the witness in the order of the commits.
    witness: File,
    boot: Boot,
}

impl Store {
    pub fn open(state_dir: &Path, access: OFlags) -> Result<Self> {
        let folder = Folder::open(state_dir)?;
        let parts = || Ok((folder.key()?, folder.file(WITNESS, access)?, folder.database()?));
        let (key, witness, db) = parts().map_err(|error| folder.quarantine_on(error))?;
        Ok(Self { db, key, folder, witness, boot: witness::this_boot() })
    }

    /// Opens a log that is to be changed, which a quarantined one never is.
    pub fn open_to_write(state_dir: &Path) -> Result<Self> {
        let store = Self::open(state_dir, OFlags::RDWR).map_err(unwritable)?;
        store.folder.refuse_if_quarantined()?;
        Ok(store)
    }

    /// Runs `change` in one transaction. It gets the head, and moves it if it adds rows.
    pub fn write<T>(&self, change: impl FnOnce(&mut Link) -> Result<T>) -> Result<T> {
        self.locked(|witness| {
            let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
            let mut head = self.checked_head(&witness)?;
            let result = change(&mut head)?;
            put_mark(&self.db, &self.key, HEAD, &head)?;
            transaction.commit()?;
            // The change has happened, so this cannot fail it. A witness that lags is valid.
            self.tell(Witness { latest: head, boot: self.boot, ..witness })
                .or_trace("updating the witness");
            Ok(result)
        })
    }

    /// Puts the log on disk and returns its head, or `None` if a reader is in the way.
    pub fn sync(&self) -> Result<Option<Link>> {
        self.locked(|witness| {
            let head = self.checked_head(&witness)?;
            if !sqlite::checkpoint(&self.db)? {
                return Ok(None);
            }
            self.tell(Witness { synced: head, latest: head, boot: self.boot })?;
            Ok(Some(head))
        })
    }

    /// Starts a read of one moment, and returns the link that the witness demands of it.
    pub fn snapshot(&self) -> Result<(Transaction<'_>, Link)> {
        let _lock = self.lock()?;
        let snapshot = self.db.unchecked_transaction()?;
        // The moment is that of the first read.
        self.mark(HEAD)?;
        Ok((snapshot, self.read_witness()?.binding(self.boot)))
    }

    pub fn mark(&self, name: &str) -> Result<Link> {
        let mut select = self.db.prepare_cached("SELECT * FROM marks WHERE name=?")?;
        let found = select.query_row([name], |row| {
            Ok((Link { position: row.get(1)?, hash: row.get(2)? }, row.get::<_, Seal>(3)?))
        });
        match found.optional()? {
            Some((link, seal)) if seal == self.key.seal_link(name, &link) => Ok(link),
            _ => Err(Error::Quarantined { damage: format!("the chain's {name} was changed") }),
        }
    }

    /// The head, after all the checks that take constant time.
    fn checked_head(&self, witness: &Witness) -> Result<Link> {
        let head = self.mark(HEAD)?;
        let seen = witness.binding(self.boot);
        if head.position < seen.position {
            return Err(rolled_back(&head, &seen));
        }
        self.require(&head)?;
        if seen != head {
            self.require(&seen)?;
        }
        Ok(head)
    }

    /// Fails unless the row at `link` is there, or retention has removed it.
    pub fn require(&self, link: &Link) -> Result<()> {
        let position = link.position;
        let mut select = self.db.prepare_cached("SELECT seal FROM log WHERE position=?")?;
        let damage = match select.query_row([position], |row| row.get::<_, Seal>(0)).optional()? {
            Some(seal) if seal == self.key.seal_row(link) => return Ok(()),
            None if position <= self.mark(BASE)?.position => return Ok(()),
            Some(_) => format!("record {position} was replaced"),
            None => format!("record {position} was removed"),
        };
        Err(Error::Quarantined { damage })
    }

    fn locked<T>(&self, work: impl FnOnce(Witness) -> Result<T>) -> Result<T> {
        self.lock()
            .and_then(|_lock| work(self.read_witness()?))
            .map_err(|error| unwritable(self.folder.quarantine_on(error)))
    }

    fn lock(&self) -> Result<Lock<'_>> {
        Lock::take(&self.witness).cannot("lock", &self.folder.path)
    }

    fn read_witness(&self) -> Result<Witness> {
        let path = self.folder.path.join(WITNESS);
        let mut content = [0; 512];
        let length = self.witness.read_at(&mut content, 0).cannot("read", &path)?;
        Witness::decode(&path, &content[..length], &self.key)
    }

    fn tell(&self, witness: Witness) -> Result<()> {
        self.witness.write_all_at(&witness.encode(&self.key), 0).cannot("write", &self.folder.path)
    }
}

pub fn put_mark(db: &Connection, key: &Key, name: &str, link: &Link) -> Result<()> {
    let values = (name, link.position, link.hash, key.seal_link(name, link));
    db.prepare_cached("REPLACE INTO marks VALUES(?,?,?,?)")?.execute(values)?;
    Ok(())
}

pub fn rolled_back(head: &Link, seen: &Link) -> Error {
    let first = head.position + 1;
    let last = seen.position;
    let damage =
        format!("record {first} was removed, with all up to {last}: this is an older copy");
    Error::Quarantined { damage }
}

fn unwritable(error: Error) -> Error {
    match error {
        Error::Io { .. } => Error::ReadOnly { cause: error.to_string() },
        Error::Database(cause) => Error::ReadOnly { cause: cause.to_string() },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::audit::{Log, SessionInfo};

    #[test]
    fn only_a_restart_excuses_a_lost_tail_and_only_an_unsynced_one() {
        for (restart, synced, passes) in
            [(true, false, true), (false, false, false), (true, true, false)]
        {
            let state = tempfile::tempdir().unwrap();
            let log = Log::open(state.path()).unwrap();
            log.begin(&SessionInfo::default()).unwrap();
            log.compact().unwrap();
            let database = state.path().join("audit/log.db");
            let on_disk = fs::read(&database).unwrap();
            log.begin(&SessionInfo::default()).unwrap();

            let store = Store::open_to_write(state.path()).unwrap();
            if synced {
                store.sync().unwrap().unwrap();
            }
            if restart {
                let witness = store.read_witness().unwrap();
                store.tell(Witness { boot: Some([1; 36]), ..witness }).unwrap();
            }
            drop(store);
            fs::write(database.with_extension("db-wal"), b"").unwrap();
            fs::write(&database, on_disk).unwrap();

            assert_eq!(log.begin(&SessionInfo::default()).is_ok(), passes);
            assert_eq!(log.verify().is_ok(), passes);
        }
    }
}
