//! Who is signed in to the dashboard.
//!
//! A login has two halves: a cookie that no script can read, and a CSRF token that the page keeps.
//! Browsers send cookies to every port of a host, an agent's own server included, so reads need
//! both halves too.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::secret::{is_same, new_secret};

pub const LINK_LIFETIME: Duration = Duration::from_secs(120);
/// Of links and of logins. The oldest makes room.
const MAX_KEPT: usize = 32;

#[derive(Default)]
pub struct Logins {
    links: Mutex<VecDeque<(String, Instant)>>,
    /// Each cookie with its CSRF token.
    logins: Mutex<VecDeque<(String, String)>>,
}

pub struct Login {
    /// With its name, as in `Set-Cookie`.
    pub cookie: String,
    pub csrf: String,
}

impl Logins {
    /// The code for a link that signs in once.
    pub fn new_code(&self) -> String {
        let code = new_secret();
        keep(&self.links, (code.clone(), Instant::now()));
        code
    }

    /// Trades a link's code for a login, unless it has been used or has expired.
    pub fn redeem(&self, code: &str, port: u16) -> Option<Login> {
        let mut links = self.links.lock();
        let at = links.iter().position(|(known, _)| is_same(known, code))?;
        links.remove(at).filter(|(_, made)| made.elapsed() <= LINK_LIFETIME)?;
        let cookie = new_secret();
        let login = Login { cookie: cookie_prefix(port) + &cookie, csrf: new_secret() };
        keep(&self.logins, (cookie, login.csrf.clone()));
        Some(login)
    }

    /// Whether a request comes from a dashboard that is signed in. Its cookie alone is an error.
    pub fn admits(&self, headers: &HeaderMap, port: u16) -> Result<bool> {
        let items = |name: &str, separator| {
            let lines = headers.get_all(name).iter().filter_map(|value| value.to_str().ok());
            lines.flat_map(move |line| line.split(separator)).map(str::trim)
        };
        let prefix = cookie_prefix(port);
        let logins = self.logins.lock();
        let mut cookies = items("cookie", ';').filter_map(|cookie| cookie.strip_prefix(&prefix));
        let login =
            cookies.find_map(|cookie| logins.iter().find(|(known, _)| is_same(known, cookie)));
        let Some((_, csrf)) = login else { return Ok(false) };
        // A page can add no header to a WebSocket, but it can offer protocols.
        let mut offered = items("x-csrf-token", ',').chain(items("sec-websocket-protocol", ','));
        if offered.any(|token| is_same(token, csrf)) {
            return Ok(true);
        }
        let message =
            "the CSRF token is missing or wrong; run `paddock dashboard` to sign in again";
        Err(Error::new(StatusCode::FORBIDDEN, "csrf_failed", message))
    }
}

fn cookie_prefix(port: u16) -> String {
    format!("paddock_{port}=")
}

fn keep<T>(list: &Mutex<VecDeque<T>>, item: T) {
    let mut list = list.lock();
    list.push_front(item);
    list.truncate(MAX_KEPT);
}
