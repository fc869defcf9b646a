//! Entries for the fuzz targets, which need no server.

use ed25519_dalek::SigningKey;

use crate::otlp::protobuf::{Message, field};
use crate::policy::bundle::{Content, Verified};
use crate::policy::keys::{Pins, public_text};

/// No input may verify. If it is a bundle's JSON line, it must once it is signed.
pub fn bundle(bytes: &[u8]) {
    let key = SigningKey::from_bytes(&[7; 32]);
    let pins = Pins { url: "", keys: &[public_text(&key)], audience: "a" };
    assert!(Verified::new(bytes, &pins).is_err());
    let Ok(content) = serde_json::from_slice::<Content>(bytes) else { return };
    if content.audience == "a" && !content.revoke.keys.contains(&pins.keys[0]) {
        let verified = Verified::new(content.signed_by(&key).as_bytes(), &pins);
        assert!(verified.is_ok_and(|bundle| bundle.content.rules == content.rules));
    }
}

/// Reads `bytes` as a message, and reads back a message that holds them.
pub fn protobuf(bytes: &[u8]) {
    let number = field(bytes, 1).map_or(0, |first| first.number);
    let text = String::from_utf8_lossy(bytes);
    let message = Message::new().fixed64(3, number).varint(1, number).text(2, &text);
    assert_eq!(field(message.bytes(), 1).map(|found| found.number), Some(number));
    assert_eq!(field(message.bytes(), 2).map(|found| found.bytes), Some(text.as_bytes()));
}
