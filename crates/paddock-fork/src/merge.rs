//! The three-way merge of one file.

use std::path::Path;

use anyhow::Result;

use crate::folder::{Entry, Folder};

/// What an apply does with one path of the original.
pub enum Outcome {
    /// It becomes the fork's file or link, with this mode.
    Take(u32),
    /// It becomes this text, which holds both sides' edits, with this mode.
    Merge(Vec<u8>, u32),
    /// It is removed.
    Delete,
    /// Both sides have changed it in ways that do not fit together.
    Conflict(Conflict),
}

/// Why a file cannot be merged.
pub struct Conflict {
    /// In the user's words.
    pub why: String,
    /// For text, both sides between markers, with the mode.
    pub marked: Option<(Vec<u8>, u32)>,
}

impl Outcome {
    /// A conflict that no markers can show.
    pub fn conflict(why: impl Into<String>) -> Self {
        Self::Conflict(Conflict { why: why.into(), marked: None })
    }
}

/// `None` if `ours` needs no change.
pub(crate) fn merge(
    path: &Path,
    base: &Folder,
    ours: &Folder,
    theirs: &Folder,
) -> Result<Option<Outcome>> {
    if theirs.has_same(base, path)? || theirs.has_same(ours, path)? {
        return Ok(None);
    }
    if ours.has_same(base, path)? {
        return take(path, theirs).map(Some);
    }
    let old = base.leaf(path)?;
    let (our, their) = match (ours.leaf(path)?, theirs.leaf(path)?) {
        (Some(our), Some(their)) => (our, their),
        (Some(_), None) => {
            return Ok(Some(Outcome::conflict("you changed it, and the fork deleted it")));
        }
        (None, _) => return Ok(Some(Outcome::conflict("you deleted it, and the fork changed it"))),
    };
    let keeps_mode = old.map(|old| old.mode) == Some(their.mode);
    let mode = if keeps_mode { our.mode } else { their.mode };
    if our.kind() == their.kind()
        && (ours.has_same_content(base, path)? || ours.has_same_content(theirs, path)?)
    {
        let is_there = mode == our.mode && ours.has_same_content(theirs, path)?;
        return Ok((!is_there).then_some(Outcome::Take(mode)));
    }
    if our.kind() == their.kind() && theirs.has_same_content(base, path)? {
        if mode == our.mode {
            return Ok(None);
        }
        if let Some(content) = ours.content(path)?.filter(|_| !our.is_link()) {
            return Ok(Some(Outcome::Merge(content, mode)));
        }
    }
    let texts =
        (text(base, path, old)?, text(ours, path, Some(our))?, text(theirs, path, Some(their))?);
    let (Some(old_text), Some(our_text), Some(their_text)) = texts else {
        return Ok(Some(Outcome::conflict("both changed it, and it is not text")));
    };
    Ok(match diffy::merge_bytes(&old_text, &our_text, &their_text) {
        Ok(merged) if merged == our_text && mode == our.mode => None,
        Ok(merged) => Some(Outcome::Merge(merged, mode)),
        Err(marked) => {
            let why = if old.is_some() { "both changed the same lines" } else { "both created it" };
            Some(Outcome::Conflict(Conflict { why: why.into(), marked: Some((marked, mode)) }))
        }
    })
}

fn take(path: &Path, theirs: &Folder) -> Result<Outcome> {
    Ok(theirs.leaf(path)?.map_or(Outcome::Delete, |entry| Outcome::Take(entry.mode)))
}

/// A file that is absent counts as empty.
fn text(folder: &Folder, path: &Path, entry: Option<Entry>) -> Result<Option<Vec<u8>>> {
    match entry {
        None => Ok(Some(Vec::new())),
        Some(entry) if entry.is_link() => Ok(None),
        Some(_) => Ok(folder.content(path)?.filter(|content| !content.contains(&0))),
    }
}
