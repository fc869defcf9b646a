//! Configuration of any syntax: no token comes through, and what is written back is as it was.
#![no_main]

use std::path::Path;

use paddock_fuzz::{TOKEN, fields, knows_token};
use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};
use paddock_services::registries;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [name, before, after] = fields(data);
    let name = String::from_utf8_lossy(name);
    let content = [before, b" ", TOKEN.as_bytes(), b" ", after].concat();
    let mut known = Watchlist::default();
    known.insert("KEY", "two-words-9");
    for syntax in [Syntax::of(Path::new(&*name)), Syntax::Arguments] {
        for evidence in [Evidence::Name, Evidence::Value] {
            let scrubber = Scrubber { syntax, evidence, known: &known };
            let placeholder = |start: usize| format!("\u{1F40E}{start}\u{1F40E}");
            let Ok(scrubbed) =
                scrubber.scrub(&content, |secret| Some(placeholder(secret.span.start)))
            else {
                assert!(content.contains(&0));
                continue;
            };
            let inside = String::from_utf8_lossy(&scrubbed.content);
            assert!(knows_token(data) || !inside.contains(TOKEN));
            if !data.contains(&0xf0) && !data.windows(3).any(|bytes| bytes == b"8J+") {
                let restored = scrubber.restore(&content, &scrubbed.content, &scrubbed.swaps);
                assert!(
                    restored.content == content
                        && restored.moved.is_none()
                        && restored.lost.is_none()
                );
            }
            scrubber.restore(&content, after, &scrubbed.swaps);
            scrubber.references(&content);
        }
    }
    let text = String::from_utf8_lossy(before);
    registries::configured([(Path::new(&*name), &*text)], [(&*name, &*text)]);
});
