//! The bundle's format, free of I/O. The last line signs every byte before it:
//!
//! ```text
//! paddock-bundle 1
//! key ed25519:<hex>
//! {"version":7,"audience":"laptops","expires":…,"rules":"…","revoke":{…}}
//! signature <hex>
//! ```

use std::collections::BTreeSet;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use paddock_base::text::hex;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::keys::{self, Pins};
use crate::error::Refusal;

pub const MAGIC: &str = "paddock-bundle ";
pub const MAX_BYTES: u64 = 1 << 20;
const FORMAT: u32 = 1;

/// What a bundle withdraws.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Revoked {
    /// Public keys that may sign no more bundles.
    pub keys: BTreeSet<String>,
    /// Proxy tokens, by name.
    pub tokens: BTreeSet<String>,
    /// Services, by name.
    pub services: BTreeSet<String>,
}

/// An unknown field could be a restriction, so it is refused and never skipped.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Content {
    pub version: u64,
    pub audience: String,
    pub expires: i64,
    pub rules: String,
    pub revoke: Revoked,
}

impl Content {
    pub fn signed_by(&self, key: &SigningKey) -> String {
        let signed = format!("{MAGIC}{FORMAT}\nkey {}\n{}\n", keys::public_text(key), json!(self));
        let signature = hex(&key.sign(signed.as_bytes()).to_bytes());
        format!("{signed}signature {signature}\n")
    }
}

/// A bundle that a pinned key has signed for this machine's audience.
pub struct Verified {
    pub key: String,
    pub signature: String,
    pub content: Content,
}

impl Verified {
    pub fn new(bytes: &[u8], pins: &Pins) -> Result<Self, Refusal> {
        let text = str::from_utf8(bytes).map_err(|_| Refusal::Malformed)?;
        let (format, rest) = line(text, MAGIC)?;
        let format = format.parse().map_err(|_| Refusal::Malformed)?;
        if format != FORMAT {
            return Err(Refusal::Format(format));
        }
        let (key, rest) = line(rest, "key ")?;
        let (json, last_line) = line(rest, "")?;
        let (signature, "") = line(last_line, "signature ")? else {
            return Err(Refusal::Malformed);
        };
        let key_bytes = keys::parse_public(key).ok_or(Refusal::Malformed)?;
        let signature_bytes = keys::unhex(signature).ok_or(Refusal::Malformed)?;

        if !pins.has_key(key) {
            return Err(Refusal::UnknownKey(key.into()));
        }
        let signed = &bytes[..bytes.len() - last_line.len()];
        VerifyingKey::from_bytes(&key_bytes)
            .and_then(|key| key.verify_strict(signed, &Signature::from_bytes(&signature_bytes)))
            .map_err(|_| Refusal::Tampered)?;

        // The JSON parser sees only what a pinned key has signed.
        let content: Content = serde_json::from_str(json).map_err(|_| Refusal::Malformed)?;
        if content.audience != pins.audience {
            return Err(Refusal::Audience(content.audience));
        }
        if content.revoke.keys.contains(key) {
            return Err(Refusal::RevokedKey(key.into()));
        }
        Ok(Self { key: key.into(), signature: signature.into(), content })
    }
}

/// Splits off a whole line that starts with `label`, and returns its value and the rest.
fn line<'a>(text: &'a str, label: &str) -> Result<(&'a str, &'a str), Refusal> {
    text.strip_prefix(label).and_then(|text| text.split_once('\n')).ok_or(Refusal::Malformed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_counts() {
        let key = SigningKey::from_bytes(&[7; 32]);
        let pins = Pins { url: "", keys: &[keys::public_text(&key)], audience: "a" };
        let rules = "x = 1\n".into();
        let revoke = Revoked::default();
        let content = Content { version: 1, audience: "a".into(), expires: 5, rules, revoke };
        let good = content.signed_by(&key).into_bytes();
        assert!(Verified::new(&good, &pins).is_ok());
        assert!(Verified::new(&[&good[..], b"\n"].concat(), &pins).is_err());
        for index in 0..good.len() {
            let mut changed = good.clone();
            changed[index] ^= 1;
            assert!(Verified::new(&changed, &pins).is_err(), "changed at {index}");
            assert!(Verified::new(&good[..index], &pins).is_err(), "cut at {index}");
        }
    }
}
