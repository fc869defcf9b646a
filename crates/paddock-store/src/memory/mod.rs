//! What sessions learn and share. It has a database of its own, which a session that needs none
//! of it never opens.

mod budgets;
mod caches;
mod reputation;
mod tokens;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, Transaction, TransactionBehavior};

pub use budgets::{Reservation, Usage};
pub use caches::FileVersion;
pub use reputation::{Outcome, Reputation};
pub use tokens::{NewToken, Token};

use crate::error::Result;
use crate::{files, sqlite};

const VERSION: u32 = 1;

/// The second database of a state folder. A forked child must neither use nor drop it.
#[derive(Debug)]
pub struct StateDb {
    path: PathBuf,
    db: OnceCell<Connection>,
}

impl StateDb {
    /// Names the database. It is opened, or created, at first use.
    pub fn open(state_dir: &Path) -> Self {
        Self { path: state_dir.join("memory.db"), db: OnceCell::new() }
    }

    /// Where the database is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn db(&self) -> Result<&Connection> {
        if let Some(db) = self.db.get() {
            return Ok(db);
        }
        if !self.path.exists() {
            files::with_lock(&self.path.with_extension("lock"), || self.create())?;
        }
        let db = sqlite::open(&self.path, VERSION)?;
        // Revoking a token relies on this to reach its descendants.
        db.execute_batch("PRAGMA foreign_keys = ON")?;
        Ok(self.db.get_or_init(|| db))
    }

    fn create(&self) -> Result<()> {
        if self.path.exists() {
            return Ok(());
        }
        sqlite::create(&self.path, |db| {
            db.pragma_update(None, "user_version", VERSION)?;
            let schema = [budgets::SCHEMA, caches::SCHEMA, reputation::SCHEMA, tokens::SCHEMA];
            Ok(db.execute_batch(&schema.concat())?)
        })
    }

    /// Runs `change` in one transaction that no other process can interleave with.
    fn write<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let db = self.db()?;
        if sqlite::wal_is_long(db)? {
            sqlite::checkpoint(db)?;
        }
        let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
        let result = change(db)?;
        transaction.commit()?;
        Ok(result)
    }

    /// Like `write`, for what a power cut must not undo.
    fn write_durably<T>(&self, change: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.db()?.execute_batch("PRAGMA synchronous = FULL")?;
        let result = self.write(change);
        self.db()?.execute_batch("PRAGMA synchronous = NORMAL")?;
        result
    }
}
