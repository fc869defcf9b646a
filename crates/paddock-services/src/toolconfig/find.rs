//! Finds tokens by their look: in URLs, and after secret-sounding names.

use data_encoding::BASE64;

use super::entries::{self, first_line, quoted};
use super::format::Format;
use super::{Encoding, Escapes, Found, binding, offset};
use crate::pattern::{glob, one_of};
use crate::url::Url;

/// Names in lower case, with `-` and `.` as `_`. The first match wins.
#[rustfmt::skip]
const SECRET_NAMES: &[(&str, Shape)] = &[
    ("_auth|auth|*__auth", Shape::Base64UserPassword),
    ("_password", Shape::Base64Password),
    ("*authident|*auth_ident|*_auth", Shape::UserPassword),
    ("*extraheader|*authorization|*authheader", Shape::Header),
    ("*token|*tokens|*password|*passwd|*passphrase|*secret|pass|*_pass|*storepass|*keypass|*pwd|*_pat", Shape::Plain),
    ("*apikey|*api_key|*secretkey|*secret_key|*accesskey|*access_key|*privatekey|*private_key", Shape::Plain),
];

/// Passwords that only say that the user name is the token.
const FILLERS: &str = "|x-oauth-basic|x-oauth-token";

/// User names that stand alone in a URL and are no token.
const LONGEST_USER: usize = 15;

#[derive(Clone, Copy)]
enum Shape {
    Plain,
    Base64UserPassword,
    Base64Password,
    /// `user:password`, or base64 of it, or a token alone.
    UserPassword,
    /// `[Name:] [Scheme] token`.
    Header,
}

/// Passwords, tokens in queries, and conda's `/t/TOKEN/`.
pub(super) fn in_urls(content: &str) -> Vec<Found<'_>> {
    let mut found = Vec::new();
    for url in urls(content) {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
        // People paste passwords with bare slashes, and then the host seems to have a bad port.
        let has_bad_port =
            authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let user_info =
            authority.rsplit_once('@').or_else(|| rest.rsplit_once('@').filter(|_| has_bad_port));
        let origin = Url::parse(url).map(|url| url.origin());
        let mut add =
            |token| found.push(Found::new(content, token, origin.clone(), Escapes::Percent));
        if let Some((info, _)) = user_info.filter(|(info, _)| {
            info.contains(':') || info.len() > LONGEST_USER || info.starts_with('$')
        }) {
            add(password(info));
        }
        let (path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let segment = path.split_once("/t/").and_then(|(_, rest)| rest.split('/').next());
        segment
            .into_iter()
            .filter(|token| token.len() > LONGEST_USER || token.starts_with('$'))
            .for_each(&mut add);
        let parameters = query.split('&').filter_map(|pair| pair.split_once('='));
        parameters.filter(|(name, _)| is_secret_name(name)).for_each(|(_, token)| add(token));
    }
    found
}

/// Every URL in a text, with its scheme. Go separates them with commas and bars.
pub(crate) fn urls(text: &str) -> Vec<&str> {
    let is_scheme = |c: char| c.is_ascii_alphanumeric() || c == '+';
    let starts: Vec<usize> = text
        .match_indices("://")
        .map(|(at, _)| text[..at].trim_end_matches(is_scheme).len())
        .collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let url = |(&start, end): (&usize, usize)| {
        let word =
            text[start..end].split(|c: char| c.is_whitespace() || "\"<>".contains(c)).next()?;
        let host = word.rfind('@').unwrap_or(0);
        Some(&word[..word[host..].find([',', '|', '\'']).map_or(word.len(), |at| host + at)])
    };
    starts.iter().zip(ends).filter_map(url).collect()
}

/// Looks at each `=` and `:`, so that inline tables, scripts and comments need no parser.
pub(super) fn by_name(format: Format, content: &str) -> Vec<Found<'_>> {
    let entries = entries::read(format, content);
    let mut found = Vec::new();
    let mut resume = 0;
    for (at, separator) in content.match_indices(['=', ':', ' ']) {
        if at < resume {
            continue;
        }
        let line = content[..at].rsplit(['\n', '\r']).next().unwrap_or_default();
        let head = line.trim_end().trim_end_matches(['"', '\'']);
        let (before, name) = head.split_at(
            head.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c)).len(),
        );
        let after = &content[at + 1..];
        let entry = entries[..entries.partition_point(|entry| entry.start <= at)].last();
        let whole_key = entry
            .filter(|entry| separator != " " && !entry.key.is_empty() && head.ends_with(entry.key));
        let bundler = whole_key
            .filter(|_| after.starts_with(' '))
            .and_then(|entry| binding::bundler_origin(entry.key));
        let is_separator = match separator {
            // Properties files and Yarn 1 need nothing between a key and its value.
            " " => {
                matches!(format, Format::Gradle | Format::Yarn)
                    && !before.contains(['#', '!', '='])
                    && !before.trim().contains(' ')
                    && !after.trim_start().starts_with(['=', ':'])
            }
            // Not the port of a host called `auth`, or an npm scope.
            ":" => !before.ends_with(['/', '@']) && !name.is_empty(),
            _ => true,
        };
        let shape = match shape(name) {
            _ if bundler.is_some() => Shape::UserPassword,
            _ if !is_separator || is_in_url(line) && !line.contains("/:") => continue,
            Some(shape) => shape,
            None if name.to_ascii_lowercase().ends_with("key")
                && first_line(after).contains("PRIVATE KEY") =>
            {
                Shape::Plain
            }
            None if format == Format::Gradle && name.ends_with("Key") => Shape::Plain,
            None => continue,
        };
        let (value, escapes) = value(format, line, after);
        if value.is_empty() || one_of("true|false|null", value) {
            continue;
        }
        // The lines after an unclosed quote may hold keys of their own.
        resume = (offset(content, value) + value.len()).min(at + first_line(after).len());
        let (token, encoding) = narrow(shape, value);
        let (origin, registry) =
            entry.map(|entry| binding::of(format, &entries, entry)).unwrap_or_default();
        found.push(Found {
            encoding,
            registry,
            ..Found::new(content, token, bundler.or(origin), escapes)
        });
    }
    found
}

pub(super) fn is_secret_name(name: &str) -> bool {
    shape(name).is_some()
}

fn shape(name: &str) -> Option<Shape> {
    let name = name.to_ascii_lowercase().replace(['-', '.'], "_");
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    SECRET_NAMES
        .iter()
        .find(|(names, _)| names.split('|').any(|pattern| glob(pattern, name)))
        .map(|(_, shape)| *shape)
}

/// Whether the line so far ends within a URL, whose secrets [`in_urls`] finds.
fn is_in_url(line: &str) -> bool {
    line.rsplit([' ', '\t', '"', '\'']).next().is_some_and(|word| word.contains("://"))
}

/// The value that follows a separator. `line` is what comes before it.
fn value<'a>(format: Format, line: &str, after: &'a str) -> (&'a str, Escapes) {
    let text = after.trim_start_matches([' ', '\t']);
    let is_in_string = line.matches('"').count() % 2 == 1;
    if let Some(quote) =
        ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| text.starts_with(quote))
        && !is_in_string
        && !matches!(format, Format::Python | Format::Gradle)
    {
        let inner = quoted(&text[quote.len()..], quote).trim_matches(['\r', '\n']);
        return (inner, if quote.starts_with('"') { Escapes::Backslash } else { Escapes::None });
    }
    let mut bare = first_line(text);
    if format == Format::Docker && !is_in_string {
        let string = text.trim_start().strip_prefix('"');
        return (string.map_or(&text[..0], |string| quoted(string, "\"")), Escapes::Backslash);
    }
    if matches!(bare.trim(), "" | "|" | "|-" | ">" | ">-") {
        return (indented(format, line, &text[bare.len()..]), Escapes::None);
    }
    while matches!(format, Format::Gradle | Format::Git)
        && bare.ends_with('\\')
        && bare.len() < text.len()
    {
        let next = first_line(text[bare.len()..].trim_start_matches(['\r', '\n']));
        bare = &text[..offset(text, next) + next.len()];
    }
    let inline: &[&str] = match line.replace("${", "").contains('{') {
        _ if is_in_string => &["\\\"", "\"", ";", "'"],
        true => &[",", " }", ";"],
        false => &[],
    };
    let bare = format
        .comment_marks()
        .iter()
        .chain(inline)
        .fold(bare, |bare, end| bare.split(end).next().unwrap_or(bare));
    let bare = if inline.is_empty() || bare.contains("${") {
        bare
    } else {
        bare.trim_end().trim_end_matches('}')
    };
    (bare.trim_end(), if format == Format::Gradle { Escapes::Backslash } else { Escapes::None })
}

/// A value on the lines below its key, as YAML and Python's INI files allow.
fn indented<'a>(format: Format, key_line: &str, below: &'a str) -> &'a str {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_value = |line: &&str| {
        indent(line) > indent(key_line) && !line.contains(": ") && !line.trim_end().ends_with(':')
    };
    let lines = below.lines().filter(|line| !line.trim().is_empty()).take_while(is_value);
    match lines.last().filter(|_| format.is_yaml() || format == Format::Python) {
        Some(last) => below[..offset(below, last) + last.len()].trim().trim_matches(['"', '\'']),
        None => &below[..0],
    }
}

/// The secret part of a value.
fn narrow(shape: Shape, value: &str) -> (&str, Encoding) {
    let decoded = |text: &str| BASE64.decode(text.as_bytes()).ok();
    let pair_or_plain = |text| match decoded(text) {
        Some(pair) if pair.contains(&b':') => (text, Encoding::Base64UserPassword),
        _ => (text, Encoding::Plain),
    };
    let is_reference = value.starts_with("${");
    match shape {
        Shape::Base64UserPassword if is_reference => (value, Encoding::Base64UserPassword),
        Shape::Base64Password if is_reference || decoded(value).is_some() => {
            (value, Encoding::Base64Password)
        }
        Shape::UserPassword if value.replace(":-", "").contains(':') => {
            (password(value), Encoding::Plain)
        }
        Shape::Base64UserPassword | Shape::UserPassword => pair_or_plain(value),
        Shape::Plain | Shape::Base64Password | Shape::Header => {
            let value = match value.split_once(':') {
                Some((_, rest)) if matches!(shape, Shape::Header) => rest.trim_start(),
                _ => value,
            };
            match value.split_once(' ') {
                Some((scheme, token)) if scheme.eq_ignore_ascii_case("basic") => {
                    pair_or_plain(token.trim_start())
                }
                Some((scheme, token)) if one_of("bearer|token", &scheme.to_ascii_lowercase()) => {
                    (token.trim_start(), Encoding::Plain)
                }
                _ => (value, Encoding::Plain),
            }
        }
    }
}

fn password(user_info: &str) -> &str {
    match user_info.split_once(':') {
        Some((user, password)) if one_of(FILLERS, password) => user,
        Some((_, password)) => password,
        None => user_info,
    }
}
