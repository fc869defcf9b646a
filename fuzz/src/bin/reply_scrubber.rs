//! The scrubber of replies: chunks come out as the whole does, as long as it was and without the secret.
#![no_main]

use paddock_fuzz::fields;
use paddock_secrets::StreamScrubber;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [secret, before, after] = fields(data);
    let stream = [before, secret, after].concat();
    let mut scrubber = StreamScrubber::new([(secret, "")]);
    let mut scrub = |size| {
        let mut clean = Vec::new();
        stream.chunks(size).for_each(|chunk| clean.extend_from_slice(&scrubber.push(chunk)));
        [clean, scrubber.finish()].concat()
    };
    let whole = scrub(usize::MAX);
    assert_eq!(scrub(1 + data.len() % 13), whole);
    assert_eq!(whole.len(), stream.len());
    // Replacements are stars, or base64 of stars, and could spell a secret that holds those.
    if !secret.is_empty() && !secret.iter().any(|byte| b"*Kioq".contains(byte)) {
        assert!(!whole.windows(secret.len()).any(|window| window == secret));
    }
});
