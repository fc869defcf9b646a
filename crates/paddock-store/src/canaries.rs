//! Planted values that must never leave the machine.

use std::path::Path;

use crate::error::{Error, Result};
use crate::files::Format;
use crate::table::Table;

const TABLE: Table = Table(Format("canaries", 1));

/// One planted value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Canary {
    /// What the user calls it.
    pub label: String,
    /// The text to look for.
    pub value: String,
}

/// Adds a canary. A label in use is refused, since its old value may still be planted.
pub fn add(state_dir: &Path, label: &str, value: &str) -> Result<()> {
    crate::check_name("a canary's label", label)?;
    if value.is_empty() {
        return Err(Error::Invalid("an empty canary would match everything".into()));
    }
    if !TABLE.update(state_dir, |rows| rows.entry(label.into()).or_insert(value.into()) == value)? {
        return Err(Error::Invalid(format!("a canary `{label}` exists; remove it first")));
    }
    Ok(())
}

/// All canaries, by label.
pub fn list(state_dir: &Path) -> Result<Vec<Canary>> {
    Ok(TABLE.read(state_dir)?.into_iter().map(|(label, value)| Canary { label, value }).collect())
}

/// Removes a canary, and reports whether there was one.
pub fn remove(state_dir: &Path, label: &str) -> Result<bool> {
    TABLE.update(state_dir, |rows| rows.remove(label).is_some())
}
