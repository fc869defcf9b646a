//! Where the key in a variable may go, going by the variable's name.

use std::collections::HashMap;
use std::path::Path;

use paddock_policy::code::{self, CodeFile};
use paddock_policy::places::SessionPaths;
use paddock_policy::{Origin, Settings};
use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};
use serde_json::Value;

use crate::files::read_file;

/// Variables that hold a key, their vendor's hosts, and the variables that move that elsewhere.
type Row = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const MODEL_KEYS: &[Row] = &[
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
];

#[rustfmt::skip]
const OTHER_KEYS: &[Row] = &[
    ("HF_TOKEN", "huggingface.co", "HF_ENDPOINT"),
    ("GITHUB_TOKEN GH_TOKEN", "api.github.com github.com uploads.github.com raw.githubusercontent.com", ""),
    ("GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN", "", "GH_HOST"),
    ("GITLAB_TOKEN", "gitlab.com", "GITLAB_HOST"),
];

/// The origins that one variable's key belongs to.
#[derive(Clone, Default)]
pub struct Home {
    pub origins: Vec<Origin>,
    /// What a session has read is bound to reach its model, so only such a key makes a model call.
    pub is_model_key: bool,
}

/// Finds the home of a variable.
pub struct Homes {
    /// Those that the profile, the agent's settings and tools' config give.
    named: HashMap<String, Home>,
}

impl Homes {
    pub fn new(settings: &Settings, site: &SessionPaths, providers: &[Provider]) -> Self {
        let mut named: HashMap<String, Home> = HashMap::new();
        let agent = &settings.agent;
        for name in agent.keys.iter().filter(|name| well_known(name, site).is_none()) {
            let exact = agent.hosts.iter().filter(|rule| rule.is_exact());
            let hosts = exact.filter_map(|rule| origin(&rule.to_string()));
            let origins = moved_to(agent.base_urls.iter().map(String::as_str), site)
                .unwrap_or_else(|| hosts.collect());
            named.insert(name.clone(), Home { origins, is_model_key: true });
        }
        for provider in providers {
            let names = if provider.variable.is_some() {
                provider.variable.as_slice()
            } else {
                &agent.keys
            };
            for name in names {
                let home = named.entry(name.clone()).or_default();
                home.origins.extend(origin(&provider.url));
                home.is_model_key = true;
            }
        }
        for path in [".npmrc", ".yarnrc.yml"].map(|name| site.home.join(name)) {
            for (variable, origin) in references_in(&path) {
                named.entry(variable).or_default().origins.push(origin);
            }
        }
        Self { named }
    }

    /// The home of `variable`, if it has one.
    pub fn of(&self, variable: &str, site: &SessionPaths) -> Option<Home> {
        let mut home = well_known(variable, site).unwrap_or_default();
        if let Some(named) = self.named.get(variable) {
            home.origins.extend(named.origins.iter().cloned());
            home.is_model_key |= named.is_model_key;
        }
        (!home.origins.is_empty()).then_some(home)
    }
}

/// The variables that a file has sent to a host, as in `${NPM_TOKEN}`, each with that host.
fn references_in(path: &Path) -> Vec<(String, Origin)> {
    let Ok(content) = read_file(path, 1 << 20) else { return Vec::new() };
    let known = &Watchlist::default();
    let scrubber = Scrubber { syntax: Syntax::of(path), evidence: Evidence::Name, known };
    let references = scrubber.references(&content).into_iter();
    references
        .filter_map(|reference| Some((reference.variable, origin(&reference.origin)?)))
        .collect()
}

/// The same for the project's files and for MCP servers' headers, which the user has yet to confirm.
pub fn unconfirmed(settings: &Settings, site: &SessionPaths) -> Vec<(String, Origin)> {
    const FILES: [&str; 6] = [
        ".npmrc",
        ".yarnrc.yml",
        ".mcp.json",
        ".gemini/settings.json",
        "opencode.json",
        "~/.claude.json",
    ];
    let files =
        FILES.into_iter().chain(settings.agent.settings.iter().map(|pattern| pattern.as_str()));
    files.flat_map(|file| references_in(&site.expand(file).0)).collect()
}

/// Whether `origin` is the API of a vendor of models.
pub fn serves_models(origin: &Origin) -> bool {
    MODEL_KEYS.iter().any(|(_, host, _)| origin.host.to_string() == *host)
}

fn well_known(variable: &str, site: &SessionPaths) -> Option<Home> {
    let rows =
        MODEL_KEYS.iter().map(|row| (row, true)).chain(OTHER_KEYS.iter().map(|row| (row, false)));
    let mut rows = rows.filter(|((names, ..), _)| names.contains(variable));
    let ((_, hosts, urls), is_model_key) =
        rows.find(|((names, ..), _)| names.split(' ').any(|name| name == variable))?;
    let origins = moved_to(urls.split(' '), site)
        .unwrap_or_else(|| hosts.split(' ').filter_map(origin).collect());
    Some(Home { origins, is_model_key })
}

/// The origins that those of `variables` name which are set.
fn moved_to<'a>(
    variables: impl Iterator<Item = &'a str>,
    site: &SessionPaths,
) -> Option<Vec<Origin>> {
    let origins: Vec<_> = variables.filter_map(|name| origin(site.variables.get(name)?)).collect();
    (!origins.is_empty()).then_some(origins)
}

/// A model provider in the agent's own settings. Changing those needs the user's consent.
#[derive(Clone, Debug)]
pub struct Provider {
    pub url: String,
    /// The variable that holds its key.
    pub variable: Option<String>,
}

pub fn providers(settings: &Settings, site: &SessionPaths) -> Vec<Provider> {
    let mut found = Vec::new();
    for path in settings.agent.settings.iter().map(|pattern| site.expand(pattern.as_str()).0) {
        let kind = if path.extension().is_some_and(|e| e == "toml") {
            CodeFile::AgentToml
        } else {
            CodeFile::AgentJson
        };
        let value =
            read_file(&path, 1 << 20).ok().and_then(|content| code::settings(kind, &content));
        if let Some(value) = value {
            collect_providers(&value, &mut found);
        }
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

/// A URL's origin. A bare host means HTTPS.
pub fn origin(text: &str) -> Option<Origin> {
    if text.contains("://") {
        Origin::parse(text)
    } else {
        Origin::parse(&format!("https://{text}"))
    }
}
