//! `/u/<service>/…`: from a token's request to one for the service's real origin.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::uri::PathAndQuery;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use paddock_gateway::Rights;
use paddock_policy::Origin;
use paddock_services::{Kind, Service};
use paddock_store::memory::Token;

use super::delegate::Narrowing;
use crate::error::{Error, Result, blocking};
use crate::line::Line;
use crate::rules::Rules;
use crate::state::proxy::{Chain, Exchange, not_live};
use crate::state::tenant::Tenant;
use crate::state::{Daemon, Shared};

pub async fn forward(State(daemon): Shared, mut request: Request) -> Result<Response, Refused> {
    let rules = daemon.rules.get()?;
    let chain = daemon.proxy.authenticate(request.headers(), &rules)?;
    let origin = readdress(&mut request, &chain, &rules)?;
    let line: Weak<Line> = request.extensions_mut().remove().unwrap_or_default();
    let link = tenant(&daemon, chain.root()).await?.link(origin);
    let exchange = Arc::new(Exchange {
        chain,
        line,
        is_streaming: false.into(),
        withdrawn: Default::default(),
    });
    daemon.proxy.exchanges.lock().push(Arc::downgrade(&exchange));

    let request = request.map(|body| body.map_err(io::Error::other).boxed_unsync());
    let response = tokio::select! {
        response = link.handle(request) => response,
        () = exchange.withdrawn.notified() => return Err(not_live().into()),
    };
    // Revoking the token ended the tenant's questions, and the reply is only the echo of that.
    if response.status() == StatusCode::FORBIDDEN
        && !daemon.proxy.is_live(exchange.chain.holder().id)
    {
        return Err(not_live().into());
    }
    exchange.is_streaming.store(true, Relaxed);
    if let Some(line) =
        exchange.line.upgrade().filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS)
    {
        line.keep(Arc::clone(&exchange) as _);
    }
    // The exchange stays listed for as long as the body lives.
    let hold = move |error| {
        let _ = &exchange;
        error
    };
    Ok(response.map(|body| Body::new(body.map_err(hold))))
}

async fn tenant(daemon: &Arc<Daemon>, root: &Token) -> Result<Arc<Tenant>> {
    if let Some(tenant) = daemon.proxy.tenant(root.id) {
        return Ok(tenant);
    }
    let daemon = Arc::clone(daemon);
    let root = root.clone();
    blocking(move || daemon.proxy.begin_tenant(&daemon.dirs, &root)).await
}

/// Turns the request into one for its service, with the token's rights, and gives that origin.
fn readdress(request: &mut Request, chain: &Chain, rules: &Rules) -> Result<Origin> {
    let unknown = || {
        let message = "No such service is set up. Paths look like /u/<service>/….";
        Error::not_found("unknown-service", message)
    };
    let target = request.uri().path_and_query().map_or("", |target| target.as_str());
    let target = target.strip_prefix("/u/").ok_or_else(unknown)?;
    let (name, rest) = target.split_at(target.find(['/', '?']).unwrap_or(target.len()));
    let service = rules.settings.services.get(name).ok_or_else(unknown)?;
    if !chain.reaches(name) {
        let message = format!("This token is not for {name}.");
        return Err(Error::new(StatusCode::FORBIDDEN, "token-rights", message));
    }
    let (origin, uri) =
        destination(service, rest).ok_or_else(|| Error::invalid("The path is malformed."))?;
    let narrowings = chain.0.iter().filter_map(|token| token.rules.as_ref());
    let narrowings = narrowings.map(|rules| Ok(Narrowing::read(rules)?.rules_for(service)));
    let rights = Rights { service: name.into(), rules: narrowings.collect::<Result<_>>()? };

    let host = authority(&origin).try_into().map_err(Error::internal)?;
    *request.uri_mut() = uri;
    request.headers_mut().remove(header::AUTHORIZATION);
    request.headers_mut().insert(header::HOST, host);
    request.extensions_mut().insert(rights);
    Ok(origin)
}

/// An error in the form of the gateway's refusals.
pub struct Refused(Error);

impl From<Error> for Refused {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let Error { status, name, message, .. } = self.0;
        let mut response = paddock_gateway::refusal(status, name, &message).map(Body::new);
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

/// `rest` goes after the service's URL. Git's own protocol is not served beneath GitHub's API.
fn destination(service: &Service, rest: &str) -> Option<(Origin, Uri)> {
    let path = rest.split('?').next().unwrap_or(rest);
    if service.kind == Kind::Github && paddock_services::is_git(rest) {
        let origin = Origin::parse(&service.url.replacen("://api.", "://", 1))?;
        return Some((origin, rest.parse().ok()?));
    }
    let base = service.base_path();
    let target = match base.trim_end_matches('/') {
        _ if path.is_empty() => format!("/{base}{rest}"),
        "" => rest.to_owned(),
        base => format!("/{base}{rest}"),
    };
    let target: PathAndQuery = target.parse().ok()?;
    Some((Origin::parse(&service.url)?, target.into()))
}

fn authority(Origin { scheme, host, port }: &Origin) -> String {
    match (scheme.as_str(), port) {
        ("https", 443) | ("http", 80) => host.to_string(),
        _ => format!("{host}:{port}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_goes_after_the_services_url() {
        for (kind, url, rest, wanted) in [
            (Kind::Http, "https://api.test", "", "api.test /"),
            (Kind::Http, "https://api.test", "?a=b", "api.test /?a=b"),
            (Kind::Http, "https://api.test", "//other.test/x", "api.test //other.test/x"),
            (Kind::Http, "http://api.test:81/v1/", "/issues?a=b", "api.test:81 /v1/issues?a=b"),
            (Kind::Mcp, "https://api.test/mcp/", "", "api.test /mcp/"),
            (Kind::Github, "https://api.github.com", "/repos/a/b", "api.github.com /repos/a/b"),
            (
                Kind::Github,
                "https://api.github.com",
                "/a/b.git/info/refs?x",
                "github.com /a/b.git/info/refs?x",
            ),
            (
                Kind::Github,
                "https://git.test/api/v3",
                "/a/b/git-upload-pack",
                "git.test /a/b/git-upload-pack",
            ),
            (
                Kind::Github,
                "https://api.github.com",
                "/a/b.git/info/lfs/locks",
                "github.com /a/b.git/info/lfs/locks",
            ),
            (
                Kind::Github,
                "https://api.github.com",
                "/repos/a/b/contents/info/refs",
                "api.github.com /repos/a/b/contents/info/refs",
            ),
        ] {
            let (origin, uri) = destination(&Service::new(kind, url), rest).unwrap();
            assert_eq!(format!("{} {uri}", authority(&origin)), wanted);
        }
    }
}
