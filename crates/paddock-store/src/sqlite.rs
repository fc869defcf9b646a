//! Creating and opening a SQLite database that many processes share.

use std::fs;
use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::types::Type;
use rusqlite::{Connection, OpenFlags, Row};
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::files;

/// Builds a database under another name and moves it into place, so that it exists whole or not
/// at all. The caller holds a lock that covers `path`.
pub fn create(path: &Path, fill: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
    let draft = path.with_added_extension("new");
    // SQLite would create the file readable by all. Its side files copy this one's mode.
    files::open_or_create(&draft)?.set_len(0).cannot("empty", &draft)?;
    let db = connect(&draft)?;
    db.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
    fill(&db)?;
    db.execute_batch("PRAGMA journal_mode = WAL")?;
    db.close().map_err(|(_, error)| error)?;
    files::open_or_create(&draft)?.sync_all().cannot("sync", &draft)?;
    // Left by a database that was removed by hand, it would be replayed into this one.
    let wal = path.with_extension("db-wal");
    files::if_present(fs::remove_file(&wal)).cannot("remove", &wal)?;
    fs::rename(&draft, path).cannot("create", path)?;
    files::sync_parent(path)
}

/// Opens an existing database. Commits survive SIGKILL; a power cut can lose the newest ones.
pub fn open(path: &Path, version: u32) -> Result<Connection> {
    let db = connect(path)?;
    // A checkpoint costs two fsyncs, more than all the rest of a short session.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    db.busy_timeout(files::LOCK_TIMEOUT)?;
    let found = db.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    if found == 0 {
        return Err(Error::damaged(path, "empty, or not Paddock's"));
    }
    files::check_version(path, found, version)?;
    db.execute_batch("PRAGMA synchronous = NORMAL")?;
    Ok(db)
}

/// Whether the write-ahead log is due for a checkpoint. A process that finds the database
/// unused reads all of that log, so its length is paid for at each start.
pub fn wal_is_long(db: &Connection) -> Result<bool> {
    Ok(db.query_row("PRAGMA wal_checkpoint(NOOP)", [], |row| row.get::<_, i64>(1))? > 160)
}

/// Moves the write-ahead log into the database without waiting for readers, and reports whether
/// all of it is on disk now. If so, the next write starts that log anew.
pub fn checkpoint(db: &Connection) -> Result<bool> {
    db.execute_batch("PRAGMA journal_size_limit = 1048576")?;
    Ok(db.query_row("PRAGMA wal_checkpoint(PASSIVE)", [], |row| {
        Ok(!row.get::<_, bool>(0)? && row.get::<_, i64>(1)? == row.get::<_, i64>(2)?)
    })?)
}

/// Parses a column that holds JSON.
pub fn json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_slice(row.get_ref(column)?.as_bytes()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}

fn connect(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags(path, flags)?)
}
