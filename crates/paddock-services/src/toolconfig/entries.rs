//! A forgiving outline of INI, TOML, YAML, properties and JSON files: keys, and what holds them.

use super::format::Format;
use super::offset;

/// One key, or an item of a list under the list's key.
pub(crate) struct Entry<'a> {
    /// Where it starts in the file.
    pub start: usize,
    /// The section's header, or the enclosing keys from the outside in.
    pub parents: Vec<&'a str>,
    /// Equal for the entries of one section or mapping.
    pub group: usize,
    pub key: &'a str,
    /// The rest of the line, without quotes or a comment.
    pub value: &'a str,
    pub is_comment: bool,
}

pub(crate) fn read(format: Format, content: &str) -> Vec<Entry<'_>> {
    if format == Format::Docker { json(content) } else { lines(format, content) }
}

fn lines(format: Format, content: &str) -> Vec<Entry<'_>> {
    let mut entries: Vec<Entry> = Vec::new();
    // Each enclosing key or section, with its indentation.
    let mut open: Vec<(usize, &str)> = Vec::new();
    let mut commented_section = None;
    for line in content.trim_start_matches('\u{feff}').split(['\n', '\r']) {
        let text = line.trim_start_matches([' ', '\t', '#', ';']).trim_end();
        let indent = offset(line, text);
        let is_comment = line[..indent].contains(['#', ';']);
        if text.is_empty() {
            continue;
        }
        if let Some(header) = text.strip_prefix('[').filter(|_| !format.is_yaml()) {
            let name = header.trim_start_matches('[').split(']').next().unwrap_or(header).trim();
            commented_section = is_comment.then_some((0, name));
            if !is_comment {
                open = vec![(0, name)];
            }
            continue;
        }
        let pair = split(format, text.trim_start_matches("- "));
        if format.is_yaml() && !is_comment && !text.starts_with("- ") {
            open.retain(|(outer, _)| *outer < indent);
        }
        // A token under a commented-out header is not the live section's.
        let holders = if is_comment && commented_section.is_some() {
            commented_section.as_slice()
        } else {
            &open
        };
        let (key, value) = pair.unwrap_or_else(|| {
            let last = entries.iter().rfind(|entry| !entry.is_comment);
            (last.map_or("", |entry| entry.key), text.trim_start_matches("- "))
        });
        let value = format
            .comment_marks()
            .iter()
            .fold(value, |value, mark| value.split(mark).next().unwrap_or(value));
        let (key, value) = (unquote(key), unquote(value));
        entries.push(Entry {
            start: offset(content, line),
            parents: holders.iter().map(|(_, name)| *name).collect(),
            group: holders.last().map_or(0, |(_, name)| offset(content, name) + 1),
            key,
            value,
            is_comment,
        });
        if format.is_yaml() && !is_comment && value.is_empty() && pair.is_some() {
            open.push((indent, key));
        }
    }
    entries
}

fn split(format: Format, text: &str) -> Option<(&str, &str)> {
    if format.is_yaml() {
        // Yarn 1 writes `key "value"`.
        let pair = text.split_once(": ").or_else(|| text.strip_suffix(':').map(|key| (key, "")));
        return pair.or_else(|| text.split_once(' ').filter(|_| format == Format::Yarn));
    }
    let at = if matches!(format, Format::Python | Format::Gradle) {
        text.find(['=', ':'])
    } else {
        text.find('=')
    }?;
    let is_url = text[at..].starts_with("://") || text[..at].contains("://");
    (!is_url).then(|| (&text[..at], &text[at + 1..]))
}

fn json(content: &str) -> Vec<Entry<'_>> {
    let (mut entries, mut open, mut key) = (Vec::new(), Vec::new(), "");
    let mut rest = content;
    while let Some(at) = rest.find(['"', '{', '}']) {
        let mark = rest.as_bytes()[at];
        rest = &rest[at + 1..];
        match mark {
            b'{' => open.push(key),
            b'}' => drop(open.pop()),
            _ => {
                let string = quoted(rest, "\"");
                rest = rest.get(string.len() + 1..).unwrap_or_default();
                if rest.trim_start().starts_with(':') {
                    key = string;
                    entries.push(Entry {
                        start: offset(content, key),
                        parents: open.clone(),
                        group: 0,
                        key,
                        value: "",
                        is_comment: false,
                    });
                }
            }
        }
    }
    entries
}

/// The text up to its closing `quote`, or else to the end of the line.
pub(super) fn quoted<'a>(text: &'a str, quote: &str) -> &'a str {
    let is_escaped = |at: usize| {
        quote.starts_with('"') && (at - text[..at].trim_end_matches('\\').len()) % 2 == 1
    };
    let line = if quote.len() == 1 { first_line(text) } else { text };
    let end = line.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at));
    end.map_or(first_line(text), |end| &text[..end])
}

pub(super) fn first_line(text: &str) -> &str {
    &text[..text.find(['\r', '\n']).unwrap_or(text.len())]
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
