//! OAuth's requests for tokens. Real tokens go into the body that leaves, and the reply's new ones
//! stay outside the session.

use std::sync::Arc;

use http::{HeaderMap, header};
use serde_json::{Map, Value};

use crate::credential::Credential;

/// No request for tokens is longer.
const MAX_BODY: usize = 64 << 10;
/// The fields in which a client presents what it holds, the weightiest first.
const PRESENTED: [&str; 3] = ["refresh_token", "subject_token", "client_secret"];

/// A request for tokens.
pub(super) struct TokenRequest {
    fields: Map<String, Value>,
    is_json: bool,
    /// The user's tokens that it presents, each after its field.
    pub logins: Vec<(&'static str, Arc<Credential>)>,
}

/// What new tokens were issued for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IssuedFor {
    /// The refresh token with this placeholder, which they succeed.
    Refresh(String),
    /// Another of the user's tokens, which stays as it is.
    Exchange(String),
    /// Nothing of the user's, as in a new login.
    Other,
}

impl TokenRequest {
    pub fn parse(headers: &HeaderMap, body: &[u8]) -> Option<Self> {
        (body.len() <= MAX_BODY && !headers.contains_key(header::CONTENT_ENCODING)).then_some(())?;
        memchr::memmem::find(body, b"grant_type")?;
        let is_json = body.trim_ascii_start().starts_with(b"{");
        let fields: Map<_, _> = if is_json {
            serde_json::from_slice(body).ok()?
        } else {
            let pairs = form_urlencoded::parse(body);
            pairs.map(|(name, value)| (name.into_owned(), value.into())).collect()
        };
        fields.contains_key("grant_type").then(|| Self { fields, is_json, logins: Vec::new() })
    }

    /// Each field that presents something, with its value.
    pub fn presented(&self) -> impl Iterator<Item = (&'static str, &str)> {
        PRESENTED.into_iter().filter_map(|name| Some((name, self.fields.get(name)?.as_str()?)))
    }

    pub fn purpose(&self) -> IssuedFor {
        let grant = self.fields["grant_type"].as_str().unwrap_or_default();
        let presented = |wanted| self.logins.iter().find(|(field, _)| *field == wanted);
        match (presented("refresh_token"), presented("subject_token")) {
            (Some((_, login)), _) if grant == "refresh_token" => {
                IssuedFor::Refresh(login.placeholder.clone())
            }
            (_, Some((_, login))) if grant.ends_with(":token-exchange") => {
                IssuedFor::Exchange(login.placeholder.clone())
            }
            _ => IssuedFor::Other,
        }
    }

    /// The body with real tokens. It is written anew, so that the server reads what was read here.
    pub fn real_body(mut self) -> Vec<u8> {
        for (field, login) in &self.logins {
            self.fields.insert((*field).into(), login.exposed().into());
        }
        if self.is_json {
            return Value::Object(self.fields).to_string().into();
        }
        let pairs =
            self.fields.iter().map(|(name, value)| (name, value.as_str().unwrap_or_default()));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish().into()
    }
}
