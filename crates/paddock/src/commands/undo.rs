//! `diff` and `undo`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use paddock_policy::text::shorten;
use paddock_session::Dirs;
use paddock_store::audit::Log;
use paddock_undo::{Action, ChangeKind, FileChange, History, printable};

use super::{Out, absolute, find_session, workspace};
use crate::cli::{Diff, Undo};
use crate::show::count;

/// A list stops here, except under `diff --stat`.
const MAX_LISTED: usize = 40;

pub fn diff(dirs: &Dirs, arguments: &Diff, out: Out) -> Result<i32> {
    let Some((id, history)) = history(dirs, arguments.session.as_deref(), arguments.agent, out)?
    else {
        return Ok(0);
    };
    let only = paths(&arguments.path)?;
    let write = |out: Out| -> Result<()> {
        writeln!(out, "Session {id}")?;
        for step in history.steps().iter().filter(|step| step.number >= arguments.from) {
            let wanted = |change: &&FileChange| {
                only.is_empty() || only.iter().any(|path| change.path.starts_with(path))
            };
            let (in_git, files): (Vec<_>, Vec<_>) =
                step.changes.iter().filter(wanted).partition(|change| change.in_git);
            if !(in_git.is_empty() && files.is_empty()) {
                writeln!(
                    out,
                    "\nStep {}: {}",
                    step.number,
                    printable(&*shorten(&step.label, 200))
                )?;
            }
            let mark = |kind| match kind {
                ChangeKind::Created => "created",
                ChangeKind::Modified => "modified",
                ChangeKind::Deleted => "deleted",
            };
            list(
                files.iter().map(|change| {
                    (mark(change.kind).into(), name(&history, &change.path, change.is_folder))
                }),
                if arguments.stat { usize::MAX } else { MAX_LISTED },
                ("changed", in_git.len()),
                out,
            )?;
        }
        list_skipped(&history, arguments.from, &only, out)?;
        if !arguments.stat {
            writeln!(out)?;
            history.write_patches(arguments.from, &only, out)?;
        }
        Ok(())
    };
    let Some(mut pager) = pager() else { return write(out).map(|()| 0) };
    // A reader who quits early is no error.
    let _ = pager.stdin.take().map(|input| write(&mut io::BufWriter::new(input)));
    pager.wait()?;
    Ok(0)
}

pub fn undo(dirs: &Dirs, arguments: &Undo, out: Out) -> Result<i32> {
    let Some((id, history)) = history(dirs, arguments.session.as_deref(), arguments.agent, out)?
    else {
        return Ok(0);
    };
    let last = history.steps().last().filter(|_| arguments.last).map(|step| step.number);
    let step = last.unwrap_or(arguments.to.max(1));
    let only = paths(&arguments.path)?;
    let plan = history.plan(step, &only)?;
    let items = plan.items();
    let (kept, changed): (Vec<_>, Vec<_>) =
        items.iter().partition(|item| matches!(item.action, Action::Keep(_)));
    let kept_count = kept.len();
    writeln!(
        out,
        "{} session {id}:",
        if plan.resumes() { "Resuming the undo of" } else { "Undoing" }
    )?;
    for (verb, group) in [("restore", changed), ("keep", kept)] {
        let (in_git, files): (Vec<_>, Vec<_>) = group.into_iter().partition(|item| item.in_git);
        let row = |item: &&paddock_undo::Item| {
            let name = git_name(item).unwrap_or_else(|| name(&history, &item.path, item.is_folder));
            match &item.action {
                Action::Restore => ("restore".into(), name),
                Action::RestoreUserEdit => ("restore".into(), format!("{name} (to your own edit)")),
                Action::Remove => ("remove".into(), name),
                Action::Keep(reason) => ("keep".into(), format!("{name} ({reason})")),
            }
        };
        let (refs, in_git): (Vec<_>, Vec<_>) =
            in_git.into_iter().partition(|item| git_name(item).is_some());
        let first_kept =
            in_git.first().filter(|item| refs.is_empty() && matches!(item.action, Action::Keep(_)));
        let rows = refs.iter().chain(&files).chain(first_kept).map(row);
        list(rows, MAX_LISTED, (verb, in_git.len()), out)?;
    }
    list_skipped(&history, step, &only, out)?;
    if plan.is_empty() && !plan.resumes() {
        let nothing = if kept_count == 0 { "Nothing to undo." } else { "Nothing could be undone." };
        writeln!(out, "{nothing}")?;
        return Ok((kept_count > 0).into());
    }
    // With `--yes`, nobody need be reading the preview.
    out.flush().or_else(|error| if arguments.yes { Ok(()) } else { Err(error) })?;
    if !arguments.yes && !confirm()? {
        return Ok(1);
    }
    let (mut shown, is_terminal) = (Instant::now(), io::stderr().is_terminal());
    let undone = plan.apply(paddock_sys::process::has_writer, &mut |progress| {
        if is_terminal && shown.elapsed() > Duration::from_millis(200) {
            shown = Instant::now();
            eprint!("{} of {}\x1b[K\r", progress.done, progress.total);
        }
    })?;
    let outcome = match kept_count {
        0 => "Done.".into(),
        _ => format!("Partly done: {} kept, as listed above.", count(kept_count, "file")),
    };
    let way_back = undone.map(|id| format!(" To take this back: paddock undo {id}"));
    writeln!(out, "{outcome}{}", way_back.unwrap_or_default())?;
    Ok((kept_count > 0).into())
}

fn list_skipped(history: &History, step: usize, only: &[PathBuf], out: Out) -> io::Result<()> {
    let overlaps = |path: &&Path| {
        only.is_empty() || only.iter().any(|own| path.starts_with(own) || own.starts_with(path))
    };
    let skipped: Vec<_> = history.skipped(step).filter(overlaps).collect();
    if !skipped.is_empty() {
        writeln!(out, "\nAlso changed, but not journaled:")?;
    }
    let rows = skipped.iter().map(|path| ("skipped".into(), name(history, path, path.is_dir())));
    list(rows, MAX_LISTED, ("", 0), out)
}

/// What people call this file of git's, if they have a word for it.
fn git_name(item: &paddock_undo::Item) -> Option<String> {
    let (_, inside) =
        item.path.to_str().filter(|_| item.in_git && !item.is_folder)?.rsplit_once("/.git/")?;
    let named =
        [("refs/heads/", "the branch"), ("refs/tags/", "the tag"), ("hooks/", "the git hook")];
    let name = named
        .iter()
        .find_map(|(folder, what)| Some(format!("{what} {}", inside.strip_prefix(folder)?)));
    match inside {
        "refs/stash" => Some("the stashes".into()),
        "config" => Some("git's settings".into()),
        _ => name.filter(|name| !name.ends_with(".sample")).map(printable),
    }
}

fn confirm() -> Result<bool> {
    if !io::stdin().is_terminal() {
        bail!("nothing was changed, because there is no terminal to ask at; add --yes");
    }
    eprint!("Go ahead? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// The journal that the user means. If that session changed nothing, this says so.
fn history(
    dirs: &Dirs,
    id: Option<&str>,
    is_agents: bool,
    out: Out,
) -> Result<Option<(String, History)>> {
    let journals = paddock_undo::sessions(&dirs.state, None)?;
    let has_journal = |id: &str| journals.iter().any(|journal| journal.id == id);
    let logged =
        |id| anyhow::Ok(find_session(dirs, &Log::open(&dirs.state)?.reader()?, id)?.session.id);
    let here = workspace(dirs)?.unwrap_or_else(|| dirs.home.clone());
    let latest = journals.iter().rfind(|own| own.workspace == here && own.undoes.is_none());
    let chosen = match id {
        Some(id) if has_journal(id) => id.to_owned(),
        Some(_) => logged(id)?,
        // Undo must still work when the log is damaged or has been set aside.
        None => logged(None).or_else(|error| latest.map(|own| own.id.clone()).ok_or(error))?,
    };
    let chosen = if is_agents { paddock_session::agents_journal(&chosen) } else { chosen };
    if has_journal(&chosen) {
        let history = History::open(&dirs.state, &chosen)?;
        return Ok(Some((chosen, history)));
    }
    writeln!(out, "Session {chosen} changed nothing, or its journal has been evicted.")?;
    if let Some(latest) = latest.filter(|_| id.is_none() && !is_agents) {
        writeln!(out, "The last one here with changes is {}; name it to use it.", latest.id)?;
    }
    Ok(None)
}

/// The journal knows each name by its real folder. The name itself may be a link, or gone.
fn paths(named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let real = |path: PathBuf| {
        let mut folders = path.ancestors().skip(1);
        let found = folders.find_map(|folder| {
            Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?))
        });
        found.unwrap_or(path)
    };
    // Both forms count, since the session may have put a link in place of a folder.
    let both = |path: &PathBuf| absolute(path).map(|path| [path.clone(), real(path)]);
    let all: Result<Vec<_>> = named.iter().map(both).collect();
    Ok(all.context("cannot use that --path")?.concat())
}

fn name(history: &History, path: &Path, is_folder: bool) -> String {
    let near =
        path.strip_prefix(history.workspace()).ok().filter(|rest| !rest.as_os_str().is_empty());
    printable(near.unwrap_or(path)) + if is_folder { "/" } else { "" }
}

fn list(
    rows: impl Iterator<Item = (String, String)>,
    limit: usize,
    (verb, in_git): (&str, usize),
    out: Out,
) -> io::Result<()> {
    let mut rows = rows.fuse();
    rows.by_ref().take(limit).try_for_each(|(what, name)| writeln!(out, "  {what:8}  {name}"))?;
    match rows.count() {
        0 => {}
        more => writeln!(out, "  and {more} more")?,
    }
    if in_git > 0 {
        writeln!(out, "  {verb:8}  {} of git's own", count(in_git, "file"))
    } else {
        Ok(())
    }
}

fn pager() -> Option<std::process::Child> {
    let command = std::env::var("PAGER").unwrap_or_else(|_| "less".into());
    let mut words = command.split_whitespace();
    let mut pager = Command::new(words.next().filter(|_| io::stdout().is_terminal())?);
    pager
        .args(words)
        .env("LESS", std::env::var("LESS").unwrap_or_else(|_| "FX".into()))
        .stdin(Stdio::piped())
        .spawn()
        .ok()
}
