//! A real credential, the placeholder that a session holds for it, and the swap between them.

use std::sync::Arc;

use data_encoding::BASE64;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use paddock_secrets::StreamScrubber;
use secrecy::{ExposeSecret, SecretString};

use crate::account::sensitive;

/// A shorter key, such as the dummy `test`, would be found all over ordinary replies.
pub(crate) const SHORTEST_SCRUBBED: usize = 8;
/// The headers in which clients usually put credentials.
const HEADERS: [&str; 9] = [
    "authorization",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "private-token",
    "job-token",
    "deploy-token",
    "x-auth-token",
    "x-nuget-apikey",
];
const QUERY_KEYS: [&str; 5] = ["key", "api_key", "access_token", "private_token", "token"];

/// One of the user's credentials. It has no `Debug`.
pub struct Credential {
    /// What the user calls it.
    pub name: String,
    pub(crate) placeholder: String,
    secret: SecretString,
    /// How it is sent.
    pub usage: Usage,
    pub(crate) scrubber: StreamScrubber,
}

/// How a credential is sent, and what follows from that.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Usage {
    /// For a service: its name, and the header that always carries the credential.
    pub service: Option<(String, String)>,
    /// Whether a request for inference that carries it counts as a model call.
    pub is_model_key: bool,
    /// Whether its host takes no other credential, and has its replies scrubbed even without it.
    pub is_exclusive: bool,
    /// Whether only a project's file ties it to its host.
    pub needs_consent: bool,
    /// Whether it is the key to the agent's own model, by the user's settings for that agent.
    pub is_agents_key: bool,
    /// Whether it is part of the agent's login, which is there for the agent to act with.
    pub is_login: bool,
    /// A header or query parameter that carries it, besides the usual ones.
    pub carrier: Option<String>,
    /// If it is part of the path, what comes before it there.
    pub path_before: Option<String>,
}

/// What a request's credentials turned out to be.
#[derive(Default)]
pub(crate) struct Presented<'a> {
    /// The one of ours that it will carry.
    pub used: Option<&'a Arc<Credential>>,
    /// A value that is none of ours.
    pub other: Vec<String>,
}

impl Credential {
    /// `name` is what the user calls it.
    pub fn new(name: String, placeholder: String, secret: SecretString, usage: Usage) -> Self {
        let pair = Some((secret.expose_secret(), &placeholder));
        let scrubber =
            StreamScrubber::new(pair.filter(|(secret, _)| secret.len() >= SHORTEST_SCRUBBED));
        Self { name, placeholder, secret, usage, scrubber }
    }

    pub(crate) fn exposed(&self) -> &str {
        self.secret.expose_secret()
    }

    pub(crate) fn belongs_to(&self, service: Option<&str>) -> bool {
        self.usage.service.as_ref().map(|(name, _)| name.as_str()) == service
    }

    fn header(&self) -> Option<(&str, &str)> {
        self.usage
            .service
            .as_ref()?
            .1
            .split_once(':')
            .map(|(name, value)| (name.trim(), value.trim()))
    }

    pub(crate) fn fits_a_header(&self) -> bool {
        let is_valid =
            |text: &str| !text.bytes().any(|byte| byte.is_ascii_control() && byte != b'\t');
        is_valid(self.secret.expose_secret())
            && self.header().is_none_or(|(name, _)| HeaderName::try_from(name).is_ok())
    }

    /// Puts the real credential where the placeholder is, or where its service wants it.
    pub(crate) fn inject(
        &self,
        headers: &mut HeaderMap,
        target: &mut String,
        is_git: bool,
    ) -> Option<()> {
        let secret = self.secret.expose_secret();
        if let Some((name, template)) = self.header() {
            while let Some(name) =
                headers.keys().find(|name| HEADERS.contains(&name.as_str())).cloned()
            {
                headers.remove(name);
            }
            let (name, value) = match is_git {
                true => (header::AUTHORIZATION, basic(&format!("x-access-token:{secret}"))),
                false => (HeaderName::try_from(name).ok()?, template.replace("{}", secret)),
            };
            headers.insert(name, sensitive(value)?);
            return Some(());
        }
        for (_, value) in
            headers.iter_mut().filter(|(name, _)| self.is_carried_by(&HEADERS, name.as_str()))
        {
            let (text, is_basic) = decoded(value);
            if self.is_in(&text) {
                let text = text.replacen(&self.placeholder, secret, 1);
                *value = sensitive(if is_basic { basic(&text) } else { text })?;
            }
        }
        if let Some((path, query)) =
            target.split_once('?').filter(|(_, query)| query.contains(&self.placeholder))
        {
            let swap = |pair: &str| match pair.split_once('=') {
                Some((key, value))
                    if value == self.placeholder && self.is_carried_by(&QUERY_KEYS, key) =>
                {
                    format!("{key}={}", percent_encoding::utf8_percent_encode(secret, ESCAPED))
                }
                _ => pair.to_owned(),
            };
            *target =
                format!("{path}?{}", query.split('&').map(swap).collect::<Vec<_>>().join("&"));
        }
        Some(())
    }

    /// Puts the real credential where the placeholder is in the path, if it belongs there.
    pub(crate) fn inject_in_path(&self, target: &mut String) {
        if self.is_in_path(target) {
            *target = target.replacen(&self.placeholder, self.secret.expose_secret(), 1);
        }
    }

    /// Anywhere else in a path, the server could take it for a name, and publish it.
    fn is_in_path(&self, target: &str) -> bool {
        let rest = self
            .usage
            .path_before
            .as_ref()
            .and_then(|before| target.strip_prefix(before)?.strip_prefix(&self.placeholder));
        rest.is_some_and(|rest| {
            (rest.is_empty() || rest.starts_with(['/', '?'])) && !rest.contains("..")
        })
    }

    /// Whether a request names the placeholder anywhere in its head.
    pub(crate) fn is_named(&self, headers: &HeaderMap, target: &str) -> bool {
        target.contains(&self.placeholder)
            || headers.values().any(|value| decoded(value).0.contains(&self.placeholder))
    }

    fn is_carried_by(&self, usual: &[&str], name: &str) -> bool {
        usual.contains(&name)
            || self.usage.carrier.as_ref().is_some_and(|carrier| carrier.eq_ignore_ascii_case(name))
    }

    /// Whether a value is the placeholder alone, after a scheme, or as one half of a login.
    pub(crate) fn is_in(&self, value: &str) -> bool {
        let (front, last) = value.rsplit_once([' ', ':', '=']).unwrap_or(("", value));
        let is_plain = |other: &str| {
            !other.contains([' ', ',']) && paddock_secrets::scan(other.as_bytes()).next().is_none()
        };
        last == self.placeholder && is_plain(front)
            || front == self.placeholder && matches!(last, "" | "x-oauth-basic")
    }
}

const ESCAPED: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// Whether a header is one by which clients sign in.
pub(crate) fn signs_in(name: &HeaderName) -> bool {
    HEADERS.contains(&name.as_str()) || name == "x-amz-security-token" || name == header::COOKIE
}

/// The last word of each header by which a client signs in.
pub(crate) fn tokens_in(headers: &HeaderMap) -> impl Iterator<Item = String> {
    let values = headers.iter().filter(|(name, _)| HEADERS.contains(&name.as_str()));
    values.filter_map(|(_, value)| decoded(value).0.rsplit([' ', ':']).next().map(String::from))
}

/// Sorts the credentials in a request into ours and others.
pub(crate) fn presented<'a>(
    ours: &[&'a Arc<Credential>],
    headers: &HeaderMap,
    target: &str,
) -> Presented<'a> {
    let is_custom = |name: &str| {
        let of_service = |credential: &&Arc<Credential>| {
            credential.header().is_some_and(|(header, _)| header.eq_ignore_ascii_case(name))
        };
        ours.iter().any(|credential| of_service(credential) || credential.is_carried_by(&[], name))
    };
    let in_headers = headers
        .iter()
        .filter(|(name, _)| HEADERS.contains(&name.as_str()) || is_custom(name.as_str()));
    let pairs = target
        .split_once('?')
        .into_iter()
        .flat_map(|(_, query)| query.split('&'))
        .filter_map(|pair| pair.split_once('='));
    // `key` and `token` also name page cursors and such, so only a vendor's token counts there.
    let in_query = pairs.filter(|(key, value)| {
        let key = percent_encoding::percent_decode_str(key).decode_utf8_lossy();
        let is_token = || {
            ours.iter().any(|credential| credential.placeholder == *value)
                || paddock_secrets::scan(value.as_bytes()).next().is_some()
        };
        QUERY_KEYS.contains(&&*key) && (key.contains('_') || is_token())
            || ours.iter().any(|credential| {
                credential.is_carried_by(&[], &key) && credential.placeholder == *value
            })
    });
    let mut found = Presented {
        used: ours.iter().find(|credential| credential.usage.service.is_some()).copied(),
        other: Vec::new(),
    };
    for value in in_headers
        .map(|(_, value)| decoded(value).0)
        .chain(in_query.map(|(_, value)| value.to_owned()))
    {
        match ours.iter().find(|credential| credential.is_in(&value)) {
            Some(credential) => found.used = found.used.or(Some(credential)),
            None if matches!(value.trim(), "" | "Bearer") => {}
            None => found.other.push(value),
        }
    }
    found.used = found
        .used
        .or_else(|| ours.iter().find(|credential| credential.is_in_path(target)).copied());
    found
}

/// A header's text, with Basic authentication unwrapped.
fn decoded(value: &HeaderValue) -> (String, bool) {
    let text = String::from_utf8_lossy(value.as_bytes());
    let login = text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    match login.and_then(|(_, encoded)| BASE64.decode(encoded.trim().as_bytes()).ok()) {
        Some(login) => (String::from_utf8_lossy(&login).into_owned(), true),
        None => (text.into_owned(), false),
    }
}

fn basic(login: &str) -> String {
    format!("Basic {}", BASE64.encode(login.as_bytes()))
}
