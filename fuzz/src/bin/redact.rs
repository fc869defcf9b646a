//! The scanner and the redactor: a token is hidden whatever stands around it.
#![no_main]

use paddock_fuzz::{TOKEN, knows_token, texts};
use paddock_secrets::{is_secret_variable, redact, redact_args, scan};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    assert!(scan(data).is_sorted_by_key(|found| found.range.start));
    let [before, after] = texts(data);
    is_secret_variable(&before, &after);
    let text = format!("{before} {TOKEN} {after}");
    assert!(scan(text.as_bytes()).all(|found| text.get(found.range).is_some()));
    let mut args: Vec<_> = text.split(' ').map(String::from).collect();
    redact_args(&mut args);
    args.push(redact(&text).into_owned());
    assert!(knows_token(data) || !args.iter().any(|text| text.contains(TOKEN)));
});
