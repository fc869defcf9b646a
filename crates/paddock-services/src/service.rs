//! The `[services.NAME]` table of the settings.

use std::fmt;

use http::{HeaderName, HeaderValue};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::github;
use crate::limits::{Budget, Schedule};
use crate::pattern::{glob, one_of};
use crate::rule::{Rule, Ruling, could_be};
use paddock_secrets::url::Url;

/// An API that the agent may use under rules, with a credential that it never sees.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// How requests become calls.
    #[serde(default)]
    pub kind: Kind,
    /// Where the service lives.
    pub url: String,
    /// A name in the vault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    /// The variable in which the session gets a placeholder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<String>,
    /// The header that carries the credential, with `{}` in its place.
    #[serde(default = "default_header")]
    pub header: String,
    /// Calls that go ahead.
    #[serde(default)]
    pub allow: Vec<Rule>,
    /// Calls that a person decides.
    #[serde(default)]
    pub ask: Vec<Rule>,
    /// Calls that are refused.
    #[serde(default)]
    pub deny: Vec<Rule>,
    /// How much it may be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// When it may be used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schedule: Option<Schedule>,
}

/// The protocol that a service speaks.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Any HTTP API.
    #[default]
    Http,
    /// GitHub's REST, GraphQL and git endpoints.
    Github,
    /// The Model Context Protocol over HTTP.
    Mcp,
}

/// A mistake in a service's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    /// The key that holds it.
    pub key: &'static str,
    /// What is wrong, and the fix.
    pub message: String,
}

impl Service {
    /// A service with no credential and no rules, which denies everything.
    pub fn new(kind: Kind, url: impl Into<String>) -> Self {
        Self {
            kind,
            url: url.into(),
            credential: None,
            env: None,
            header: default_header(),
            allow: Vec::new(),
            ask: Vec::new(),
            deny: Vec::new(),
            budget: None,
            schedule: None,
        }
    }

    /// Deny beats ask beats allow, and no match denies.
    pub fn rule(&self, call: &Call) -> Ruling {
        if let Some(rule) = self.deny.iter().find(|rule| rule.catches(call)) {
            let reason = format!("{call} is denied by the rule `{}`", rule.action);
            return Ruling::Deny {
                rule: Some(rule.action.clone()),
                hint: rule.hint.clone(),
                reason,
            };
        }
        if let Some(rule) = self.ask.iter().find(|rule| rule.catches(call)) {
            return Ruling::Ask { rule: rule.action.clone(), hint: rule.hint.clone() };
        }
        if self.allow.iter().any(|rule| rule.grants(self.kind, call)) {
            return Ruling::Allow;
        }
        let missed_target = self.allow.iter().find(|rule| glob(&rule.action, &call.action));
        Ruling::Deny {
            rule: None,
            hint: missed_target.and_then(|rule| rule.hint.clone()),
            reason: format!("no rule allows {call}"),
        }
    }

    /// What a call costs of the budget.
    pub fn weight(&self, call: &Call) -> u64 {
        let weights = self.budget.iter().flat_map(|budget| &budget.weights);
        weights
            .filter(|(action, _)| could_be(action, &call.action))
            .map(|(_, weight)| *weight)
            .max()
            .unwrap_or(1)
    }

    /// Whether the schedule permits calls at `now`. A broken schedule never does.
    pub fn is_open(&self, now: Timestamp) -> bool {
        self.schedule.as_ref().is_none_or(|schedule| schedule.includes(now) == Ok(true))
    }

    /// The url's path as it is written, without its first slash: `v1/` for `https://a.test/v1/`.
    pub fn base_path(&self) -> &str {
        self.url.splitn(4, '/').nth(3).unwrap_or_default()
    }

    /// The hosts that the service covers, in lower case and without a port. The url's comes first.
    pub fn hosts(&self) -> Vec<String> {
        let Some(url) = Url::parse(&self.url) else { return Vec::new() };
        if self.kind == Kind::Github { github::hosts(&url.host) } else { vec![url.host] }
    }

    /// [`Self::hosts`] as `scheme://host[:port]`, without a default port.
    pub fn origins(&self) -> Vec<String> {
        let Some(url) = Url::parse(&self.url) else { return Vec::new() };
        self.hosts().into_iter().map(|host| Url { host, ..url }.origin()).collect()
    }

    /// Finds the first mistake that the types cannot rule out.
    ///
    /// # Errors
    ///
    /// Names the key and the fix.
    pub fn validate(&self) -> Result<(), Invalid> {
        let Some(url) = Url::parse(&self.url).filter(|url| self.url.starts_with(url.scheme)) else {
            return invalid("url", "write it like `https://api.example.com`");
        };
        if self.url.split('/').nth(2).is_some_and(|authority| authority.contains('@')) {
            return invalid("url", "move the password to the vault and name it in `credential`");
        }
        self.check_credential()?;
        self.check_rules(url.path)?;
        self.check_limits(url.path)
    }

    fn check_credential(&self) -> Result<(), Invalid> {
        let is_header = |(name, value): (&str, &str)| {
            HeaderName::try_from(name).is_ok()
                && HeaderValue::try_from(value).is_ok()
                && value.matches("{}").count() == 1
        };
        if !self.header.split_once(':').is_some_and(is_header) {
            return invalid(
                "header",
                "write it like `X-Api-Key: {}`, with one `{}` for the credential",
            );
        }
        if let Some(name) = &self.env {
            if name.is_empty()
                || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            {
                return invalid("env", "give a variable's name, such as `TRACKER_TOKEN`");
            }
            if self.credential.is_none() {
                return invalid("env", "add the `credential` that the placeholder stands for");
            }
        }
        Ok(())
    }

    fn check_rules(&self, path: &str) -> Result<(), Invalid> {
        for (key, rules) in [("allow", &self.allow), ("ask", &self.ask), ("deny", &self.deny)] {
            for rule in rules {
                self.check_action(&rule.action, path)
                    .map_err(|message| Invalid { key, message })?;
                if self.kind == Kind::Github
                    && rule.targets.iter().any(|target| !target.contains(['/', '*']))
                {
                    return invalid(key, "write targets like `owner/repo` or `owner/*`");
                }
            }
        }
        Ok(())
    }

    fn check_limits(&self, path: &str) -> Result<(), Invalid> {
        if let Some(budget) = &self.budget {
            if budget.per_minute.or(budget.per_hour).or(budget.per_day).is_none() {
                return invalid("budget", "set `per_minute`, `per_hour` or `per_day`");
            }
            for action in budget.weights.keys() {
                self.check_action(action, path)
                    .map_err(|message| Invalid { key: "budget", message })?;
            }
        }
        match self.schedule.as_ref().map(|schedule| schedule.includes(Timestamp::UNIX_EPOCH)) {
            Some(Err(message)) => invalid("schedule", &message),
            _ => Ok(()),
        }
    }

    /// A rule that can never match is a mistake, and in `deny` a dangerous one.
    fn check_action(&self, action: &str, base: &str) -> Result<(), String> {
        match self.kind {
            _ if action == "*" => Ok(()),
            Kind::Http => check_http_action(action, base),
            Kind::Mcp if action.contains(" /") => check_http_action(action, ""),
            Kind::Mcp => match action.split_once(':') {
                Some((class, name))
                    if one_of("tool|prompt|method|*", class) && !name.is_empty() =>
                {
                    Ok(())
                }
                Some(("resource", verb)) if glob(verb, "read") => Ok(()),
                _ => Err(format!(
                    "unknown action `{action}`; write `tool:{action}`, or use `prompt:NAME`, `resource:read` or `method:NAME`"
                )),
            },
            Kind::Github if github::actions().any(|known| glob(action, known)) => Ok(()),
            Kind::Github => {
                let nearest = github::actions()
                    .min_by_key(|known| strsim::damerau_levenshtein(action, known));
                Err(format!(
                    "unknown action `{action}`; did you mean `{}`?",
                    nearest.unwrap_or("*")
                ))
            }
        }
    }
}

fn check_http_action(action: &str, base: &str) -> Result<(), String> {
    let (method, path) = action.split_once(' ').unwrap_or_default();
    let is_method = method == "*"
        || (!method.is_empty() && method.bytes().all(|byte| byte.is_ascii_uppercase()));
    if !is_method || !path.starts_with(['/', '*']) || path.contains(['?', ' ']) {
        return Err(format!(
            "write `{action}` like `GET /v1/*`: a method in capitals and a path, with no query"
        ));
    }
    if !path.starts_with(base)
        && !path.split_once('*').is_some_and(|(head, _)| base.starts_with(head))
    {
        return Err(format!(
            "`{action}` is outside the url; name the whole path: `{method} {base}{path}`"
        ));
    }
    Ok(())
}

fn default_header() -> String {
    "Authorization: Bearer {}".to_owned()
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.key, self.message)
    }
}

impl std::error::Error for Invalid {}

fn invalid(key: &'static str, message: &str) -> Result<(), Invalid> {
    Err(Invalid { key, message: message.to_owned() })
}
