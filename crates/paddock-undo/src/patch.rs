//! Unified patches that are safe to show on a terminal.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use crate::content::Content;
use crate::error::{Context, Error};
use crate::history::{net, selects};
use crate::node::{Kind, Node, alike};
use crate::timeline::Whereabouts;
use crate::{History, git, survey};

const SIZE_LIMIT: u64 = 1 << 20;
/// After this long the comparison of one file settles for a longer patch.
const TIME_LIMIT: Duration = Duration::from_secs(1);

/// A name or label with its control characters, direction marks and invalid bytes escaped.
pub fn printable(text: impl AsRef<OsStr>) -> String {
    escape(text.as_ref().as_bytes(), &[])
}

fn escape(bytes: &[u8], allowed: &[char]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
            if (c.is_control() || reorders) && !allowed.contains(&c) {
                text.extend(c.escape_default());
            } else {
                text.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// One side of a patch: its text, or the word for why it is not shown.
type Side = Result<String, &'static str>;

pub(crate) fn write_all(
    history: &History,
    step: usize,
    only: &[PathBuf],
    out: &mut dyn Write,
) -> Result<(), Error> {
    let timeline = &history.timeline;
    let mut homes = HashMap::new();
    for (path, _) in timeline.since(step) {
        if let Some(node) = Node::stat(path).reading(path)? {
            homes.insert(node.id, (path, node.size));
        }
    }
    let wants_git = only.iter().any(|root| git::is_internal(root));
    for (path, touches) in timeline.since(step).filter(|(path, _)| selects(only, path)) {
        let change = net(timeline, path, touches);
        if change.is_none_or(|change| change.is_folder || change.in_git && !wants_git) {
            continue;
        }
        let old = touches[0].before.as_ref().map(|node| timeline.rewind(node, step));
        let old_text =
            side(old, |node| match (timeline.content(node, step), homes.get(&node.id)) {
                (Whereabouts::Saved(blob), _) => timeline.saved(blob).ok(),
                (Whereabouts::InPlace, Some((home, size))) if *size == node.size => {
                    Content::live(home).ok()
                }
                _ => None,
            });
        let new = survey::observe(path).reading(path)?.0;
        let new_text = side(new.as_ref(), |_| Content::live(path).ok());
        let edited = timeline.last_state(path).is_some_and(|last| !alike(last, new.as_ref()));
        let name = printable(path.strip_prefix(history.workspace()).unwrap_or(path));
        let sides = [(old, old_text), (new.as_ref(), new_text)];
        write_one(out, name.trim_start_matches('/'), sides, edited).map_err(Error::Output)?;
    }
    Ok(())
}

fn side(node: Option<&Node>, open: impl FnOnce(&Node) -> Option<Content>) -> Side {
    let Some(node) = node else { return Ok(String::new()) };
    match &node.kind {
        Kind::Folder => Ok(String::new()),
        Kind::Symlink(target) => Ok(escape(target, &[])),
        Kind::Fifo | Kind::Special => Err("Special"),
        Kind::File if node.size > SIZE_LIMIT => Err("Large"),
        Kind::File => {
            let read =
                |content: Content| content.read(0, content.size().ok()?.min(SIZE_LIMIT)).ok();
            let bytes = open(node).and_then(read).ok_or("Unavailable")?;
            if bytes.contains(&0) { Err("Binary") } else { Ok(escape(&bytes, &['\n', '\t'])) }
        }
    }
}

fn write_one(
    out: &mut dyn Write,
    name: &str,
    [(old, old_text), (new, new_text)]: [(Option<&Node>, Side); 2],
    edited: bool,
) -> io::Result<()> {
    let (old_mode, new_mode) = (old.and_then(mode), new.and_then(mode));
    if old_mode == new_mode && old_text.is_ok() && old_text == new_text {
        return Ok(());
    }
    if edited {
        writeln!(out, "# {name} has changed again since the session")?;
    }
    writeln!(out, "diff --git a/{name} b/{name}")?;
    match (old_mode, new_mode) {
        (None, Some(mode)) => writeln!(out, "new file mode {mode:06o}")?,
        (Some(mode), None) => writeln!(out, "deleted file mode {mode:06o}")?,
        (Some(old), Some(new)) if old != new => {
            writeln!(out, "old mode {old:06o}\nnew mode {new:06o}")?;
        }
        _ => {}
    }
    let label =
        |mode: Option<u32>, side| mode.map_or("/dev/null".into(), |_| format!("{side}/{name}"));
    let (from, to) = (label(old_mode, "a"), label(new_mode, "b"));
    match (old_text, new_text) {
        (Err(why), _) | (_, Err(why)) => writeln!(out, "{why} files {from} and {to} differ"),
        (Ok(old), Ok(new)) => {
            let diff = similar::TextDiff::configure().timeout(TIME_LIMIT).diff_lines(&old, &new);
            write!(out, "{}", diff.unified_diff().header(&from, &to))
        }
    }
}

/// The mode as git writes it. A patch knows no folders.
fn mode(node: &Node) -> Option<u32> {
    match node.kind {
        Kind::Folder => None,
        Kind::Symlink(_) => Some(0o120_000),
        _ => Some(0o100_000 | node.mode),
    }
}
