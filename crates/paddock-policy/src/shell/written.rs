//! The command that a model wrote, without the lines that its agent puts around it.

use super::options::Args;
use super::paths::base_name;
use super::syntax::{self, Body, Part};
use super::{MAX_BYTES, is_shell};

/// What stands before and after the command in Gemini CLI's wrapper.
const SUBSHELL: (&str, &str) = ("\"$_bgpids_file\"' EXIT\n", "\n)\n__code=$?\nexit $__code");

/// The line that `program` is to run, if it is a shell that is given one.
pub fn as_written(program: &str, args: &[String]) -> Option<String> {
    is_shell(base_name(program)).then_some(())?;
    let args = Args::leading(args, super::SHELL_VALUED);
    let line = args.rest.first().filter(|line| args.has("-c") && line.len() <= MAX_BYTES)?;
    let in_subshell = || {
        let (before, rest) = line.split_once(SUBSHELL.0)?;
        rest.strip_suffix(SUBSHELL.1).filter(|_| before.lines().count() <= 3).map(String::from)
    };
    Some(in_subshell().or_else(|| after_snapshot(line)).unwrap_or_else(|| line.clone()))
}

/// Claude Code and Codex load a snapshot of the user's shell first. The one then evaluates the
/// command and notes the folder, and the other starts a second shell for it.
fn after_snapshot(line: &str) -> Option<String> {
    let start = line.split(['\n', '&']).next()?;
    (start.contains("snapshot") || start.contains("SNAPSHOT")).then_some(())?;
    let script = syntax::parse(line, 0).ok()?;
    let mut stages = script.iter().flat_map(|pipeline| &pipeline.stages).rev();
    let stage = stages.find(|stage| stage.literal_program() != Some("pwd"))?;
    let Body::Simple(words) = &stage.body else { return None };
    let command = match (stage.literal_program()?, &words[..]) {
        ("eval", [_, command]) | ("exec", [_, _, _, command]) => command,
        _ => return None,
    };
    let parts = command.iter().map(|part| match part {
        Part::Bare(text) => Some(*text),
        Part::Quoted(text) => Some(&**text),
        _ => None,
    });
    parts.collect()
}
