//! Tells downloads and model calls from writes, on hosts that have no rules of their own.

use http::Method;
use http::header::UPGRADE;

use crate::github::{git, graphql};
use crate::pattern::{one_of, route, segments};
use crate::request::{Body, Request};
use crate::{canonical_target, overrides};

/// POSTs that only read. Each leading `**` leaves room for a mirror's or a repository's path.
const READ_ONLY_POSTS: &[&str] = &[
    "**/-/npm/v1/security/audits",
    "**/-/npm/v1/security/audits/quick",
    "**/-/npm/v1/security/advisories/bulk",
    "**/info/lfs/locks/verify",
];

const MODEL_POSTS: &[&str] = &[
    "**/v1/messages|complete|completions|responses|embeddings|moderations|rerank",
    "**/v1/messages/count_tokens",
    "**/responses/input_tokens|compact",
    "**/chat|fim/completions",
    "**/openai|codex/responses|embeddings",
    "**/deployments/*/completions|embeddings",
    "**/model/*/invoke|invoke-with-response-stream|converse|converse-stream|count-tokens",
    "messages|completions|responses|embeddings|tokenize",
    "api/chat|generate|embed|embeddings|show",
    "v1beta/interactions",
];

/// Google's APIs put the operation after a colon.
const MODEL_VERBS: &str = "generateContent|streamGenerateContent|countTokens|embedContent|batchEmbedContents|rawPredict|streamRawPredict";

/// How much of the body [`is_download`] needs.
pub fn download_needs_body(request: &Request) -> Body {
    let path = segments(request.path());
    let is_needed = *request.method == Method::POST
        && (graphql::is_endpoint(&path) || route(git::LFS_BATCH, &path));
    if is_needed { Body::Whole } else { Body::No }
}

/// Whether a request to `host` only fetches. When in doubt, it does not.
pub fn is_download(host: &str, request: &Request) -> bool {
    if overrides::check_head(request).is_err() {
        return false;
    }
    if request.is_read() {
        // Clients offer `h2c` on plain HTTP; any other upgrade opens a two-way channel.
        return request.headers.get_all(UPGRADE).iter().all(|protocol| protocol == "h2c");
    }
    let Some(path) = plain_post(request) else { return false };
    if graphql::is_endpoint(&path) {
        return graphql::calls(request)
            .is_ok_and(|calls| calls.iter().all(|call| call.action.ends_with(":read")));
    }
    // APIs with free-form paths, such as file uploads, could be given any of the endings below.
    let is_npm = route("api/v4/packages/npm/-/**", &path)
        || route("api/v4/projects/*/packages/npm/-/**", &path)
        || route("api/v4/groups/*/-/packages/npm/-/**", &path);
    let is_api = route("api/v3|v4|uploads/**", &path)
        || host.split('.').next().is_some_and(|label| one_of("api|uploads", label));
    if request.path_and_query.contains('?') || (is_api && !is_npm) {
        return false;
    }
    if route(git::LFS_BATCH, &path) {
        return git::is_lfs_download(request) == Ok(true);
    }
    if route("**/git-upload-pack", &path) {
        return request.content_type() == "application/x-git-upload-pack-request";
    }
    READ_ONLY_POSTS.iter().any(|pattern| route(pattern, &path))
}

/// Whether a request asks a model for inference or a token count. It needs no body.
pub fn is_model_call(request: &Request) -> bool {
    if overrides::check_head(request).is_err() {
        return false;
    }
    if *request.method == Method::GET && request.headers.contains_key(UPGRADE) {
        return is_canonical(request)
            && route("**/v1|codex/responses|realtime", &segments(request.path()));
    }
    let Some(path) = plain_post(request) else { return false };
    let verb = path.last().and_then(|last| last.rsplit_once(':'));
    !path.iter().any(|segment| one_of("files|upload|uploads", segment))
        && (verb.is_some_and(|(_, verb)| one_of(MODEL_VERBS, verb))
            || MODEL_POSTS.iter().any(|pattern| route(pattern, &path)))
}

/// These requests are sent as they came, so a path counts only when it has one reading.
fn plain_post<'a>(request: &Request<'a>) -> Option<Vec<&'a str>> {
    (*request.method == Method::POST && is_canonical(request)).then(|| segments(request.path()))
}

fn is_canonical(request: &Request) -> bool {
    canonical_target(request.path_and_query).is_ok_and(|target| target == request.path_and_query)
}

/// Whether `target` is part of git's own protocol, at a host whose repositories are `OWNER/NAME`.
pub fn is_git(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or(target);
    path.splitn(4, '/').nth(3).is_some_and(|in_repository| {
        matches!(in_repository, "info/refs" | "git-upload-pack" | "git-receive-pack")
            || in_repository.starts_with("info/lfs/")
    })
}

/// Whether a request has its server make a new key, which the reply then holds.
pub fn makes_key(request: &Request) -> bool {
    let path = crate::target::loosest(request.path()).to_ascii_lowercase();
    !request.is_read() && (path.ends_with("key") || path.ends_with("keys"))
}
