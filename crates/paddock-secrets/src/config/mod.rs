//! The scrubber: finds the secrets in configuration of any syntax, and swaps them for placeholders.
//!
//! Any one of these makes a value secret: a secret-sounding name beside it, its own shape, or being
//! known from elsewhere. Finding needs no grammar. A file's name only hints at where a bare value
//! ends, and at the host that a token belongs to.

mod assignments;
mod binding;
mod literal;
mod netrc;
pub mod outline;
mod shapes;
mod swap;
mod syntax;
mod urls;
mod value;
pub mod xml;

use std::borrow::Cow;
use std::ops::Range;

use data_encoding::BASE64;

pub use self::swap::{Restored, Scrubbed, Swap};
pub use self::syntax::Syntax;
pub use self::urls::urls;
pub(crate) use self::value::closing_quote;
use crate::Watchlist;
use crate::escapes::Escapes;

/// The most that is scrubbed.
pub const MAX_BYTES: usize = 64 << 20;
const MAX_SECRETS: usize = 10_000;

/// Stands for a byte that is not UTF-8. It is one byte long too, so offsets hold for both.
pub(crate) const STRAY_BYTE: char = '\x1a';

/// Finds the secrets in one kind of content.
#[derive(Clone, Copy)]
pub struct Scrubber<'a> {
    /// What the content's name hints at.
    pub syntax: Syntax,
    /// How much it takes to make a value secret.
    pub evidence: Evidence,
    /// Values that are secret wherever they stand.
    pub known: &'a Watchlist,
}

/// How much it takes to make a value secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Evidence {
    /// A secret-sounding name is enough. For configuration.
    Name,
    /// The value itself must look like a secret. For scripts and other text, where `token = next`
    /// is code.
    Value,
}

/// Why content cannot be declared free of secrets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Unvouched {
    #[error("it is larger than 64 MiB")]
    TooLarge,
    #[error("it is binary, or text in UTF-16")]
    Binary,
    #[error("it holds over 10,000 secrets")]
    TooMany,
}

/// A secret in some content. It has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    /// Where it stands, without quotes.
    pub span: Range<usize>,
    /// The name beside it, or else what it is.
    pub name: String,
    /// The secret as a server gets it: without escapes, and out of any wrapping.
    pub value: String,
    /// How it is written, and its placeholder must be.
    pub wrapping: Wrapping,
    /// The `scheme://host[:port]` that the content ties it to, without a default port.
    pub origin: Option<String>,
    /// For a token in a URL's path, what comes before it in that path.
    pub path_before: Option<String>,
    /// Cargo's registry or Maven's server that it belongs to, whose URL may be in another file.
    pub registry: Option<String>,
    /// The sections and the key that it stands under.
    place: String,
}

/// How a secret is written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wrapping {
    /// As it is sent.
    Plain,
    /// In base64, after this text, which is a user's name and a colon, or nothing.
    Base64(String),
}

/// A variable that stands where a token would, as in `${NPM_TOKEN}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Its name.
    pub variable: String,
    /// As in [`Secret::origin`].
    pub origin: String,
}

impl Scrubber<'_> {
    /// The secrets in `content`, in order and without overlaps.
    pub fn find(&self, content: &[u8]) -> Result<Vec<Secret>, Unvouched> {
        let text = self.text(content)?;
        let mut finds = self.locate(&text);
        finds.retain(|find| find.variable.is_none());
        let finds = merge(finds);
        if finds.len() > MAX_SECRETS {
            return Err(Unvouched::TooMany);
        }
        if finds.is_empty() {
            return Ok(Vec::new());
        }
        let bindings = binding::Bindings::new(self.syntax, &text);
        Ok(finds.into_iter().map(|find| secret(&text, bindings.complete(find))).collect())
    }

    /// The variables that `content` uses as tokens for a host. They are no secrets themselves.
    pub fn references(&self, content: &[u8]) -> Vec<Reference> {
        let Ok(text) = self.text(content) else { return Vec::new() };
        let bindings = binding::Bindings::new(self.syntax, &text);
        let reference = |find: Find| {
            let variable = find.variable?.to_owned();
            // A line that is commented out must not decide where a live variable may go.
            let is_live = !bindings.is_comment(find.span.start) && find.form == Form::Plain;
            let origin = bindings.complete(find).origin.filter(|_| is_live)?;
            Some(Reference { variable, origin })
        };
        self.locate(&text).into_iter().filter_map(reference).collect()
    }

    /// `content` as text of the same length. Any encoding that keeps ASCII as it is will do.
    fn text<'c>(&self, content: &'c [u8]) -> Result<Cow<'c, str>, Unvouched> {
        if content.len() > MAX_BYTES {
            return Err(Unvouched::TooLarge);
        }
        if self.syntax == Syntax::Arguments {
            return Ok(as_text(content).replace(['\n', '\r'], " ").replace('\0', "\n").into());
        }
        if content.contains(&0) { Err(Unvouched::Binary) } else { Ok(as_text(content)) }
    }

    /// Of two finds in one place the earlier says more, so the most particular finders come first.
    fn locate<'t>(&self, text: &'t str) -> Vec<Find<'t>> {
        let mut finds = Vec::new();
        if self.evidence == Evidence::Name {
            finds.extend(netrc::secrets(self.syntax, text));
            finds.extend(xml::secrets(text));
            finds.extend(urls::secrets(text));
        }
        finds.extend(assignments::secrets(self.syntax, self.evidence, text));
        finds.extend(shapes::secrets(text, self.evidence, self.known));
        if self.syntax == Syntax::Credentials && self.evidence == Evidence::Name {
            finds.extend(shapes::under_the_files_name(text));
        }
        finds.retain(|find| {
            let value = &text[find.span.clone()];
            !urls::is_filler(value) && !literal::is_placeholder(value)
        });
        finds
    }
}

/// Where a finder saw a secret, and what it learned on the way.
#[derive(Clone)]
struct Find<'t> {
    span: Range<usize>,
    name: &'t str,
    escapes: Escapes,
    form: Form,
    origin: Option<String>,
    path_before: Option<&'t str>,
    registry: Option<&'t str>,
    place: String,
    /// Set if the span only names the variable that holds the secret.
    variable: Option<&'t str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Plain,
    /// Base64 of `user:password`.
    Base64Login,
    Base64Password,
}

impl<'t> Find<'t> {
    /// `part` must be a slice of `text`.
    fn new(text: &str, part: &str, name: &'t str, escapes: Escapes) -> Self {
        let start = offset(text, part);
        Self {
            span: start..start + part.len(),
            name,
            escapes,
            form: Form::Plain,
            origin: None,
            path_before: None,
            registry: None,
            place: String::new(),
            variable: None,
        }
    }
}

/// Sorts the finds, and makes one of those that overlap.
fn merge(mut finds: Vec<Find>) -> Vec<Find> {
    finds.sort_by_key(|find| find.span.start);
    finds.dedup_by(|later, earlier| {
        let overlaps = later.span.start < earlier.span.end;
        if overlaps {
            earlier.span.end = earlier.span.end.max(later.span.end);
        }
        overlaps
    });
    finds
}

fn secret(text: &str, find: Find) -> Secret {
    let written = find.escapes.undo(&text[find.span.clone()]);
    let (wrapping, value) = match (find.form, from_base64(&written)) {
        (Form::Base64Login, Some(login)) => {
            let (user, password) = login.split_at(login.find(':').map_or(0, |colon| colon + 1));
            (Wrapping::Base64(user.into()), password.into())
        }
        (Form::Base64Password, Some(password)) => (Wrapping::Base64(String::new()), password),
        _ => (Wrapping::Plain, written.into_owned()),
    };
    // A name that is itself a secret must not come back as a label.
    let is_label = !crate::is_worth_watching(find.name) && find.name.len() <= 128;
    Secret {
        span: find.span,
        name: if is_label { find.name.trim_start_matches('-') } else { "secret" }.into(),
        value,
        wrapping,
        origin: find.origin,
        path_before: find.path_before.map(String::from),
        registry: find.registry.map(String::from),
        place: find.place,
    }
}

fn from_base64(text: &str) -> Option<String> {
    let decoded = String::from_utf8(BASE64.decode(text.as_bytes()).ok()?).ok()?;
    (!decoded.contains(char::is_control)).then_some(decoded)
}

pub(crate) fn as_text(content: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(content) {
        return text.into();
    }
    let mut text = String::with_capacity(content.len());
    for chunk in content.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| STRAY_BYTE));
    }
    text.into()
}

/// Where `part`, which must be a slice of `text`, starts.
fn offset(text: &str, part: &str) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

fn first_line(text: &str) -> &str {
    &text[..text.bytes().position(|byte| byte == b'\r' || byte == b'\n').unwrap_or(text.len())]
}

/// Whether `word` is among choices such as `url|index`, in any case.
fn one_of(choices: &str, word: &str) -> bool {
    choices.split('|').any(|choice| choice.eq_ignore_ascii_case(word))
}
