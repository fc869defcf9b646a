//! The agent's login. The session gets a placeholder for each token, which works at that token's
//! own host. New tokens go from the gateway into the real file.

mod shape;
mod tokens;

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use paddock_base::{Replace, Trace};
use paddock_gateway::{Credential, IssuedFor, Usage};
use paddock_policy::{Engine, Origin, Rewrite};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;

use self::tokens::{Owner, Role, Token};
use super::bindings::Bindings;
use super::homes::{self, Home};
use crate::files::{now, read_file};

const MAX_FILE: usize = 1 << 20;
/// A day of refreshes takes a few dozen. Past this many, placeholders stand for nothing.
const MAX_HELD: usize = 4096;

#[derive(Default)]
pub struct Logins {
    /// By their placeholders.
    held: RwLock<HashMap<String, Held>>,
    /// Values that the session has written itself, and so may read.
    written: Mutex<HashSet<String>>,
    /// Held while new tokens go into a file.
    storing: Mutex<()>,
}

#[derive(Clone)]
struct Held {
    token: Token,
    /// The file that holds it. A token that was only just issued has none.
    file: Option<PathBuf>,
    home: Home,
    /// It belongs to the account that the user is logged in to, if there is one.
    is_users: bool,
    credential: Arc<Credential>,
}

/// The logins under one set of rules.
pub struct Known<'a> {
    pub logins: &'a Logins,
    pub bindings: &'a Bindings,
    pub engine: &'a Engine,
}

impl Logins {
    /// Whether a token may go to `origin`.
    pub fn belong_to(&self, origin: &Origin) -> bool {
        self.held.read().values().any(|held| held.home.origins.contains(origin))
    }

    /// Whether one is for a provider of models at this origin.
    pub fn reach_model_at(&self, origin: &Origin) -> bool {
        self.held
            .read()
            .values()
            .any(|held| held.home.is_model_key && held.home.origins.contains(origin))
    }

    fn get(&self, placeholder: &str) -> Option<Held> {
        self.held.read().get(placeholder).cloned()
    }
}

impl Known<'_> {
    /// Whether the profile has login files, and the session gets placeholders for all of them.
    pub fn are_kept(&self) -> bool {
        let mut files = self.files().peekable();
        files.peek().is_some() && files.all(|file| self.engine.places().is_kept_login(&file))
    }

    /// The file at `path` as the session sees it.
    pub fn serve(&self, path: &Path) -> io::Result<Vec<u8>> {
        let swap = |token: &Token| {
            let is_sessions = self.logins.written.lock().contains(&token.value);
            (!is_sessions).then(|| self.hold(token.clone(), Some(path), self.home(token), true))
        };
        tokens::replace(&content_of(path)?, swap)
            .ok_or_else(|| io::Error::other("it is no text, or holds over 1,000 tokens"))
    }

    /// The label and value of each token at `path` that may go only to the agent's vendor.
    pub fn vendors_tokens(&self, path: &Path) -> Vec<(String, String)> {
        let is_vendors = |token: &Token| {
            let origins = self.home(token).origins;
            origins.iter().any(|origin| self.engine.is_vendor(&origin.host, origin.port))
                && paddock_secrets::is_worth_watching(&token.value)
        };
        let found = tokens_in(path).into_iter().filter(is_vendors);
        found.map(|token| (label(&token, Some(path)), token.value)).collect()
    }

    /// What `path` is to hold if the session writes `new`, and what that does to the login.
    pub fn restore(&self, path: &Path, new: &[u8]) -> Option<(Vec<u8>, Rewrite)> {
        let before = self.serve(path).ok()?;
        let old = tokens_in(path);
        let mut moved = None;
        let mut restored = Vec::new();
        let mut trusted = HashSet::new();
        let content = tokens::replace(new, |token| {
            let Some(held) = self.logins.get(&token.value) else {
                // Another session's placeholder must not take the place of the real token.
                let current =
                    old.iter().find(|current| current.is_at(token) && current.owner == token.owner);
                let current = current.filter(|_| shape::is_placeholder(&token.value))?;
                trusted.insert((token.name.clone(), current.value.clone()));
                return Some(current.value.clone());
            };
            let is_in_place = held.file.as_deref() == Some(path) && held.token.is_at(token);
            // An agent outside may have refreshed it since, and the old one is spent.
            let current = old.iter().find(|current| is_in_place && current.is_at(token));
            let home = current.map_or(held.home, |current| self.home(current));
            let new_home = self.home(token);
            let is_as_bound = new_home.origins.iter().all(|origin| home.origins.contains(origin))
                && (is_in_place || !new_home.origins.is_empty());
            if !is_as_bound {
                moved = Some(token.name.clone());
            }
            let is_trusted = held.is_users
                && (held.token.role() == token.role() || token.role() == Role::Lasting);
            let value = current.map_or(held.token.value, |current| current.value.clone());
            trusted.extend(is_trusted.then(|| (token.name.clone(), value.clone())));
            restored.push(Token { value: value.clone(), ..token.clone() });
            Some(value)
        })?;
        let after = tokens::find(&content)?;
        // Where it is not known for a token, the next read would show it.
        if let Some(shown) = restored.iter().find(|token| !after.contains(token)) {
            moved = Some(shown.name.clone());
        }
        let mut written = self.logins.written.lock();
        let users: Vec<_> = old.iter().filter(|token| !written.contains(&token.value)).collect();
        let lost = changed_login(&users, &after, &trusted).map(|token| token.name.clone());
        let lost = lost.or(entry_with_new_code(&content_of(path).ok()?, &content));
        let as_written = tokens::find(new)?.into_iter().filter(|token| after.contains(token));
        written.extend(as_written.map(|token| token.value).take(MAX_HELD));
        Some((content, Rewrite { before, is_unchanged: false, moved, lost }))
    }

    /// The token for `placeholder`, if it may go to `origin`.
    pub fn credential(
        &self,
        origin: &Origin,
        placeholder: &str,
        is_exchanged: bool,
    ) -> Option<Arc<Credential>> {
        let mut held = self.logins.get(placeholder)?;
        if is_exchanged && let Some(file) = &held.file {
            let current = tokens_in(file).into_iter().find(|current| current.is_at(&held.token));
            if let Some(current) = current {
                held.home = self.home(&current);
                held.token = current;
            }
        } else if held.token.role() == Role::Refresh && !is_exchanged {
            return None;
        }
        let is_home = held.home.origins.contains(origin);
        if is_home && !is_exchanged {
            return Some(held.credential);
        }
        // A file seldom names a server's issuer, and an unknown provider's host is not known at all.
        let may_ask = origin.scheme == "https"
            && (held.home.origins.is_empty()
                || is_exchanged && matches!(held.token.owner, Owner::Server(..)));
        let usage = Usage {
            needs_consent: !is_home || !held.is_users,
            is_model_key: false,
            ..held.credential.usage.clone()
        };
        let name = held.credential.name.clone();
        (is_home || may_ask).then(|| {
            Arc::new(Credential::new(name, placeholder.into(), held.token.value.into(), usage))
        })
    }

    /// Leaves placeholders in a `reply` from `origin`. Tokens that succeed a file's go into that.
    pub fn keep(&self, origin: &Origin, purpose: &IssuedFor, reply: &mut Value) {
        let _storing = self.logins.storing.lock();
        let earlier = match purpose {
            IssuedFor::Refresh(placeholder) | IssuedFor::Exchange(placeholder) => {
                self.logins.get(placeholder)
            }
            IssuedFor::Other => None,
        };
        let is_vendor = self.engine.is_vendor(&origin.host, origin.port);
        let is_users = earlier
            .as_ref()
            .map_or_else(|| is_vendor && self.is_same_account(reply), |earlier| earlier.is_users);
        let spent = earlier.as_ref().filter(|_| matches!(purpose, IssuedFor::Refresh(_)));
        let stored = spent.and_then(|earlier| {
            let file = earlier.file.as_deref()?;
            Some((file, store(file, &earlier.token, reply).or_trace("storing new tokens")?))
        });
        let Some(members) = reply.as_object_mut() else { return };
        for (name, value) in
            members.iter_mut().filter(|(name, _)| tokens::role_of(name) != Role::Lasting)
        {
            let Some(text) = value.as_str().filter(|text| !text.is_empty()) else { continue };
            let filed =
                stored.iter().flat_map(|(file, all)| all.iter().map(move |token| (*file, token)));
            *value = match { filed }.find(|(_, token)| token.value == text) {
                Some((file, token)) => self.hold(token.clone(), Some(file), self.home(token), true),
                None => {
                    let owner = earlier
                        .as_ref()
                        .map_or(Owner::Vendor, |earlier| earlier.token.owner.clone());
                    let token = Token {
                        within: String::new(),
                        name: name.clone(),
                        value: text.into(),
                        owner,
                    };
                    let mut home = self.home(&token);
                    home.origins.extend(homes::siblings(origin));
                    self.hold(token, None, home, is_users)
                }
            }
            .into();
        }
    }

    /// Whether a new login is to the account that is stored, or no login to the vendor is.
    fn is_same_account(&self, reply: &Value) -> bool {
        let stored: Vec<_> = self.files().flat_map(|file| tokens_in(&file)).collect();
        let mut stored = stored.iter().filter(|token| token.owner == Owner::Vendor).peekable();
        let subject = reply["id_token"].as_str().and_then(shape::subject);
        stored.peek().is_none()
            || subject.is_some() && stored.any(|token| shape::subject(&token.value) == subject)
    }

    fn hold(&self, token: Token, file: Option<&Path>, home: Home, is_users: bool) -> String {
        let placeholder = shape::placeholder(&token.value, &self.bindings.mark(&token.value));
        let is_same = |held: &Held| held.token == token && held.file.as_deref() == file;
        if self.logins.held.read().get(&placeholder).is_some_and(is_same) {
            return placeholder;
        }
        let usage = Usage {
            is_model_key: home.is_model_key && is_users,
            needs_consent: !is_users,
            is_login: true,
            ..Usage::default()
        };
        let credential = Credential::new(
            label(&token, file),
            placeholder.clone(),
            token.value.as_str().into(),
            usage,
        );
        let file = file.map(Path::to_owned);
        let mut all = self.logins.held.write();
        if all.len() < MAX_HELD {
            let held = Held { token, file, home, is_users, credential: Arc::new(credential) };
            all.insert(placeholder.clone(), held);
        }
        placeholder
    }

    fn home(&self, token: &Token) -> Home {
        let homes = self.bindings.homes();
        let site = self.engine.places().site();
        match &token.owner {
            Owner::Vendor => homes.of(&token.name, site).unwrap_or_else(|| homes.of_vendor()),
            Owner::Provider(name) => homes.of_provider(name, site),
            Owner::Server(server, others) => {
                let others = others.iter().filter(|_| token.role() != Role::Access);
                let origins =
                    [server].into_iter().chain(others).filter_map(|url| Origin::parse(url));
                Home { origins: origins.collect(), is_model_key: false }
            }
        }
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        let patterns = self.engine.settings().agent.login.iter();
        patterns.map(|pattern| self.engine.places().site().expand(pattern.as_str()).0)
    }
}

/// A token by which the `new` login differs from the user's, other than by a refresh.
fn changed_login<'a>(
    old: &[&'a Token],
    new: &'a [Token],
    trusted: &HashSet<(String, String)>,
) -> Option<&'a Token> {
    let is_trusted = |token: &Token| trusted.contains(&(token.name.clone(), token.value.clone()));
    let is_same_entry = |one: &Token, other: &Token| match (&one.owner, &other.owner) {
        (Owner::Server(one, _), Owner::Server(other, _)) => one == other,
        (one, other) => one == other,
    };
    let is_kept =
        |token: &Token| new.iter().any(|other| other.value == token.value && other.is_at(token));
    let is_renewed = |token: &Token| {
        let renews = |other: &Token| other.role() == Role::Refresh && is_trusted(other);
        token.role() != Role::Lasting
            && new.iter().any(|other| renews(other) && other.within == token.within)
    };
    let lost =
        old.iter().copied().find(|token| token.is_named() && !is_kept(token) && !is_renewed(token));
    let is_foreign = |token: &&Token| {
        token.is_named()
            && !is_trusted(token)
            && old.iter().any(|other| is_same_entry(token, other))
    };
    lost.or_else(|| new.iter().find(is_foreign))
}

/// An entry that gains a command in place of its key, or other variables. Pi obeys both.
fn entry_with_new_code(old: &[u8], new: &[u8]) -> Option<String> {
    let parse = |content: &[u8]| {
        let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
        serde_json::from_slice::<Value>(content)
    };
    let old = parse(old).unwrap_or_default();
    let Ok(new) = parse(new) else {
        // The agent's parser may take what this one refuses.
        let text = String::from_utf8_lossy(new);
        let may_gain_code = ["\"!", "\"env\"", "\\u"].iter().any(|sign| text.contains(sign));
        return may_gain_code.then(|| "login".into());
    };
    let gains_code = |(name, entry): &(&String, &Value)| {
        let is_new = |member: &str| entry[member] != old[name.as_str()][member];
        let is_command = entry["key"].as_str().is_some_and(|key| key.starts_with('!'));
        is_command && is_new("key") || !entry["env"].is_null() && is_new("env")
    };
    new.as_object()?.iter().find(gains_code).map(|(name, _)| name.clone())
}

/// Puts the tokens of `reply` in the place of those beside `spent`, and gives the file's tokens.
fn store(file: &Path, spent: &Token, reply: &Value) -> io::Result<Vec<Token>> {
    let successor = |token: &Token| {
        let (_, value) =
            reply.as_object()?.iter().find(|(name, _)| tokens::role_of(name) == token.role())?;
        let is_beside = token.within == spent.within
            && token.owner == spent.owner
            && token.role() != Role::Lasting;
        value.as_str().filter(|value| is_beside && !value.is_empty()).map(String::from)
    };
    let old = read_file(file, MAX_FILE)?;
    let mut new = tokens::replace(&old, successor).ok_or(ErrorKind::InvalidData)?;
    if let Some(lifetime) = reply["expires_in"].as_u64() {
        new = tokens::expiring(&new, &spent.within, now().as_secs().saturating_add(lifetime))
            .unwrap_or(new);
    }
    Replace::file(file).durable().write(&new)?;
    Ok(tokens::find(&new).unwrap_or_default())
}

fn content_of(path: &Path) -> io::Result<Vec<u8>> {
    match read_file(path, MAX_FILE) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        content => content,
    }
}

fn tokens_in(path: &Path) -> Vec<Token> {
    content_of(path).ok().and_then(|content| tokens::find(&content)).unwrap_or_default()
}

fn label(token: &Token, file: Option<&Path>) -> String {
    match (&token.owner, file.and_then(Path::file_name)) {
        (Owner::Provider(name), _) => format!("login to {name}"),
        (Owner::Server(url, _), _) => format!("login to {}", url.split('?').next().unwrap_or(url)),
        (Owner::Vendor, Some(file)) => format!("{} from {}", token.name, file.display()),
        (Owner::Vendor, None) => "new login".into(),
    }
}
