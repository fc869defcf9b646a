//! What the name of a variable, flag, header or key says about its value.

use crate::{looks, scan};

/// What may stand before the token in a header's value.
pub(crate) const SCHEMES: &str =
    "basic|bearer|token|bot|apikey|api-key|key|negotiate|ntlm|ssws|oauth";
/// Whether an environment variable should be withheld from a session.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    is_secret_pair(name, value)
        || scan(value.as_bytes()).next().is_some()
        || scan::url_passwords(value.as_bytes()).next().is_some()
}

/// Whether `name` makes `value` a secret, whatever its format.
pub fn is_secret_pair(name: &str, value: &str) -> bool {
    const SWITCHES: [&str; 11] =
        ["", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "null"];
    let is_setting = || {
        SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch)) || looks::like_path(value)
    };
    let is_count = || value.len() <= 7 && value.bytes().all(|byte| byte.is_ascii_digit());
    match meaning(name) {
        Meaning::Password => !is_setting(),
        Meaning::Credential => !is_setting() && !is_count(),
        Meaning::Ambiguous => looks::like_random(value),
        Meaning::Unknown | Meaning::Description => false,
    }
}

/// Whether any word of `text` speaks of a password, a token or a key, as in `--password-file`.
pub fn speaks_of_secrets(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| meaning(word) >= Meaning::Ambiguous)
}

/// What a name says, from least to most secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Meaning {
    /// The value is public, or says where or what something is: `TOKEN_FILE`, `CLIENT_ID`.
    Description,
    Unknown,
    /// Secret only if the value looks it: `SORT_KEY` against `STRIPE_KEY`.
    Ambiguous,
    /// Made by a machine, so never a small number: `API_TOKEN` against `MAX_TOKEN=4096`.
    Credential,
    Password,
}

/// Later words qualify earlier ones, as in English: a `TOKEN_FILE` is a file, a `FILE_TOKEN` a token.
pub(crate) fn meaning(name: &str) -> Meaning {
    let mut meaning = Meaning::Unknown;
    let mut is_public = false;
    let mut key_is_secret = false;
    let mut follows_extra = false;
    let pieces = name.as_bytes().split(|byte| !byte.is_ascii_alphabetic());
    let words = pieces.flat_map(|piece| {
        piece.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()))
    });
    for (index, word) in words.enumerate() {
        // Only the end of a long word matters, as in `PGPASSWORD`.
        let mut buffer = [0; 16];
        let word = &word[word.len().saturating_sub(buffer.len())..];
        let lower = &mut buffer[..word.len()];
        lower.copy_from_slice(word);
        lower.make_ascii_lowercase();
        let word = str::from_utf8(lower).unwrap_or_default();

        match word {
            "public" | "publishable" | "pub" | "gpg" | "pgp" | "trusted" => is_public = true,
            "header" if follows_extra => meaning = Meaning::Credential,
            _ if is_description(word) || word.strip_suffix('s').is_some_and(is_description) => {
                meaning = Meaning::Description
            }
            "key" if key_is_secret => meaning = meaning.max(Meaning::Credential),
            // Alone it is the working directory.
            "pwd" if index > 0 => meaning = Meaning::Password,
            // Alone and in lower case it is a pattern.
            "pat" if index > 0 || name.starts_with("PAT") => {
                meaning = meaning.max(Meaning::Credential)
            }
            _ => meaning = secrecy(word).map_or(meaning, |said| meaning.max(said)),
        }
        key_is_secret = makes_key_secret(word);
        follows_extra = word == "extra";
    }
    if is_public && meaning <= Meaning::Ambiguous { Meaning::Description } else { meaning }
}

fn secrecy(word: &str) -> Option<Meaning> {
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    match word {
        "askpass" | "bypass" | "compass" | "gopass" | "lastpass" | "multipass" | "oldpwd"
        | "pwd" => None,
        "pw" | "passcode" => Some(Meaning::Password),
        "authorization" | "bearer" | "cookie" | "credential" | "credentials" | "creds" | "dsn"
        | "extraheader" | "jwt" | "mnemonic" | "psk" | "secrets" => Some(Meaning::Credential),
        "auth" | "key" | "keys" | "pat" | "salt" | "session" | "sig" | "signature" | "tokens" => {
            Some(Meaning::Ambiguous)
        }
        _ if ends_in(&["pass", "password", "passwd", "passphrase", "pwd", "secret"]) => {
            Some(Meaning::Password)
        }
        _ if ends_in(&["token"]) || word.strip_suffix("key").is_some_and(makes_key_secret) => {
            Some(Meaning::Credential)
        }
        _ => None,
    }
}

#[rustfmt::skip]
fn makes_key_secret(word: &str) -> bool {
    matches!(
        word,
        "access" | "account" | "admin" | "api" | "app" | "auth" | "client" | "deploy"
            | "encryption" | "license" | "master" | "private" | "secret" | "service" | "signing"
    )
}

#[rustfmt::skip]
fn is_description(word: &str) -> bool {
    matches!(
        word,
        "address" | "algorithm" | "arn" | "backend" | "bucket" | "checksum" | "cmd" | "command"
            | "color" | "commit" | "count" | "date" | "digest" | "dir" | "directory" | "domain" | "email" | "enabled"
            | "driver" | "endpoint" | "engine" | "env" | "expiration" | "expires" | "expiry" | "fd" | "file"
            | "fingerprint" | "format" | "helper" | "host" | "id" | "label" | "length" | "lifetime"
            | "limit" | "method" | "mode" | "name" | "path" | "policy" | "port" | "prefix"
            | "pattern" | "prompt" | "provider" | "regex" | "region" | "sha" | "size" | "sock" | "socket" | "source" | "stdin"
            | "store" | "strategy" | "style" | "time" | "timeout" | "ttl" | "type" | "uri" | "url" | "user" | "username" | "version"
    )
}
