//! Ed25519 keys: their text, their files, and the ones that a machine pins.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use ed25519_dalek::SigningKey;
use paddock_base::text::hex;
use rustix::rand::{GetRandomFlags, getrandom};

use crate::Config;
use crate::error::{Context, Error, Result};
use crate::files;

const FILE_HEADER: &str = "paddock-signing-key 1\n";
const PUBLIC_PREFIX: &str = "ed25519:";

/// Writes a new private key to `path`, which must not exist, and returns its public key.
pub fn keygen(path: &Path) -> Result<String> {
    let mut seed = [0; 32];
    // A read this short is always complete.
    rustix::io::retry_on_intr(|| getrandom(&mut seed[..], GetRandomFlags::empty()))
        .map_err(io::Error::from)
        .cannot("make a key for", path)?;
    let content = format!("{FILE_HEADER}{}\n", hex(&seed));
    match files::create(path, content.as_bytes(), files::PRIVATE) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Err(Error::input(path, "exists, and a key is never overwritten; choose another name"))
        }
        result => {
            result.cannot("create", path).map(|()| public_text(&SigningKey::from_bytes(&seed)))
        }
    }
}

pub fn read_private(path: &Path) -> Result<SigningKey> {
    let content = fs::read_to_string(path).cannot("read", path)?;
    let seed = content.trim_end().strip_prefix(FILE_HEADER).and_then(unhex);
    let seed =
        seed.ok_or_else(|| Error::input(path, "is not a key from `paddock policy keygen`"))?;
    Ok(SigningKey::from_bytes(&seed))
}

pub fn public_text(key: &SigningKey) -> String {
    format!("{PUBLIC_PREFIX}{}", hex(key.verifying_key().as_bytes()))
}

pub fn parse_public(text: &str) -> Option<[u8; 32]> {
    unhex(text.strip_prefix(PUBLIC_PREFIX)?)
}

/// The settings that say which bundles are this machine's, known to be complete.
pub struct Pins<'a> {
    pub url: &'a str,
    pub keys: &'a [String],
    pub audience: &'a str,
}

impl<'a> Pins<'a> {
    pub fn of(config: &'a Config) -> Result<Self> {
        let missing =
            |key| Error::Setting { key, problem: "is not set, and fleet policy needs it" };
        let url = config.url.as_deref().ok_or_else(|| missing("url"))?;
        let audience = config.audience.as_deref().ok_or_else(|| missing("audience"))?;
        if config.keys.is_empty() || config.keys.iter().any(|key| parse_public(key).is_none()) {
            let problem = "must list public keys as `paddock policy keygen` prints them";
            return Err(Error::Setting { key: "keys", problem });
        }
        Ok(Self { url, keys: &config.keys, audience })
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|pinned| pinned == key)
    }
}

/// Lower case only: keys are compared as text, so a revoked one must have no second spelling.
pub fn unhex<const N: usize>(text: &str) -> Option<[u8; N]> {
    let digit = |byte| match byte {
        b'0'..=b'9' => Some(byte - b'0'),
        b'a'..=b'f' => Some(byte - b'a' + 10),
        _ => None,
    };
    let (pairs, []) = text.as_bytes().as_chunks() else { return None };
    let bytes = pairs.iter().map(|&[high, low]| Some((digit(high)? << 4) | digit(low)?));
    bytes.collect::<Option<Vec<_>>>()?.try_into().ok()
}
