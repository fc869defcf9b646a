//! Where the key in a variable may go, going by the variable's name.

use std::collections::HashMap;
use std::path::Path;

use paddock_policy::code::{self, CodeFile};
use paddock_policy::places::SessionPaths;
use paddock_policy::{Host, Origin, Settings};
use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};
use serde_json::Value;

use crate::files::read_file;

/// Variables that hold a key, their vendor's hosts, and the variables that move that elsewhere.
/// In a host, `{A|B|default}` is the first of those variables that is set.
type Row = (&'static str, &'static str, &'static str);

#[rustfmt::skip]
const MODEL_KEYS: &[Row] = &[
    ("ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN", "api.anthropic.com", "ANTHROPIC_BASE_URL ANTHROPIC_API_BASE"),
    ("OPENAI_API_KEY CODEX_API_KEY", "api.openai.com", "OPENAI_BASE_URL OPENAI_API_BASE"),
    ("GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GENERATIVE_AI_API_KEY", "generativelanguage.googleapis.com aiplatform.googleapis.com {GOOGLE_CLOUD_LOCATION}-aiplatform.googleapis.com", "GOOGLE_GEMINI_BASE_URL GEMINI_API_BASE GOOGLE_VERTEX_BASE_URL"),
    ("GOOGLE_VERTEX_API_KEY", "aiplatform.googleapis.com {GOOGLE_VERTEX_LOCATION}-aiplatform.googleapis.com", "GOOGLE_VERTEX_BASE_URL"),
    ("AWS_BEARER_TOKEN_BEDROCK", "bedrock-runtime.{AWS_REGION|AWS_DEFAULT_REGION|us-east-1}.amazonaws.com bedrock.{AWS_REGION|AWS_DEFAULT_REGION|us-east-1}.amazonaws.com bedrock-mantle.{AWS_REGION|AWS_DEFAULT_REGION|us-east-1}.api.aws", "ANTHROPIC_BEDROCK_BASE_URL AWS_ENDPOINT_URL_BEDROCK_RUNTIME"),
    ("ANTHROPIC_FOUNDRY_API_KEY ANTHROPIC_FOUNDRY_AUTH_TOKEN", "{ANTHROPIC_FOUNDRY_RESOURCE}.services.ai.azure.com", "ANTHROPIC_FOUNDRY_BASE_URL"),
    ("AZURE_OPENAI_API_KEY AZURE_API_KEY", "{AZURE_RESOURCE_NAME}.openai.azure.com", "AZURE_OPENAI_ENDPOINT AZURE_API_BASE"),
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
    ("COPILOT_GITHUB_TOKEN", "api.github.com api.githubcopilot.com api.individual.githubcopilot.com api.business.githubcopilot.com api.enterprise.githubcopilot.com", ""),
    ("GH_ENTERPRISE_TOKEN GITHUB_ENTERPRISE_TOKEN", "", "GH_HOST"),
    ("GITLAB_TOKEN", "gitlab.com", "GITLAB_HOST"),
];

/// Providers whose logins go to several hosts, or that have no well-known variable.
#[rustfmt::skip]
const PROVIDERS: [(&str, &str); 5] = [
    ("anthropic", "api.anthropic.com claude.ai console.anthropic.com platform.claude.com"),
    ("openai", "api.openai.com auth.openai.com chatgpt.com"),
    ("google", "generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com"),
    ("github-copilot", "api.githubcopilot.com api.github.com"),
    ("opencode", "opencode.ai"),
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
    /// The variables that the agent's settings give it.
    agents_variables: HashMap<String, String>,
    vendor: Vec<Origin>,
    providers: Vec<Provider>,
}

impl Homes {
    pub fn new(settings: &Settings, site: &SessionPaths, providers: &[Provider]) -> Self {
        let agent = &settings.agent;
        let mut homes = Self {
            named: HashMap::new(),
            agents_variables: agents_variables(settings, site),
            vendor: Vec::new(),
            providers: providers.to_vec(),
        };
        let exact = agent.hosts.iter().filter(|rule| rule.is_exact());
        let hosts: Vec<_> = exact.filter_map(|rule| origin(&rule.to_string())).collect();
        let moved = homes.moved_to(agent.base_urls.iter().map(String::as_str), site);
        let mut named: HashMap<String, Home> = HashMap::new();
        for name in agent.keys.iter().filter(|name| homes.well_known(name, site).is_none()) {
            let origins = moved.clone().unwrap_or_else(|| hosts.clone());
            named.insert(name.clone(), Home { origins, is_model_key: true });
        }
        let keyless = providers.iter().filter(|provider| provider.variable.is_none());
        let of_settings = keyless.filter_map(|provider| origin(&provider.url));
        homes.vendor =
            hosts.into_iter().chain(moved.into_iter().flatten()).chain(of_settings).collect();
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
        Self { named, ..homes }
    }

    /// A variable as the agent has it.
    pub fn variable<'a>(&'a self, name: &str, site: &'a SessionPaths) -> Option<&'a str> {
        let value = self.agents_variables.get(name).or(site.variables.get(name))?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// All of them.
    pub fn variables<'a>(
        &'a self,
        site: &'a SessionPaths,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self.agents_variables.iter().chain(&site.variables);
        all.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The home of a login to the agent's own vendor.
    pub fn of_vendor(&self) -> Home {
        Home { origins: self.vendor.clone(), is_model_key: true }
    }

    /// The home of a login that is filed under a provider's or a variable's name. It may be empty.
    pub fn of_provider(&self, name: &str, site: &SessionPaths) -> Home {
        let set = self.providers.iter().filter(|provider| provider.name == name);
        let listed = PROVIDERS
            .iter()
            .filter(|(known, _)| *known == name)
            .flat_map(|(_, hosts)| hosts.split(' '));
        let variable = format!("{}_API_KEY", name.to_ascii_uppercase().replace('-', "_"));
        let by_variable = self.of(name, site).or_else(|| self.well_known(&variable, site));
        let named = set.map(|provider| provider.url.as_str()).chain(listed).filter_map(origin);
        let origins = named.chain(by_variable.into_iter().flat_map(|home| home.origins)).collect();
        Home { origins, is_model_key: true }
    }

    /// The home of `variable`, if it has one.
    pub fn of(&self, variable: &str, site: &SessionPaths) -> Option<Home> {
        let mut home = self.well_known(variable, site).unwrap_or_default();
        if let Some(named) = self.named.get(variable) {
            home.origins.extend(named.origins.iter().cloned());
            home.is_model_key |= named.is_model_key;
        }
        (!home.origins.is_empty()).then_some(home)
    }

    fn well_known(&self, variable: &str, site: &SessionPaths) -> Option<Home> {
        let rows = MODEL_KEYS.iter().map(|row| (row, true));
        let rows = rows.chain(OTHER_KEYS.iter().map(|row| (row, false)));
        let mut rows = rows.filter(|((names, ..), _)| names.contains(variable));
        let ((_, hosts, urls), is_model_key) =
            rows.find(|((names, ..), _)| names.split(' ').any(|name| name == variable))?;
        let usual =
            || hosts.split(' ').filter_map(|host| origin(&self.filled_in(host, site)?)).collect();
        Some(Home {
            origins: self.moved_to(urls.split(' '), site).unwrap_or_else(usual),
            is_model_key,
        })
    }

    fn filled_in(&self, host: &str, site: &SessionPaths) -> Option<String> {
        let Some((before, rest)) = host.split_once('{') else { return Some(host.into()) };
        let (choices, after) = rest.split_once('}')?;
        let is_default = |choice: &&str| choice.starts_with(char::is_lowercase);
        let chosen = choices
            .split('|')
            .find_map(|choice| self.variable(choice, site).or(Some(choice).filter(is_default)))?;
        Some([before, chosen, after].concat())
    }

    /// The origins that those of `variables` name which are set.
    fn moved_to<'a>(
        &self,
        variables: impl Iterator<Item = &'a str>,
        site: &SessionPaths,
    ) -> Option<Vec<Origin>> {
        let origins: Vec<_> =
            variables.filter_map(|name| origin(self.variable(name, site)?)).collect();
        (!origins.is_empty()).then_some(origins)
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
    const FILES: [&str; 7] = [
        ".npmrc",
        ".yarnrc.yml",
        ".mcp.json",
        ".gemini/settings.json",
        ".qwen/settings.json",
        "opencode.json",
        "~/.claude.json",
    ];
    let files =
        FILES.into_iter().chain(settings.agent.settings.iter().map(|pattern| pattern.as_str()));
    files.flat_map(|file| references_in(&site.expand(file).0)).collect()
}

/// Whether `origin` is the API of a vendor of models.
pub fn serves_models(origin: &Origin) -> bool {
    let Host::Name(name) = &origin.host else { return false };
    MODEL_KEYS.iter().flat_map(|(_, hosts, _)| hosts.split(' ')).any(|host| host == name)
}

/// `origin`, and the other hosts of the provider that it belongs to.
pub fn siblings(origin: &Origin) -> Vec<Origin> {
    let groups =
        PROVIDERS.iter().map(|(_, hosts)| hosts.split(' ').filter_map(self::origin).collect());
    { groups }.find(|group: &Vec<_>| group.contains(origin)).unwrap_or_else(|| vec![origin.clone()])
}

/// A model provider in the agent's own settings. Changing those needs the user's consent.
#[derive(Clone, Debug)]
pub struct Provider {
    /// The key that it stands under.
    pub name: String,
    pub url: String,
    /// The variable that holds its key.
    pub variable: Option<String>,
}

pub fn providers(settings: &Settings, site: &SessionPaths) -> Vec<Provider> {
    let mut found = Vec::new();
    agents_settings(settings, site).for_each(|value| collect_providers(&value, "", &mut found));
    found
}

fn agents_variables(settings: &Settings, site: &SessionPaths) -> HashMap<String, String> {
    let tables =
        agents_settings(settings, site).filter_map(|value| value["env"].as_object().cloned());
    tables.flatten().filter_map(|(name, value)| Some((name, value.as_str()?.into()))).collect()
}

fn agents_settings(settings: &Settings, site: &SessionPaths) -> impl Iterator<Item = Value> {
    settings.agent.settings.iter().filter_map(|pattern| {
        let path = site.expand(pattern.as_str()).0;
        let is_toml = path.extension().is_some_and(|extension| extension == "toml");
        let kind = if is_toml { CodeFile::AgentToml } else { CodeFile::AgentJson };
        code::settings(kind, &read_file(&path, 1 << 20).ok()?)
    })
}

fn collect_providers(value: &Value, above: &str, found: &mut Vec<Provider>) {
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
                let variable = variable.map(String::from);
                found.push(Provider { name: above.into(), url: url.into(), variable });
            }
            _ => collect_providers(member, if name == "options" { above } else { name }, found),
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
