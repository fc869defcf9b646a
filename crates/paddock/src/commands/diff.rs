//! `diff`.

use std::io::{self, IsTerminal};
use std::process::{Child, Command, Stdio};

use anyhow::Result;
use paddock_base::Trace;
use paddock_base::text::shorten;
use paddock_session::Dirs;
use paddock_undo::{History, Style, printable};

use super::history::{self, MAX_LISTED};
use crate::cli::Diff;
use crate::output::{Out, stream};

pub fn diff(dirs: &Dirs, arguments: &Diff, out: Out) -> Result<i32> {
    let Some(id) = history::find(dirs, arguments.session.as_deref(), arguments.agent, out)? else {
        return Ok(0);
    };
    let history = History::open(&dirs.state, &id)?;
    history.check_step(arguments.step.unwrap_or(arguments.from))?;
    if arguments.masked {
        let mut whole = Vec::new();
        write(&id, &history, arguments, Style::Plain, &mut whole)?;
        let whole = String::from_utf8_lossy(&whole);
        let masked = paddock_secrets::mask_patch(&whole);
        paged(|out| Ok(out.write_all(masked.as_bytes())?))?;
    } else {
        paged(|out| write(&id, &history, arguments, style(), out))?;
    }
    Ok(0)
}

/// Has `write` print through the user's pager, at a terminal.
pub fn paged(write: impl FnOnce(Out) -> Result<()>) -> Result<()> {
    let Some(mut pager) = pager() else { return stream(io::stdout(), write) };
    let paged = pager.stdin.take().map_or(Ok(()), |input| stream(input, write));
    pager.wait()?;
    paged
}

pub fn style() -> Style {
    let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
        && std::env::var_os("TERM").is_some_and(|name| name != "dumb");
    if wants_colour && io::stdout().is_terminal() { Style::Coloured } else { Style::Plain }
}

fn write(id: &str, history: &History, arguments: &Diff, style: Style, out: Out) -> Result<()> {
    let only = history::paths(&arguments.path)?;
    let numbers = arguments.step.map_or(arguments.from..=usize::MAX, |step| step..=step);
    let (bold, plain) = if style == Style::Coloured { ("\x1b[1m", "\x1b[0m") } else { ("", "") };

    writeln!(out, "Session {id}")?;
    let mut steps = history.steps(&only);
    steps.retain(|step| numbers.contains(&step.number) && !step.lines.is_empty());
    for step in &steps {
        let label = printable(&*shorten(&step.label, 200));
        let undone = if step.is_undone { " (undone)" } else { "" };
        writeln!(out, "\n{bold}Step {}{undone}: {label}{plain}", step.number)?;
        history::list(&step.lines, if arguments.stat { usize::MAX } else { MAX_LISTED }, out)?;
    }
    if steps.is_empty() {
        writeln!(out, "It changed nothing{}.", if only.is_empty() { "" } else { " there" })?;
    } else if !arguments.stat {
        writeln!(out)?;
        history.write_patches(numbers, &only, style, out)?;
    }
    Ok(())
}

fn pager() -> Option<Child> {
    let command = std::env::var("PAGER").unwrap_or_else(|_| "less".into());
    let mut words = command.split_whitespace();
    let mut pager = Command::new(words.next().filter(|_| io::stdout().is_terminal())?);
    // Whatever else the user has chosen, `less` must pass colours on.
    let options = std::env::var("LESS").unwrap_or_else(|_| "FX".into());
    pager
        .args(words)
        .env("LESS", format!("-R {options}"))
        .stdin(Stdio::piped())
        .spawn()
        .or_trace("starting the pager")
}
