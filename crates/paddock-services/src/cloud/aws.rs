//! AWS's operations. A request may name one in a header, its query, its body or its path, and a
//! server reads only one of those. So all of them count.

use super::{Effect, Operation, by_name, by_path};
use crate::pattern::{one_of, route, segments};
use crate::request::{Request, decode, pairs};

const DOMAINS: [&str; 4] = [".amazonaws.com", ".amazonaws.com.cn", ".api.aws", ".on.aws"];
/// Labels of the hosts behind which a customer's own code answers, whoever that is.
const CUSTOMERS: &str =
    "compute|compute-1|elb|execute-api|lambda-url|appsync-api|cloudfront|ecs|rds|eks|es|aoss|mq";
const MODEL_CALLS: [&str; 3] = [
    "**/v1/chat/completions",
    "model/*/invoke|invoke-with-response-stream|converse|converse-stream|count-tokens",
    "**/v1/messages|responses|embeddings",
];
/// Parameters of S3 that belong to uploading or deleting an object.
const OBJECT_PARAMETERS: &str = "uploads|uploadId|partNumber|versionId|x-id";

/// Whether `host` is one of AWS's.
pub fn is_aws_host(host: &str) -> bool {
    DOMAINS.iter().any(|domain| host.ends_with(domain))
}

pub(super) fn operation(service: &str, host: &str, request: &Request) -> Operation {
    let mut operation =
        if service.starts_with("s3") { s3(host, request) } else { named(service, request) };
    // The first label is the service in AWS's own hosts, and a customer's name in theirs.
    let mut labels = host.split('.').skip(1);
    if is_aws_host(host) && labels.any(|label| one_of(CUSTOMERS, label)) {
        operation.name = format!("{} at {host}", operation.name);
        operation.effect = operation.effect.max(Effect::Change);
    }
    operation
}

fn named(service: &str, request: &Request) -> Operation {
    let path = segments(request.path());
    let targets = request.headers.get_all("x-amz-target").iter();
    let mut names: Vec<_> = targets
        .map(|target| String::from_utf8_lossy(target.as_bytes()))
        .map(|target| target.rsplit('.').next().unwrap_or_default().to_owned())
        .collect();
    let body = request.body.unwrap_or_default();
    let is_form = request.content_type().contains("form") || !body.starts_with(b"{");
    let form = String::from_utf8_lossy(if is_form { body } else { b"" });
    let fields = pairs(request.query()).chain(pairs(&form));
    let actions =
        fields.filter(|(key, _)| one_of("action|operation", &key.trim().to_ascii_lowercase()));
    names.extend(actions.map(|(_, action)| action.into_owned()));
    let is_rpc = route("service/*/operation/*", &path);
    if is_rpc {
        names.push(decode(path[3]).into_owned());
    }
    let mut readings: Vec<_> = names
        .into_iter()
        .map(|name| Operation { effect: effect_of(service, &name), name })
        .collect();
    let is_post = *request.method == http::Method::POST;
    if readings.is_empty() || !(path.is_empty() || is_rpc) || !(is_post || request.is_read()) {
        let is_model = service.starts_with("bedrock")
            && is_post
            && MODEL_CALLS.iter().any(|call| route(call, &path))
            && !decode(request.path()).contains("..");
        let effect = if is_model { Effect::Model } else { by_path(request) };
        readings.push(Operation { name: format!("{} {}", request.method, request.path()), effect });
    }
    readings.dedup();
    let names: Vec<_> =
        readings.iter().map(|reading| format!("{service}:{}", reading.name)).collect();
    Operation {
        name: format!("call {}", names.join(" and ")),
        effect: readings.iter().map(|reading| reading.effect).max().unwrap_or(Effect::Change),
    }
}

fn effect_of(service: &str, name: &str) -> Effect {
    let gives_keys =
        name.starts_with("Assume") || one_of("GetSessionToken|GetFederationToken", name);
    match service {
        "sts" if gives_keys => Effect::Role,
        // A parameter may be a secure string.
        "ssm" if name.starts_with("GetParameter") => Effect::Secret,
        _ => by_name(name),
    }
}

/// Keys are the user's words and say nothing, so one grant is for a kind of change to a bucket.
fn s3(host: &str, request: &Request) -> Operation {
    let path = segments(request.path());
    let in_host = host.rfind(".s3").map(|end| &host[..end]);
    let bucket = in_host.or(path.first().copied()).unwrap_or_default();
    let has_key = path.len() > usize::from(in_host.is_none());
    let is_signature = |key: &str| key.to_ascii_lowercase().starts_with("x-amz-");
    let keys: Vec<_> = pairs(request.query()).map(|(key, _)| key).collect();
    let has = |wanted: &str| keys.iter().any(|key| key == wanted);
    let others: Vec<_> = keys
        .iter()
        .filter(|key| !one_of(OBJECT_PARAMETERS, key) && !is_signature(key))
        .map(|key| &**key)
        .collect();
    let (action, effect) = match (request.method.as_str(), &others[..]) {
        ("GET", _) if has("session") => ("CreateSession".into(), Effect::Credential),
        ("GET", _) if decode(request.path()).contains("accessgrantsinstance/dataaccess") => {
            ("GetDataAccess".into(), Effect::Credential)
        }
        ("GET" | "HEAD", _) => (request.method.to_string(), Effect::Read),
        ("PUT" | "POST", []) if has_key => ("PutObject".into(), Effect::Change),
        ("DELETE", []) if has("uploadId") && has_key => ("PutObject".into(), Effect::Change),
        ("DELETE", []) if has_key => ("DeleteObject".into(), Effect::Change),
        ("POST", ["delete"]) => ("DeleteObject".into(), Effect::Change),
        ("PUT", []) => ("CreateBucket".into(), Effect::Change),
        ("DELETE", []) => ("DeleteBucket".into(), Effect::Change),
        (method, _) => (format!("{method} ?{}", others.join("&")), Effect::Change),
    };
    Operation { name: format!("call s3:{action} on {bucket}"), effect }
}
