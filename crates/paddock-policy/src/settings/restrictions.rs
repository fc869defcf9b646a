//! A restriction that can match nothing would deny nothing, and nobody would notice.

use super::Settings;
use crate::places::is_folder_variable;

/// The first such restriction: its key, and what to write instead.
pub(super) fn check(settings: &Settings) -> Result<(), (&'static str, String)> {
    let paths = settings
        .files
        .deny
        .iter()
        .map(|pattern| ("files.deny", pattern.as_str(), of_path(pattern.as_str())));
    let sockets = settings
        .sockets
        .deny
        .iter()
        .map(|pattern| ("sockets.deny", pattern.as_str(), of_socket(pattern)));
    let lists = [("exec.deny", &settings.exec.deny), ("exec.ask", &settings.exec.ask)];
    let commands = lists.into_iter().flat_map(|(key, list)| {
        list.iter().map(move |pattern| (key, pattern.as_str(), of_command(pattern)))
    });
    for (key, pattern, fault) in paths.chain(sockets).chain(commands) {
        if let Some(fault) = of_any(pattern).or(fault) {
            return Err((key, format!("{pattern:?} can match nothing: {fault}")));
        }
    }
    Ok(())
}

fn of_any(pattern: &str) -> Option<&'static str> {
    // Real names hold odd spaces, emoji and private symbols.
    let is_in_names =
        |c| matches!(c, '\u{a0}' | '\u{202f}' | '\u{3000}' | '\u{e000}'..='\u{f8ff}' | '\u{fe0f}');
    if pattern.trim().is_empty() {
        Some("it is empty")
    } else if pattern.trim() != pattern {
        Some("remove the space at its start or end")
    } else if pattern.contains(|c| paddock_base::text::is_deceptive(c) && !is_in_names(c)) {
        Some("it holds an invisible character; write a path with `/`")
    } else if pattern.starts_with(['"', '\'']) && pattern.ends_with(['"', '\'']) {
        Some("remove the inner quotes")
    } else {
        None
    }
}

fn of_path(pattern: &str) -> Option<&'static str> {
    let (first, rest) = pattern.split_once('/').unwrap_or((pattern, ""));
    // A lower-case name is a route's parameter in some web frameworks: `routes/$id`.
    let is_variable = |part: &str| {
        part.contains("${")
            || part.contains("$(")
            || part.len() > 2 && part.starts_with('%') && part.ends_with('%')
            || part
                .strip_prefix('$')
                .is_some_and(|name| name.starts_with(|c: char| c.is_ascii_uppercase()))
    };
    let is_expanded = first.strip_prefix('$').is_some_and(is_folder_variable);
    let after_glob = pattern.split('/').skip_while(|part| !part.contains(['*', '?', '[', '{']));
    let mut escaped = pattern.split('\\').skip(1);
    if !is_expanded && is_variable(first) || rest.split('/').any(is_variable) {
        Some("that variable is not expanded; write `~/` for the home folder, or spell the path out")
    } else if escaped.any(|rest| rest.starts_with(char::is_alphanumeric)) {
        Some("part its names with `/`")
    } else if pattern.starts_with('!') || pattern.contains("://") {
        Some("write a plain path or glob")
    } else if after_glob.clone().any(|part| matches!(part, "." | ".."))
        || after_glob.collect::<Vec<_>>().join("/").contains("//")
    {
        Some("no `.`, `..` or `//` may follow a wildcard")
    } else {
        None
    }
}

fn of_socket(pattern: &str) -> Option<&'static str> {
    let path = pattern.trim_start_matches("unix:");
    let is_whole = path.starts_with(['/', '@', '*']) || path.starts_with("~/");
    (!is_whole || path.contains('$') || path.contains("//") || path.ends_with('/'))
        .then_some("write the socket's whole path, starting with `/`, `~/`, `@` or `*`")
}

fn of_command(pattern: &str) -> Option<&'static str> {
    let program = pattern.split(' ').next().unwrap_or(pattern);
    (program.contains('/') && !program.contains('*'))
        .then_some("name the program without its folder")
}
