//! Secrets that need no name: those with a vendor's shape, and those that are known from elsewhere.

use std::ops::Range;

use super::{Evidence, Find, urls};
use crate::escapes::{self, Escapes};
use crate::{Encoding, Watchlist, looks, scan};

/// A known value in another spelling counts only from this length on, or words would match by chance.
const SHORTEST_RESPELLED: usize = 20;

pub(super) fn secrets<'t>(text: &'t str, evidence: Evidence, known: &Watchlist) -> Vec<Find<'t>> {
    let find = |range: Range<usize>, name, escapes| Find::new(text, &text[range], name, escapes);
    let mut finds: Vec<_> = scan(text.as_bytes())
        .map(|found| find(found.range, found.format.vendor(), Escapes::None))
        .collect();

    let is_word_byte = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_alphanumeric);
    for seen in known.find(text.as_bytes()) {
        let Range { start, end } = seen.range;
        let is_whole = !is_word_byte(start.wrapping_sub(1)) && !is_word_byte(end);
        if seen.encoding == Encoding::Plain && is_whole || end - start >= SHORTEST_RESPELLED {
            finds.push(find(start..end, "secret", Escapes::None));
        }
    }
    for word in escaped_words(text) {
        let start = super::offset(text, word);
        let spans = behind_escapes(word, evidence).into_iter();
        finds.extend(
            spans.map(|span| {
                find(start + span.start..start + span.end, "secret", Escapes::Backslash)
            }),
        );
    }
    finds
}

/// In a file whose name says that it holds secrets: each random word, or the one word that it holds.
pub(super) fn under_the_files_name(text: &str) -> Vec<Find<'_>> {
    let whole = text.trim_start_matches('\u{feff}').trim();
    if !whole.contains(|c: char| c.is_whitespace() || c == ':')
        && !whole.trim_end_matches('=').contains('=')
    {
        return vec![Find::new(text, whole, "secret", Escapes::None)];
    }
    let words = text.split(|c: char| c.is_whitespace() || "\"':,".contains(c));
    let values =
        words.map(|word| &word[word.trim_end_matches('=').rfind('=').map_or(0, |at| at + 1)..]);
    let is_token =
        |word: &&str| looks::like_token(word) && !word.starts_with("//") && !word.contains('@');
    values.filter(is_token).map(|word| Find::new(text, word, "secret", Escapes::None)).collect()
}

/// The words in which an escape could hide a shape. Fish writes `-` as `\x2d`, and PHP `/` as `\/`.
fn escaped_words(text: &str) -> impl Iterator<Item = &str> {
    let has_escapes = text.contains('\\');
    let words = has_escapes.then(|| text.split([' ', '\t', '\r', '\n', '"'])).into_iter().flatten();
    words.filter(|word| ["\\x", "\\u00", "\\/", "\\:"].iter().any(|escape| word.contains(escape)))
}

fn behind_escapes(word: &str, evidence: Evidence) -> Vec<Range<usize>> {
    let mut plain = String::new();
    // For each byte of `plain`, where in `word` its character starts.
    let mut starts = Vec::new();
    for (start, character) in escapes::characters(word) {
        plain.push(character);
        starts.resize(plain.len(), start);
    }
    starts.push(word.len());
    let mut spans: Vec<_> = scan(plain.as_bytes()).map(|found| found.range).collect();
    if evidence == Evidence::Name {
        let in_urls = urls::secrets(&plain).into_iter().filter(|find| find.variable.is_none());
        spans.extend(in_urls.map(|find| find.span));
    }
    spans.into_iter().map(|span| starts[span.start]..starts[span.end]).collect()
}
