//! Saved answers: ordinary settings, in a file that the user can read and edit.

use std::path::Path;

use anyhow::{Context, Result};
use paddock_base::Replace;
use paddock_policy::Grant;
use toml_edit::{Array, DocumentMut, table, value};

use crate::dirs;
use crate::setup::read_settings;

const HEADING: &str =
    "# Answers that you saved with [l]. These are ordinary settings: edit or delete them freely.\n";

/// Adds grants to the file, keeping all else in it as it is.
pub fn add(path: &Path, grants: &[Grant]) -> Result<()> {
    // Sessions take turns, so that none loses another's answer.
    let lock = path.with_extension("lock");
    path.parent().map(dirs::make_private).transpose()?;
    let lock = std::os::unix::fs::OpenOptionsExt::mode(
        std::fs::File::options().create(true).append(true),
        0o600,
    )
    .open(lock)?;
    lock.lock()?;

    let old = read_settings(path)?;
    let mut document: DocumentMut = old.as_deref().unwrap_or_default().parse()?;
    for (key, entry) in grants.iter().filter_map(Grant::setting) {
        let (section, name) = key.split_once('.').context("a setting has a table")?;
        let section = document.entry(section).or_insert(table()).as_table_like_mut();
        let list = section
            .and_then(|section| section.entry(name).or_insert(value(Array::new())).as_array_mut());
        let list = list.with_context(|| format!("`{key}` in {} is not a list", path.display()))?;
        if !list.iter().any(|known| known.as_str() == Some(&entry)) {
            list.push(entry);
        }
    }
    let text = format!("{}{document}", if old.is_none() { HEADING } else { "" });
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    Ok(Replace::file(&real).write(text.as_bytes())?)
}
