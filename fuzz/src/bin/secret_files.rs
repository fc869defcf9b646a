//! dotenv, INI, JSON, YAML, netrc and PEM files: the masked copy holds no token.
#![no_main]

use paddock_fuzz::{TOKEN, knows_token, texts};
use paddock_secrets::{mask_file, values_in_file};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [before, after] = texts(data);
    let content = format!("{before} {TOKEN} {after}");
    assert!(knows_token(data) || !mask_file(&content).contains(TOKEN));
    values_in_file(content.as_bytes());
    mask_file(&before);
    values_in_file(before.as_bytes());
});
