//! Where a value ends.

use super::{Syntax, first_line, offset};
use crate::escapes::Escapes;

/// A quoted value may run over several lines, up to this length. So a stray quote hides little.
const MAX_MULTILINE: usize = 16 << 10;
const BLANK: [char; 2] = [' ', '\t'];

/// What surrounds a value on its line.
#[derive(Clone, Copy)]
pub(super) struct Context<'t> {
    pub syntax: Syntax,
    /// The line from its start up to the value.
    pub line: &'t str,
    /// The quote that is open where the value starts.
    pub quote: Option<u8>,
    /// A bare value ends at a space, as in the shell.
    pub is_word: bool,
    /// It stands between braces or brackets, where a comma ends it.
    pub is_inline: bool,
}

/// A value as it is written, without its quotes.
pub(super) struct Value<'t> {
    pub text: &'t str,
    pub escapes: Escapes,
    pub is_quoted: bool,
    /// In single quotes, where a `$` refers to nothing.
    pub is_verbatim: bool,
}

/// The value that `rest` starts with.
pub(super) fn read<'t>(context: Context, rest: &'t str) -> Value<'t> {
    let rest = rest.trim_start_matches(BLANK);
    quoted(context, rest).unwrap_or_else(|| {
        let escapes = match context.syntax {
            _ if context.quote == Some(b'"') || context.is_word => Escapes::Backslash,
            Syntax::Properties => Escapes::Backslash,
            _ => Escapes::None,
        };
        Value { text: bare(context, rest), escapes, is_quoted: false, is_verbatim: false }
    })
}

fn quoted<'t>(context: Context, rest: &'t str) -> Option<Value<'t>> {
    let is_prefixed = matches!(rest.as_bytes(), [b'$' | b'r' | b'b' | b'@', b'"' | b'\'', ..]);
    let rest = &rest[usize::from(is_prefixed && context.quote.is_none())..];
    let quotes = ["\"\"\"", "'''", "\\\"", "\"", "'"];
    let quote = quotes.into_iter().find(|quote| rest.starts_with(quote))?;
    let inner = &rest[quote.len()..];
    // As in `read -p "Password: " answer`, it may close the string that the name stands in.
    let closes = context.quote == Some(quote.as_bytes()[0])
        && !inner.starts_with(|c: char| c.is_ascii_alphanumeric());
    if closes || context.syntax.keeps_quotes() && context.quote.is_none() {
        return None;
    }
    let line = first_line(inner);
    let reach = &inner[..inner.floor_char_boundary(MAX_MULTILINE.max(line.len()))];
    let end = closing_quote(reach, quote)
        .filter(|&end| end <= line.len() || ends_line(&inner[end + quote.len()..]));
    let is_escaped = quote.ends_with('"') || is_prefixed;
    Some(Value {
        text: end.map_or(line, |end| &inner[..end]).trim_matches(['\r', '\n']),
        escapes: if is_escaped { Escapes::Backslash } else { Escapes::None },
        is_quoted: true,
        is_verbatim: quote.starts_with('\'') && context.is_word && context.quote.is_none(),
    })
}

/// A value of several lines is the last thing on its last. Otherwise the quote opens another.
fn ends_line(after: &str) -> bool {
    let after = after.trim_start_matches([' ', '\t', ',', ';']);
    after.is_empty() || after.starts_with(['\r', '\n', '#'])
}

/// Where in `text` the string that `quote` has opened ends.
pub(crate) fn closing_quote(text: &str, quote: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 0;
    while at < bytes.len() {
        match &bytes[at..] {
            // How YAML and the shell put a single quote inside single quotes.
            [b'\'', b'\'', ..] if quote == "'" => at += 2,
            [b'\'', b'\\', b'\'', b'\'', ..] if quote == "'" => at += 4,
            [b'\'', b'"', b'\'', b'"', b'\'', ..] if quote == "'" => at += 5,
            rest if rest.starts_with(quote.as_bytes()) => return Some(at),
            [b'\\', ..] if quote.ends_with('"') => at += 2,
            _ => at += 1,
        }
    }
    None
}

fn bare<'t>(context: Context, rest: &'t str) -> &'t str {
    if context.quote.is_some() || context.is_word || context.is_inline {
        return word(context, rest);
    }
    let mut value = first_line(rest);
    if matches!(context.syntax.without_comment(value).trim(), "" | "|" | "|-" | "|+" | ">" | ">-") {
        return indented(context, &rest[value.len()..]);
    }
    while value.ends_with('\\') && value.len() < rest.len() && context.syntax != Syntax::Arguments {
        let next = first_line(rest[value.len()..].trim_start_matches(['\r', '\n']));
        value = &rest[..offset(rest, next) + next.len()];
    }
    context.syntax.without_comment(value).trim_end()
}

/// A value that shares its line with more.
fn word<'t>(context: Context, rest: &'t str) -> &'t str {
    let bytes = rest.as_bytes();
    let mut at = 0;
    // Inside `${…}` or `$(…)`.
    let mut depth = 0;
    while at < bytes.len() {
        match bytes[at..] {
            [b'\r' | b'\n', ..] => break,
            [b'\\', b'"' | b'n', ..] if context.quote == Some(b'"') => break,
            [b'\\', _, ..] => at += 1,
            [b'$', b'{' | b'(', ..] => {
                depth += 1;
                at += 1;
            }
            [b'}' | b')', ..] if depth > 0 => depth -= 1,
            [byte, ..] if Some(byte) == context.quote => break,
            _ if depth > 0 => {}
            [b' ' | b'\t' | b';', ..] => break,
            [b'"' | b'\'' | b'&' | b'|' | b'<' | b'>' | b')', ..]
                if context.quote.is_some() && at > 0 && is_boundary(bytes.get(at + 1)) =>
            {
                break;
            }
            [b'&' | b'|' | b'<' | b'>' | b')', ..]
                if context.syntax == Syntax::Shell && context.quote.is_none() =>
            {
                break;
            }
            [b',' | b'}' | b']', ..] if context.is_inline && context.quote.is_none() => break,
            _ => {}
        }
        at += 1;
    }
    &rest[..rest.ceil_char_boundary(at)]
}

fn is_boundary(next: Option<&u8>) -> bool {
    next.is_none_or(|byte| !byte.is_ascii_alphanumeric())
}

/// A value on the lines below its key, as YAML and Python's INI files allow.
fn indented<'t>(context: Context, below: &'t str) -> &'t str {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_value = |line: &&str| {
        let content = line.trim();
        let is_structure = content.contains(": ")
            || content.contains(" = ")
            || content.ends_with(':')
            || content.starts_with(['#', '[', '{'])
            || content.starts_with("- ");
        indent(line) > indent(context.line) && !is_structure
    };
    let lines = below.lines().skip(1).take_while(is_value);
    match lines.last() {
        Some(last) => below[..offset(below, last) + last.len()].trim().trim_matches(['"', '\'']),
        None => &below[..0],
    }
}
