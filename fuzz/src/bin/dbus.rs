//! The handshake and the messages of D-Bus.
#![no_main]

use paddock_fuzz::socket_with;
use paddock_relays::dbus::fuzzing;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (client, _far) = socket_with(data);
    let (bus, _far) = socket_with(b"DATA\r\nOK 1\r\nAGREE_UNIX_FD\r\n");
    fuzzing::handshake(&client, &bus);
    fuzzing::messages(&client);
    fuzzing::messages(&socket_with(data).0);
});
