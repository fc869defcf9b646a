use std::borrow::Cow;

use data_encoding::{BASE64, BASE64URL};
use paddock_secrets::StreamScrubber;

use crate::Random;

const SECRET: &str = "open/sesame+\"now\"?>";

fn scrub(scrubber: &mut StreamScrubber, text: &str, mut size: impl FnMut() -> usize) -> String {
    let (mut out, mut rest) = (Vec::new(), text.as_bytes());
    while !rest.is_empty() {
        let (chunk, tail) = rest.split_at(size().min(rest.len()));
        out.extend_from_slice(&scrubber.push(chunk));
        rest = tail;
    }
    out.extend(scrubber.finish());
    String::from_utf8(out).expect("text")
}

#[test]
fn every_spelling_is_replaced_at_every_chunk_size() {
    let mut scrubber = StreamScrubber::new([(SECRET, "gone")]);
    for spelling in [
        SECRET,
        "open%2Fsesame%2B%22now%22%3F%3E",
        "open%2fsesame%2b%22now%22%3f%3e",
        r#"open\/sesame+\"now\"?>"#,
        r#"open/sesame+\"now\"?\u003e"#,
    ] {
        for size in 1..40 {
            assert_eq!(
                scrub(&mut scrubber, &format!("a {spelling} b"), || size),
                format!("a {:*<1$} b", "gone", spelling.len())
            );
        }
    }
    for (alphabet, before) in [BASE64, BASE64URL]
        .iter()
        .flat_map(|alphabet| ["", "u", "u:"].map(|before| (alphabet, before)))
    {
        let clean =
            scrub(&mut scrubber, &alphabet.encode(format!("{before}{SECRET}!").as_bytes()), || 5);
        assert!(
            String::from_utf8_lossy(&alphabet.decode(clean.as_bytes()).unwrap())
                .contains("ne********"),
            "{clean}"
        );
    }
}

#[test]
fn clean_chunks_are_neither_copied_nor_delayed() {
    let mut scrubber = StreamScrubber::new([(SECRET, "gone"), ("", "")]);
    assert!(matches!(scrubber.push(b"data: open\n\n"), Cow::Borrowed(b"data: open\n\n")));
    assert!(matches!(scrubber.push(b"an open/"), Cow::Borrowed(b"an ")));
    assert_eq!(*scrubber.push(b"shut\n"), *b"open/shut\n");
}

#[test]
fn overlapping_secrets_never_survive_any_chunking() {
    let secrets = ["abab", "ababcc", "cab"];
    let (mut scrubber, mut random) =
        (StreamScrubber::new(secrets.map(|secret| (secret, ""))), Random(6));
    for _ in 0..3_000 {
        let text = random.text(&["a", "b", "c", "ab", "cc", " "], 20);
        let mut expected = text.clone();
        for (at, secret) in (0..text.len()).flat_map(|at| secrets.map(|secret| (at, secret))) {
            if text[at..].starts_with(secret) {
                expected.replace_range(at..at + secret.len(), &"*".repeat(secret.len()));
            }
        }
        assert_eq!(scrub(&mut scrubber, &text, || random.below(6)), expected, "{text}");
    }
}
