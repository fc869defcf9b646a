//! Tells structure from content in a credentials file: JSON, netrc, or lines of dotenv, ini, TOML,
//! YAML and PEM. Whatever is not understood counts as content.

use std::ops::Range;

use crate::{looks, scan};

/// A stretch of a file that is not structure.
pub(crate) struct Field<'a> {
    /// Its key. Comments and lines that were not understood have none.
    pub(crate) name: Option<&'a str>,
    /// Without the quotes.
    pub(crate) range: Range<usize>,
    pub(crate) style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Style {
    Bare,
    /// In single quotes or backticks.
    Literal,
    /// In double quotes, where a backslash starts an escape.
    Escaped,
    JsonScalar,
}

/// The fields of `content`, in order and without overlap.
pub(crate) fn fields(content: &str) -> Vec<Field<'_>> {
    let start = content.len() - content.trim_start_matches('\u{feff}').len();
    json(content, start).or_else(|| netrc(content, start)).unwrap_or_else(|| {
        let mut lines = Lines { content, at: start, fields: Vec::new() };
        while lines.at < content.len() {
            lines.line();
        }
        lines.fields
    })
}

fn json(content: &str, mut at: usize) -> Option<Vec<Field<'_>>> {
    if !content[at..].trim_start().starts_with(['{', '[']) {
        return None;
    }
    let is_structure = |c: char| c.is_ascii_whitespace() || "{}[],:".contains(c);
    let mut fields = Vec::new();
    let mut name = None;
    while let Some(gap) = content[at..].find(|c| !is_structure(c)) {
        at += gap;
        if content[at..].starts_with('"') {
            let range = at + 1..closing_quote(content, at + 1, "\"")?;
            at = range.end + 1;
            let text = &content[range.clone()];
            if content[at..].trim_start().starts_with(':') && is_harmless_key(text) {
                name = Some(text);
            } else {
                fields.push(Field { name, range, style: Style::Escaped });
            }
        } else {
            let range = at..content[at..].find(is_structure).map_or(content.len(), |len| at + len);
            at = range.end;
            let text = &content[range.clone()];
            if !matches!(text, "true" | "false" | "null") && text.parse::<f64>().is_err() {
                return None;
            }
            fields.push(Field { name, range, style: Style::JsonScalar });
        }
    }
    Some(fields)
}

fn netrc(content: &str, mut at: usize) -> Option<Vec<Field<'_>>> {
    let mut lines = content[at..].lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('#'))?;
    let mut words = first.split_whitespace();
    if !matches!(words.next()?, "machine" | "default")
        || words.next().is_some_and(|word| word.starts_with(['=', ':']))
    {
        return None;
    }
    let mut fields = Vec::new();
    let mut name = None;
    while let Some(gap) = content[at..].find(|c: char| !c.is_whitespace()) {
        let start = at + gap;
        at = content[start..].find(char::is_whitespace).map_or(content.len(), |len| start + len);
        match &content[start..at] {
            word if word.starts_with('"') => {
                let end = closing_quote(content, start + 1, "\"").unwrap_or(content.len());
                fields.push(Field {
                    name: name.take(),
                    range: start + 1..end,
                    style: Style::Escaped,
                });
                at = content.len().min(end + 1);
            }
            word if name.is_none() && word.starts_with('#') => {
                at = line_end(content, start);
                fields.push(Field { name, range: start + 1..at, style: Style::Bare });
            }
            "default" if name.is_none() => {}
            word @ ("machine" | "login" | "password" | "account") if name.is_none() => {
                name = Some(word)
            }
            _ => fields.push(Field { name: name.take(), range: start..at, style: Style::Bare }),
        }
    }
    Some(fields)
}

struct Lines<'a> {
    content: &'a str,
    at: usize,
    fields: Vec<Field<'a>>,
}

impl<'a> Lines<'a> {
    /// Reads one line, and any further ones that its value takes up.
    fn line(&mut self) {
        let line_start = self.at;
        let end = line_end(self.content, self.at);
        let mut line = self.content[line_start..end].trim_start();
        let mut column = end - line.len() - line_start;
        while let Some(item) = line.strip_prefix("- ") {
            line = item.trim_start();
        }
        let start = end - line.len();
        self.at = end;

        if line.starts_with(['#', ';']) {
            self.push(None, start + 1..end, Style::Bare);
        } else if let Some((name, value)) = assignment(line) {
            column = start - line_start;
            self.value(Some(name), end - value.len(), column);
        } else if !is_structure(line.trim_end()) {
            self.value(None, start, column);
        }
        self.at = next_line(self.content, self.at);
    }

    /// Reads the value at `start`, whose key or list marker stands in `column`.
    fn value(&mut self, name: Option<&'a str>, start: usize, column: usize) {
        let content = self.content;
        let rest = &self.content[start..];
        if start == self.at {
            return;
        }
        let quotes = ["\"\"\"", "'''", "\"", "'", "`"];
        if let Some(quote) = quotes.into_iter().find(|quote| rest.starts_with(quote)) {
            let start = start + quote.len();
            let end = closing_quote(content, start, quote).unwrap_or(content.len());
            let style = if quote.starts_with('"') { Style::Escaped } else { Style::Literal };
            self.push(name, start..end, style);

            let after = content.len().min(end + quote.len());
            self.at = line_end(content, after);
            let tail = content[after..self.at].trim_start_matches([' ', '\t', ',']);
            let tail = tail.strip_prefix('#').unwrap_or(tail);
            return self.push(None, self.at - tail.len()..self.at, Style::Bare);
        }

        if rest.starts_with("-----BEGIN ") {
            self.at =
                rest.find("-----END ").map_or(content.len(), |at| line_end(content, start + at));
        } else if let Some(marker) = content[start..self.at].strip_prefix("<<") {
            let marker = marker.trim_matches(['-', '"', '\'', ' ']);
            while self.at < content.len() {
                let next = next_line(content, self.at);
                self.at = line_end(content, next);
                if content[next..self.at].trim() == marker {
                    break;
                }
            }
        }
        // A value goes on after a backslash, and in lines indented beneath its key.
        let mut next = next_line(content, self.at);
        while next < content.len() {
            let end = line_end(content, next);
            let indent = content[next..end].find(|c: char| !c.is_whitespace());
            if content[..self.at].ends_with('\\') || indent.is_some_and(|indent| indent > column) {
                self.at = end;
            } else if indent.is_some() {
                break;
            }
            next = next_line(content, end);
        }
        self.push(name, start..self.at, Style::Bare);
    }

    fn push(&mut self, name: Option<&'a str>, range: Range<usize>, style: Style) {
        if !range.is_empty() {
            self.fields.push(Field { name, range, style });
        }
    }
}

/// Splits `key=value`, `export key=value` or `key: value`.
fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = line.strip_prefix("export ").unwrap_or(line);
    let is_joint = |&(at, joint): &(usize, &str)| {
        joint == "=" || line[at + 1..].chars().next().is_none_or(char::is_whitespace)
    };
    let (at, joint) = line.match_indices(['=', ':']).find(is_joint)?;
    let key = line[..at].trim();
    let value = line[at + 1..].trim_start();
    let unquoted = |quote| key.strip_prefix(quote)?.strip_suffix(quote);
    let key = unquoted('"').or_else(|| unquoted('\'')).unwrap_or(key);

    // Padding makes base64 look like an assignment of nothing.
    let has = |case: fn(&u8) -> bool| key.as_bytes().iter().any(case);
    let is_padding = joint == "="
        && (value.starts_with('=')
            || value.is_empty() && has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase));
    // npm's keys are scoped by `@scope:` or `//host/:`; any other colon may part user and password.
    let is_key_char = |c: char| {
        c.is_ascii_alphanumeric()
            || "_-.".contains(c)
            || key.starts_with(['/', '@']) && "/:@".contains(c)
    };
    let is_key = !key.is_empty() && key.chars().all(is_key_char) && is_harmless_key(key);
    (is_key && !is_padding).then_some((key, value))
}

fn is_structure(line: &str) -> bool {
    let is_section = line.starts_with('[') && line.ends_with(']') && {
        let name = line.trim_matches(['[', ']']);
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || " _-.".contains(c))
            && name.split(' ').all(is_harmless_key)
    };
    is_section || matches!(line, "" | "---" | "-" | "{" | "}" | "}," | "[" | "]" | "],")
}

/// Secrets get used as keys too.
fn is_harmless_key(key: &str) -> bool {
    !looks::like_random(key) && scan(key.as_bytes()).next().is_none()
}

fn closing_quote(content: &str, from: usize, quote: &str) -> Option<usize> {
    crate::config::closing_quote(&content[from..], quote).map(|at| from + at)
}

fn line_end(content: &str, at: usize) -> usize {
    content[at..].find(['\r', '\n']).map_or(content.len(), |len| at + len)
}

/// The start of the line after the one that ends at `end`.
fn next_line(content: &str, end: usize) -> usize {
    content.len().min(end + if content[end..].starts_with("\r\n") { 2 } else { 1 })
}
