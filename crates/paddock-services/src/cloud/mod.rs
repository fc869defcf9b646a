//! What a request does with one of the user's accounts at AWS, at Google Cloud or on a cluster.
//!
//! An API's own words say it: a verb tells a read from a change, and a noun tells what a read
//! returns. What has no known verb is a change.

mod aws;
mod google;
mod kubernetes;

use crate::overrides;
use crate::pattern::one_of;
use crate::request::{Refusal, Request};

const READS: &str = "describe|list|get|head|query|scan|search|lookup|filter|select|validate|\
    estimate|simulate|download|read|count|aggregated|testiampermissions";
/// What these return says only that something exists.
const LISTINGS: &str = "describe|list|search";
const SECRETS: &str = "secret|password|decrypt|access";
const CREDENTIALS: &str = "credential|credentials|token|accesskey|apikey|accessdetails|\
    loginprofile|presigned|signjwt|signblob|hmackeys|keypair";
/// What is done to a credential without showing it.
const UPKEEP: &str = "delete|update|put|tag|untag|revoke|deactivate|import|disable|enable";

/// The API that a request speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api<'a> {
    /// With the service and the host that the request is signed for.
    Aws {
        /// As in the signature's scope.
        service: &'a str,
        /// Without a port.
        host: &'a str,
    },
    /// With its host.
    Google(&'a str),
    /// A cluster's API server, with the path at which its API begins.
    Kubernetes(&'a str),
}

/// What a request does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    /// Completes "allows it to", as in `call ec2:RunInstances`.
    pub name: String,
    /// What follows from it.
    pub effect: Effect,
}

/// What follows from an operation. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// It only reads.
    Read,
    /// It asks a model.
    Model,
    /// It changes something, or may.
    Change,
    /// Its reply holds a stored secret.
    Secret,
    /// Its reply holds temporary AWS keys, for which placeholders can stand.
    Role,
    /// Its reply holds another kind of new credential.
    Credential,
}

/// What `request` does. For AWS, any body but S3's must have been read whole.
///
/// # Errors
///
/// Refuses a request that a server might read differently.
pub fn operation(api: Api, request: &Request) -> Result<Operation, Refusal> {
    overrides::check_head(request)?;
    match api {
        Api::Aws { service, host } => Ok(aws::operation(service, host, request)),
        Api::Google(host) => Ok(google::operation(host, request)),
        Api::Kubernetes(base_path) => kubernetes::operation(base_path, request),
    }
}

pub use self::aws::is_aws_host;

/// The effect of an operation such as `GetSecretValue`.
fn by_name(name: &str) -> Effect {
    let mut words = words(name);
    if words.len() > 1 && one_of("batch|transact", &words[0]) {
        words.remove(0);
    }
    let verb = words.first().map_or("", String::as_str);
    let is_read = one_of(READS, verb) || one_of(READS, &words.concat());
    if one_of(LISTINGS, verb) && !mentions(&words, "secret|password") {
        return Effect::Read;
    }
    match words.last().map(String::as_str) {
        _ if one_of(UPKEEP, verb) => Effect::Change,
        // Of a secret, these show all but the value.
        _ if matches!(name, "ListSecrets" | "DescribeSecret" | "ListSecretVersionIds") => {
            Effect::Read
        }
        Some("policy" | "report" | "used" | "info") if is_read => Effect::Read,
        _ if mentions(&words, CREDENTIALS) => Effect::Credential,
        _ if one_of("decrypt|access", verb) => Effect::Secret,
        _ if is_read && mentions(&words, "secret|password") => Effect::Secret,
        _ if is_read => Effect::Read,
        _ => Effect::Change,
    }
}

/// The effect of a request whose path names what it acts on.
fn by_path(request: &Request) -> Effect {
    let path = crate::request::decode(request.path());
    let last = words(path.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default());
    let ends_in = |names: &str| {
        let pair = last.len().checked_sub(2).map(|start| last[start..].concat());
        last.last().into_iter().chain(&pair).any(|word| one_of(names, word))
    };
    match request.method.as_str() {
        "POST" if ends_in(CREDENTIALS) => Effect::Credential,
        "GET" if ends_in(CREDENTIALS) && last.len() == 1 => Effect::Credential,
        // A longer name may be that of the user's own table or function.
        "GET" | "POST" if ends_in(SECRETS) || ends_in(CREDENTIALS) => Effect::Secret,
        "GET" | "HEAD" if !request.headers.contains_key(http::header::UPGRADE) => Effect::Read,
        _ => Effect::Change,
    }
}

/// Whether one of `words`, or two in a row, is among `names`.
fn mentions(words: &[String], names: &str) -> bool {
    words.iter().any(|word| one_of(names, word))
        || words.windows(2).any(|pair| one_of(names, &pair.concat()))
}

/// The words of `GetSecretValue` or `authorization-token`, in lower case.
fn words(name: &str) -> Vec<String> {
    let is_one_word = |a: &u8, b: &u8| !(a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let parts = name.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let words = parts.flat_map(|part| part.chunk_by(is_one_word));
    words.map(|word| String::from_utf8_lossy(word).to_ascii_lowercase()).collect()
}
