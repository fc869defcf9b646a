//! The user's accounts at AWS, at Google Cloud and on clusters. A session holds a placeholder for
//! each, and the gateway proves in its place who sends a request.

mod chunks;
pub(crate) mod errors;
pub(crate) mod roles;
mod sigv4;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

use http::request::Parts;
use http::{HeaderValue, header};
use paddock_policy::{Engine, Origin};
use paddock_secrets::StreamScrubber;
use paddock_services::cloud::{self, Api, Operation};
use paddock_services::{self as services, Request};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};

use self::sigv4::Claim;
use crate::credential::SHORTEST_SCRUBBED;
use crate::hooks::{Credentials, may_block};
use crate::http::{Body, Failure};
use crate::tls::ServerTls;
use crate::uplink::Uplink;

/// Whose API an account is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Cloud {
    Aws,
    Google,
    Kubernetes,
}

/// Gets an account's keys, or says why not. It may block, and its reason must hold no secret.
pub type KeySource = Box<dyn Fn(&Engine, &Uplink) -> Result<Keys, String> + Send + Sync>;

/// One identity, whose keys are fetched when they are first needed.
pub struct Account {
    /// Completes "use your", as in `AWS profile dev`.
    pub name: String,
    /// Whose API it is for.
    pub cloud: Cloud,
    /// Where its API begins on its server, without a final slash.
    pub base_path: String,
    source: KeySource,
    latest: Mutex<Option<Arc<Keys>>>,
}

/// What an account proves itself with. It has no `Debug`.
#[derive(Clone)]
pub struct Keys {
    /// What goes into each request.
    pub proof: Proof,
    /// How to reach the server, if it has its own authority or wants a certificate.
    pub tls: Option<Arc<ServerTls>>,
    good_until: SystemTime,
    pub(crate) scrubber: StreamScrubber,
}

/// What goes into a request.
#[derive(Clone)]
pub enum Proof {
    /// A signature.
    Aws(AwsKeys),
    /// A scheme such as `Bearer`, and its token.
    Token(&'static str, SecretString),
    /// Nothing, since the connection has a certificate.
    None,
}

/// Long-lived keys have no session token.
#[derive(Clone)]
#[allow(missing_docs)]
pub struct AwsKeys {
    pub id: String,
    pub secret: SecretString,
    pub token: Option<SecretString>,
}

/// A request's use of an account.
pub(crate) struct Use {
    pub account: Arc<Account>,
    /// What the user is asked about. It has the host in it, if that is none of the account's.
    pub name: String,
    /// What the client has signed, at AWS.
    claim: Option<Claim>,
}

impl Account {
    /// `name` completes "use your".
    pub fn new(name: String, cloud: Cloud, source: KeySource) -> Arc<Self> {
        Self::beneath(String::new(), name, cloud, source)
    }

    /// One that shares its server with others.
    pub fn beneath(base_path: String, name: String, cloud: Cloud, source: KeySource) -> Arc<Self> {
        Arc::new(Self { name, cloud, base_path, source, latest: Mutex::default() })
    }

    /// Requests that come while the keys are being fetched wait for that.
    pub(crate) fn keys(&self, engine: &Engine, uplink: &Uplink) -> Result<Arc<Keys>, Failure> {
        let good = |latest: &Option<Arc<Keys>>| {
            latest.clone().filter(|keys| SystemTime::now() < keys.good_until)
        };
        if let Some(keys) = self.latest.try_lock().and_then(|latest| good(&latest)) {
            return Ok(keys);
        }
        may_block(|| {
            let mut latest = self.latest.lock();
            if let Some(keys) = good(&latest) {
                return Ok(keys);
            }
            let keys = (self.source)(engine, uplink).map_err(|why| {
                Failure::login(format!("Your {} cannot be used: {why}.", self.name))
            })?;
            Ok(Arc::clone(latest.insert(Arc::new(keys))))
        })
    }

    /// A server has turned the keys down, so the next request fetches them anew.
    pub(crate) fn forget_keys(&self) {
        if let Some(mut latest) = self.latest.try_lock() {
            *latest = None;
        }
    }
}

impl Keys {
    /// They are fetched anew after `good_until`.
    pub fn new(proof: Proof, good_until: SystemTime) -> Self {
        let secrets = match &proof {
            Proof::Aws(keys) => [Some(&keys.secret), keys.token.as_ref()],
            Proof::Token(_, token) => [Some(token), None],
            Proof::None => [None, None],
        };
        let secrets = secrets.into_iter().flatten().map(ExposeSecret::expose_secret);
        let pairs =
            secrets.filter(|secret| secret.len() >= SHORTEST_SCRUBBED).map(|secret| (secret, ""));
        Self { scrubber: StreamScrubber::new(pairs), proof, tls: None, good_until }
    }
}

impl Use {
    /// The account whose placeholder a request presents, if that belongs to `origin`.
    pub fn find(
        credentials: &dyn Credentials,
        origin: &Origin,
        head: &Parts,
        target: &str,
    ) -> Option<Self> {
        let authorization =
            head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let claim = Claim::of(authorization, target);
        let bearer = || authorization?.split_once(' ').map(|(_, token)| token.trim());
        let placeholder = claim.as_ref().map(|claim| claim.key_id.as_str()).or_else(bearer)?;
        let (account, is_home) = credentials.account(origin, placeholder, target)?;
        let Origin { scheme, host, port } = origin;
        let place = if is_home { String::new() } else { format!(" at {scheme}://{host}:{port}") };
        let name = format!("{}{place}", account.name);
        ((account.cloud == Cloud::Aws) == claim.is_some()).then_some(Self { account, name, claim })
    }

    /// The use of an account for which a client only asks for a token.
    pub fn for_token(account: Arc<Account>) -> Self {
        Self { name: account.name.clone(), account, claim: None }
    }

    /// Whether its bodies are stored objects, which pass in the encoding that they have.
    pub fn stores_objects(&self, origin: &Origin) -> bool {
        match &self.claim {
            Some(claim) => claim.is_s3(),
            None => origin.host.is_within("storage.googleapis.com"),
        }
    }

    pub fn needs_body(&self, head: &Parts) -> services::Body {
        match &self.claim {
            Some(claim) if !claim.is_s3() || claim.stated_hash(&head.headers).is_none() => {
                services::Body::Whole
            }
            _ => services::Body::No,
        }
    }

    pub fn operation(&self, origin: &Origin, request: &Request) -> Result<Operation, Failure> {
        let host = &origin.host.to_string();
        let api = match (&self.claim, self.account.cloud) {
            (Some(claim), _) => {
                claim.check(request.headers).map_err(Failure::login)?;
                Api::Aws { service: &claim.service, host }
            }
            (None, Cloud::Kubernetes) => Api::Kubernetes(&self.account.base_path),
            (None, _) => Api::Google(host),
        };
        cloud::operation(api, request).map_err(|why| Failure::ambiguous(why.reason))
    }

    /// The hash of a `whole` body, if a signature covers that.
    pub fn hash_of(&self, whole: Option<&[u8]>) -> Option<String> {
        whole
            .filter(|_| self.claim.as_ref().is_some_and(|claim| !claim.is_presigned))
            .map(sigv4::hash)
    }

    /// Puts the real proof in place of the client's. Nothing in the request may change afterwards.
    pub fn prove(
        &self,
        keys: &Keys,
        head: &mut Parts,
        authority: &HeaderValue,
        target: &mut String,
        (body, body_hash): (Body, Option<String>),
    ) -> Result<Body, Failure> {
        let unfit = || Failure::login(format!("Your {} does not fit a header.", self.account.name));
        head.headers.remove(header::AUTHORIZATION);
        match (&keys.proof, &self.claim) {
            (Proof::Aws(keys), Some(claim)) => {
                head.headers.insert(header::HOST, authority.clone());
                let signer = claim.sign(keys, head, target, body_hash, SystemTime::now());
                let signer = signer.ok_or_else(unfit)?;
                if sigv4::has_signed_chunks(&head.headers) {
                    return Ok(chunks::signed_anew(body, signer));
                }
            }
            (Proof::Token(scheme, token), _) => {
                let value = sensitive(format!("{scheme} {}", token.expose_secret()));
                head.headers.insert(header::AUTHORIZATION, value.ok_or_else(unfit)?);
            }
            _ => {}
        }
        Ok(body)
    }
}

/// A header's value that is kept out of compression tables.
pub(crate) fn sensitive(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}
