//! Lists of files and patches, in pages. Their text is that of the command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use axum::http::StatusCode;
use data_encoding::BASE64URL_NOPAD;
use paddock_secrets::{mask_patch, redact};
use paddock_undo::Line;
use serde::Serialize;
use utoipa::ToSchema;

use crate::error::{Error, Result};

/// A page ends with the first file that takes it past this.
const PAGE_BYTES: usize = 1 << 20;
pub const USUALLY_LISTED: usize = 500;

#[derive(Serialize, ToSchema)]
pub struct Files {
    /// The first `listed` of them, without git's own. A dependency or build folder is one entry.
    listed: Vec<File>,
    total: usize,
    /// How many of git's own files are concerned.
    pub in_git: usize,
    /// What that means for commits, branches, stashes, hooks and settings.
    git: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct File {
    /// Relative, if it is in the workspace, and escaped for display.
    path: String,
    /// Names it exactly, whatever bytes its name holds.
    id: String,
    /// The word that the command line shows, such as `modified`, `restore` or `keep`.
    change: &'static str,
    note: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct PatchPage {
    /// Unified, with source first and secret values masked. No file's patch is ever cut.
    patch: String,
    /// Whether there is another page.
    truncated: bool,
    /// The `offset` of that page.
    next: Option<usize>,
    /// How many files all pages have together.
    total: usize,
}

impl Files {
    pub fn of(lines: &[Line], limit: Option<usize>) -> Self {
        let (files, git): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.path.is_some());
        let file = |line: &&Line| File {
            path: line.name.clone(),
            id: line
                .path
                .iter()
                .map(|path| BASE64URL_NOPAD.encode(path.as_os_str().as_bytes()))
                .collect(),
            change: line.verb,
            note: line.note.clone(),
        };
        let phrase = |line: &&Line| match (line.verb, &line.note) {
            ("git", _) => redact(&line.name).into_owned(),
            (verb, None) => format!("{verb} {}", line.name),
            (verb, Some(note)) => format!("{verb} {} ({note})", line.name),
        };
        Self {
            listed: files.iter().take(limit.unwrap_or(USUALLY_LISTED)).map(file).collect(),
            total: files.len(),
            in_git: 0,
            git: git.iter().map(phrase).collect(),
        }
    }
}

/// The paths that these ids of files stand for.
pub fn paths_of(ids: &[String]) -> Result<Vec<PathBuf>> {
    let path = |id: &String| {
        let bytes = BASE64URL_NOPAD.decode(id.as_bytes());
        Ok(OsString::from_vec(bytes.map_err(|_| Error::invalid("that is no file's id"))?).into())
    };
    ids.iter().map(path).collect()
}

impl PatchPage {
    /// Up to `limit` of `total` files, from `offset` on.
    pub fn of(
        total: usize,
        offset: Option<usize>,
        limit: Option<usize>,
        patch_of: impl Fn(usize) -> Result<String>,
    ) -> Result<Self> {
        let mut next = offset.unwrap_or(0);
        let end = total.min(next.saturating_add(limit.unwrap_or(usize::MAX).max(1)));
        let mut patch = String::new();
        while next < end && patch.len() < PAGE_BYTES {
            patch += &mask_patch(&patch_of(next)?);
            next += 1;
        }
        Ok(Self { patch, truncated: next < total, next: (next < total).then_some(next), total })
    }
}

/// Fails unless the plan that the caller has `seen`, if any, is the one that would be carried out.
pub fn check_preview(seen: Option<&str>, now: &str) -> Result<()> {
    let message = "files have changed since the preview, so nothing was done";
    match seen.is_some_and(|seen| seen != now) {
        true => Err(Error::new(StatusCode::CONFLICT, "preview_outdated", message)),
        false => Ok(()),
    }
}
