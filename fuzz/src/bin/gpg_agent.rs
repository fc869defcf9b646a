//! A client's and a gpg-agent's lines: only an allowed use of a key reaches the agent.
#![no_main]

use std::io::Read;

use paddock_fuzz::{fields, socket_with};
use paddock_relays::gpg::{Operation, relay};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [(client, _far), (agent, mut heard)] = fields(data).map(socket_with);
    let _ = relay(client, agent, &|usage| match usage.operation {
        Operation::Sign => Err("no".into()),
        Operation::Decrypt => Ok(()),
    });
    let mut bytes = Vec::new();
    let _ = heard.read_to_end(&mut bytes);
    for line in bytes.to_ascii_uppercase().split(|&byte| byte == b'\n') {
        assert!(!line.trim_ascii().starts_with(b"PKSIGN"));
    }
});
