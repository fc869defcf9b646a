//! Google Cloud's operations. Beside the method, a verb may follow a colon or name a gRPC call.

use super::{Effect, Operation, by_name, by_path};
use crate::is_model_call;
use crate::pattern::{one_of, route, segments};
use crate::request::{Request, decode};

/// Services that do nothing but hand out credentials.
const ISSUERS: &str = "iamcredentials|sts|oauth2";

pub(super) fn operation(host: &str, request: &Request) -> Operation {
    let service = host.split('.').next().unwrap_or(host);
    let decoded = decode(request.path());
    let path = segments(&decoded);
    let is_post = *request.method == http::Method::POST;
    let is_grpc = request.content_type().starts_with("application/grpc");
    // Elsewhere a colon may be part of a name that the user chose.
    let has_verbs =
        !host.contains("storage") && !one_of("upload|batch", path.first().unwrap_or(&""));
    let verb = match path[..] {
        [package, call] if is_grpc && package.starts_with("google.") => Some(call),
        [.., last] if has_verbs => last.rsplit_once(':').map(|(_, verb)| verb),
        _ => None,
    };
    let is_model = service.ends_with("aiplatform") || service == "generativelanguage";
    let effect = match verb {
        _ if one_of(ISSUERS, service) && !route("tokeninfo", &path) => Effect::Credential,
        _ if is_post && route("**/serviceAccounts/*/keys", &path) => Effect::Credential,
        Some("CreateServiceAccountKey") => Effect::Credential,
        _ if route("**/keyString", &path) => Effect::Secret,
        Some("GenerateContent" | "StreamGenerateContent" | "CountTokens") if is_model => {
            Effect::Model
        }
        _ if is_model && is_model_call(request) => Effect::Model,
        // With its colon escaped, it may be part of a name.
        Some(verb) if is_post && !request.path().ends_with(&format!(":{verb}")) && !is_grpc => {
            by_name(verb).max(Effect::Change)
        }
        Some(verb) if is_post => by_name(verb),
        _ if request.is_read() && host.contains("storage") => Effect::Read,
        _ => by_path(request),
    };
    Operation { name: format!("call {} {host}{}", request.method, request.path()), effect }
}
