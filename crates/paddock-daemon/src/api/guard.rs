//! Who may call the API, and how often.

use std::time::Instant;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use super::Shared;
use crate::error::{Error, Result};

/// The routes that programs call for each of their actions.
const BUSY_ROUTES: [&str; 3] = ["/api/proxy/evaluate", "/api/reputation/", "/api/ipc/"];
const BUSY_RATE: f64 = 10_000.0;
const OTHER_RATE: f64 = 1_000.0;

pub struct Guard {
    token: String,
    busy: Bucket,
    other: Bucket,
}

impl Guard {
    pub fn new(token: String) -> Self {
        Self { token, busy: Bucket::new(BUSY_RATE), other: Bucket::new(OTHER_RATE) }
    }
}

/// Refuses what a page on another origin sends, and a name that was pointed at loopback.
pub async fn refuse_foreign(
    State(daemon): Shared,
    request: Request,
    next: Next,
) -> Result<Response> {
    let is_own = |authority: &str| {
        let (host, port) = authority.split_once(':').unwrap_or((authority, "80"));
        (host == "127.0.0.1" || host.eq_ignore_ascii_case("localhost"))
            && port.parse() == Ok(daemon.port)
    };
    let headers = request.headers();
    let values =
        |name| headers.get_all(name).iter().map(|value| value.to_str().unwrap_or_default());
    let in_target = request.uri().authority().map(|authority| authority.as_str());
    if !headers.contains_key(header::HOST) || !values(header::HOST).chain(in_target).all(is_own) {
        let message = format!("the Host must be 127.0.0.1:{0} or localhost:{0}", daemon.port);
        return Err(Error::new(StatusCode::FORBIDDEN, "foreign_host", message));
    }
    if !values(header::ORIGIN).all(|origin| origin.strip_prefix("http://").is_some_and(is_own)) {
        let message = "pages on other origins may not call this API";
        return Err(Error::new(StatusCode::FORBIDDEN, "foreign_origin", message));
    }
    Ok(next.run(request).await)
}

/// Demands the token or a dashboard's login. Only then does a request count, so that strangers
/// cannot use up the rate.
pub async fn admit(State(daemon): Shared, request: Request, next: Next) -> Result<Response> {
    let (guard, headers) = (&daemon.guard, request.headers());
    if headers.contains_key(header::AUTHORIZATION) || !daemon.logins.admits(headers, daemon.port)? {
        let token = bearer(headers).ok_or_else(|| {
            let message = "send `Authorization: Bearer` with the contents of daemon.token, or run `paddock dashboard`";
            Error::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        })?;
        if !is_same(token, &guard.token) {
            let message = "the token is wrong or stale; each start of the daemon writes a new one to daemon.token";
            return Err(Error::new(StatusCode::FORBIDDEN, "invalid_token", message));
        }
    }
    let is_busy = BUSY_ROUTES.iter().any(|route| request.uri().path().starts_with(route));
    let bucket = if is_busy { &guard.busy } else { &guard.other };
    if !bucket.take(Instant::now()) {
        let message = format!("these routes take {} requests a second", bucket.rate);
        return Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", message));
    }
    Ok(next.run(request).await)
}

/// The token of a well-formed `Authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let token = token.trim();
    (scheme.eq_ignore_ascii_case("bearer") && !token.is_empty() && !token.contains(' '))
        .then_some(token)
}

/// Compares secrets in constant time.
pub fn is_same(one: &str, other: &str) -> bool {
    one.as_bytes().ct_eq(other.as_bytes()).into()
}

/// Holds one second's worth of requests, and fills evenly.
struct Bucket {
    rate: f64,
    level: Mutex<(f64, Instant)>,
}

impl Bucket {
    fn new(rate: f64) -> Self {
        Self { rate, level: Mutex::new((rate, Instant::now())) }
    }

    fn take(&self, now: Instant) -> bool {
        let (left, at) = &mut *self.level.lock();
        *left =
            (*left + now.saturating_duration_since(*at).as_secs_f64() * self.rate).min(self.rate);
        *at = now.max(*at);
        let fits = *left >= 1.0;
        *left -= f64::from(fits);
        fits
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_bucket_gives_its_rate_and_saves_up_one_second() {
        let (bucket, start) = (Bucket::new(BUSY_RATE), Instant::now());
        let granted = |after| (0..30_000).filter(|_| bucket.take(start + after)).count();
        assert_eq!(granted(Duration::ZERO), 10_000);
        assert_eq!(granted(Duration::from_millis(500)), 5_000);
        assert_eq!(granted(Duration::from_secs(60)), 10_000);
    }
}
