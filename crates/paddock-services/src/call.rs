//! Turns a request to a service into the calls that rules speak of.

use std::fmt;

use crate::request::{Body, Refusal, Request, refuse};
use crate::service::{Kind, Service};
use crate::{canonical_target, github, mcp, overrides};
use paddock_secrets::url::Url;

/// One thing that a request does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// Such as `GET /v1/issues`, `pr:merge` or `tool:search`.
    pub action: String,
    /// What it is done to.
    pub target: Target,
}

/// What a call acts on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// Nothing that a rule could name.
    None,
    /// Something that the request does not name, so it could be anything.
    Unknown,
    /// A repository as `owner/repo`, a path or a resource's URI.
    Named(String),
    /// A tool's arguments by dotted name. Each item of a list is a pair of its own.
    Arguments(Vec<(String, String)>),
}

/// How much of the body [`calls`] needs.
pub fn needs_body(kind: Kind, request: &Request) -> Body {
    let Ok(target) = canonical_target(request.path_and_query) else { return Body::No };
    let request = &Request { path_and_query: &target, ..*request };
    match kind {
        Kind::Github if overrides::posts_form(request) => Body::Whole,
        Kind::Github => github::needs_body(request),
        Kind::Http if !overrides::body_can_override(request) => Body::No,
        Kind::Http | Kind::Mcp => Body::Whole,
    }
}

/// Everything that a request does once it is sent with its [`canonical_target`].
///
/// Each call must be allowed. Only MCP's own plumbing gives an empty list.
///
/// # Errors
///
/// Refuses a request that a server might read differently.
pub fn calls(service: &Service, request: &Request) -> Result<Vec<Call>, Refusal> {
    let target = canonical_target(request.path_and_query)?;
    let request = &Request { path_and_query: &target, ..*request };
    overrides::check_head(request)?;
    let Some(url) = Url::parse(&service.url) else {
        return refuse("the service's url is not valid");
    };
    match service.kind {
        Kind::Github => {
            if overrides::posts_form(request) {
                overrides::check_body(request)?;
            }
            github::calls(request)
        }
        Kind::Mcp => mcp::calls(url.path, request),
        Kind::Http => {
            let beneath = request.path().strip_prefix(url.path);
            if !beneath.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) {
                return refuse("the path is outside the service's url");
            }
            overrides::check_body(request)?;
            Ok(vec![Call::http(request)])
        }
    }
}

impl Call {
    pub(crate) fn new(action: impl Into<String>, target: Target) -> Self {
        Self { action: action.into(), target }
    }

    pub(crate) fn http(request: &Request) -> Self {
        let path = request.path();
        Self::new([request.method.as_str(), path].join(" "), Target::Named(path.to_owned()))
    }
}

/// Leaves out the values of arguments, which may be long or secret.
impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.action.escape_debug())?;
        match &self.target {
            Target::Named(name) if !self.action.ends_with(name) => {
                write!(f, " on {}", name.escape_debug())
            }
            Target::Unknown => f.write_str(" on an unknown target"),
            _ => Ok(()),
        }
    }
}
