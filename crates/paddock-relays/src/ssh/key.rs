//! Public keys in the wire format.

use data_encoding::BASE64_NOPAD;
use sha2::{Digest, Sha256};

use super::wire::{self, Reader};

/// A certificate's type without its suffix, its key's type, and the number of fields in the key.
const CERTIFICATES: &[(&str, &str, usize)] = &[
    ("ssh-ed25519", "ssh-ed25519", 1),
    ("ssh-rsa", "ssh-rsa", 2),
    ("ecdsa-sha2-nistp256", "ecdsa-sha2-nistp256", 2),
    ("ecdsa-sha2-nistp384", "ecdsa-sha2-nistp384", 2),
    ("ecdsa-sha2-nistp521", "ecdsa-sha2-nistp521", 2),
    ("sk-ssh-ed25519", "sk-ssh-ed25519@openssh.com", 2),
    ("sk-ecdsa-sha2-nistp256", "sk-ecdsa-sha2-nistp256@openssh.com", 3),
];

/// The fingerprint as `ssh-keygen -l` prints it: `SHA256:…`. A certificate has that of its key.
pub fn fingerprint(key_blob: &[u8]) -> String {
    format!("SHA256:{}", BASE64_NOPAD.encode(&Sha256::digest(plain(key_blob))))
}

/// The key inside a certificate; anything else as it is.
pub(super) fn plain(blob: &[u8]) -> Vec<u8> {
    certified(Reader(blob)).unwrap_or_else(|| blob.into())
}

fn certified(mut reader: Reader) -> Option<Vec<u8>> {
    let kind = reader.string()?.strip_suffix(b"-cert-v01@openssh.com")?;
    let &(_, key_type, fields) = CERTIFICATES.iter().find(|row| row.0.as_bytes() == kind)?;
    let _nonce = reader.string()?;
    let mut key = wire::string(key_type.as_bytes());
    for _ in 0..fields {
        key.extend(wire::string(reader.string()?));
    }
    Some(key)
}
