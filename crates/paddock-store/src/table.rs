//! A map of strings in one small file, for what start-up reads without opening a database.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::error::{Context, Error, Result};
use crate::files::{self, Format};

pub type Rows = BTreeMap<String, String>;

/// The file is named after its format.
pub struct Table(pub Format);

impl Table {
    /// Needs no lock, since the file is only ever replaced whole.
    pub fn read(&self, state_dir: &Path) -> Result<Rows> {
        let path = state_dir.join(self.0.0);
        let Some(content) = files::if_present(fs::read(&path)).cannot("read", &path)? else {
            return Ok(Rows::new());
        };
        // The parser's own message could quote a value.
        serde_json::from_slice(self.0.body(&path, &content)?)
            .map_err(|_| Error::damaged(&path, "not a JSON object of strings"))
    }

    pub fn update<T>(&self, state_dir: &Path, change: impl FnOnce(&mut Rows) -> T) -> Result<T> {
        let path = state_dir.join(self.0.0);
        files::with_lock(&path.with_added_extension("lock"), || {
            let mut rows = self.read(state_dir)?;
            let result = change(&mut rows);
            let json = serde_json::to_vec_pretty(&rows).cannot("write", &path)?;
            files::replace(&path, &self.0.wrap(&json))?;
            Ok(result)
        })
    }
}
