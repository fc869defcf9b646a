//! Watched values: each is found, also encoded, and masking one leaves JSON well formed.
#![no_main]

use data_encoding::{BASE32, BASE64, HEXUPPER};
use paddock_fuzz::{ENGINE, TOKEN, texts};
use paddock_policy::{State, mask};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [value, before, after] = texts(data);
    let mut state = State::default();
    state.secrets.insert("own", &value);
    let text = format!("{before}{value}{after}");
    assert!(value.is_empty() || state.secrets.find(text.as_bytes()).next().is_some());
    state.secrets.redact(&text);

    let mut body = serde_json::to_vec(&text).unwrap();
    mask(&mut body, &state, ENGINE.settings());
    serde_json::from_slice::<String>(&body).unwrap();

    state.canaries.insert("planted", TOKEN);
    let encoded = [BASE32, BASE64, HEXUPPER][data.len() % 3]
        .encode([&before, TOKEN, &after].concat().as_bytes());
    assert!(state.canaries.find(encoded.as_bytes()).next().is_some());
});
