//! The user's real credentials, the origins that each belongs to, and their placeholders.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use data_encoding::{BASE64, HEXLOWER};
use paddock_gateway::Credential;
use paddock_policy::code::{self, CodeFile};
use paddock_policy::places::Site;
use paddock_policy::{Engine, Host, Origin, Settings};
use paddock_services::registries::Registry;
use paddock_services::toolconfig::{self, Encoding};
use paddock_store::vault::{ExposeSecret, SecretString, Vault};
use parking_lot::{Mutex, RwLock};
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::{Setup, read_file};

/// Variables that hold a key, their vendor's hosts, and the variables that move that elsewhere.
#[rustfmt::skip]
const WELL_KNOWN: &[(&str, &str, &str)] = &[
    ("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com", "ANTHROPIC_BASE_URL ANTHROPIC_API_BASE"),
    ("OPENAI_API_KEY CODEX_API_KEY", "api.openai.com", "OPENAI_BASE_URL OPENAI_API_BASE"),
    ("GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY", "generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL GEMINI_API_BASE"),
    ("AZURE_OPENAI_API_KEY AZURE_API_KEY", "", "AZURE_OPENAI_ENDPOINT AZURE_API_BASE"),
    ("OPENROUTER_API_KEY", "openrouter.ai", "OPENROUTER_BASE_URL"),
    ("DEEPSEEK_API_KEY", "api.deepseek.com", "DEEPSEEK_API_BASE"),
    ("GROQ_API_KEY", "api.groq.com", "GROQ_BASE_URL"),
    ("MISTRAL_API_KEY", "api.mistral.ai", ""),
    ("XAI_API_KEY", "api.x.ai", ""),
    ("TOGETHER_API_KEY", "api.together.xyz", ""),
    ("FIREWORKS_API_KEY", "api.fireworks.ai", ""),
    ("CEREBRAS_API_KEY", "api.cerebras.ai", ""),
    ("HF_TOKEN", "huggingface.co", "HF_ENDPOINT"),
    ("GITHUB_TOKEN GH_TOKEN", "api.github.com github.com uploads.github.com raw.githubusercontent.com", ""),
    ("GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN", "", "GH_HOST"),
    ("GITLAB_TOKEN", "gitlab.com", "GITLAB_HOST"),
];

/// How long a value from the vault is used before the vault is read again.
const FRESH: Duration = Duration::from_secs(1);

/// A model provider in the agent's own settings. Changing those needs the user's consent.
#[derive(Clone, Debug)]
pub struct Provider {
    pub url: String,
    /// The variable that holds its key.
    pub variable: Option<String>,
}

pub fn providers(settings: &Settings, site: &Site) -> Vec<Provider> {
    let mut found = Vec::new();
    for path in settings.agent.settings.iter().map(|pattern| site.expand(pattern.as_str()).0) {
        let kind = if path.extension().is_some_and(|e| e == "toml") {
            CodeFile::AgentToml
        } else {
            CodeFile::AgentJson
        };
        let value =
            read_file(&path, 1 << 20).ok().and_then(|content| code::agent_settings(kind, &content));
        value.inspect(|value| collect_providers(value, &mut found));
    }
    found
}

fn collect_providers(value: &Value, found: &mut Vec<Provider>) {
    let Value::Object(members) = value else { return };
    let text = |name: &str| members.get(name)?.as_str();
    let variable =
        text("env_key").or_else(|| text("apiKey")?.strip_prefix("{env:")?.strip_suffix('}'));
    for (name, member) in members {
        match member.as_str() {
            Some(url)
                if ["base_url", "baseurl"]
                    .iter()
                    .any(|end| name.to_ascii_lowercase().ends_with(end)) =>
            {
                found.push(Provider { url: url.into(), variable: variable.map(String::from) });
            }
            _ => collect_providers(member, found),
        }
    }
}

/// All that one session can use and none that it can see.
pub struct Credentials {
    /// Makes this session's placeholders unlike any other's.
    salt: [u8; 16],
    variables: Vec<(String, String)>,
    bound: RwLock<Vec<Bound>>,
    vault: Vault,
    from_vault: Mutex<HashMap<String, (Instant, Arc<Credential>)>>,
}

struct Bound {
    origins: Vec<Origin>,
    placeholder: String,
    credential: Arc<Credential>,
}

impl Credentials {
    pub fn new(setup: &Setup) -> anyhow::Result<Self> {
        let (settings, site) = (setup.engine.settings(), setup.engine.places().site());
        let mut salt = [0; 16];
        rustix::rand::getrandom(&mut salt[..], rustix::rand::GetRandomFlags::empty())?;
        let vault = Vault::open(&setup.dirs.state);
        let mut own = Self {
            salt,
            variables: Vec::new(),
            bound: RwLock::default(),
            vault,
            from_vault: Mutex::default(),
        };

        for (name, variable) in settings
            .services
            .iter()
            .filter_map(|(name, service)| Some((name, service.env.as_ref()?)))
        {
            own.variables.push((variable.clone(), own.placeholder(name, name)));
        }
        let mut homes: HashMap<&str, Vec<Origin>> = HashMap::new();
        let set = |names: &mut dyn Iterator<Item = &str>| -> Vec<Origin> {
            names
                .filter_map(|name| site.variables.get(name))
                .filter_map(|url| origin(url))
                .collect()
        };
        for (names, hosts, urls) in WELL_KNOWN {
            for name in names.split(' ').filter(|name| site.variables.contains_key(*name)) {
                let moved = set(&mut urls.split(' '));
                homes.insert(
                    name,
                    if moved.is_empty() {
                        hosts.split(' ').filter_map(origin).collect()
                    } else {
                        moved
                    },
                );
            }
        }
        for name in &settings.agent.keys {
            let hosts = settings
                .agent
                .hosts
                .iter()
                .filter(|rule| rule.is_exact())
                .filter_map(|rule| origin(&rule.to_string()));
            let moved = set(&mut settings.agent.base_urls.iter().map(String::as_str));
            homes
                .entry(name)
                .or_insert_with(|| if moved.is_empty() { hosts.collect() } else { moved });
        }
        for provider in &setup.providers {
            let names = if provider.variable.is_some() {
                provider.variable.as_slice()
            } else {
                &settings.agent.keys
            };
            names
                .iter()
                .for_each(|name| homes.entry(name).or_default().extend(origin(&provider.url)));
        }
        let references = variables_in_tool_config(site);
        references
            .iter()
            .for_each(|(name, origin)| homes.entry(name).or_default().push(origin.clone()));

        for (name, origins) in homes {
            let passed = crate::environment::is_passed(settings, name);
            let value = site
                .variables
                .get(name)
                .filter(|value| !value.is_empty() && !origins.is_empty() && !passed);
            if let Some(value) = value.filter(|_| own.placeholder_for(name).is_none()) {
                let placeholder = own.bind(name, value.trim(), origins);
                own.variables.push((name.to_owned(), placeholder));
            }
        }
        own.variables.sort();
        Ok(own)
    }

    /// Each variable that holds a placeholder.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.variables.iter().map(|(name, placeholder)| (name.as_str(), placeholder.as_str()))
    }

    pub fn placeholder_for(&self, variable: &str) -> Option<&str> {
        self.variables().find(|(name, _)| *name == variable).map(|(_, placeholder)| placeholder)
    }

    pub fn belong_to(&self, host: &Host, port: u16) -> bool {
        self.bound
            .read()
            .iter()
            .flat_map(|bound| &bound.origins)
            .any(|origin| origin.host == *host && origin.port == port)
    }

    /// Those that belong to `origin`. `seen` is told each value that comes out of the vault.
    pub fn at(
        &self,
        origin: &Origin,
        engine: &Engine,
        seen: impl Fn(&str, &str),
    ) -> Result<Vec<Arc<Credential>>, String> {
        let bound = self.bound.read();
        let mut found: Vec<_> = bound
            .iter()
            .filter(|bound| bound.origins.contains(origin))
            .map(|bound| Arc::clone(&bound.credential))
            .collect();
        for (name, service) in engine.services_at(origin) {
            let Some(entry) = &service.credential else { continue };
            if !service.url.starts_with(&format!("{}:", origin.scheme)) {
                return Err(format!("the credential of {name} is not sent over {}", origin.scheme));
            }
            let mut cache = self.from_vault.lock();
            // New settings may give the same service another credential.
            let key = format!("{name} {entry} {}", service.header);
            if cache.get(&key).is_none_or(|(read, _)| read.elapsed() >= FRESH) {
                let secret = self.vault.get(entry).map_err(|error| error.to_string())?;
                let secret = secret.ok_or_else(|| {
                    format!("the vault has no `{entry}`; add it with `paddock vault set {entry}`")
                })?;
                seen(entry, secret.expose_secret());
                let credential = Credential::new(
                    entry.clone(),
                    self.placeholder(name, name),
                    secret,
                    Some((name.into(), service.header.clone())),
                );
                cache.insert(key.clone(), (Instant::now(), Arc::new(credential)));
            }
            found.push(Arc::clone(&cache[&key].1));
        }
        Ok(found)
    }

    /// A tool's config with a placeholder for each token. `seen` is told each real one.
    pub fn rewrite(
        &self,
        path: &Path,
        content: &str,
        registries: &[Registry],
        mut seen: impl FnMut(&str, &str),
    ) -> String {
        let name = format!("token from {}", path.file_name().unwrap_or_default().display());
        toolconfig::rewrite(path, content, &mut |token| {
            let by_name = registries.iter().find(|registry| {
                token.registry.is_some() && registry.name.as_deref() == token.registry
            });
            let home = token
                .origin
                .as_deref()
                .or(by_name.map(|registry| registry.origin.as_str()))
                .and_then(origin);
            let github = home
                .iter()
                .filter(|home| home.host.to_string() == "github.com")
                .flat_map(|_| ["api.github.com", "uploads.github.com"]);
            let origins = home.iter().cloned().chain(github.filter_map(origin)).collect();
            let decoded = || {
                String::from_utf8_lossy(&BASE64.decode(token.value.as_bytes()).unwrap_or_default())
                    .into_owned()
            };
            let (user, secret) = match token.encoding {
                Encoding::Plain => (None, token.value.to_owned()),
                Encoding::Base64Password => (Some(String::new()), decoded()),
                Encoding::Base64UserPassword => match decoded().split_once(':') {
                    Some((user, password)) => (Some(format!("{user}:")), password.to_owned()),
                    None => (Some(String::new()), decoded()),
                },
            };
            seen(&name, &secret);
            let placeholder = self.bind(&name, &secret, origins);
            user.map_or(placeholder.clone(), |user| BASE64.encode((user + &placeholder).as_bytes()))
        })
    }

    fn bind(&self, name: &str, secret: &str, origins: Vec<Origin>) -> String {
        let (placeholder, mut all) = (self.placeholder(name, secret), self.bound.write());
        if !all.iter().any(|bound| bound.placeholder == placeholder && bound.origins == origins) {
            let credential = Arc::new(Credential::new(
                name.into(),
                placeholder.clone(),
                SecretString::from(secret),
                None,
            ));
            all.push(Bound { origins, placeholder: placeholder.clone(), credential });
        }
        placeholder
    }

    /// It ends alike in every session, because agents remember a key by its last characters.
    fn placeholder(&self, name: &str, seed: &str) -> String {
        let mark = Sha256::new().chain_update(self.salt).chain_update(seed).finalize();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).collect();
        format!(
            "paddock-{}-placeholder-for-your-{}",
            HEXLOWER.encode(&mark[..10]),
            name.to_ascii_lowercase()
        )
    }
}

/// Variables that stand for a token in a tool's config, as in `${NPM_TOKEN}`.
fn variables_in_tool_config(site: &Site) -> Vec<(String, Origin)> {
    let files = [".npmrc", ".yarnrc.yml"].map(|name| site.home.join(name));
    let references = files.iter().flat_map(|path| {
        let content = read_file(path, 1 << 20).unwrap_or_default();
        toolconfig::references(path, &String::from_utf8_lossy(&content))
    });
    let plain = references.filter(|reference| reference.encoding == Encoding::Plain);
    plain.filter_map(|reference| Some((reference.variable, origin(&reference.origin?)?))).collect()
}

/// A URL's origin. A bare host means HTTPS.
fn origin(text: &str) -> Option<Origin> {
    if text.contains("://") {
        Origin::parse(text)
    } else {
        Origin::parse(&format!("https://{text}"))
    }
}
