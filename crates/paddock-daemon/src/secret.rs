//! Making, reading and comparing tokens.

use axum::http::{HeaderMap, header};
use subtle::ConstantTimeEq;

/// 256 random bits as text.
pub fn new_secret() -> String {
    let mut bytes = [0; 32];
    rustix::io::retry_on_intr(|| {
        rustix::rand::getrandom(&mut bytes[..], rustix::rand::GetRandomFlags::empty())
    })
    .expect("every supported kernel has getrandom");
    data_encoding::HEXLOWER.encode(&bytes)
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
