//! `clean`: what private folders and journals take, and freeing it.

use std::path::Path;

use anyhow::Result;
use paddock_base::text::count;
use paddock_session::{Dirs, journals_of};
use paddock_store::private::Area;

use super::workspace;
use crate::cli::Clean;
use crate::output::Out;
use crate::show::{headed, size};

pub fn clean(dirs: &Dirs, arguments: &Clean, out: Out) -> Result<i32> {
    let root = workspace(dirs)?;
    // First, since it needs no room on a disk that is full.
    let journals = journals(dirs, root.as_deref().unwrap_or(&dirs.home), arguments)?;
    let here = root.unwrap_or_default().display().to_string();
    let mut rows = Vec::new();
    let mut is_complete = true;
    for area in Area::all(&dirs.state)?.iter().rev() {
        let about = area.measure()?;
        let is_chosen = arguments.all || about.workspace == here;
        let outcome = if is_chosen && !arguments.dry_run {
            let is_freed = area.free(true)?;
            is_complete &= is_freed;
            if is_freed { "freed" } else { "kept: a session is using it" }
        } else if area.is_in_use()? {
            "in use"
        } else {
            "kept"
        };
        let name = if about.workspace.is_empty() { "(no workspace)" } else { &about.workspace };
        if about.bytes > 0 || is_chosen && area.is_in_use()? {
            rows.push([size(about.bytes), name.into(), outcome.into()]);
        }
    }
    if rows.is_empty() {
        writeln!(out, "The private folders take no room.")?;
    } else {
        write!(out, "{}", headed(["SIZE", "PRIVATE FOLDERS OF", ""], rows))?;
    }
    writeln!(out, "{journals}")?;
    Ok(if is_complete { 0 } else { 1 })
}

/// What was removed is kept for undo, which would leave the user to wonder why the disk stays full.
pub fn tell_if_crowded(state_dir: &Path) {
    if let Some(bytes) = paddock_undo::crowding(state_dir) {
        crate::output::notice(format_args!(
            "the disk is nearly full, and {} of it is kept for undo; `paddock clean --journals --all` frees that",
            size(bytes)
        ));
    }
}

/// Says what the journals take, and removes those of ended sessions if asked to.
fn journals(dirs: &Dirs, here: &Path, arguments: &Clean) -> Result<String> {
    paddock_undo::follow_workspace(&dirs.state, here);
    let mut ended = match arguments.all {
        true => paddock_undo::sessions(&dirs.state, None)?,
        false => journals_of(&dirs.state, here)?,
    };
    ended.retain(|journal| !journal.running);
    let bytes = ended.iter().map(|journal| paddock_undo::size_of(&dirs.state, journal)).sum();
    let what = format!("{}, {}", count(ended.len(), "journal"), size(bytes));
    if ended.is_empty() {
        return Ok("No journal of an ended session takes room.".into());
    }
    if !arguments.journals || arguments.dry_run {
        return Ok(format!("Kept for undo: {what}. `paddock clean --journals` removes them."));
    }
    paddock_undo::forget(&dirs.state, &ended)?;
    Ok(format!("Removed {what}."))
}
