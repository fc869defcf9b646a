//! GitHub: REST, GraphQL and git's own protocol all become the same named actions.

pub(crate) mod git;
pub(crate) mod graphql;
mod tables;

use http::Method;

use crate::call::{Call, Target};
use crate::json;
use crate::pattern::{one_of, route, segments};
use crate::request::{Body, Refusal, Request, decode, pairs, refuse};
use tables::{ACCOUNT_READS, ACCOUNT_WRITES, DOWNLOADS, MUTATIONS, REPO_WRITES};

const READ: &str = "repo:read";
const PUSH: &str = "repo:push";
const FORCE_PUSH: &str = "repo:force_push";
const BRANCH_DELETE: &str = "branch:delete";
const TAG_DELETE: &str = "tag:delete";
const ACCOUNT_READ: &str = "account:read";
const OTHER_WRITE: &str = "other:write";

/// What the method and path say, and which part of the body has the rest.
enum Endpoint {
    Plain(&'static str, Target),
    Graphql,
    ReceivePack(Target),
    LfsBatch(Target),
    UpdateRef(Target),
}

pub(crate) fn needs_body(request: &Request) -> Body {
    match endpoint(request) {
        Endpoint::Plain(..) => Body::No,
        Endpoint::ReceivePack(_) => Body::Prefix(git::COMMANDS_LIMIT),
        Endpoint::Graphql | Endpoint::LfsBatch(_) | Endpoint::UpdateRef(_) => Body::Whole,
    }
}

pub(crate) fn calls(request: &Request) -> Result<Vec<Call>, Refusal> {
    let (actions, target) = match endpoint(request) {
        Endpoint::Graphql => return graphql::calls(request),
        Endpoint::Plain(action, target) => (vec![action], target),
        Endpoint::ReceivePack(target) => (git::push_actions(request.plain_body()?)?, target),
        Endpoint::LfsBatch(target) => {
            (vec![if git::is_lfs_download(request)? { READ } else { PUSH }], target)
        }
        Endpoint::UpdateRef(target) => {
            if pairs(request.query()).next().is_some() {
                return refuse("send this request's parameters in its JSON body");
            }
            // GitHub reads JSON here whatever the content type says.
            let body = json::parse(request.plain_body()?, &[])?;
            let is_forced = json::is_set(json::any_case(&body, "force"));
            (if is_forced { vec![PUSH, FORCE_PUSH] } else { vec![PUSH] }, target)
        }
    };
    Ok(actions.into_iter().map(|action| Call::new(action, target.clone())).collect())
}

/// Every action that a rule can name, with repeats.
pub(crate) fn actions() -> impl Iterator<Item = &'static str> {
    let rest = REPO_WRITES.iter().chain(ACCOUNT_WRITES).map(|(.., action)| *action);
    let mutations = MUTATIONS.iter().map(|(_, action)| *action);
    [READ, FORCE_PUSH, ACCOUNT_READ, OTHER_WRITE].into_iter().chain(rest).chain(mutations)
}

pub(crate) fn hosts(host: &str) -> Vec<String> {
    let site = host.strip_prefix("api.").unwrap_or(host);
    let mut hosts = vec![host.to_owned()];
    // Enterprise Server keeps its API on one host, and its neighbours may be anyone's.
    if site == "github.com" || site.ends_with(".ghe.com") {
        let all = ["api.", "", "uploads.", "codeload."].map(|prefix| format!("{prefix}{site}"));
        hosts.extend(all.into_iter().filter(|other| other != host));
    }
    hosts
}

fn endpoint(request: &Request) -> Endpoint {
    // Branch and file names arrive with escaped slashes, and GitHub routes them as real ones.
    let path = decode(request.path()).to_ascii_lowercase();
    let path = segments(&path);
    if graphql::is_endpoint(&path) {
        return Endpoint::Graphql;
    }
    let (is_api, path) = match path.as_slice() {
        ["api", "v3" | "uploads", rest @ ..] => (true, rest),
        path => (
            path.first()
                .is_some_and(|root| one_of("repos|repositories|networks|orgs|users|gists", root)),
            path,
        ),
    };
    match path {
        ["repos", owner, name, rest @ ..] => in_repository(request, repository(owner, name), rest),
        ["repositories", _, rest @ ..] => in_repository(request, Target::Unknown, rest),
        [owner, name, rest @ ..] if !is_api => on_site(request, repository(owner, name), rest)
            .unwrap_or_else(|| in_account(request, path)),
        _ => in_account(request, path),
    }
}

fn in_repository(request: &Request, target: Target, path: &[&str]) -> Endpoint {
    if request.is_read() {
        return Endpoint::Plain(READ, target);
    }
    match lookup(REPO_WRITES, request.method, path) {
        PUSH if route("git/refs/*/**", path) => Endpoint::UpdateRef(target),
        action => Endpoint::Plain(action, target),
    }
}

/// Git and archive downloads, which live on the site and not on the API.
fn on_site(request: &Request, target: Target, path: &[&str]) -> Option<Endpoint> {
    if request.is_read() {
        return route(DOWNLOADS, path).then_some(Endpoint::Plain(READ, target));
    }
    match path {
        _ if *request.method != Method::POST => None,
        ["git-upload-pack"] | ["info", "lfs", "locks", "verify"] => {
            Some(Endpoint::Plain(READ, target))
        }
        ["git-receive-pack"] => Some(Endpoint::ReceivePack(target)),
        ["info", "lfs", "objects", "batch"] => Some(Endpoint::LfsBatch(target)),
        ["info", "lfs", ..] => Some(Endpoint::Plain(PUSH, target)),
        _ => None,
    }
}

fn in_account(request: &Request, path: &[&str]) -> Endpoint {
    if request.is_read() && ACCOUNT_READS.iter().any(|pattern| route(pattern, path)) {
        return Endpoint::Plain(ACCOUNT_READ, Target::None);
    }
    // Searches, lists and an organisation's settings can reach any repository.
    match if request.is_read() { READ } else { lookup(ACCOUNT_WRITES, request.method, path) } {
        action @ (ACCOUNT_READ | "gist:write") => Endpoint::Plain(action, Target::None),
        action => Endpoint::Plain(action, Target::Unknown),
    }
}

fn lookup(table: &[tables::Route], method: &Method, path: &[&str]) -> &'static str {
    let row = table.iter().find(|(methods, pattern, _)| {
        (*methods == "*" || one_of(methods, method.as_str())) && route(pattern, path)
    });
    row.map_or(OTHER_WRITE, |(.., action)| action)
}

fn repository(owner: &str, name: &str) -> Target {
    let full = format!("{owner}/{name}").to_ascii_lowercase();
    let is_name =
        |part: &str| !part.is_empty() && part.bytes().all(paddock_secrets::url::is_unreserved);
    if !is_name(owner) || !is_name(name) {
        return Target::Unknown;
    }
    Target::Named(full.trim_end_matches(".git").trim_end_matches(".wiki").to_owned())
}
