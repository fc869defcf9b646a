//! What a request does on a cluster, in the verbs and resources of Kubernetes' own roles.

use super::{Effect, Operation};
use crate::canonical_target;
use crate::pattern::{one_of, segments};
use crate::request::{Refusal, Request, decode, refuse};

/// Parts of an object that a GET only reads. Others, such as `exec` and `proxy`, act.
const READ_PARTS: &str = "|log|status|scale|resize|ephemeralcontainers";
/// Paths that name no resource, and only describe the server.
const ABOUT_SERVER: &str =
    "|api|apis|version|openapi|healthz|livez|readyz|metrics|openid|.well-known";

pub(super) fn operation(base_path: &str, request: &Request) -> Result<Operation, Refusal> {
    let decoded = decode(request.path());
    let Some(beneath) = decoded.strip_prefix(base_path).filter(|rest| rest.starts_with('/')) else {
        return refuse("the path is outside the cluster's server");
    };
    let path = segments(beneath);
    if canonical_target(request.path())?.split('/').count() != decoded.split('/').count()
        || path.iter().any(|segment| one_of(".|..", segment))
    {
        return refuse("the path is not in its plainest form");
    }
    let (group, rest) = match &path[..] {
        ["api", _, rest @ ..] => ("", rest),
        ["apis", group, _, rest @ ..] => (*group, rest),
        _ => ("", &[][..]),
    };
    let rest = rest.strip_prefix(&["watch"]).unwrap_or(rest);
    let (namespace, rest) = match rest {
        ["namespaces", namespace, inner @ ..] if !inner.is_empty() => (Some(namespace), inner),
        _ => (None, rest),
    };
    let resource = rest.first().copied().unwrap_or_default();
    let part = rest.get(2).copied().unwrap_or_default();
    let is_get = request.is_read() && !request.headers.contains_key(http::header::UPGRADE);
    let is_review = *request.method == http::Method::POST
        && resource.starts_with("selfsubject")
        && one_of("authorization.k8s.io|authentication.k8s.io", group);
    let effect = match (resource, part) {
        ("serviceaccounts", "token") | ("certificatesigningrequests", "approval") => {
            Effect::Credential
        }
        // The reply to any change holds the whole object too.
        ("secrets", _) => Effect::Secret,
        ("proxy", _) => Effect::Change,
        ("", _) if !one_of(ABOUT_SERVER, path.first().unwrap_or(&"")) => Effect::Change,
        _ if is_review || one_of(READ_PARTS, part) && (is_get || is_watch(request, part)) => {
            Effect::Read
        }
        _ => Effect::Change,
    };
    let verb = match request.method.as_str() {
        _ if one_of("exec|attach|portforward|proxy", part) => "use",
        "GET" | "HEAD" => "read",
        "DELETE" => "delete",
        "POST" | "PUT" | "PATCH" => "write",
        other => other,
    };
    let mut name = match (resource, part) {
        ("", _) => format!("{verb} {}", request.path()),
        (_, "") => format!("{verb} {resource}"),
        _ => format!("{verb} {resource}/{part}"),
    };
    if let Some(namespace) = namespace {
        name.push_str(&format!(" in {namespace}"));
    }
    let as_others =
        request.headers.iter().filter(|(name, _)| name.as_str().starts_with("impersonate-"));
    let as_others: Vec<_> =
        as_others.map(|(_, who)| String::from_utf8_lossy(who.as_bytes())).collect();
    if as_others.is_empty() {
        return Ok(Operation { name, effect });
    }
    let name = format!("{name} as {}", as_others.join(", "));
    Ok(Operation { name, effect: effect.max(Effect::Change) })
}

/// Logs and watches may come over a WebSocket.
fn is_watch(request: &Request, part: &str) -> bool {
    request.is_read() && (part == "log" || part.is_empty() && request.query().contains("watch="))
}
