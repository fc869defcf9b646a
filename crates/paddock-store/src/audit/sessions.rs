//! Finding sessions. They are rows of the chain like any other, so nothing about them is unsealed.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::reader::{Reader, like_pattern};
use super::record::SessionInfo;
use super::row;
use crate::error::{Error, Result};
use crate::sqlite;

/// A session as the log knows it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SessionEntry {
    /// The position of its start.
    pub position: i64,
    /// How it started.
    #[serde(flatten)]
    pub session: SessionInfo,
    /// `None` if it is still running, or was killed.
    pub end: Option<SessionEnd>,
}

/// How a session ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionEnd {
    /// When.
    pub time: i64,
    /// The status that `exec` returned.
    pub exit_status: i32,
    /// What the supervisor had to say.
    pub summary: Value,
}

impl Reader {
    /// Up to `limit` sessions, newest first. For the next page, pass the last one's `position`
    /// as `before`.
    pub fn sessions(
        &self,
        workspace: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<SessionEntry>> {
        let sql = "SELECT position, action FROM log INDEXED BY bounds
            WHERE seq<1 AND position < ?1 AND seq = 0 AND (?2 IS NULL OR action ->> 'workspace' = ?2)
            ORDER BY position DESC LIMIT ?3";
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.find_sessions(sql, (before.unwrap_or(i64::MAX), workspace, limit))
    }

    /// The same for those that have each word of `text` in their id, command, workspace or profile.
    pub fn search_sessions(
        &self,
        text: &str,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<SessionEntry>> {
        let sql = "SELECT position, action FROM log INDEXED BY bounds
            WHERE seq<1 AND position < ?1 AND seq = 0 AND NOT EXISTS (
                SELECT 1 FROM json_each(?2) WHERE concat_ws(' ', session, action ->> 'command',
                    action ->> 'workspace', action ->> 'profile') NOT LIKE value ESCAPE '\\')
            ORDER BY position DESC LIMIT ?3";
        let words = Value::from_iter(text.split_whitespace().map(like_pattern)).to_string();
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        self.find_sessions(sql, (before.unwrap_or(i64::MAX), words, limit))
    }

    /// The session with this id, or else the only one whose id starts with it.
    pub fn session(&self, prefix: &str) -> Result<Option<SessionEntry>> {
        let sql = "SELECT position, action FROM log INDEXED BY bounds
            WHERE seq<1 AND session BETWEEN ?1 AND ?1 || char(0x10ffff) AND seq = 0
            ORDER BY session = ?1 DESC, position DESC LIMIT 2";
        let mut found = self.find_sessions(sql, [prefix])?;
        if found.len() > 1 && found[0].session.id != prefix {
            return Err(Error::AmbiguousSession { prefix: prefix.into() });
        }
        found.truncate(1);
        Ok(found.pop())
    }

    /// The positions between which a session's records lie.
    pub(super) fn span(&self, id: &str) -> Result<(i64, i64)> {
        let sql = "SELECT position, seq FROM log INDEXED BY bounds
            WHERE seq<1 AND session = ? ORDER BY position DESC";
        let mut select = self.db.prepare_cached(sql)?;
        let mut rows = select.query([id])?;
        let mut end = i64::MAX;
        while let Some(row) = rows.next()? {
            if row.get::<_, i64>(1)? == row::START {
                return Ok((row.get(0)?, end));
            }
            end = row.get(0)?;
        }
        Ok((0, end))
    }

    fn find_sessions(&self, sql: &str, values: impl rusqlite::Params) -> Result<Vec<SessionEntry>> {
        let mut select = self.db.prepare_cached(sql)?;
        let starts = select.query_map(values, |row| {
            Ok(SessionEntry { position: row.get(0)?, session: sqlite::json(row, 1)?, end: None })
        })?;
        let mut found: Vec<_> = starts.collect::<Result<_, _>>()?;
        let Some(oldest) = found.iter().map(|entry| entry.position).min() else { return Ok(found) };

        // One pass finds all the ends, however many of these sessions have none.
        let mut open: HashMap<_, _> =
            found.iter_mut().map(|entry| (entry.session.id.clone(), &mut entry.end)).collect();
        let sql = "SELECT position, session FROM log INDEXED BY bounds
            WHERE seq<1 AND position > ? ORDER BY position";
        let mut select = self.db.prepare_cached(sql)?;
        let mut details =
            self.db.prepare_cached("SELECT seq, action FROM log WHERE position = ?")?;
        let mut rows = select.query([oldest])?;
        while !open.is_empty()
            && let Some(row) = rows.next()?
        {
            let id = row.get_ref(1)?.as_str().map_err(rusqlite::Error::from)?;
            let Some(end) = open.get_mut(id) else { continue };
            **end = details.query_row([row.get::<_, i64>(0)?], |row| {
                (row.get::<_, i64>(0)? == row::END).then(|| sqlite::json(row, 1)).transpose()
            })?;
            if end.is_some() {
                open.remove(id);
            }
        }
        Ok(found)
    }
}
