//! Who may call the API, and how often.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use crate::error::{Error, Result};
use crate::secret::bearer;
use crate::state::Shared;

/// Refuses what a page on another origin sends, and a name that was pointed at loopback.
pub async fn refuse_foreign(
    State(daemon): Shared,
    request: Request,
    next: Next,
) -> Result<Response> {
    let is_this_api = |authority: &str| {
        let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
        (host == "127.0.0.1" || host.eq_ignore_ascii_case("localhost"))
            && port.parse() == Ok(daemon.port)
    };
    let headers = request.headers();
    let values =
        |name| headers.get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
    let in_target = request.uri().authority().map(|authority| authority.as_str());
    if !headers.contains_key(header::HOST)
        || !values(header::HOST).chain(in_target).all(is_this_api)
    {
        let message = format!("the Host must be 127.0.0.1:{0} or localhost:{0}", daemon.port);
        return Err(Error::new(StatusCode::FORBIDDEN, "foreign_host", message));
    }
    if !values(header::ORIGIN).all(|origin| origin.strip_prefix("http://").is_some_and(is_this_api))
    {
        let message = "pages on other origins may not call this API";
        return Err(Error::new(StatusCode::FORBIDDEN, "foreign_origin", message));
    }
    Ok(next.run(request).await)
}

/// Demands the token or a dashboard's login. Only then does a request count, so that strangers
/// cannot use up the rate.
pub async fn admit(State(daemon): Shared, request: Request, next: Next) -> Result<Response> {
    let headers = request.headers();
    if headers.contains_key(header::AUTHORIZATION) || !daemon.logins.admits(headers, daemon.port)? {
        let token = bearer(headers).ok_or_else(|| {
            let message = "send `Authorization: Bearer` with the contents of daemon.token, or run `paddock dashboard`";
            Error::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        })?;
        if !daemon.guard.accepts(token) {
            let message = "the token is wrong or stale; each start of the daemon writes a new one to daemon.token";
            return Err(Error::new(StatusCode::FORBIDDEN, "invalid_token", message));
        }
    }
    daemon.guard.count(request.uri().path())?;
    Ok(next.run(request).await)
}
