//! The user's own secret values and planted canaries, and where they turn up.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use data_encoding::{BASE32_NOPAD, BASE64_NOPAD, HEXLOWER};

use crate::fold::{fold, origins};
use crate::format::{Format, PRIVATE_KEY, URL_PASSWORD};
use crate::search::Needles;
use crate::{Found, looks, redact, scan};

/// Values to look for in what leaves a session.
#[derive(Clone, Default)]
pub struct Watchlist {
    entries: Vec<Entry>,
    values: HashSet<String>,
    matcher: OnceLock<Matcher>,
}

/// A watched value in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting<'a> {
    /// The label that the value was inserted with.
    pub label: &'a str,
    /// How it was written.
    pub encoding: Encoding,
    /// Where it lies. In UTF-8 text both ends are character boundaries. For an encoded value it
    /// may leave out punctuation at the ends, and a character shared with the data around it.
    pub range: Range<usize>,
    /// The value's format, if it has one.
    pub format: Option<&'static Format>,
}

/// How a sighted value was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Byte for byte.
    Plain,
    /// In either alphabet, at any alignment, also wrapped into lines.
    Base64,
    /// In either case, at any alignment.
    Base32,
    /// In either case, also with separators.
    Hex,
    /// With `%XX` escapes.
    Percent,
    /// With backslash escapes.
    Json,
    /// As labels of a host name: lower-cased, or split by dots, also in hex or base32.
    DnsLabels,
    /// With other spacing or punctuation.
    Split,
}

/// Whether `value` is distinctive enough that seeing it anywhere means it leaked: it holds a
/// vendor's token, or is long and random.
pub fn is_worth_watching(value: &str) -> bool {
    distinctive_parts(value).next().is_some() || looks::like_random(value)
}

/// What [`scan`] finds in `value`, but for weak passwords.
pub(crate) fn distinctive_parts(value: &str) -> impl Iterator<Item = Found> {
    scan(value.as_bytes()).filter(|found| {
        found.format != URL_PASSWORD || looks::like_random(&value[found.range.clone()])
    })
}

impl Watchlist {
    /// Watches `value`, and also any token, password or line of private key inside it. An empty
    /// value is ignored, and one that is watched already keeps its label; for the rest, [`is_worth_watching`] is the caller's to ask.
    pub fn insert(&mut self, label: &str, value: &str) {
        if !value.is_empty() && self.values.insert(value.to_owned()) {
            self.entries.push(Entry { label: label.to_owned(), value: value.to_owned() });
            self.matcher.take();
        }
    }

    /// Whether exactly `value` is watched.
    pub fn contains(&self, value: &str) -> bool {
        self.values.contains(value)
    }

    /// Whether nothing is watched.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Every sighting in `text`, in order. Those of different values may overlap.
    pub fn find<'a>(&'a self, text: &[u8]) -> impl Iterator<Item = Sighting<'a>> + use<'a> {
        let mut hits = Vec::new();
        if !self.is_empty() {
            hits = self.matcher.get_or_init(|| Matcher::new(&self.entries)).find(text);
        }
        hits.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        let mut covered = vec![0; if hits.is_empty() { 0 } else { self.entries.len() }];
        hits.into_iter().filter_map(move |(range, Tag { entry, encoding, format })| {
            if range.end <= covered[entry] {
                return None;
            }
            covered[entry] = range.end;
            Some(Sighting { label: &self.entries[entry].label, encoding, range, format })
        })
    }

    /// Replaces every sighting with `[redacted:<label>]`.
    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let secrets = self.find(text.as_bytes()).map(|sighting| (sighting.range, sighting.label));
        redact::replace(text, secrets.collect())
    }
}

impl fmt::Debug for Watchlist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels: Vec<_> = self.entries.iter().map(|entry| &entry.label).collect();
        f.debug_struct("Watchlist").field("labels", &labels).finish_non_exhaustive()
    }
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Encoding::Plain => "plain text",
            Encoding::Base64 => "base64",
            Encoding::Base32 => "base32",
            Encoding::Hex => "hex",
            Encoding::Percent => "percent-encoding",
            Encoding::Json => "JSON escapes",
            Encoding::DnsLabels => "DNS labels",
            Encoding::Split => "split text",
        })
    }
}

#[derive(Clone)]
struct Entry {
    label: String,
    value: String,
}

#[derive(Clone)]
struct Matcher {
    /// Folding can misread the bytes next to a `%` or `\`, so plain values get a search of their own.
    exact: Needles<Tag>,
    folded: Needles<Tag>,
}

#[derive(Clone, Copy)]
struct Tag {
    entry: usize,
    encoding: Encoding,
    format: Option<&'static Format>,
}

impl Matcher {
    /// Anything shorter would turn up in folded text by chance.
    const SHORTEST_FOLDED: usize = 8;

    fn new(entries: &[Entry]) -> Matcher {
        let mut exact = Vec::new();
        let mut folded = Vec::new();
        for (entry, Entry { value, .. }) in entries.iter().enumerate() {
            for (part, format) in parts(value) {
                exact.push((part.into(), Tag { entry, encoding: Encoding::Plain, format }));
                folded.extend(
                    folded_spellings(part.as_bytes())
                        .into_iter()
                        .filter(|(needle, _)| needle.len() >= Self::SHORTEST_FOLDED)
                        .map(|(needle, encoding)| (needle, Tag { entry, encoding, format })),
                );
            }
        }
        Matcher { exact: Needles::new(exact), folded: Needles::new(folded) }
    }

    /// Exact hits come first, so that they win a stable sort.
    fn find(&self, text: &[u8]) -> Vec<(Range<usize>, Tag)> {
        let exact = self.exact.find_all(text);
        let mut hits: Vec<_> =
            exact.into_iter().map(|(start, end, tag)| (start..end, tag)).collect();

        let mut folded = self.folded.find_all(&fold(text));
        folded.sort_by_key(|&(start, ..)| start);
        // One walk over the text serves all hits.
        let mut walk = origins(text);
        let mut walked = 0;
        let mut from = 0;
        for (start, end, tag) in folded {
            if start >= walked {
                from = walk.nth(start - walked).map_or(from, |origin| origin.start);
                walked = start + 1;
            }
            let len = origins(&text[from..]).nth(end - start - 1).map_or(0, |origin| origin.end);
            let encoding = refine(tag.encoding, &text[from..from + len]);
            hits.push((from..from + len, Tag { encoding, ..tag }));
        }
        hits
    }
}

/// The value, and the pieces of it that do harm alone.
fn parts(value: &str) -> Vec<(&str, Option<&'static Format>)> {
    /// The start of every OpenSSH key: `openssh-key` in base64.
    const COMMON_LINE: &str = "b3BlbnNzaC1rZXk";
    let mut parts = vec![(value, None)];
    for Found { format, range } in distinctive_parts(value) {
        parts[0].1.get_or_insert(format);
        let part = &value[range];
        if part != value {
            parts.push((part, Some(format)));
        }
        if format == PRIVATE_KEY {
            let lines = part.split("\\n").flat_map(str::split_whitespace);
            let lines = lines.filter(|line| line.len() >= 40 && !line.starts_with(COMMON_LINE));
            parts.extend(lines.map(|line| (line, Some(format))));
        }
    }
    parts
}

fn folded_spellings(value: &[u8]) -> Vec<(Vec<u8>, Encoding)> {
    let mut spellings =
        vec![(fold(value), Encoding::Split), (HEXLOWER.encode(value).into(), Encoding::Hex)];
    if value.contains(&b'%') || value.contains(&b'\\') {
        // Once escaped themselves, these two no longer start an escape.
        let literal = value.iter().filter(|byte| byte.is_ascii_alphanumeric());
        spellings.push((literal.map(u8::to_ascii_lowercase).collect(), Encoding::Split));
    }
    for (codec, group, encoding) in
        [(&BASE64_NOPAD, 3, Encoding::Base64), (&BASE32_NOPAD, 5, Encoding::Base32)]
    {
        for shift in 0..group {
            spellings.push((fold(&crate::stream::encoded_core(codec, shift, value)), encoding));
        }
    }
    spellings
}

/// Folding forgets how a value was spelled; the text that matched still shows it.
fn refine(encoding: Encoding, matched: &[u8]) -> Encoding {
    let is_host = matched.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(byte));
    match encoding {
        Encoding::Hex | Encoding::Base32 if is_host && matched.contains(&b'.') => {
            Encoding::DnsLabels
        }
        Encoding::Split if is_host => Encoding::DnsLabels,
        Encoding::Split if matched.contains(&b'\\') => Encoding::Json,
        Encoding::Split if matched.contains(&b'%') => Encoding::Percent,
        other => other,
    }
}
