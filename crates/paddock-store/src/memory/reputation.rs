//! What the user has approved and denied before, fading with time.

use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use super::StateDb;
use crate::DAY;
use crate::error::{Error, Result};

pub const SCHEMA: &str = "CREATE TABLE reputation(profile TEXT, key TEXT, score REAL,
    approvals INTEGER, denials INTEGER, updated INTEGER, PRIMARY KEY(profile, key)) WITHOUT ROWID;";

const HALF_LIFE: i64 = 30 * DAY;

/// An answer and its weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Adds its weight, clamped to 0 to 1.5.
    Approved(f64),
    /// Subtracts its weight, clamped to 0 to 5.
    Denied(f64),
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reputation {
    /// The profile that it holds for.
    pub profile: String,
    /// What it is about.
    pub key: String,
    /// The score, faded to the time asked for.
    pub score: f64,
    /// How often it was approved.
    pub approvals: u32,
    /// How often it was denied.
    pub denials: u32,
    /// The time of the last answer.
    pub updated: i64,
}

impl StateDb {
    /// Records one answer for all of `keys`.
    pub fn observe(
        &self,
        profile: &str,
        keys: &[impl AsRef<str>],
        outcome: Outcome,
        now: i64,
    ) -> Result<()> {
        let (change, approved) = match outcome {
            Outcome::Approved(weight) if weight.is_finite() => (weight.clamp(0.0, 1.5), true),
            Outcome::Denied(weight) if weight.is_finite() => (-weight.clamp(0.0, 5.0), false),
            _ => return Err(Error::Invalid("a weight must be a finite number".into())),
        };
        self.write(|db| {
            let mut upsert = db.prepare_cached(
                "INSERT INTO reputation VALUES(?1, ?2, ?3, ?4, NOT ?4, ?5) ON CONFLICT DO UPDATE SET
                 score = ?3, approvals = approvals + ?4, denials = denials + (NOT ?4),
                 updated = max(updated, ?5)",
            )?;
            for key in keys.iter().map(AsRef::as_ref) {
                let score = score(db, profile, key, now)? + change;
                upsert.execute((profile, key, score, approved, now))?;
            }
            Ok(())
        })
    }

    /// The score of `key`, which halves every 30 days. An unknown key has 0.
    pub fn score(&self, profile: &str, key: &str, now: i64) -> Result<f64> {
        score(self.db()?, profile, key, now)
    }

    /// All that was learned, by profile and key.
    pub fn reputation_table(&self, now: i64) -> Result<Vec<Reputation>> {
        let mut select = self.db()?.prepare("SELECT * FROM reputation ORDER BY profile, key")?;
        let rows = select.query_map([], |row| {
            let (profile, key, score, approvals, denials, updated) = row.try_into()?;
            let score = faded(score, updated, now);
            Ok(Reputation { profile, key, score, approvals, denials, updated })
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Forgets one profile, or all, and returns the number of rows.
    pub fn reset_reputation(&self, profile: Option<&str>) -> Result<usize> {
        let sql = "DELETE FROM reputation WHERE ?1 IS NULL OR profile = ?1";
        self.write_durably(|db| Ok(db.execute(sql, [profile])?))
    }
}

fn score(db: &Connection, profile: &str, key: &str, now: i64) -> Result<f64> {
    let sql = "SELECT score, updated FROM reputation WHERE profile = ? AND key = ?";
    let found = db.prepare_cached(sql)?.query_row([profile, key], |row| row.try_into());
    Ok(found.optional()?.map_or(0.0, |(score, updated)| faded(score, updated, now)))
}

/// A clock that was set back must not make a score grow.
fn faded(score: f64, updated: i64, now: i64) -> f64 {
    score * (-(now.saturating_sub(updated).max(0) as f64) / HALF_LIFE as f64).exp2()
}
