//! AWS's Signature Version 4: reading what a client has signed, and signing that with other keys.

use std::time::SystemTime;

use data_encoding::HEXLOWER;
use http::request::Parts;
use http::{HeaderMap, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use ring::{digest, hmac};
use secrecy::ExposeSecret;
use time::OffsetDateTime;

use super::{AwsKeys, sensitive};

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const CONTENT_HASH: &str = "x-amz-content-sha256";
const SESSION_TOKEN: &str = "x-amz-security-token";
const UNSIGNED: &str = "UNSIGNED-PAYLOAD";
const SIGNED_CHUNKS: &str = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD";
/// What a presigned URL holds in place of the headers.
const IN_QUERY: [&str; 7] = [
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-SignedHeaders",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
];
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What a client's signature says of itself.
pub struct Claim {
    pub key_id: String,
    pub service: String,
    pub is_presigned: bool,
    /// The other algorithm's scope has none.
    region: Option<String>,
    signed_headers: String,
}

/// Makes the signatures of one request, each of which covers the one before.
pub struct Signer {
    key: hmac::Key,
    time: String,
    scope: String,
    pub latest: String,
}

impl Claim {
    pub fn of(authorization: Option<&str>, target: &str) -> Option<Self> {
        let is_presigned = authorization.is_none();
        let field = |name: &str| match authorization {
            Some(header) => {
                let mut fields = header.strip_prefix("AWS4-")?.split([' ', ',']);
                fields
                    .find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
                    .map(String::from)
            }
            None => {
                let mut pairs = target.split_once('?')?.1.split('&');
                let value = pairs.find_map(|pair| {
                    pair.strip_prefix("X-Amz-")?.strip_prefix(name)?.strip_prefix('=')
                });
                Some(percent_decode_str(value?).decode_utf8().ok()?.into_owned())
            }
        };
        let credential = field("Credential")?;
        let (key_id, region, service) = match credential.split('/').collect::<Vec<_>>()[..] {
            [key_id, _, region, service, "aws4_request"] => (key_id, Some(region), service),
            [key_id, _, service, "aws4_request"] => (key_id, None, service),
            _ => return None,
        };
        let is_word = |word: &str| {
            word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        (is_word(service) && region.is_none_or(is_word)).then_some(())?;
        Some(Self {
            key_id: key_id.into(),
            service: service.into(),
            is_presigned,
            region: region.map(String::from),
            signed_headers: field("SignedHeaders")?.to_ascii_lowercase(),
        })
    }

    pub fn is_s3(&self) -> bool {
        matches!(self.service.as_str(), "s3" | "s3express" | "s3-object-lambda" | "s3-outposts")
    }

    /// Fails if the request cannot be signed anew.
    pub fn check(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        if self.region.is_none() {
            return Err(
                "A request for several regions (SigV4a) cannot be signed. Name one region.",
            );
        }
        if self.stated_hash(headers).is_some_and(|hash| hash.ends_with("-EVENTS")) {
            return Err("A stream of signed events cannot be signed anew.");
        }
        Ok(())
    }

    /// What the signature has for its body, if that is known without reading the body.
    pub fn stated_hash<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        let stated = headers.get(CONTENT_HASH).and_then(|value| value.to_str().ok());
        stated.or(self.is_presigned.then_some(UNSIGNED))
    }

    /// Signs the same parts of the request. `body_hash` is that of a body which was read whole.
    pub fn sign(
        &self,
        keys: &AwsKeys,
        head: &mut Parts,
        target: &mut String,
        body_hash: Option<String>,
        now: SystemTime,
    ) -> Option<Signer> {
        if self.is_presigned {
            *target = without_signature(target);
        }
        let headers = &mut head.headers;
        let stated = self.stated_hash(headers).map(String::from);
        // Secrets may have been masked in a body for a model, since the client hashed it.
        let is_kept = |stated: &String| self.is_s3() || stated.len() != 64;
        let hash = stated.clone().filter(is_kept).or(body_hash).or(stated.clone())?;
        if stated.is_some() {
            headers.insert(CONTENT_HASH, hash.parse().ok()?);
        }
        let mut signer = Signer::new(keys, self.region.as_ref()?, &self.service, now);
        headers.insert("x-amz-date", signer.time.parse().ok()?);
        headers.remove(SESSION_TOKEN);
        if let Some(token) = &keys.token {
            headers.insert(SESSION_TOKEN, sensitive(token.expose_secret().into())?);
        }

        let added = ["host", "x-amz-date", CONTENT_HASH, SESSION_TOKEN];
        let mut names: Vec<_> = self.signed_headers.split(';').chain(added).collect();
        // These belong to one hop, and may yet change.
        names.retain(|name| {
            headers.contains_key(*name) && !matches!(*name, "connection" | "transfer-encoding")
        });
        names.sort_unstable();
        names.dedup();
        let listed = names.join(";");
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut canonical =
            format!("{}\n{}\n{}\n", head.method, self.canonical_path(path), canonical_query(query))
                .into_bytes();
        for name in names {
            canonical.extend(canonical_header(name, headers));
        }
        canonical.extend(format!("\n{listed}\n{hash}").as_bytes());
        signer.sign(ALGORITHM, &self::hash(&canonical));
        let authorization = format!(
            "{ALGORITHM} Credential={}/{}, SignedHeaders={listed}, Signature={}",
            keys.id, signer.scope, signer.latest
        );
        headers.insert(header::AUTHORIZATION, sensitive(authorization)?);
        Some(signer)
    }

    /// S3 takes a path for a key, as it is. Other services tidy it, and escape it a second time.
    fn canonical_path(&self, path: &str) -> String {
        if self.is_s3() {
            return path.split('/').map(respelled).collect::<Vec<_>>().join("/");
        }
        let mut segments = Vec::new();
        for segment in path.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(percent_encode(segment.as_bytes(), ESCAPED).to_string()),
            }
        }
        let ending = if path.ends_with('/') && !segments.is_empty() { "/" } else { "" };
        format!("/{}{ending}", segments.join("/"))
    }
}

impl Signer {
    fn new(keys: &AwsKeys, region: &str, service: &str, now: SystemTime) -> Self {
        let now = OffsetDateTime::from(now);
        let date = format!("{:04}{:02}{:02}", now.year(), u8::from(now.month()), now.day());
        let time = format!("{date}T{:02}{:02}{:02}Z", now.hour(), now.minute(), now.second());
        let scope = [&date, region, service, "aws4_request"];
        let secret = format!("AWS4{}", keys.secret.expose_secret());
        let mut key = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
        for part in scope {
            key = hmac::Key::new(hmac::HMAC_SHA256, hmac::sign(&key, part.as_bytes()).as_ref());
        }
        Self { key, time, scope: scope.join("/"), latest: String::new() }
    }

    pub fn sign_chunk(&mut self, data: &[u8]) {
        let text = format!("{}\n{}\n{}", self.latest, hash(b""), hash(data));
        self.sign("AWS4-HMAC-SHA256-PAYLOAD", &text);
    }

    /// `lines` each end in a line feed alone.
    pub fn sign_trailer(&mut self, lines: &[u8]) {
        self.sign("AWS4-HMAC-SHA256-TRAILER", &format!("{}\n{}", self.latest, hash(lines)));
    }

    fn sign(&mut self, kind: &str, text: &str) {
        let whole = format!("{kind}\n{}\n{}\n{text}", self.time, self.scope);
        self.latest = HEXLOWER.encode(hmac::sign(&self.key, whole.as_bytes()).as_ref());
    }
}

pub fn has_signed_chunks(headers: &HeaderMap) -> bool {
    headers
        .get(CONTENT_HASH)
        .is_some_and(|hash| hash.as_bytes().starts_with(SIGNED_CHUNKS.as_bytes()))
}

pub fn hash(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest::digest(&digest::SHA256, bytes).as_ref())
}

fn without_signature(target: &str) -> String {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let is_kept = |pair: &&str| !IN_QUERY.contains(&pair.split('=').next().unwrap_or(pair));
    let kept: Vec<_> = query.split('&').filter(is_kept).collect();
    if kept.is_empty() { path.into() } else { format!("{path}?{}", kept.join("&")) }
}

fn canonical_query(query: &str) -> String {
    let pairs = query.split('&').filter(|pair| !pair.is_empty());
    let mut pairs: Vec<_> = pairs
        .map(|pair| pair.split_once('=').unwrap_or((pair, "")))
        .map(|(key, value)| [key, value].map(|text| respelled(&text.replace('+', " "))))
        .collect();
    pairs.sort_unstable();
    pairs.iter().map(|pair| pair.join("=")).collect::<Vec<_>>().join("&")
}

fn canonical_header(name: &str, headers: &HeaderMap) -> Vec<u8> {
    let tidy = |value: &http::HeaderValue| {
        let words = value.as_bytes().split(u8::is_ascii_whitespace);
        words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(&b' ')
    };
    let values: Vec<_> = headers.get_all(name).iter().map(tidy).collect();
    [name.as_bytes(), b":", &values.join(&b','), b"\n"].concat()
}

fn respelled(text: &str) -> String {
    percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), ESCAPED).to_string()
}
