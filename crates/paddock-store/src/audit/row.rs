//! The tables, and how a record becomes a row and comes back.

use rusqlite::Row;
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::record::{Entry, Record};
use crate::sqlite::json;

pub const VERSION: u32 = 1;

/// Columns have no types, so SQLite returns exactly the values that were hashed. Those that
/// filters read come first, and the index grows at its end only.
pub const SCHEMA: [&str; 3] = [
    "CREATE TABLE marks(name PRIMARY KEY,position,hash,seal) WITHOUT ROWID",
    "CREATE TABLE log(position INTEGER PRIMARY KEY,seq,time,policy,enforcement,count,session,type,\
     summary,reason,rule,kind,severity,score,remedy,review,action,process,target,seal)",
    "CREATE INDEX bounds ON log(position,session) WHERE seq<1",
];

pub const INSERT: &str = "INSERT INTO log VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)";

/// The number of hashed columns, which is all but the seal that follows them.
pub const FIELDS: usize = 19;
pub const SEQ: usize = 1;
pub const TIME: usize = 2;
pub const SESSION: usize = 6;

/// The `seq` of the rows that start and end a session. Their details are in `action`.
pub const START: i64 = 0;
pub const END: i64 = -1;

/// A record with its JSON written out, which is done before the log is locked.
pub struct Draft<'a> {
    record: &'a Record,
    action: String,
    process: String,
    target: Option<String>,
}

impl<'a> Draft<'a> {
    pub fn new(record: &'a Record) -> Self {
        Self {
            record,
            action: record.action.to_string(),
            process: record.process.to_string(),
            target: record.target.as_ref().map(Value::to_string),
        }
    }

    pub fn fields(&'a self, position: i64, session: &'a str, seq: i64) -> [ValueRef<'a>; FIELDS] {
        let record = self.record;
        let text = |text: Option<&'a str>| text.map_or(ValueRef::Null, ValueRef::from);
        // SQLite stores NaN as NULL, and JSON has no infinity.
        let score =
            if record.score.is_nan() { 0.0 } else { record.score.clamp(f64::MIN, f64::MAX) };
        [
            ValueRef::Integer(position),
            ValueRef::Integer(seq),
            ValueRef::Integer(record.time),
            ValueRef::Integer(record.policy as i64),
            ValueRef::Integer(record.enforcement as i64),
            ValueRef::Integer(record.count.into()),
            session.into(),
            text(record.action["type"].as_str()),
            record.summary.as_str().into(),
            record.reason.as_str().into(),
            record.rule.as_str().into(),
            record.kind.as_str().into(),
            ValueRef::Integer(record.severity as i64),
            ValueRef::Real(score),
            text(record.remedy.as_deref()),
            text(record.review.as_deref()),
            self.action.as_str().into(),
            self.process.as_str().into(),
            text(self.target.as_deref()),
        ]
    }
}

/// Reads a row of `SELECT * FROM log`.
pub fn entry(row: &Row<'_>) -> rusqlite::Result<Entry> {
    Ok(Entry {
        position: row.get(0)?,
        seq: row.get(SEQ)?,
        session_id: row.get(SESSION)?,
        record: Record {
            time: row.get(TIME)?,
            policy: row.get(3)?,
            enforcement: row.get(4)?,
            count: row.get(5)?,
            summary: row.get(8)?,
            reason: row.get(9)?,
            rule: row.get(10)?,
            kind: row.get(11)?,
            severity: row.get(12)?,
            score: row.get(13)?,
            remedy: row.get(14)?,
            review: row.get(15)?,
            action: json(row, 16)?,
            process: json(row, 17)?,
            target: if row.get_ref(18)? == ValueRef::Null { None } else { Some(json(row, 18)?) },
        },
    })
}
