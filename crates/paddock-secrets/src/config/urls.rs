//! Secrets in URLs: passwords, tokens in queries, and tokens in paths.

use super::{Find, literal, one_of};
use crate::escapes::Escapes;
use crate::looks;
use crate::names::is_secret_pair;
use crate::url::Url;

/// Passwords that only say that the user name is the token.
const FILLERS: &str = "|x-oauth-basic|x-oauth-token";
/// A name that stands alone in a URL is a user's up to this length, and a token past it.
const MAX_USER_NAME: usize = 15;
/// What follows one of these in a path names a version or a document, and grants nothing.
const BEFORE_IDS: &str = "commit|commits|blob|blobs|tree|raw|archive|compare|download|tags|\
    manifests|sha256|store|ipfs|tenants|subscriptions|issues|pull|d";
/// Hosts whose paths are full of hashes and ids, and hold no token.
const PUBLIC_PATHS: [&str; 5] =
    ["github.com", "githubusercontent.com", "gitlab.com", "microsoftonline.com", "youtu.be"];

/// Every URL in a text, with its scheme. Go separates them with commas and bars.
pub fn urls(text: &str) -> Vec<&str> {
    let is_scheme = |c: char| c.is_ascii_alphanumeric() || c == '+';
    let next = |from: usize| crate::search::find(text.as_bytes(), from, b"://");
    let starts: Vec<usize> = std::iter::successors(next(0), |at| next(at + 3))
        .map(|at| text[..at].trim_end_matches(is_scheme).len())
        .collect();
    let ends = starts.iter().skip(1).copied().chain([text.len()]);
    let url = |(&start, end): (&usize, usize)| {
        let ends_word = |c: char| c.is_whitespace() || "\"<>`".contains(c);
        let word = text[start..end].split(ends_word).next()?;
        let host = word.rfind('@').unwrap_or(0);
        let end = word[host..].find([',', '|', '\'', '\\', ')']).map_or(word.len(), |at| host + at);
        Some(&word[..end])
    };
    starts.iter().zip(ends).filter_map(url).collect()
}

pub(super) fn secrets(text: &str) -> Vec<Find<'_>> {
    urls(text).into_iter().flat_map(|url| in_url(text, url)).collect()
}

fn in_url<'t>(text: &'t str, url: &'t str) -> Vec<Find<'t>> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (login, after_login) = split_login(rest);
    let (before_query, query) = after_login.split_once('?').unwrap_or((after_login, ""));
    let (host, path) = before_query.split_at(before_query.find('/').unwrap_or(before_query.len()));
    let find = |token: &'t str, name| Find {
        // Git's credential store writes the colon before a port as an escape.
        origin: Url::parse(&url.replace("%3a", ":").replace("%3A", ":")).map(|url| url.origin()),
        place: host.replace("%3a", ":"),
        variable: literal::variable(token),
        ..Find::new(text, token, name, Escapes::Percent)
    };

    let mut finds = Vec::new();
    // A name that stands alone is a token, unless it is short or a mail address.
    let is_login = |login: &&str| {
        login.contains([':', '$'])
            || login.len() > MAX_USER_NAME && !login.contains(['.', '%', '@'])
    };
    if let Some(login) = login.filter(is_login) {
        finds.extend(secrets_of_login(login).map(|token| find(token, "password")));
    }
    let is_host = |public| {
        host.strip_suffix(public).is_some_and(|front| front.is_empty() || front.ends_with('.'))
    };
    if !PUBLIC_PATHS.into_iter().any(is_host) {
        for token in path_tokens(path) {
            let path_before = Some(&path[..super::offset(path, token)]);
            finds.push(Find { path_before, ..find(token, "token") });
        }
    }
    for (name, value) in query.split(['&', ';']).filter_map(|pair| pair.split_once('=')) {
        let value = value.split('#').next().unwrap_or(value);
        if is_secret_pair(name, value) {
            finds.push(find(value, name));
        }
    }
    finds.retain(|find| find.variable.is_some() || !literal::is_computed(&text[find.span.clone()]));
    finds
}

/// The part before the host, if there is one, and the rest.
fn split_login(rest: &str) -> (Option<&str>, &str) {
    let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
    // People paste passwords with bare slashes, and then the host seems to have a bad port.
    let has_bad_port = authority.rsplit_once(':').is_some_and(|(_, port)| {
        !port.is_empty() && port.parse::<u16>().is_err() && !port.starts_with(['$', '{', '%'])
    });
    let sign = authority.rfind('@').or_else(|| rest.rfind('@').filter(|_| has_bad_port));
    sign.map_or((None, rest), |sign| (Some(&rest[..sign]), &rest[sign + 1..]))
}

/// The secret halves of `user:password`. Some servers take the token as the user's name.
pub(super) fn secrets_of_login(login: &str) -> impl Iterator<Item = &str> {
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let is_filler = is_filler(password);
    let user =
        (is_filler || looks::like_random(user) && !looks::like_random(password)).then_some(user);
    user.into_iter().chain((!is_filler).then_some(password))
}

pub(super) fn is_filler(password: &str) -> bool {
    one_of(FILLERS, password)
}

/// Registries and webhooks put a token in the path.
fn path_tokens(path: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut before = "";
    for segment in path.split('#').next().unwrap_or(path).split('/') {
        // Conda marks its token.
        let is_marked =
            before == "t" && (segment.len() > MAX_USER_NAME || segment.starts_with('$'));
        let is_token_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-_=".contains(&byte);
        let is_random = segment.bytes().all(is_token_byte) && looks::like_random(segment);
        if is_marked || is_random && !one_of(BEFORE_IDS, before) {
            tokens.push(segment);
        }
        before = segment;
    }
    tokens
}
