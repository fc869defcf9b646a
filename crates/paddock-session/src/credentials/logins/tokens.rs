//! The tokens in a login file, and whose each one is. It knows shapes, and no agent.

use std::collections::HashSet;

use paddock_secrets::config::{Evidence, Scrubber, Syntax};
use paddock_secrets::{Watchlist, is_secret_pair, is_worth_watching};
use serde_json::{Map, Value};

/// How the names of values end that are random and yet no secret.
const PUBLIC: [&str; 12] = [
    "id", "ids", "url", "uri", "endpoint", "email", "name", "hash", "type", "scope", "scopes",
    "tier",
];
const MAX_DEPTH: usize = 32;
const MAX_TOKENS: usize = 1000;

/// One token. It has no `Debug`.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    /// The names above it in the file.
    pub within: String,
    pub name: String,
    pub value: String,
    pub owner: Owner,
}

/// Who takes a token, by what stands around it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Owner {
    /// The agent's vendor, unless its name is that of a well-known variable.
    Vendor,
    /// The provider of models that its entry is named after.
    Provider(String),
    /// A server that its entry names, and all other URLs there, such as its issuer's.
    Server(String, Vec<String>),
}

/// What a token is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Access,
    Identity,
    Refresh,
    /// An API key, or a client's secret.
    Lasting,
}

impl Token {
    pub fn role(&self) -> Role {
        role_of(&self.name)
    }

    /// Whether its name says that it is one. Otherwise it only looks random.
    pub fn is_named(&self) -> bool {
        is_named(&self.name, &self.value)
    }

    pub fn is_at(&self, other: &Self) -> bool {
        self.within == other.within && self.name == other.name
    }
}

pub fn role_of(name: &str) -> Role {
    match plain(name).as_str() {
        "accesstoken" | "access" => Role::Access,
        "idtoken" => Role::Identity,
        "refreshtoken" | "refresh" => Role::Refresh,
        _ => Role::Lasting,
    }
}

/// The tokens in `content`. `None` if it cannot be searched.
pub fn find(content: &[u8]) -> Option<Vec<Token>> {
    let mut found = Vec::new();
    replace(content, |token| {
        found.push(token.clone());
        None
    })?;
    Some(found)
}

/// `content` with what `swap` gives for each token.
pub fn replace(content: &[u8], mut swap: impl FnMut(&Token) -> Option<String>) -> Option<Vec<u8>> {
    let Ok(mut json) = serde_json::from_slice::<Value>(content) else {
        return replace_in_text(content, swap);
    };
    let mut swapped = Vec::new();
    walk(&mut json, "", &Owner::Vendor, &mut |within, name, owner, value| {
        let Some(text) = value.as_str().filter(|text| is_token(name, text)) else { return };
        let token = Token {
            within: within.into(),
            name: name.into(),
            value: text.into(),
            owner: owner.clone(),
        };
        if let Some(other) = swap(&token).filter(|other| other != text) {
            swapped.push((value.to_string(), Value::from(&*other).to_string()));
            *value = other.into();
        }
    })?;
    (swapped.len() <= MAX_TOKENS).then_some(())?;
    // The layout stays, unless a token is spelled with escapes or stands in two places.
    let text = str::from_utf8(content).ok()?.to_owned();
    let in_place = swapped.iter().fold(text, |text, (old, new)| text.replacen(old, new, 1));
    let is_whole = swapped.iter().all(|(old, _)| !in_place.contains(old))
        && serde_json::from_str::<Value>(&in_place).is_ok_and(|parsed| parsed == json);
    if is_whole { Some(in_place.into()) } else { serde_json::to_vec_pretty(&json).ok() }
}

/// `content` with a new time of expiry beside the tokens that stand `within`.
pub fn expiring(content: &[u8], within: &str, seconds: u64) -> Option<Vec<u8>> {
    let mut json = serde_json::from_slice(content).ok()?;
    walk(&mut json, "", &Owner::Vendor, &mut |here, name, _, value| {
        let is_expiry = matches!(plain(name).as_str(), "expiresat" | "expires" | "expirydate");
        if let Some(old) = value.as_f64().filter(|_| is_expiry && here == within) {
            let is_in_seconds = (1e9..1e11).contains(&old);
            *value = if is_in_seconds { seconds } else { seconds.saturating_mul(1000) }.into();
        }
    })?;
    serde_json::to_vec_pretty(&json).ok()
}

/// Variables, or a file that is only half written.
fn replace_in_text(
    content: &[u8],
    mut swap: impl FnMut(&Token) -> Option<String>,
) -> Option<Vec<u8>> {
    let known = &Watchlist::default();
    let scrubber = Scrubber { syntax: Syntax::Credentials, evidence: Evidence::Name, known };
    let scrubbed = scrubber.scrub(content, |secret| {
        let owner = Owner::Provider(secret.name.clone());
        swap(&Token {
            within: String::new(),
            name: secret.name.clone(),
            value: secret.value.clone(),
            owner,
        })
    });
    Some(scrubbed.ok()?.content)
}

type Visit<'a> = &'a mut dyn FnMut(&str, &str, &Owner, &mut Value);

/// Visits each value that is no object or list, with the names above it and its own.
fn walk(value: &mut Value, within: &str, owner: &Owner, visit: Visit) -> Option<()> {
    (within.matches('\n').count() < MAX_DEPTH).then_some(())?;
    let owner = &value
        .as_object()
        .and_then(|entry| owner_of(entry, within))
        .unwrap_or_else(|| owner.clone());
    let members: Vec<(String, &mut Value)> = match value {
        Value::Object(members) => {
            members.iter_mut().map(|(name, member)| (name.clone(), member)).collect()
        }
        // An item keeps its server's name when the list is reordered.
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .map(|(index, item)| {
                (item["serverName"].as_str().map_or(index.to_string(), String::from), item)
            })
            .collect(),
        other => {
            visit(within, "", owner, other);
            Vec::new()
        }
    };
    let mut names = HashSet::new();
    for (name, member) in members {
        // Two tokens in one place could not be told apart.
        names.insert(name.clone()).then_some(())?;
        if member.is_object() || member.is_array() {
            walk(member, &format!("{within}\n{}", name.escape_debug()), owner, visit)?;
        } else {
            visit(within, &name, owner, member);
        }
    }
    Some(())
}

fn owner_of(entry: &Map<String, Value>, within: &str) -> Option<Owner> {
    let server = entry.iter().find(|(name, _)| plain(name).ends_with("serverurl"));
    if let Some(server) = server.and_then(|(_, url)| url.as_str()) {
        let mut urls = Vec::new();
        entry.values().for_each(|member| collect_urls(member, &mut urls));
        return Some(Owner::Server(server.into(), urls));
    }
    let name = within.strip_prefix('\n').filter(|name| !name.contains('\n'))?;
    // Whatever else a list of servers holds must not pass for the vendor's.
    let is_apart = entry.contains_key("type")
        || plain(name).contains("mcp")
        || entry.contains_key("clientInfo");
    is_apart.then(|| Owner::Provider(name.into()))
}

fn collect_urls(value: &Value, urls: &mut Vec<String>) {
    match value {
        Value::String(text) if text.starts_with("https://") => urls.push(text.clone()),
        Value::Object(members) => members.values().for_each(|member| collect_urls(member, urls)),
        _ => {}
    }
}

fn is_token(name: &str, value: &str) -> bool {
    let is_public = PUBLIC.iter().any(|ending| plain(name).ends_with(ending));
    let is_random = || is_worth_watching(value) && value.parse::<jiff::Timestamp>().is_err();
    !value.is_empty() && !is_public && (is_named(name, value) || is_random())
}

fn is_named(name: &str, value: &str) -> bool {
    role_of(name) != Role::Lasting || name == "key" || is_secret_pair(name, value)
}

fn plain(name: &str) -> String {
    name.replace(['_', '-'], "").to_ascii_lowercase()
}
