//! Credentials files: the values to watch in one, and a copy without them.

use std::collections::HashSet;

use crate::config::{self, Evidence, Scrubber, Syntax};
use crate::escapes::Escapes;
use crate::fields::{Field, Style, fields};
use crate::names::{self, Meaning};
use crate::watchlist::distinctive_parts;
use crate::{Watchlist, is_worth_watching, looks, scan};

const MASK: &str = "********";

/// A copy of a secret file with its keys and structure. Only values that are plainly no secret stay,
/// and so no comment or line that is not understood. The mask does not show a value's length.
pub fn mask_file(content: &str) -> String {
    let mut masked = String::new();
    let mut done = 0;
    for Field { name, range, style } in fields(content) {
        let value = content[range.clone()].trim_start_matches(' ');
        if value.is_empty() {
            continue;
        }
        let start = if style == Style::Bare { range.end - value.len() } else { range.start };
        masked.push_str(&content[done..start]);
        match name.and_then(|name| without_secret(name, value)) {
            Some(kept) => masked.push_str(&kept),
            None if style == Style::JsonScalar => masked.push_str(&format!("\"{MASK}\"")),
            None => masked.push_str(MASK),
        }
        done = range.end;
    }
    masked + &content[done..]
}

/// `value`, if it is plainly a setting. A URL is one without its password.
fn without_secret(name: &str, value: &str) -> Option<String> {
    let mut kept = value.trim_end().to_owned();
    let url_password = scan::url_passwords(value.as_bytes()).next();
    if let Some(password) = url_password.clone() {
        kept.replace_range(password, MASK);
    }
    let is_bound = |word: &str| ["max", "min", "num"].contains(&&*word.to_ascii_lowercase());
    let is_amount =
        name.split(['_', '-', '.']).any(is_bound) && value.trim().parse::<u32>().is_ok();
    if is_amount && names::meaning(name) < Meaning::Password {
        return Some(kept);
    }
    let is_named_secret = names::meaning(name) >= Meaning::Ambiguous && url_password.is_none();
    let is_switch = ["true", "false"].iter().any(|switch| value.eq_ignore_ascii_case(switch));
    let is_plain_word = |word: &str| {
        let is_number = word.len() <= 5 && word.bytes().all(|byte| byte.is_ascii_digit());
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_short = word.len() <= 4 && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let is_word = word.len() <= 14 && letters == word && looks::like_words(word.as_bytes());
        is_number || is_short || is_word || word == MASK || word == "https"
    };
    let mut words = kept.split([' ', '/', ':', '@', '.', ',', '-', '_']);
    let is_plain =
        words.all(is_plain_word) && kept.split('-').count() <= 4 && kept.split(' ').count() <= 4;
    (is_switch || is_plain && !is_named_secret).then_some(kept)
}

/// Name and value of each distinct secret worth watching in a dotenv, ini, JSON, YAML, netrc or PEM
/// file. Of a URL or header only the secret part is given. A value without a key is named after its
/// vendor, or `value`.
pub fn values_in_file(content: &[u8]) -> Vec<(String, String)> {
    // Without its zero bytes, UTF-16 spells a token as ASCII does.
    let content: Vec<u8> = content.iter().copied().filter(|&byte| byte != 0).collect();
    let content = &config::as_text(&content).replace(config::STRAY_BYTE, "");
    let mut values = Vec::new();
    let mut seen = HashSet::new();
    let mut add = |name: &str, value: &str| {
        if seen.insert(value.to_owned()) {
            values.push((name.to_owned(), value.to_owned()));
        }
    };
    for Field { name, range, style } in fields(content) {
        let raw = &content[range];
        let text = if style == Style::Escaped { Escapes::Backslash.undo(raw) } else { raw.into() };
        let text = text.replace("\r\n", "\n");

        let mut rest = text.clone();
        for found in distinctive_parts(&text) {
            add(name.unwrap_or(found.format.vendor()), &text[found.range.clone()]);
            rest.replace_range(found.range.clone(), &" ".repeat(found.range.len()));
        }
        // Certificates and public keys are random, and meant to be sent.
        if rest.contains("-----BEGIN ") || rest.starts_with("ssh-") {
            continue;
        }
        let is_whole = name.is_some() && rest == text;
        for (inner_name, value) in random_values(rest.trim(), is_whole) {
            let name = inner_name.or(name).unwrap_or("value");
            if names::meaning(name) != Meaning::Description {
                add(name, value);
                // Some readers take a `#` to start a comment, even without a space before it.
                let before_comment =
                    value.split('#').next().filter(|part| looks::like_random(part));
                add(name, before_comment.unwrap_or(value));
            }
        }
    }
    let known = &Watchlist::default();
    let scrubber = Scrubber { syntax: Syntax::Other, evidence: Evidence::Name, known };
    for secret in scrubber.find(content.as_bytes()).unwrap_or_default() {
        if secret.path_before.is_some() && is_worth_watching(&secret.value) {
            add("token in a URL", &secret.value);
        }
    }
    values
}

/// The random words of a field, each with the name that stands before it, if any. Comments,
/// connection strings and lists hold several.
fn random_values(text: &str, is_whole: bool) -> Vec<(Option<&str>, &str)> {
    let is_name = |name: &str| {
        name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
            && (looks::like_words(name.as_bytes()) || names::meaning(name) != Meaning::Unknown)
    };
    let pair = |word| str::split_once(word, '=').filter(|(name, _)| is_name(name));
    let first = text.split(" #").next().unwrap_or(text).trim_end();
    let is_list = first.starts_with(['[', '{']) && first.contains('"') || pair(first).is_some();

    let mut values = Vec::new();
    let mut rest = text;
    let before_comment = first.split('#').next().unwrap_or(first);
    if is_whole && !is_list && !looks::like_random(first) && looks::like_random(before_comment) {
        values.push((None, before_comment));
    } else if is_whole && !is_list && looks::like_random(first) {
        values.push((None, first));
        rest = &text[first.len()..];
    }
    let is_url = |word: &str| word.contains("://");
    for word in rest.split(|c: char| c.is_whitespace() || "\"',;".contains(c)) {
        // Of a URL only the query can hold a secret that is not its password.
        let query =
            if is_url(word) { word.split_once('?').map_or("", |(_, query)| query) } else { "" };
        let pairs = query
            .split('&')
            .filter_map(pair)
            .filter(|(name, _)| names::meaning(name) >= Meaning::Ambiguous);
        values.extend(pairs.map(|(name, value)| (Some(name), value)));
        match pair(word) {
            _ if is_url(word) => {}
            Some((name, value)) => values.push((Some(name), value)),
            // As in `host:port:database:user:password`.
            None => values.extend(word.split(':').map(|piece| (None, piece))),
        }
    }
    values.retain(|(_, value)| looks::like_random(value));
    values
}
