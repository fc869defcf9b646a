//! Git's smart HTTP protocol and its large-file extension.

use super::{BRANCH_DELETE, FORCE_PUSH, PUSH, READ, TAG_DELETE};
use crate::json;
use crate::request::{Refusal, Request, refuse};

/// Room for the commands of a push of some 2,000 refs. The pack after them streams.
pub(super) const COMMANDS_LIMIT: usize = 256 * 1024;

pub(crate) const LFS_BATCH: &str = "**/info/lfs/objects/batch";

/// The distinct actions in the commands that open a `git-receive-pack` request.
pub(super) fn push_actions(mut body: &[u8]) -> Result<Vec<&'static str>, Refusal> {
    let mut actions = Vec::new();
    while let Some(line) = packet(&mut body)? {
        if line.starts_with(b"shallow ") {
            continue;
        }
        for action in command(line)? {
            if !actions.contains(action) {
                actions.push(action);
            }
        }
    }
    // Before a large push, git tests its credentials with an empty list.
    Ok(if actions.is_empty() { vec![READ] } else { actions })
}

pub(crate) fn is_lfs_download(request: &Request) -> Result<bool, Refusal> {
    match json::exact(&json::body(request, &[])?, "operation")?.as_str() {
        Some("download") if request.query().is_empty() => Ok(true),
        Some("upload") => Ok(false),
        _ => refuse("an LFS batch must have no query and the operation `download` or `upload`"),
    }
}

/// Takes one pkt-line off the body; `None` is the flush that ends the commands.
fn packet<'a>(body: &mut &'a [u8]) -> Result<Option<&'a [u8]>, Refusal> {
    let digits = |head: &[u8]| {
        head.iter()
            .try_fold(0, |sum, byte| Some(sum * 16 + char::from(*byte).to_digit(16)? as usize))
    };
    match body.get(..4).and_then(digits) {
        Some(0) => Ok(None),
        Some(length) if (5..=body.len()).contains(&length) => {
            let line = &body[4..length];
            *body = &body[length..];
            Ok(Some(line))
        }
        _ => refuse("the push's list of refs is malformed or too long; push fewer refs at once"),
    }
}

fn command(line: &[u8]) -> Result<&'static [&'static str], Refusal> {
    let mut words = line.splitn(3, |byte| *byte == b' ');
    let mut id = || {
        words
            .next()
            .filter(|id| matches!(id.len(), 40 | 64) && id.iter().all(u8::is_ascii_hexdigit))
    };
    let (Some(old), Some(new), Some(name)) = (id(), id(), words.next()) else {
        return refuse(
            "the push holds something other than ref updates; signed pushes are not supported",
        );
    };
    let is_zero = |id: &[u8]| id.iter().all(|byte| *byte == b'0');
    Ok(match (is_zero(new), name.starts_with(b"refs/tags/")) {
        (true, true) => &[TAG_DELETE],
        (true, false) => &[BRANCH_DELETE],
        // Moving a tag always takes force. For a branch, only the server's history can tell.
        (false, true) if !is_zero(old) => &[PUSH, FORCE_PUSH],
        (false, _) => &[PUSH],
    })
}
