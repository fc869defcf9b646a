//! Takes secrets out of text that is about to be recorded.
//!
//! The text may come from a hostile program that would like its command gone from the log. So a
//! name hides one value, and never the rest of a line or a command substitution.

use std::borrow::Cow;
use std::ops::Range;

use crate::format::URL_PASSWORD;
use crate::names::{self, Meaning};
use crate::{looks, scan};

/// Replaces tokens, and values whose name says that they are secret, with
/// `[redacted:<vendor or name>]`.
pub fn redact(text: &str) -> Cow<'_, str> {
    replace(text, secrets_in(text))
}

/// [`redact`] for a command's arguments, where a flag and its value may be apart and a value may
/// hold spaces.
pub fn redact_args(args: &mut [String]) {
    let is_curl = args.iter().any(|arg| arg == "curl" || arg.ends_with("/curl"));
    // Backwards, so that each argument sees the one before it as it was.
    for index in (0..args.len()).rev() {
        let arg = &args[index];
        let flag = args[..index].last().filter(|flag| flag.starts_with('-') && !flag.contains('='));
        let is_script = flag.is_some_and(|flag| !flag.starts_with("--") && flag.ends_with('c'));

        let mut secrets = secrets_in(arg);
        if let Some(flag) = flag.filter(|_| !arg.starts_with('-')) {
            secrets.extend(named(flag, arg, 0..arg.len(), is_curl));
        }
        if let Some((name, _)) = arg.split_once('=')
            && !is_script
            && name.bytes().all(is_name_byte)
        {
            secrets.extend(named(name, arg, name.len() + 1..arg.len(), is_curl));
        }
        if let Cow::Owned(redacted) = replace(arg, secrets) {
            args[index] = redacted;
        }
    }
}

/// Where a secret lies, and what to call it.
pub(crate) type Secret<'a> = (Range<usize>, &'a str);

/// Secrets that overlap become one, named after the first.
pub(crate) fn replace<'t>(text: &'t str, mut secrets: Vec<Secret<'_>>) -> Cow<'t, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    secrets.sort_by_key(|(range, _)| range.start);
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for (range, label) in secrets {
        if range.start >= done {
            out.extend([&text[done..range.start], "[redacted:", label, "]"]);
        }
        done = done.max(range.end);
    }
    out.push_str(&text[done..]);
    Cow::Owned(out)
}

pub(crate) fn secrets_in(text: &str) -> Vec<Secret<'_>> {
    let bytes = text.as_bytes();
    let mut secrets: Vec<_> =
        scan(bytes).map(|found| (found.range, found.format.vendor())).collect();
    // Even a password that reads like a dummy may be somebody's real one.
    secrets.extend(scan::url_passwords(bytes).map(|range| (range, URL_PASSWORD.vendor())));

    let mut at = 0;
    let mut is_curl = false;
    // A value that stays is read again for the names in it. Text that nests without end, such as
    // `key=key=…`, would take quadratic time, so past this budget values are hidden unread.
    let mut budget = 16 * text.len();
    while let Some(gap) = bytes[at..].iter().position(|&byte| is_name_byte(byte)) {
        let start = at + gap;
        at = start + bytes[start..].iter().take_while(|&&byte| is_name_byte(byte)).count();
        let name = &text[start..at];
        is_curl |= name == "curl";
        if (names::meaning(name) >= Meaning::Ambiguous || is_curl && is_login_flag(name))
            && let Some(value) = value_after(text, start..at)
        {
            budget = budget.saturating_sub(value.len());
            let secret = if budget == 0 {
                Some((value, "secret"))
            } else {
                named(name, text, value, is_curl)
            };
            if let Some(secret) = secret {
                at = secret.0.end;
                secrets.push(secret);
            }
        }
    }
    secrets
}

/// The secret part of `text[value]`, going by its name.
fn named<'a>(name: &'a str, text: &str, value: Range<usize>, is_curl: bool) -> Option<Secret<'a>> {
    let content = &text[value.clone()];
    if is_curl && is_login_flag(name) {
        let (user, password) = content.split_once(':')?;
        let range = value.start + user.len() + 1..value.end;
        return (!looks::like_reference(password)).then_some((range, "password"));
    }
    let is_switch = ["--no-", "--ask-", "--with-"].iter().any(|start| name.starts_with(start));
    let is_secret = !is_switch
        && !looks::like_reference(content)
        && !content.contains("$(")
        && names::is_secret_pair(name.trim_start_matches('-'), content);
    // A name that is itself a secret must not come back as the label.
    let is_label = !looks::like_random(name) && scan(name.as_bytes()).next().is_none();
    is_secret.then(|| (value, if is_label { name.trim_start_matches('-') } else { "secret" }))
}

/// The value in `name=value`, `name: value`, `"name": "value"` or `--name value`.
fn value_after(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    const BLANK: [char; 2] = [' ', '\t'];
    let after = &text[name.end..];
    let name = &text[name];
    let lower = name.to_ascii_lowercase();
    let is_authorization = lower.ends_with("authorization");
    let is_cookie = lower.ends_with("cookie");

    let joint = after.trim_start_matches(['\\', '"', '\'']).trim_start_matches(BLANK);
    let rest = match joint.as_bytes() {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        // `TOKEN= command` sets nothing.
        [b'=', ..] if after.starts_with("= ") => return None,
        [b'=', ..] | [b':', b' ' | b'\t' | b'"' | b'\'' | b'\\', ..] => &joint[1..],
        // Without a space only in headers, or `secret:v2` and ARNs would go too.
        [b':', ..] if is_authorization || is_cookie || lower.starts_with("x-") => &joint[1..],
        [first, ..] if name.starts_with('-') && after.starts_with(BLANK) && *first != b'-' => after,
        _ => return None,
    };
    let mut rest = rest.trim_start_matches(BLANK);

    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
    if let Some(quote) = quote {
        rest = &rest[quote.len()..];
    }
    if is_authorization && let Some(credential) = after_scheme(rest) {
        rest = credential.trim_start_matches(BLANK);
    }
    let len = match quote.and_then(|quote| quoted_len(rest, quote)) {
        Some(len) => len,
        None if is_cookie => cookies_len(rest),
        None => word_len(rest),
    };
    let start = text.len() - rest.len();
    Some(start..start + len)
}

/// What follows a leading scheme and its space.
fn after_scheme(text: &str) -> Option<&str> {
    names::SCHEMES.split('|').find_map(|scheme| {
        let (word, rest) = text.split_at_checked(scheme.len())?;
        rest.strip_prefix(' ').filter(|_| word.eq_ignore_ascii_case(scheme))
    })
}

/// How far it is to the closing quote, if that is on this line.
fn quoted_len(rest: &str, quote: &str) -> Option<usize> {
    let bytes = rest.as_bytes();
    let mut at = 0;
    while at < bytes.len() && bytes[at] != b'\n' {
        if bytes[at..].starts_with(quote.as_bytes()) {
            return Some(at);
        }
        at += if bytes[at] == b'\\' && quote != "'" { 2 } else { 1 };
    }
    None
}

/// The length of `a=1; b=2`.
fn cookies_len(rest: &str) -> usize {
    let mut len = word_len(rest);
    while let Some(next) = rest[len..].strip_prefix("; ")
        && next[..word_len(next)].contains('=')
    {
        len += 2 + word_len(next);
    }
    len
}

fn word_len(rest: &str) -> usize {
    let len = rest.find(|c: char| c.is_whitespace() || "\"'`&;|".contains(c)).unwrap_or(rest.len());
    // A backslash there belongs to the quote that follows.
    rest[..len].trim_end_matches('\\').len()
}

fn is_login_flag(name: &str) -> bool {
    matches!(name, "-u" | "--user" | "--proxy-user")
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-')
}
