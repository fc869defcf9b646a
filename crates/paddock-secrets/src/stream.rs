//! Replaces secrets in a stream, wherever its chunks happen to end.

use std::borrow::Cow;
use std::sync::Arc;

use data_encoding::{BASE64_NOPAD, BASE64URL_NOPAD, Encoding};
use memchr::memmem::Finder;

use crate::url::is_unreserved;

/// Base64 of a very short secret would match ordinary data.
const SHORTEST_BASE64: usize = 8;

/// Scrubs one stream. Build it once and clone it for each stream; clones share the searchers.
///
/// It has no `Debug`, because it holds secrets.
#[derive(Clone)]
pub struct StreamScrubber {
    /// Shortest first, so that a secret is written over any other that lies within it.
    spellings: Arc<[Spelling]>,
    /// The end of the stream so far, if a secret starts like it.
    held: Vec<u8>,
    /// The same bytes with whole secrets among them replaced.
    held_clean: Vec<u8>,
}

struct Spelling {
    finder: Finder<'static>,
    replacement: Vec<u8>,
}

impl StreamScrubber {
    /// Takes pairs of a secret and its replacement, which is cut or padded with `*` to fit.
    pub fn new(pairs: impl IntoIterator<Item = (impl AsRef<[u8]>, impl AsRef<[u8]>)>) -> Self {
        let mut all: Vec<_> = pairs
            .into_iter()
            .flat_map(|(secret, other)| spellings(secret.as_ref(), other.as_ref()))
            .collect();
        all.retain(|(needle, _)| !needle.is_empty());
        all.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
        all.dedup_by(|(a, _), (b, _)| a == b);
        let spelling = |(needle, replacement): (Vec<u8>, _)| Spelling {
            finder: Finder::new(&needle).into_owned(),
            replacement,
        };
        Self {
            spellings: all.into_iter().map(spelling).collect(),
            held: Vec::new(),
            held_clean: Vec::new(),
        }
    }

    /// Returns what is safe to send on. In all, exactly as many bytes come out as went in.
    pub fn push<'a>(&mut self, chunk: &'a [u8]) -> Cow<'a, [u8]> {
        let (raw, mut clean) = if self.held.is_empty() {
            (Cow::Borrowed(chunk), Cow::Borrowed(chunk))
        } else {
            (
                Cow::Owned([&self.held, chunk].concat()),
                Cow::Owned([&self.held_clean, chunk].concat()),
            )
        };
        for Spelling { finder, replacement } in self.spellings.iter() {
            let mut from = 0;
            while let Some(offset) = finder.find(&raw[from..]) {
                clean.to_mut()[from + offset..][..replacement.len()].copy_from_slice(replacement);
                from += offset + 1;
            }
        }
        let safe = self
            .spellings
            .iter()
            .filter_map(|spelling| unfinished(&raw, spelling.finder.needle()))
            .min()
            .unwrap_or(raw.len());
        self.held = raw[safe..].to_vec();
        self.held_clean = clean[safe..].to_vec();
        match &mut clean {
            Cow::Borrowed(bytes) => *bytes = &bytes[..safe],
            Cow::Owned(bytes) => bytes.truncate(safe),
        }
        clean
    }

    /// Whether a whole secret lies in `text`.
    pub fn finds(&self, text: &[u8]) -> bool {
        let mut fitting =
            self.spellings.iter().take_while(|spelling| spelling.replacement.len() <= text.len());
        fitting.any(|spelling| spelling.finder.find(text).is_some())
    }

    /// Ends the stream and returns what was held back. The scrubber can then start another.
    pub fn finish(&mut self) -> Vec<u8> {
        self.held.clear();
        std::mem::take(&mut self.held_clean)
    }
}

/// Where the longest end of `data` starts that more bytes could complete to `needle`.
fn unfinished(data: &[u8], needle: &[u8]) -> Option<usize> {
    let start = data.len().saturating_sub(needle.len() - 1);
    memchr::memchr_iter(needle[0], &data[start..])
        .map(|at| start + at)
        .find(|at| needle.starts_with(&data[*at..]))
}

fn spellings(secret: &[u8], replacement: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
    let fit = |length| {
        replacement.iter().copied().chain(std::iter::repeat(b'*')).take(length).collect::<Vec<u8>>()
    };
    let escape = |spell: &dyn Fn(u8) -> Option<String>| -> Vec<u8> {
        secret.iter().flat_map(|&byte| spell(byte).map_or(vec![byte], String::into_bytes)).collect()
    };
    let percent = |byte: u8, bare: &[u8]| {
        (!is_unreserved(byte) && !bare.contains(&byte)).then(|| format!("%{byte:02X}"))
    };
    let json = |byte: u8| match byte {
        b'"' | b'\\' => Some(format!("\\{}", char::from(byte))),
        b'\n' => Some("\\n".to_owned()),
        b'\r' => Some("\\r".to_owned()),
        b'\t' => Some("\\t".to_owned()),
        _ => (byte < b' ').then(|| format!("\\u{byte:04x}")),
    };
    // Each line is the habit of some widely used encoder.
    let texts = [
        secret.to_vec(),
        escape(&|byte| percent(byte, b"")),
        escape(&|byte| percent(byte, b"").map(|escape| escape.to_lowercase())),
        escape(&|byte| percent(byte, b"/")),
        escape(&|byte| percent(byte, b"!*'()")),
        escape(&|byte| if byte == b' ' { Some("+".to_owned()) } else { percent(byte, b"") }),
        escape(&json),
        escape(&|byte| if byte == b'/' { Some("\\/".to_owned()) } else { json(byte) }),
        escape(&|byte| {
            if b"<>&".contains(&byte) { Some(format!("\\u{byte:04x}")) } else { json(byte) }
        }),
        escape(&|byte| {
            if b"<>&='".contains(&byte) { Some(format!("\\u{byte:04x}")) } else { json(byte) }
        }),
        escape(&|byte| {
            if b"<>&+'\"`".contains(&byte) { Some(format!("\\u{byte:04X}")) } else { json(byte) }
        }),
    ];
    let mut all: Vec<_> = texts.iter().map(|text| (text.clone(), fit(text.len()))).collect();
    for alphabet in [BASE64_NOPAD, BASE64URL_NOPAD] {
        let shifted = (0..3).map(|shift| {
            (
                encoded_core(&alphabet, shift, secret),
                encoded_core(&alphabet, shift, &fit(secret.len())),
            )
        });
        all.extend(shifted.filter(|(needle, _)| needle.len() >= SHORTEST_BASE64));
    }
    all
}

/// The characters that `bytes` alone decide when up to four other bytes, `shift`, come before them.
/// Those at either end also hold bits of the data around it.
pub(crate) fn encoded_core(alphabet: &Encoding, shift: usize, bytes: &[u8]) -> Vec<u8> {
    let bits = alphabet.bit_width();
    let encoded = alphabet.encode(&[&[0; 4][..shift], bytes].concat());
    let inner = (shift * 8).div_ceil(bits)..(shift + bytes.len()) * 8 / bits;
    encoded.as_bytes().get(inner).unwrap_or_default().to_vec()
}
