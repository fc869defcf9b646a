//! `.netrc`, whose keys and values are just words in a row.

use super::entries::quoted;
use super::{Escapes, Found};
use crate::url::Url;

pub(super) fn passwords(content: &str) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    // A machine named in a comment must not take over the live one's password.
    let mut origins = [None, None];
    // A value may stand on the line after its keyword, but prose in a comment has none there.
    let mut keywords = [String::new(), String::new()];
    for line in content.trim_start_matches('\u{feff}').lines() {
        let (mut rest, mut in_comment) = (line.trim_start(), 0);
        keywords[1].clear();
        while !rest.is_empty() {
            if rest.starts_with('#') && (keywords[0].is_empty() || rest == line.trim_start()) {
                (rest, in_comment) = (rest[1..].trim_start(), 1);
                continue;
            }
            let (word, length, escapes) =
                match rest.strip_prefix('"').map(|inner| quoted(inner, "\"")) {
                    Some(word) => (word, word.len() + 2, Escapes::Backslash),
                    None => {
                        let word = rest.split(char::is_whitespace).next().unwrap_or(rest);
                        (word, word.len(), Escapes::None)
                    }
                };
            rest = rest.get(length..).unwrap_or_default().trim_start();
            match std::mem::take(&mut keywords[in_comment]).as_str() {
                "machine" => {
                    origins[in_comment..].fill(Url::parse_bare(word).map(|url| url.origin()))
                }
                "password" | "passwd" | "account" => {
                    found.push(Found::new(content, word, origins[in_comment].clone(), escapes))
                }
                "login" => {}
                _ => match word.to_ascii_lowercase().as_str() {
                    "default" => origins[in_comment..].fill(None),
                    keyword @ ("machine" | "login" | "password" | "passwd" | "account") => {
                        keywords[in_comment] = keyword.to_owned()
                    }
                    _ => {}
                },
            }
        }
    }
    found
}
