//! The summary at the end of a session.

use paddock_base::text::{count, escape, shorten};
use paddock_policy::Rule;
use paddock_policy::settings::LogLevel;
use paddock_session::{Summary, Tokens};

const MAX_SHOWN: usize = 3;

pub fn lines(id: &str, summary: &Summary, level: LogLevel) -> String {
    let mut lines = Vec::new();
    if level >= LogLevel::Info {
        lines.extend(changes(id, summary));
        let ports: Vec<_> =
            summary.ports.iter().map(|(port, real)| format!("{port} on {real}")).collect();
        lines.extend(
            (!ports.is_empty())
                .then(|| format!("served port {}", some_of(&ports, MAX_SHOWN).join(", "))),
        );
        lines.extend((!summary.kept_for_sessions.is_empty()).then(|| {
            let keys: Vec<_> =
                summary.kept_for_sessions.iter().map(|key| shorten(key, 40)).collect();
            format!("the agent's settings for {} changed only for sessions here", keys.join(", "))
        }));
        lines.extend((!summary.private_folders.is_empty()).then(|| {
            let folders = shorten(&summary.private_folders.join(", "), 300).into_owned();
            format!("what tools kept in {folders} is there only for sessions here")
        }));
        lines.extend((!summary.evicted.is_empty()).then(|| {
            let ids = shorten(&summary.evicted.join(", "), 200).into_owned();
            format!("to stay within undo.max_size, these can no longer be undone: {ids}")
        }));
        lines.extend((!summary.thinned.is_empty()).then(|| {
            let ids = shorten(&summary.thinned.join(", "), 200).into_owned();
            format!("for want of room, old dependencies and build output are not kept for: {ids}")
        }));
        lines.extend(summary.freed.iter().map(|workspace| {
            format!("freed the private caches of {workspace}, to stay within private.max_size")
        }));
        let hosts = some_of(&summary.hosts, 2 * MAX_SHOWN);
        lines.extend((!hosts.is_empty()).then(|| format!("reached {}", hosts.join(", "))));
        lines.extend((summary.tokens.total > 0).then(|| tokens(summary.tokens)));
    }
    if level >= LogLevel::Warn {
        let (ceilings, others): (Vec<_>, Vec<_>) =
            summary.blocked.iter().partition(|blocked| blocked.rule == Rule::Ceiling.id());
        for blocked in others.iter().take(MAX_SHOWN) {
            lines.push(format!("blocked: {}", shorten(&blocked.action, 160)));
        }
        for blocked in ceilings.iter().rev().take(MAX_SHOWN).rev() {
            lines.push(format!("blocked: {}. {}", shorten(&blocked.action, 160), blocked.reason));
        }
        lines.extend((summary.blocked_calls > 0).then(|| {
            format!("{} blocked; `paddock why` explains", count(summary.blocked_calls, "call"))
        }));
        lines.extend((summary.observed_calls > 0).then(|| {
            format!(
                "{} would have been refused or asked about; `paddock why` explains",
                count(summary.observed_calls, "call")
            )
        }));
    }
    lines.iter().map(|line| format!("paddock: {}\n", escape(line))).collect()
}

fn tokens(Tokens { total, input, output, cached, estimated }: Tokens) -> String {
    let about = if estimated > 0 { "about " } else { "" };
    let cached = if cached > 0 { format!(", {cached} of them cached") } else { String::new() };
    format!("used {about}{} ({output} out, {input} in{cached})", count(total, "token"))
}

/// What it did to git, and then one line for files and folders.
fn changes(id: &str, summary: &Summary) -> Vec<String> {
    let counts = [
        (summary.created, "created"),
        (summary.modified, "modified"),
        (summary.deleted, "deleted"),
    ];
    let total: usize = counts.iter().map(|(number, _)| number).sum();
    let counts = counts.iter().filter(|(number, _)| *number > 0);
    let counts: Vec<_> = counts.map(|(number, how)| format!("{number} {how}")).collect();
    let folders = some_of(&summary.folders, MAX_SHOWN).join(", ");
    let files = format!("{} changed ({})", count(total, "file"), counts.join(", "));
    let git = some_of(&summary.git, MAX_SHOWN).into_iter();
    let mut lines: Vec<_> = git.map(|news| format!("git: {}", shorten(&news, 160))).collect();
    match (total, folders.is_empty()) {
        (0, true) => {}
        (0, false) => lines.push(format!("{folders} changed")),
        (_, true) => lines.push(files),
        (_, false) => lines.push(format!("{files}, and so did {folders}")),
    }
    if let Some(last) = lines.last_mut() {
        last.push_str(&match &summary.fork {
            Some(name) => {
                format!(" in the fork; see `paddock fork diff {name}`, or `paddock undo {id}`")
            }
            None => "; see `paddock diff`, or `paddock undo`".into(),
        });
    }
    lines
}

/// The first `limit`, and how many more there are.
fn some_of<'a>(all: impl IntoIterator<Item = &'a String>, limit: usize) -> Vec<String> {
    let mut all = all.into_iter();
    let mut some: Vec<_> = all.by_ref().take(limit).cloned().collect();
    if let more @ 1.. = all.count() {
        some.push(format!("and {more} more"));
    }
    some
}
