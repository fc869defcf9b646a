//! The cryptography of the chain, free of I/O.
//!
//! The hash needs no key, so anyone who has the rows can check them against a signed head. Each
//! row stores a keyed seal of its hash, so whoever recomputes the chain without the key is
//! still caught at the first row they changed.

use ed25519_dalek::SigningKey;
use hmac::{Hmac, KeyInit, Mac};
use rusqlite::types::ValueRef;
use sha2::{Digest, Sha256};

pub type Seal = [u8; 16];

/// A place in the chain, and the hash of everything up to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    pub position: i64,
    pub hash: [u8; 32],
}

impl Link {
    /// The link after a row. Tags and lengths keep different rows from having the same bytes.
    /// `scratch` is only a buffer: hashing in one piece is much faster.
    pub fn next(&self, fields: &[ValueRef<'_>], scratch: &mut Vec<u8>) -> Self {
        scratch.clear();
        scratch.extend_from_slice(&self.hash);
        for field in fields {
            let (tag, number, bytes): (u8, u64, &[u8]) = match *field {
                ValueRef::Null => (0, 0, &[]),
                ValueRef::Integer(integer) => (1, integer.cast_unsigned(), &[]),
                ValueRef::Real(real) => (2, real.to_bits(), &[]),
                ValueRef::Text(text) => (3, text.len() as u64, text),
                ValueRef::Blob(blob) => (4, blob.len() as u64, blob),
            };
            scratch.push(tag);
            scratch.extend_from_slice(&number.to_le_bytes());
            scratch.extend_from_slice(bytes);
        }
        Self { position: self.position + 1, hash: Sha256::digest(&scratch).into() }
    }
}

/// The secret of one log: half for seals, half for signatures.
pub struct Key {
    mac: Hmac<Sha256>,
    seed: [u8; 32],
}

impl Key {
    pub const LENGTH: usize = 64;

    pub fn new(bytes: &[u8]) -> Option<Self> {
        let (mac, seed) = bytes.split_at_checked(32)?;
        Some(Self { mac: Hmac::new_from_slice(mac).ok()?, seed: seed.try_into().ok()? })
    }

    /// The purpose keeps one seal from passing as another, such as a row's as the head's.
    pub fn seal(&self, purpose: &str, parts: &[&[u8]]) -> Seal {
        let mut mac = self.mac.clone().chain_update(purpose).chain_update([0]);
        parts.iter().for_each(|part| mac.update(part));
        let tag = mac.finalize().into_bytes();
        std::array::from_fn(|index| tag[index])
    }

    pub fn seal_link(&self, purpose: &str, link: &Link) -> Seal {
        self.seal(purpose, &[&link.position.to_le_bytes(), &link.hash])
    }

    pub fn seal_row(&self, link: &Link) -> Seal {
        self.seal_link("row", link)
    }

    pub fn signing_key(&self) -> SigningKey {
        SigningKey::from_bytes(&self.seed)
    }
}
