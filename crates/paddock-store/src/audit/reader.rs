//! Reading records. Reads are short, so a slow consumer never keeps the write-ahead log growing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};
use serde::Serialize;

use super::folder::Folder;
use super::record::{Enforcement, Entry, Policy};
use super::{Log, row};
use crate::error::{Error, Result};

/// A page looks at this many rows at a time, and stops looking after `PAGE_TIME`.
const SCAN_ROWS: i64 = 20_000;
const PAGE_TIME: Duration = Duration::from_millis(120);

/// A connection for reading. It works on a quarantined log, and vouches for nothing.
pub struct Reader {
    pub(super) db: Connection,
}

/// Which records to read. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// A session's whole id.
    pub session: Option<String>,
    /// What policy said.
    pub policy: Option<Policy>,
    /// What was enforced.
    pub enforcement: Option<Enforcement>,
    /// The action's `type`, such as `FileRead`.
    pub action_type: Option<String>,
    /// Texts that must each be in the summary, reason, rule, kind, action, program or session's id,
    /// in either ASCII case.
    pub texts: Vec<String>,
    /// At or after this time.
    pub since: Option<i64>,
    /// Before this time.
    pub until: Option<i64>,
    /// After this position.
    pub after: Option<i64>,
}

/// Where a page starts, and which way it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cursor {
    /// Oldest first, after this position.
    After(i64),
    /// Newest first, before this position.
    Before(i64),
}

impl Cursor {
    /// From the oldest record on.
    pub const OLDEST: Self = Self::After(0);
    /// From the newest record back.
    pub const NEWEST: Self = Self::Before(i64::MAX);
}

/// Some records, and where to go on.
#[derive(Clone, Debug)]
pub struct Page {
    /// In the cursor's order. A slow search returns early, with few or none.
    pub entries: Vec<Entry>,
    /// The cursor for the next page. Going forward, it also finds what is appended later.
    pub next: Cursor,
    /// Whether some of the log has not been looked at yet.
    pub more: bool,
    /// The last position that could match when the page was read.
    pub last: i64,
}

/// The number of calls with one outcome in one stretch of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bucket {
    /// The start of the stretch, a multiple of its width.
    pub start: i64,
    /// What policy said.
    pub policy: Policy,
    /// What was enforced.
    pub enforcement: Enforcement,
    /// The sum of the records' counts.
    pub calls: u64,
}

impl Log {
    /// Opens the log for reading.
    pub fn reader(&self) -> Result<Reader> {
        let folder = Folder::open(&self.state_dir)?;
        Ok(Reader { db: folder.database().map_err(|error| folder.quarantine_on(error))? })
    }
}

impl Reader {
    /// Up to `limit` records from `cursor` on, in bounded time.
    pub fn page(&self, filter: &Filter, cursor: Cursor, limit: usize) -> Result<Page> {
        self.page_within(&self.plan(filter)?, cursor, limit)
    }

    /// The position of the newest row, which grows with every record.
    pub fn last_position(&self) -> Result<i64> {
        Ok(self.plan(&Filter::default())?.last)
    }

    /// Visits every matching record that exists now, oldest first.
    pub fn each<E: From<Error>>(
        &self,
        filter: &Filter,
        mut visit: impl FnMut(Entry) -> Result<(), E>,
    ) -> Result<(), E> {
        let plan = self.plan(filter)?;
        let mut cursor = Cursor::OLDEST;
        loop {
            let page = self.page_within(&plan, cursor, 256)?;
            page.entries.into_iter().try_for_each(&mut visit)?;
            if !page.more {
                return Ok(());
            }
            cursor = page.next;
        }
    }

    /// Counts the calls after `position` by outcome, in stretches of `width` microseconds, oldest
    /// first. Also gives the last position in the log.
    pub fn counts_after(&self, position: i64, width: i64) -> Result<(Vec<Bucket>, i64)> {
        let plan = self.plan(&Filter { after: Some(position), ..Filter::default() })?;
        Ok((self.count_within(&plan, width)?, plan.last))
    }

    fn count_within(&self, plan: &Plan, width: i64) -> Result<Vec<Bucket>> {
        if width <= 0 {
            return Err(Error::Invalid("a bucket's width must be positive".into()));
        }
        let columns = "time, policy, enforcement, count";
        let sql = format!("SELECT {columns} FROM log WHERE kind = 'decision' AND {}", plan.test);
        let mut select = self.db.prepare_cached(&sql)?;
        let mut rows = select.query(plan.values(plan.first, plan.last))?;
        // GROUP BY would sort every row.
        let mut counts = BTreeMap::new();
        while let Some(row) = rows.next()? {
            let time: i64 = row.get(0)?;
            let key = (time.saturating_sub(time.rem_euclid(width)), row.get(1)?, row.get(2)?);
            *counts.entry(key).or_insert(0) += u64::from(row.get::<_, u32>(3)?);
        }
        let bucket =
            |((start, policy, enforcement), calls)| Bucket { start, policy, enforcement, calls };
        Ok(counts.into_iter().map(bucket).collect())
    }

    fn page_within(&self, plan: &Plan, cursor: Cursor, limit: usize) -> Result<Page> {
        let started = Instant::now();
        let order = if matches!(cursor, Cursor::After(_)) { "ASC" } else { "DESC" };
        let sql = format!("SELECT * FROM log WHERE {} ORDER BY position {order}", plan.test);
        let mut select = self.db.prepare_cached(&sql)?;
        let mut page = Page { entries: Vec::new(), next: cursor, more: true, last: plan.last };
        while let Some((low, high)) = plan.window(page.next) {
            if page.entries.len() >= limit || started.elapsed() > PAGE_TIME {
                return Ok(page);
            }
            let found = select.query_map(plan.values(low, high), row::entry)?;
            for entry in found.take(limit - page.entries.len()) {
                page.entries.push(entry?);
            }
            let cut = page.entries.get(limit - 1).map(|entry| entry.position);
            page.next = match cursor {
                Cursor::After(_) => Cursor::After(cut.unwrap_or(high)),
                Cursor::Before(_) => Cursor::Before(cut.unwrap_or(low)),
            };
        }
        Ok(Page { more: false, ..page })
    }

    fn plan(&self, filter: &Filter) -> Result<Plan> {
        let sql = "SELECT ifnull((SELECT min(position) FROM log), 1),
            ifnull((SELECT max(position) FROM log), 0)";
        let (first, last): (i64, i64) =
            self.db.prepare_cached(sql)?.query_row([], |row| row.try_into())?;
        let (start, end) = filter.session.as_ref().map_or(Ok((first, last)), |id| self.span(id))?;
        let columns = ["summary", "reason", "rule", "kind", "action", "session", "process"];
        let anywhere = columns.map(|column| format!("{column} LIKE # ESCAPE '\\'")).join(" OR ");
        let anywhere = format!("({anywhere})");
        let words = filter.texts.iter().map(|text| (&*anywhere, Some(like_pattern(text).into())));
        let conditions: [(&str, Option<Value>); _] = [
            ("time >= #", filter.since.map(Value::from)),
            ("time < #", filter.until.map(Value::from)),
            ("policy = #", filter.policy.map(|policy| Value::from(policy as i64))),
            ("enforcement = #", filter.enforcement.map(|outcome| Value::from(outcome as i64))),
            ("session = #", filter.session.clone().map(Value::from)),
            ("type = #", filter.action_type.clone().map(Value::from)),
        ];
        let mut test = String::from("position BETWEEN ?1 AND ?2");
        let mut values = Vec::new();
        for (condition, value) in conditions.into_iter().chain(words) {
            if let Some(value) = value {
                values.push(value);
                test += " AND ";
                test += &condition.replace('#', &format!("?{}", values.len() + 2));
            }
        }
        test += " AND seq > 0";
        let start = start.max(filter.after.unwrap_or(0).saturating_add(1));
        Ok(Plan { first: first.max(start), last: last.min(end), test, values })
    }
}

/// A filter as SQL, and the positions that can match it.
struct Plan {
    first: i64,
    last: i64,
    test: String,
    values: Vec<Value>,
}

impl Plan {
    fn values(&self, low: i64, high: i64) -> impl rusqlite::Params {
        params_from_iter([low.into(), high.into()].into_iter().chain(self.values.clone()))
    }

    /// The next positions to look at, if any are left.
    fn window(&self, cursor: Cursor) -> Option<(i64, i64)> {
        let (low, high) = match cursor {
            Cursor::After(position) => {
                let low = self.first.max(position.checked_add(1)?);
                (low, self.last.min(low.saturating_add(SCAN_ROWS)))
            }
            Cursor::Before(position) => {
                let high = self.last.min(position.checked_sub(1)?);
                (self.first.max(high.saturating_sub(SCAN_ROWS)), high)
            }
        };
        (low <= high).then_some((low, high))
    }
}

/// Paths are shown with `~` for the home folder, and mostly stored without.
pub(super) fn like_pattern(text: &str) -> String {
    let text = text.strip_prefix('~').filter(|rest| rest.starts_with('/')).unwrap_or(text);
    format!("%{}%", text.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_"))
}
