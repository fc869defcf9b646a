//! A client's and an ssh-agent's bytes: no refused signature reaches the agent.
#![no_main]

use std::io::Read;

use paddock_fuzz::{fields, socket_with};

const SIGN_REQUEST: u8 = 13;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [(client, _far), (agent, mut heard)] = fields(data).map(socket_with);
    let _ = paddock_relays::ssh::relay(client, agent, &|_| Err("no".into()));
    let mut bytes = Vec::new();
    let _ = heard.read_to_end(&mut bytes);
    let mut rest = &bytes[..];
    while let Some((length, message)) = rest.split_first_chunk() {
        assert_ne!(message[0], SIGN_REQUEST);
        rest = &message[u32::from_be_bytes(*length) as usize..];
    }
});
