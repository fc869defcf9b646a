//! Placeholders that an agent cannot tell from its own tokens.

use data_encoding::{BASE64URL_NOPAD, HEXLOWER};
use serde_json::Value;

const MARK: &str = "paddock";
/// A vendor's prefix is no longer, as in `sk-ant-oat01-`.
const MAX_PREFIX: usize = 13;
/// What follows it has room for enough of the mark.
const MIN_BODY: usize = 27;

/// A stand-in for `token` with its prefix and its length. A JWT keeps its claims, which are of no
/// use without its signature.
pub fn placeholder(token: &str, mark: &[u8]) -> String {
    let kept = match token.rsplit_once('.') {
        Some((signed, signature)) if claims(token).is_some() && !signature.is_empty() => {
            signed.len() + 1
        }
        _ => prefix(token).len(),
    };
    let letters = HEXLOWER.encode(mark);
    let length = (token.len() - kept).max(MIN_BODY);
    // No base64 has this length.
    let length = length + usize::from(kept > MAX_PREFIX && length % 4 == 1);
    let body = MARK.chars().chain(letters.chars().cycle()).take(length);
    token[..kept].chars().chain(body).collect()
}

pub fn is_placeholder(token: &str) -> bool {
    token.contains(MARK)
}

/// Who a JWT is about.
pub fn subject(token: &str) -> Option<String> {
    let claims = claims(token)?;
    Some(format!("{} {}", claims["iss"], claims["sub"].as_str().or(claims["email"].as_str())?))
}

fn claims(token: &str) -> Option<Value> {
    let [header, claims, _] = token.split('.').collect::<Vec<_>>()[..] else { return None };
    let json = |part: &str| {
        let bytes = BASE64URL_NOPAD.decode(part.trim_end_matches('=').as_bytes()).ok()?;
        serde_json::from_slice::<Value>(&bytes).ok().filter(Value::is_object)
    };
    json(header).and(json(claims))
}

fn prefix(token: &str) -> &str {
    let is_plain =
        |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-_./".contains(byte);
    let room = token.len().saturating_sub(MIN_BODY).min(MAX_PREFIX);
    let plain = token.bytes().take(room).take_while(is_plain).count();
    token[..plain].rfind(['-', '_', '.', '/']).map_or("", |joint| &token[..=joint])
}
