//! Swaps the tokens in tools' config files and leaves every other byte alone.
//!
//! Finding a token does not depend on understanding the file: any password in a URL and any
//! value under a secret-sounding name counts, in comments too. The format only tells its origin.

mod binding;
pub(crate) mod entries;
pub(crate) mod find;
pub(crate) mod format;
mod netrc;
pub(crate) mod xml;

use std::borrow::Cow;
use std::ops::Range;
use std::path::Path;

use crate::request::decode;
use format::Format;

/// A secret in a file. It has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Token<'a> {
    /// The secret without the file's quotes and escapes. Base64 is not decoded.
    pub value: &'a str,
    /// The `scheme://host[:port]` that the file binds it to, without a default port.
    pub origin: Option<String>,
    /// The form that it has, and that its replacement must have.
    pub encoding: Encoding,
    /// Cargo's registry or Maven's server that it belongs to, whose URL may be in another file.
    /// See [`crate::registries::Registry::name`].
    pub registry: Option<&'a str>,
}

/// How a token is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// As it is sent.
    Plain,
    /// Base64 of `user:password`.
    Base64UserPassword,
    /// Base64 of the password alone.
    Base64Password,
}

/// A variable that stands where a token would.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Its name.
    pub variable: String,
    /// As in [`Token::origin`].
    pub origin: Option<String>,
    /// The form of the variable's value.
    pub encoding: Encoding,
}

/// Returns `content` with each token swapped for what `replace` returns.
///
/// The replacement is inserted as it is, so it should need no escapes.
pub fn rewrite(
    file_name_or_path: &Path,
    content: &str,
    replace: &mut dyn FnMut(Token) -> String,
) -> String {
    let format = Format::of(file_name_or_path);
    let (mut out, mut copied) = (String::with_capacity(content.len()), 0);
    for found in locate(format, content) {
        let raw = &content[found.span.clone()];
        if format.variable(raw).is_some() {
            continue;
        }
        let value = found.escapes.undo(raw);
        let replacement = replace(Token {
            value: &value,
            origin: found.origin,
            encoding: found.encoding,
            registry: found.registry,
        });
        out.extend([
            &content[copied..found.span.start],
            if replacement == value { raw } else { &replacement },
        ]);
        copied = found.span.end;
    }
    out + &content[copied..]
}

/// The variables that the file uses as tokens. [`rewrite`] leaves them in place.
pub fn references(file_name_or_path: &Path, content: &str) -> Vec<Reference> {
    let format = Format::of(file_name_or_path);
    let reference = |found: Found| {
        // A line that is commented out must not decide where a live variable may go.
        let line = content[..found.span.start].rsplit('\n').next()?;
        if line.trim_start_matches(['\u{feff}', ' ', '\t']).starts_with(['#', ';']) {
            return None;
        }
        let variable = format.variable(&content[found.span])?.to_owned();
        Some(Reference { variable, origin: found.origin, encoding: found.encoding })
    };
    locate(format, content).into_iter().filter_map(reference).collect()
}

/// Where a token stands.
struct Found<'a> {
    span: Range<usize>,
    origin: Option<String>,
    encoding: Encoding,
    escapes: Escapes,
    registry: Option<&'a str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Escapes {
    None,
    Percent,
    Backslash,
    Entities,
}

/// In order, and without overlaps: where two finds overlap, they become one.
fn locate(format: Format, content: &str) -> Vec<Found<'_>> {
    let mut all = match format {
        Format::Netrc => netrc::passwords(content),
        Format::Maven => xml::secrets(content),
        _ => Vec::new(),
    };
    all.extend(find::in_urls(content));
    all.extend(find::by_name(format, content));
    all.retain(|found| !found.span.is_empty());
    all.sort_by_key(|found| found.span.start);
    all.dedup_by(|later, earlier| {
        let overlaps = later.span.start < earlier.span.end;
        if overlaps {
            earlier.span.end = earlier.span.end.max(later.span.end);
        }
        overlaps
    });
    all
}

impl Found<'_> {
    fn new(content: &str, token: &str, origin: Option<String>, escapes: Escapes) -> Self {
        let start = offset(content, token);
        Self {
            span: start..start + token.len(),
            origin,
            encoding: Encoding::Plain,
            escapes,
            registry: None,
        }
    }
}

/// Where `part`, which must be a slice of `content`, starts.
fn offset(content: &str, part: &str) -> usize {
    part.as_ptr().addr() - content.as_ptr().addr()
}

impl Escapes {
    fn undo(self, raw: &str) -> Cow<'_, str> {
        match self {
            Self::None => raw.into(),
            Self::Percent => decode(raw),
            Self::Entities => xml::unescape(raw).into(),
            Self::Backslash => serde_json::from_str(&format!("\"{raw}\""))
                .unwrap_or_else(|_| {
                    raw.split("\\\\")
                        .map(|part| part.replace('\\', ""))
                        .collect::<Vec<_>>()
                        .join("\\")
                })
                .into(),
        }
    }
}
