//! `clean`: what the private folders take, and freeing it.

use anyhow::Result;
use paddock_session::Dirs;
use paddock_store::private::Area;

use super::{Out, workspace};
use crate::cli::Clean;
use crate::show::{size, table};

pub fn clean(dirs: &Dirs, arguments: &Clean, out: Out) -> Result<i32> {
    let here = workspace(dirs)?.unwrap_or_default().display().to_string();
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
        let heading = ["SIZE", "PRIVATE FOLDERS OF", ""].map(String::from);
        write!(out, "{}", table([heading].into_iter().chain(rows)))?;
    }
    Ok(if is_complete { 0 } else { 1 })
}
