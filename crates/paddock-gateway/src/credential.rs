//! A real credential, the placeholder that a session holds for it, and the swap between them.

use data_encoding::BASE64;
use http::{HeaderMap, HeaderName, HeaderValue, header};
use paddock_services::scrub::Scrubber;
use secrecy::{ExposeSecret, SecretString};

/// Where clients put credentials. A placeholder is swapped nowhere else, and no other may appear here.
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
    placeholder: String,
    secret: SecretString,
    /// For a service: its name, and the header that always carries the credential.
    service: Option<(String, String)>,
    pub(crate) scrubber: Scrubber,
}

/// What a request's credentials turned out to be.
#[derive(Default)]
pub(crate) struct Presented<'a> {
    /// The one of ours that it will carry.
    pub used: Option<&'a Credential>,
    /// A value that is none of ours.
    pub other: Vec<String>,
}

impl Credential {
    /// `service` is a service's name and its header template, if the credential is one's.
    pub fn new(
        name: String,
        placeholder: String,
        secret: SecretString,
        service: Option<(String, String)>,
    ) -> Self {
        // A dummy key like `test` would be found all over ordinary replies.
        let scrubber = Scrubber::new(
            Some((secret.expose_secret(), &placeholder)).filter(|(secret, _)| secret.len() >= 8),
        );
        Self { name, placeholder, secret, service, scrubber }
    }

    pub(crate) fn belongs_to(&self, service: Option<&str>) -> bool {
        self.service.as_ref().map(|(name, _)| name.as_str()) == service
    }

    fn header(&self) -> Option<(&str, &str)> {
        self.service.as_ref()?.1.split_once(':').map(|(name, value)| (name.trim(), value.trim()))
    }

    /// Puts the real credential where the placeholder is, or where its service wants it.
    pub(crate) fn inject(
        &self,
        headers: &mut HeaderMap,
        target: &mut String,
        is_git: bool,
    ) -> Option<()> {
        let secret = self.secret.expose_secret();
        let sensitive = |text: String| {
            let mut value = HeaderValue::try_from(text).ok()?;
            value.set_sensitive(true);
            Some(value)
        };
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
        for (_, value) in headers.iter_mut().filter(|(name, _)| HEADERS.contains(&name.as_str())) {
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
                Some((key, value)) if value == self.placeholder && QUERY_KEYS.contains(&key) => {
                    format!("{key}={}", percent_encoding::utf8_percent_encode(secret, ESCAPED))
                }
                _ => pair.to_owned(),
            };
            *target =
                format!("{path}?{}", query.split('&').map(swap).collect::<Vec<_>>().join("&"));
        }
        Some(())
    }

    /// Whether a value is the placeholder alone, after a scheme, or as one half of a login.
    pub(crate) fn is_in(&self, value: &str) -> bool {
        let (front, last) = value.rsplit_once([' ', ':', '=']).unwrap_or(("", value));
        let is_plain = |other: &str| {
            !other.contains([' ', ','])
                && paddock_policy::secrets::scan(other.as_bytes()).next().is_none()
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

/// Sorts the credentials in a request into ours and others.
pub(crate) fn presented<'a>(
    ours: &[&'a Credential],
    headers: &HeaderMap,
    target: &str,
) -> Presented<'a> {
    let is_custom = |name: &str| {
        ours.iter().filter_map(|own| own.header()).any(|(own, _)| own.eq_ignore_ascii_case(name))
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
            ours.iter().any(|own| own.placeholder == *value)
                || paddock_policy::secrets::scan(value.as_bytes()).next().is_some()
        };
        QUERY_KEYS.contains(&&*key) && (key.contains('_') || is_token())
    });
    let mut found = Presented {
        used: ours.iter().find(|own| own.service.is_some()).copied(),
        other: Vec::new(),
    };
    for value in in_headers
        .map(|(_, value)| decoded(value).0)
        .chain(in_query.map(|(_, value)| value.to_owned()))
    {
        match ours.iter().find(|own| own.is_in(&value)) {
            Some(own) => found.used = found.used.or(Some(own)),
            None if matches!(value.trim(), "" | "Bearer") => {}
            None => found.other.push(value),
        }
    }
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
