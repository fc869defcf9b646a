//! `search`: a regular expression over a tree of files.

use std::io::ErrorKind;

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use regex::Regex;
use serde::Deserialize;

use super::{Answer, OUTPUT_LIMIT, Tool, Tools, files, parse};
use crate::text::clip;

const MAX_LINE: usize = 400;

pub const SEARCH: Tool = Tool {
    name: "search",
    description: "Find lines in files, as path:line:text. Skips hidden, ignored and binary files.",
    required: &[("pattern", "string", "A regular expression; start with (?i) to ignore case")],
    optional: &[
        ("path", "string", "A file or directory; by default the working directory"),
        ("glob", "string", "Only files that match, such as *.rs"),
    ],
    run: search,
};

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

fn search(tools: &Tools, arguments: &str) -> Answer {
    let Arguments { pattern, path, glob } = parse(arguments)?;
    let pattern = Regex::new(&pattern).map_err(|error| format!("Invalid pattern: {error}"))?;
    let root = path.map_or_else(|| tools.directory.clone(), |path| tools.directory.join(path));
    let mut only = OverrideBuilder::new(&tools.directory);
    let only = match glob {
        Some(glob) => only.add(&glob).and_then(|only| only.build()),
        None => only.build(),
    };
    let only = only.map_err(|error| format!("Invalid glob: {error}"))?;

    let mut found = String::new();
    let mut problems = Vec::new();
    // The glob is applied apart from the walk, where it would bring hidden files back in: a
    // broad search should not open `.env` and raise a question about it.
    for entry in WalkBuilder::new(root).git_global(false).sort_by_file_name(Ord::cmp).build() {
        let file = match entry {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => entry.into_path(),
            Ok(_) => continue,
            Err(error) => {
                problems.push(error.to_string());
                continue;
            }
        };
        if only.matched(&file, false).is_ignore() {
            continue;
        }
        let name = file.strip_prefix(&tools.directory).unwrap_or(&file).display();
        let bytes = files::load(&file).unwrap_or_else(|error| {
            if error.kind() != ErrorKind::InvalidData {
                problems.push(format!("{name}: {error}"));
            }
            Vec::new()
        });
        let text = String::from_utf8_lossy(&bytes);
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line)) {
            if found.len() >= OUTPUT_LIMIT {
                return Ok(found + "[there are more matches; narrow the search]");
            }
            found += &format!("{name}:{number}:{}\n", clip(line, MAX_LINE));
        }
    }
    let unread = format!("Could not read: {}", clip(&problems.join("; "), 1000));
    match (found.is_empty(), problems.is_empty()) {
        (true, true) => Ok("No matches.".into()),
        (true, false) => Err(format!("No matches. {unread}")),
        (false, true) => Ok(found),
        (false, false) => Ok(found + &unread),
    }
}
