//! The one form of a request target that is both judged and sent.

use std::borrow::Cow;

use percent_encoding::{percent_decode_str, percent_encode_byte};

use paddock_secrets::url::is_unreserved;

use crate::request::{Refusal, decode, refuse};

/// Resolves dot segments, merges slashes and normalises escapes in the path; the query stays.
///
/// # Errors
///
/// Refuses what servers disagree about, since no rewriting of it is right for all of them.
pub fn canonical_target(path_and_query: &str) -> Result<Cow<'_, str>, Refusal> {
    if !path_and_query.starts_with('/') {
        return refuse("the request target must start with a slash");
    }
    if path_and_query.bytes().any(|byte| byte.is_ascii_control() || matches!(byte, b' ' | b'#')) {
        return refuse("the request target holds a control byte, a space or a fragment");
    }
    let (path, query) =
        path_and_query.split_at(path_and_query.find('?').unwrap_or(path_and_query.len()));
    if path.bytes().all(|byte| byte == b'/' || is_literal(byte))
        && !path.contains("//")
        && !path.contains("/.")
    {
        return Ok(Cow::Borrowed(path_and_query));
    }

    let mut canonical = String::with_capacity(path_and_query.len());
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => match canonical.rfind('/') {
                Some(parent) => canonical.truncate(parent),
                None => return refuse("the path climbs above the root"),
            },
            _ => {
                check(segment)?;
                canonical.push('/');
                respell(segment.as_bytes(), &mut canonical)?;
            }
        }
    }
    if matches!(path.rsplit('/').next(), Some("" | "." | "..")) {
        canonical.push('/');
    }
    canonical.push_str(query);
    Ok(Cow::Owned(canonical))
}

/// The path as the most forgiving server reads it, without a final slash.
/// Deny and ask rules are also held against this form.
pub(crate) fn loosest(path: &str) -> String {
    let decoded = decode(path);
    let path = decoded.split(['?', '#']).next().unwrap_or_default();
    path.split('/')
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .flat_map(|part| ["/", part])
        .collect()
}

fn check(segment: &str) -> Result<(), Refusal> {
    let Ok(decoded) = percent_decode_str(segment).decode_utf8() else {
        return refuse("the path is not UTF-8");
    };
    if decoded.contains(char::is_control) {
        return refuse("the path holds an encoded control byte");
    }
    if decoded.contains(['\\', ';']) {
        return refuse("the path holds a backslash or a semicolon, which servers read differently");
    }
    if decode(&decoded) != decoded {
        return refuse("the path is percent-encoded twice");
    }
    if decoded.split('/').any(|part| matches!(part.trim(), "." | "..")) {
        return refuse("the path holds an encoded dot segment");
    }
    Ok(())
}

fn respell(mut rest: &[u8], out: &mut String) -> Result<(), Refusal> {
    while let [first, tail @ ..] = rest {
        rest = tail;
        let (byte, is_bare) = if *first == b'%' {
            let digit = |at: usize| char::from(*tail.get(at)?).to_digit(16);
            let (Some(high), Some(low)) = (digit(0), digit(1)) else {
                return refuse("the path holds a broken percent escape");
            };
            rest = &tail[2..];
            let byte = (high * 16 + low) as u8;
            (byte, is_unreserved(byte))
        } else {
            (*first, is_literal(*first))
        };
        if is_bare {
            out.push(char::from(byte));
        } else {
            out.push_str(percent_encode_byte(byte));
        }
    }
    Ok(())
}

fn is_literal(byte: u8) -> bool {
    is_unreserved(byte) || b"!$&'()*+,=:@".contains(&byte)
}
