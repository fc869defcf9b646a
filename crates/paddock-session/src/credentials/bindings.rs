//! The user's real credentials, the origins that each belongs to, and their placeholders.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use data_encoding::HEXLOWER;
use paddock_gateway::{Credential, Usage, may_block};
use paddock_policy::places::SessionPaths;
use paddock_policy::{Engine, Host, HostRule, Origin, Settings};
use paddock_secrets::config::Secret;
use paddock_secrets::is_secret_pair;
use paddock_services::Service;
use paddock_services::registries::Registry;
use paddock_store::vault::{SecretString, Vault};
use parking_lot::{Mutex, RwLock};
use sha2::{Digest, Sha256};

use super::homes::{self, Home, Homes, Provider, origin};
use crate::files::read_file;

/// How long a value from the vault is used before the vault is read again.
const FRESH: Duration = Duration::from_secs(1);
/// A session can write made-up secrets into its own files. Past this many, they are bound to no host.
const MAX_BOUND: usize = 4096;

const PLACEHOLDER_FOR: &str = "-placeholder-for-your-";

/// All that one session can use and none that it can see.
pub struct Bindings {
    /// Makes this session's placeholders unlike any other's.
    salt: [u8; 16],
    homes: Homes,
    variables: Vec<(String, String)>,
    issued: Mutex<Issued>,
    bound: RwLock<Vec<Bound>>,
    vault: Vault,
    /// Nothing is sent, so rules can be tried before the vault holds their service's key.
    pub is_dry: bool,
    from_vault: Mutex<HashMap<String, (Instant, Arc<Credential>)>>,
}

/// One value has one placeholder, wherever it stands.
#[derive(Default)]
struct Issued {
    by_value: HashMap<String, String>,
    placeholders: HashSet<String>,
}

struct Bound {
    origins: Vec<Origin>,
    placeholder: String,
    credential: Arc<Credential>,
}

/// Where a secret was found.
pub struct Source {
    /// What the user would call the secret.
    pub label: String,
    /// A session can change it without a question.
    pub is_writable: bool,
    /// It is a tool's config that no session can change unasked, so the hosts in it are the user's choice.
    pub is_users_alone: bool,
    /// It is the agent's own settings, so the user means the agent's tools to use it.
    pub is_agents: bool,
}

impl Bindings {
    pub fn new(engine: &Engine, providers: &[Provider], state_dir: &Path) -> anyhow::Result<Self> {
        let settings = engine.settings();
        let site = engine.places().site();
        let mut salt = [0; 16];
        rustix::rand::getrandom(&mut salt[..], rustix::rand::GetRandomFlags::empty())?;
        let mut credentials = Self {
            salt,
            homes: Homes::new(settings, site, providers),
            variables: Vec::new(),
            issued: Mutex::default(),
            bound: RwLock::default(),
            vault: Vault::open(state_dir),
            is_dry: false,
            from_vault: Mutex::default(),
        };
        for (name, service) in &settings.services {
            if let Some(variable) = &service.env {
                credentials.variables.push((variable.clone(), credentials.worded(name, name)));
            }
        }
        for (name, value) in &site.variables {
            let is_free =
                || !is_passed(settings, name) && credentials.placeholder_for(name).is_none();
            let Some(home) =
                credentials.homes.of(name, site).filter(|_| !value.is_empty() && is_free())
            else {
                continue;
            };
            let value = value.trim();
            let placeholder = credentials.worded(name, value);
            credentials.issued.get_mut().by_value.insert(value.into(), placeholder.clone());
            let usage =
                Usage { is_model_key: home.is_model_key, is_exclusive: true, ..Usage::default() };
            credentials.bind(name, value, &placeholder, home.origins, usage);
            credentials.variables.push((name.clone(), placeholder));
        }
        credentials.bind_unconfirmed(engine);
        credentials.variables.sort();
        Ok(credentials)
    }

    /// Gives a placeholder to each withheld variable that a project's file names beside a host.
    fn bind_unconfirmed(&mut self, engine: &Engine) {
        let settings = engine.settings();
        let site = engine.places().site();
        let is_withheld =
            |name: &str, value: &str| is_secret_pair(name, value) && !is_passed(settings, name);
        if !site
            .variables
            .iter()
            .any(|(name, value)| is_withheld(name, value) && self.placeholder_for(name).is_none())
        {
            return;
        }
        for (name, origin) in homes::unconfirmed(settings, site) {
            let is_homeless =
                self.homes.of(&name, site).is_none() && !engine.serves(&origin.host, origin.port);
            let Some(value) =
                site.variables.get(&name).filter(|value| is_homeless && is_withheld(&name, value))
            else {
                continue;
            };
            let placeholder = self.worded(&name, value);
            self.issued.get_mut().by_value.insert(value.clone(), placeholder.clone());
            self.bind(
                &name,
                value,
                &placeholder,
                vec![origin],
                Usage { needs_consent: true, ..Usage::default() },
            );
            if self.placeholder_for(&name).is_none() {
                self.variables.push((name, placeholder));
            }
        }
    }

    pub fn homes(&self) -> &Homes {
        &self.homes
    }

    /// Has `placeholder` stand for `value`, in configuration and in the variable `name` if that is set.
    pub(super) fn replace_variable(
        &mut self,
        name: &str,
        value: String,
        placeholder: String,
        site: &SessionPaths,
    ) {
        let issued = self.issued.get_mut();
        issued.by_value.insert(value, placeholder.clone());
        issued.placeholders.insert(placeholder.clone());
        if site.variables.contains_key(name) {
            self.variables.push((name.into(), placeholder));
        }
    }

    /// The variable that a project's file would have sent to this host.
    pub fn unconfirmed_at(&self, host: &Host, port: u16) -> Option<String> {
        let bound = self.bound.read();
        let is_here = |bound: &&Bound| {
            bound
                .origins
                .iter()
                .any(|origin| HostRule::exactly(host, port).matches(&origin.host, origin.port))
        };
        let found =
            bound.iter().filter(is_here).find(|bound| bound.credential.usage.needs_consent)?;
        Some(found.credential.name.clone())
    }

    /// Each variable that holds a placeholder.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, placeholder)| (name.as_str(), placeholder.as_str()))
    }

    pub fn placeholder_for(&self, variable: &str) -> Option<&str> {
        self.variables().find(|(name, _)| *name == variable).map(|(_, placeholder)| placeholder)
    }

    /// Whether the user's own settings tie a credential to this host.
    pub fn belong_to(&self, host: &Host, port: u16) -> bool {
        let bound = self.bound.read();
        let users_own = bound.iter().filter(|bound| {
            bound.credential.usage.is_exclusive || bound.credential.usage.is_agents_key
        });
        users_own
            .flat_map(|bound| &bound.origins)
            .any(|origin| origin.host == *host && origin.port == port)
    }

    /// Those that belong to `origin`.
    pub fn at(&self, origin: &Origin, engine: &Engine) -> Result<Vec<Arc<Credential>>, String> {
        let is_here = |bound: &&Bound| bound.origins.contains(origin);
        let mut found: Vec<_> = self
            .bound
            .read()
            .iter()
            .filter(is_here)
            .map(|bound| Arc::clone(&bound.credential))
            .collect();
        for (name, service) in engine.services_at(origin) {
            let Some(entry) = &service.credential else { continue };
            if !service.url.starts_with(&format!("{}:", origin.scheme)) {
                return Err(format!("the credential of {name} is not sent over {}", origin.scheme));
            }
            found.push(self.of_service(name, service, entry, is_model_api(origin, engine))?);
        }
        Ok(found)
    }

    fn of_service(
        &self,
        name: &str,
        service: &Service,
        entry: &str,
        is_model_key: bool,
    ) -> Result<Arc<Credential>, String> {
        // New settings may give the same service another credential.
        let key = format!("{name} {entry} {}", service.header);
        if let Some((_, fresh)) =
            self.from_vault.lock().get(&key).filter(|(read, _)| read.elapsed() < FRESH)
        {
            return Ok(Arc::clone(fresh));
        }
        let secret = may_block(|| self.vault.get(entry)).map_err(|error| error.to_string())?;
        let secret = secret.or_else(|| self.is_dry.then(|| self.worded("missing", entry).into()));
        let missing =
            || format!("the vault has no `{entry}`; add it with `paddock vault set {entry}`");
        let service = Some((name.into(), service.header.clone()));
        let usage = Usage { service, is_model_key, is_exclusive: true, ..Usage::default() };
        let credential = Credential::new(
            entry.into(),
            self.worded(name, name),
            secret.ok_or_else(missing)?,
            usage,
        );
        let credential = Arc::new(credential);
        self.from_vault.lock().insert(key, (Instant::now(), Arc::clone(&credential)));
        Ok(credential)
    }

    /// `text` with each variable's placeholder from any other session replaced by this one's.
    pub fn adopt_placeholders(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for (_, placeholder) in self.variables() {
            let Some((mark, name)) = placeholder.split_once(PLACEHOLDER_FOR) else { continue };
            let ending = format!("{PLACEHOLDER_FOR}{name}");
            let start = text.find(&ending).and_then(|at| at.checked_sub(mark.len()));
            if let Some(start) = start
                .filter(|start| text.get(*start..).is_some_and(|rest| rest.starts_with("paddock-")))
            {
                text.replace_range(start..start + mark.len(), mark);
            }
        }
        text
    }

    /// The placeholder for `secret`, which from now on works at its host. There is none for a value
    /// that the session has anyway.
    pub fn stand_in(
        &self,
        secret: &Secret,
        source: &Source,
        registries: &[Registry],
        engine: &Engine,
    ) -> Option<String> {
        let settings = engine.settings();
        let site = engine.places().site();
        let mut variables = site.variables.iter();
        let is_given =
            variables.any(|(name, value)| *value == secret.value && is_passed(settings, name));
        if is_given || self.issued.lock().placeholders.contains(&secret.value) {
            return None;
        }
        // A shell that reads its start-up file must end up with what the session was given.
        let is_services =
            settings.services.values().any(|service| service.env.as_ref() == Some(&secret.name));
        if is_services {
            return self.placeholder_for(&secret.name).map(String::from);
        }
        let placeholder = self.issue(secret);
        let mut home = self.home(secret, source, registries, engine);
        // Or a session could plant a key of its own in the project, and send data to that account.
        let is_planted = source.is_writable && !source.is_agents;
        home.origins.retain(|origin| !is_planted || !engine.is_vendor(&origin.host, origin.port));
        let usage = Usage {
            service: None,
            needs_consent: false,
            is_login: false,
            is_agents_key: source.is_agents && home.is_model_key,
            is_model_key: home.is_model_key,
            is_exclusive: source.is_users_alone && secret.path_before.is_none(),
            carrier: Some(secret.name.clone()),
            path_before: secret.path_before.clone(),
        };
        self.bind(&source.label, &secret.value, &placeholder, home.origins, usage);
        Some(placeholder)
    }

    /// The host that the file names, or else the one that the secret's name or shape belongs to.
    fn home(
        &self,
        secret: &Secret,
        source: &Source,
        registries: &[Registry],
        engine: &Engine,
    ) -> Home {
        let variable = secret.name.to_ascii_uppercase().replace('-', "_");
        let of = |variable: &str| self.homes.of(variable, engine.places().site());
        // Some settings list keys under their vendors' names.
        let by_name = of(&variable).or_else(|| of(&format!("{variable}_API_KEY")));
        let is_registrys =
            |registry: &&Registry| secret.registry.is_some() && registry.name == secret.registry;
        let named = secret
            .origin
            .as_deref()
            .or_else(|| Some(&registries.iter().find(is_registrys)?.origin));
        let mut origins: Vec<_> = match (named, &by_name) {
            (Some(named), _) => origin(named).into_iter().collect(),
            (None, Some(home)) => home.origins.clone(),
            // Claude Code's name for the key of a Console login.
            (None, None) if source.is_agents && secret.name == "primaryApiKey" => {
                self.homes.of_vendor().origins
            }
            (None, None) if source.is_agents => vendors_api(&secret.value),
            (None, None) => Vec::new(),
        };
        if origins.iter().any(|origin| origin.host.to_string() == "github.com") {
            origins.extend(["api.github.com", "uploads.github.com"].into_iter().filter_map(origin));
        }
        let is_model_key = by_name.is_some_and(|home| home.is_model_key)
            || origins.iter().any(|origin| is_model_api(origin, engine));
        Home { origins, is_model_key }
    }

    fn issue(&self, secret: &Secret) -> String {
        let mut issued = self.issued.lock();
        if let Some(placeholder) = issued.by_value.get(&secret.value) {
            return placeholder.clone();
        }
        let mark = self.mark(&secret.value);
        let placeholder = if secret.value.bytes().all(|byte| byte.is_ascii_digit()) {
            // It may stand where only a number can.
            mark[..14].iter().fold("9".to_owned(), |digits, byte| format!("{digits}{}", byte % 10))
        } else if secret.path_before.is_some() {
            // Replies link to further files under this path, and keep their length when scrubbed.
            let letters = HEXLOWER.encode(&mark);
            "paddock".chars().chain(letters.chars().cycle()).take(secret.value.len()).collect()
        } else {
            self.worded(&secret.name, &secret.value)
        };
        issued.by_value.insert(secret.value.clone(), placeholder.clone());
        issued.placeholders.insert(placeholder.clone());
        placeholder
    }

    fn bind(
        &self,
        name: &str,
        secret: &str,
        placeholder: &str,
        origins: Vec<Origin>,
        usage: Usage,
    ) {
        let mut all = self.bound.write();
        let is_same = |bound: &Bound| {
            bound.placeholder == placeholder
                && bound.origins == origins
                && bound.credential.usage == usage
        };
        if !origins.is_empty() && all.len() < MAX_BOUND && !all.iter().any(is_same) {
            let credential =
                Credential::new(name.into(), placeholder.into(), SecretString::from(secret), usage);
            all.push(Bound {
                origins,
                placeholder: placeholder.into(),
                credential: Arc::new(credential),
            });
        }
    }

    /// It ends alike in every session, because agents remember a key by its last characters.
    pub(super) fn worded(&self, name: &str, seed: &str) -> String {
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        let mark = HEXLOWER.encode(&self.mark(seed)[..10]);
        format!("paddock-{mark}{PLACEHOLDER_FOR}{}", name.to_ascii_lowercase())
    }

    pub(super) fn mark(&self, seed: &str) -> [u8; 32] {
        Sha256::new().chain_update(self.salt).chain_update(seed).finalize().into()
    }
}

/// Whether the user lets the session have the real value of this variable.
pub fn is_passed(settings: &Settings, name: &str) -> bool {
    settings.env.pass.iter().any(|pattern| paddock_services::glob(pattern, name))
}

/// Whether a header's `value` is a secret that the user passed to the session or, at the agent's
/// vendor, the agent's login.
pub fn is_users_own(
    engine: &Engine,
    value: &str,
    at_vendor: bool,
    is_login: impl Fn(&str) -> bool,
) -> bool {
    let settings = engine.settings();
    let site = engine.places().site();
    // Only a scheme or a short user name may come first, or another key could ride along.
    let (front, token) = value.rsplit_once([' ', ':']).unwrap_or(("", value));
    if token.is_empty() || paddock_secrets::is_worth_watching(front) || front.contains([' ', ',']) {
        return false;
    }
    // The agent writes a refreshed token to its login file, and need not read it back.
    let is_filed = || {
        let files = settings.agent.login.iter().chain(&settings.agent.settings);
        let contents =
            files.filter_map(|pattern| read_file(&site.expand(pattern.as_str()).0, 1 << 20).ok());
        contents.filter_map(|content| String::from_utf8(content).ok()).any(|text| {
            let mut words = text.split(|c: char| c.is_whitespace() || "\"'".contains(c));
            words.any(|word| {
                word == token || word.split_once('=').is_some_and(|(_, value)| value == token)
            })
        })
    };
    site.variables.iter().any(|(name, value)| value == token && is_passed(settings, name))
        || at_vendor && (is_login(token) || is_filed())
}

fn is_model_api(origin: &Origin, engine: &Engine) -> bool {
    engine.is_vendor(&origin.host, origin.port) || homes::serves_models(origin)
}

/// Where the vendor whose format a token has takes it. Other names there may belong to its customers.
fn vendors_api(token: &str) -> Vec<Origin> {
    let formats = paddock_secrets::scan(token.as_bytes()).map(|found| found.format);
    let hosts = formats.flat_map(|format| format.hosts());
    hosts.flat_map(|host| [origin(host), origin(&format!("api.{host}"))]).flatten().collect()
}
