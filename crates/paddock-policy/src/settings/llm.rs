//! The `[llm]` settings: which model the built-in agent talks to, and how much it may use.

use serde::{Deserialize, Serialize};

/// The `[llm]` table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Llm")]
pub struct Config {
    /// Chooses the protocol, the default address and the key variable.
    pub provider: Provider,
    /// The server's address, if it is not the provider's usual one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// The model's name, as the provider spells it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The most replies that one task may take.
    pub max_rounds: u32,
    /// The most tokens in one reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_tokens: Option<u32>,
}

/// Who serves the model. All but Anthropic speak OpenAI's Chat Completions protocol.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// Anthropic's Messages API.
    #[default]
    Anthropic,
    /// OpenAI, or any compatible server that takes a key.
    Openai,
    /// OpenRouter.
    Openrouter,
    /// An Ollama server.
    Ollama,
    /// llama.cpp's `llama-server`.
    LlamaCpp,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            provider: Provider::default(),
            base_url: None,
            model: None,
            max_rounds: 100,
            max_tokens: None,
        }
    }
}

impl Config {
    /// The root of the API with its version and no final slash: `https://api.openai.com/v1`.
    pub fn url(&self) -> String {
        let default = match self.provider {
            Provider::Anthropic => "https://api.anthropic.com",
            Provider::Openai => "https://api.openai.com",
            Provider::Openrouter => "https://openrouter.ai/api",
            Provider::Ollama => "http://127.0.0.1:11434",
            Provider::LlamaCpp => "http://127.0.0.1:8080",
        };
        let base = self.base_url.as_deref().unwrap_or(default).trim_end_matches('/');
        // Compatible servers also live under paths like `/v4` and `/v1beta/openai`.
        let versioned = base.split('/').skip(3).any(
            |segment| matches!(segment.as_bytes(), [b'v', digit, ..] if digit.is_ascii_digit()),
        );
        if versioned { base.to_owned() } else { format!("{base}/v1") }
    }

    /// The environment variable that holds the provider's key, if it takes one.
    pub fn key_variable(&self) -> Option<&'static str> {
        match self.provider {
            Provider::Anthropic => Some("ANTHROPIC_API_KEY"),
            Provider::Openai => Some("OPENAI_API_KEY"),
            Provider::Openrouter => Some("OPENROUTER_API_KEY"),
            Provider::Ollama | Provider::LlamaCpp => None,
        }
    }

    /// Whether a task can run with these settings. The error says what to change.
    pub fn check(&self) -> Result<(), String> {
        if let Some(url) = &self.base_url {
            check_url(url)?;
        }
        // Only llama.cpp has an obvious default: the model that it was started with.
        let named = self.model.as_deref().is_some_and(|model| !model.trim().is_empty());
        if !named && self.provider != Provider::LlamaCpp {
            return Err("llm.model is not set: add `model = \"NAME\"` under [llm], \
                        with a name from your provider's list of models"
                .into());
        }
        if self.max_rounds == 0 {
            return Err("llm.max_rounds is 0: set it to 1 or more, or remove it".into());
        }
        if self.max_tokens == Some(0) {
            return Err("llm.max_tokens is 0: set it to 1 or more, or remove it".into());
        }
        Ok(())
    }
}

/// The errors do not repeat the address, since it may hold a password.
fn check_url(url: &str) -> Result<(), String> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://")).unwrap_or("");
    let host = rest.split('/').next().unwrap_or("");
    let endpoint = ["/messages", "/chat/completions"]
        .iter()
        .any(|endpoint| rest.trim_end_matches('/').ends_with(endpoint));
    let problem = if host.is_empty() || host.starts_with(':') {
        "is not an address: write it like \"https://HOST\" or \"http://127.0.0.1:8080\""
    } else if host.contains('@') {
        "holds a user name or password: remove it, and use the provider's key variable"
    } else if rest.contains(|c: char| !c.is_ascii_graphic() || c == '?' || c == '#') {
        "holds a query, a fragment, a space or a character outside ASCII: remove it"
    } else if endpoint {
        "names an endpoint: remove the final /messages or /chat/completions"
    } else {
        return Ok(());
    };
    Err(format!("llm.base_url {problem}"))
}
