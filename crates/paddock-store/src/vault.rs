//! Credentials, in one age-encrypted file. The identity beside it is an ordinary age key, of the
//! hybrid X25519 and ML-KEM kind.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use age::pq::Identity;
use age::secrecy::zeroize::Zeroizing;
pub use age::secrecy::{ExposeSecret, SecretString};

use crate::error::{Context, Error, Result};
use crate::files::{self, Format};

/// Inside the encryption: a line of header, then each name and value after its length.
const FORMAT: Format = Format("vault", 1);

type Secrets = BTreeMap<String, SecretString>;

/// The vault of one state folder. Each call reads the file anew, and nothing stays in memory.
#[derive(Clone, Debug)]
pub struct Vault {
    path: PathBuf,
    identity_path: PathBuf,
}

impl Vault {
    /// Names the vault. The first [`Vault::set`] creates it.
    pub fn open(state_dir: &Path) -> Self {
        Self { path: state_dir.join("vault.age"), identity_path: state_dir.join("vault.key") }
    }

    /// Adds or replaces a secret. It is on disk when this returns.
    pub fn set(&self, name: &str, value: &SecretString) -> Result<()> {
        crate::check_name("a secret's name", name)?;
        self.update(|secrets| {
            secrets.insert(name.into(), value.clone());
            true
        })
        .map(drop)
    }

    /// The secret of that name.
    pub fn get(&self, name: &str) -> Result<Option<SecretString>> {
        Ok(self.read()?.remove(name))
    }

    /// Every secret, by its name.
    pub fn all(&self) -> Result<BTreeMap<String, SecretString>> {
        self.read()
    }

    /// The file that changes whenever a secret does.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The names of all secrets, sorted.
    pub fn list(&self) -> Result<Vec<String>> {
        Ok(self.read()?.into_keys().collect())
    }

    /// Removes a secret, and reports whether there was one.
    pub fn remove(&self, name: &str) -> Result<bool> {
        self.update(|secrets| secrets.remove(name).is_some())
    }

    /// Writes only after a successful read, so a damaged vault is never replaced.
    fn update(&self, change: impl FnOnce(&mut Secrets) -> bool) -> Result<bool> {
        files::with_lock(&self.path.with_extension("lock"), || {
            let mut secrets = self.read()?;
            if !change(&mut secrets) {
                return Ok(false);
            }
            let identity = self.identity()?.map_or_else(|| self.create_identity(), Ok)?;
            let sealed = age::encrypt(&identity.to_public(), &encode(&secrets))
                .map_err(|_| self.failure("encryption failed"))?;
            files::replace(&self.path, &sealed)?;
            Ok(true)
        })
    }

    fn read(&self) -> Result<Secrets> {
        let Some(sealed) = files::if_present(fs::read(&self.path)).cannot("read", &self.path)?
        else {
            return Ok(Secrets::new());
        };
        let identity = self.identity()?.ok_or_else(|| self.failure("vault.key is missing"))?;
        let plain = decrypt(&identity, &sealed)
            .ok_or_else(|| self.failure("it is damaged, or vault.key is another vault's"))?;
        decode(FORMAT.body(&self.path, &plain)?).ok_or_else(|| self.failure("it is malformed"))
    }

    fn identity(&self) -> Result<Option<Identity>> {
        let path = &self.identity_path;
        let text = files::if_present(fs::read_to_string(path)).cannot("read", path)?;
        let identity = text.map(|text| Zeroizing::new(text).trim().parse());
        identity.transpose().map_err(|_| self.failure("vault.key is damaged"))
    }

    fn create_identity(&self) -> Result<Identity> {
        let identity = Identity::generate();
        files::replace(&self.identity_path, identity.to_string().expose_secret().as_bytes())?;
        Ok(identity)
    }

    fn failure(&self, problem: &'static str) -> Error {
        Error::Vault { path: self.path.clone(), problem }
    }
}

/// Here and in `encode` the buffer is sized once: growing it would leave copies unwiped.
fn decrypt(identity: &Identity, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
    let mut plain = Zeroizing::new(Vec::with_capacity(sealed.len()));
    let identities = std::iter::once(identity as &dyn age::Identity);
    let mut reader = age::Decryptor::new_buffered(sealed).ok()?.decrypt(identities).ok()?;
    reader.read_to_end(&mut plain).ok()?;
    Some(plain)
}

fn encode(secrets: &Secrets) -> Zeroizing<Vec<u8>> {
    let texts = secrets.iter().flat_map(|(name, value)| [name.as_str(), value.expose_secret()]);
    let mut plain = Zeroizing::new(FORMAT.wrap(&[]));
    plain.reserve(texts.clone().map(|text| 8 + text.len()).sum());
    for text in texts {
        plain.extend((text.len() as u64).to_le_bytes());
        plain.extend(text.as_bytes());
    }
    plain
}

fn decode(mut body: &[u8]) -> Option<Secrets> {
    fn text<'a>(body: &mut &'a [u8]) -> Option<&'a str> {
        let length = u64::from_le_bytes(body.split_off(..8)?.try_into().ok()?);
        str::from_utf8(body.split_off(..usize::try_from(length).ok()?)?).ok()
    }
    let mut secrets = Secrets::new();
    while !body.is_empty() {
        secrets.insert(text(&mut body)?.into(), text(&mut body)?.into());
    }
    Some(secrets)
}
