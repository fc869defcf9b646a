//! Checking the whole chain.

use rusqlite::Row;
use rusqlite::types::ValueRef;
use rustix::fs::OFlags;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::Log;
use super::chain::{Key, Link};
use super::row;
use super::store::{self, BASE, HEAD, Store};
use crate::error::{Error, Result};

/// What an intact log holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Verified {
    /// The number of records.
    pub records: u64,
    /// The number of sessions.
    pub sessions: u64,
}

impl Log {
    /// Checks every record, beside running sessions. On damage it quarantines the log and fails
    /// with [`Error::Quarantined`], which names the first bad record. A quarantined log never
    /// passes, even if the damage was put right.
    pub fn verify(&self) -> Result<Verified> {
        let store = Store::open(&self.state_dir, OFlags::RDONLY)?;
        let verified = verify(&store).map_err(|error| store.folder.quarantine_on(error))?;
        store.folder.refuse_if_quarantined()?;
        Ok(verified)
    }
}

fn verify(store: &Store) -> Result<Verified> {
    let (_snapshot, seen) = store.snapshot()?;
    let head = store.mark(HEAD)?;
    let mut walk = Walk::new(&store.key, store.mark(BASE)?);
    let mut verified = Verified::default();
    let mut bounds = Sha256::new();
    let mut select = store.db.prepare("SELECT * FROM log ORDER BY position")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let seq = walk.step(row)?;
        verified.records += u64::from(seq > row::START);
        verified.sessions += u64::from(seq == row::START);
        if seq <= row::START {
            bounds.update(bound(row, row::SESSION)?);
        }
    }
    if walk.link.position < head.position {
        return Err(walk.next_is_gone());
    }
    if head.position < seen.position {
        return Err(store::rolled_back(&head, &seen));
    }
    if walk.link != head {
        return Err(Error::Quarantined { damage: "the chain's head was replaced".into() });
    }
    store.require(&seen)?;
    check_structure(store, bounds)?;
    Ok(verified)
}

/// A trigger or a doctored index could hide records that are themselves intact.
fn check_structure(store: &Store, bounds: Sha256) -> Result<()> {
    let sql = "SELECT sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_stat?' ORDER BY name DESC";
    let mut select = store.db.prepare(sql)?;
    let schema: Vec<String> = select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    if schema != row::SCHEMA {
        return Err(Error::Quarantined { damage: "its tables were redefined".into() });
    }
    let sql = "SELECT position, session FROM log INDEXED BY bounds WHERE seq<1 ORDER BY position";
    let mut indexed = Sha256::new();
    for bound in store.db.prepare(sql)?.query_map([], |row| bound(row, 1))? {
        indexed.update(bound?);
    }
    if indexed.finalize() != bounds.finalize() {
        return Err(Error::Quarantined { damage: "its index of sessions was changed".into() });
    }
    Ok(())
}

fn bound(row: &Row<'_>, session: usize) -> rusqlite::Result<String> {
    Ok(format!("{} {:?}", row.get::<_, i64>(0)?, row.get::<_, String>(session)?))
}

/// Follows the chain row by row.
pub(super) struct Walk<'a> {
    key: &'a Key,
    pub link: Link,
    /// The session and `seq` of the last good row, to say where a gap is.
    last: (Vec<u8>, i64),
    scratch: Vec<u8>,
}

impl<'a> Walk<'a> {
    pub fn new(key: &'a Key, link: Link) -> Self {
        Self { key, link, last: Default::default(), scratch: Vec::new() }
    }

    /// Checks that a row of `SELECT * FROM log` comes next, and returns its `seq`.
    pub fn step(&mut self, row: &Row<'_>) -> Result<i64> {
        let mut fields = [ValueRef::Null; row::FIELDS];
        for (column, field) in fields.iter_mut().enumerate() {
            *field = row.get_ref(column)?;
        }
        let position: i64 = row.get(0)?;
        let session = fields[row::SESSION].as_bytes().unwrap_or_default();
        let seq = fields[row::SEQ].as_i64().unwrap_or(i64::MIN);
        let link = self.link.next(&fields, &mut self.scratch);
        if position > link.position {
            return Err(self.next_is_gone());
        }
        if row.get_ref(row::FIELDS)? != ValueRef::Blob(&self.key.seal_row(&link)) {
            let place = describe(session, seq);
            let damage = format!("record {position} ({place}) was changed, moved or inserted");
            return Err(Error::Quarantined { damage });
        }
        self.link = link;
        session.clone_into(&mut self.last.0);
        self.last.1 = seq;
        Ok(seq)
    }

    fn next_is_gone(&self) -> Error {
        let place = match &self.last {
            (session, _) if session.is_empty() => "the oldest".into(),
            (session, seq) => format!("the one after {}", describe(session, *seq)),
        };
        let damage = format!("record {} ({place}) was removed", self.link.position + 1);
        Error::Quarantined { damage }
    }
}

/// The row may be forged, and this ends up on a terminal.
fn describe(session: &[u8], seq: i64) -> String {
    let session = session[..session.len().min(64)].escape_ascii();
    match seq {
        row::START => format!("the start of session {session}"),
        row::END => format!("the end of session {session}"),
        _ => format!("session {session}, seq {seq}"),
    }
}
