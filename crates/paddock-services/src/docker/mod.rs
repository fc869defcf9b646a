//! Docker's Engine API, and Podman's variant of it, judged request by request.

mod parameters;
mod routes;
mod settings;

use std::fmt;
use std::path::Path;

use http::header::USER_AGENT;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};
use paddock_secrets::{Watchlist, is_secret_pair};
use serde_json::Value;

use crate::pattern::{one_of, route, segments};
use crate::request::{Body, Refusal, Request, decode, refuse};
use crate::{canonical_target, json, overrides};
use routes::{Effect, ROUTES};

const HIDDEN: &str = "[hidden by Paddock]";

/// What a request would do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Class {
    /// It only looks. See [`shows_environment`] for the replies that need care.
    Query,
    /// One approval covers its family.
    Change {
        /// The command that it is part of.
        family: Family,
    },
    /// It reaches the host or destroys data, so it is asked every time.
    Dangerous {
        /// The command that it is part of.
        family: Family,
        /// Completes "it …", for the question.
        why: String,
    },
}

/// The requests that one command makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Family {
    /// Creating and starting containers, with their networks and volumes.
    Run,
    /// Running a program in an existing container.
    Exec,
    /// Building, tagging, loading and committing images.
    Build,
    /// Fetching images.
    Pull,
    /// Publishing images, and logging in.
    Push,
    /// Stopping, pausing and signalling.
    Stop,
    /// Removing containers, images, networks and volumes.
    Remove,
    /// Moving files into or out of containers and images.
    Copy,
    /// Plugins, swarms and everything unknown.
    Admin,
}

impl Family {
    /// Whether an approval of this family also holds for a [`Class::Change`] of `other`.
    ///
    /// `docker run` pulls a missing image and forwards Ctrl-C; `docker build` may pull too.
    pub fn covers(self, other: Self) -> bool {
        self == other
            || matches!(
                (self, other),
                (Self::Run, Self::Pull | Self::Stop) | (Self::Build, Self::Pull)
            )
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// How much of the body [`calls`] needs.
pub fn needs_body(request: &Request) -> Body {
    if matches!(effect(request), Ok(Effect::Configure(_))) { Body::Whole } else { Body::No }
}

/// Classifies a request. `is_in_workspace` gets absolute paths without `..`, and must follow links.
///
/// # Errors
///
/// Refuses a request that the engine might read differently.
pub fn calls(request: &Request, is_in_workspace: &dyn Fn(&Path) -> bool) -> Result<Class, Refusal> {
    overrides::check_head(request)?;
    // Go lets a form in the body override the query.
    if request.content_type().contains("form-") {
        return refuse(
            "send parameters in the query, and JSON with Content-Type: application/json",
        );
    }
    let (family, why) = match effect(request)? {
        Effect::Look if parameters::shows_more_of_processes(request) => (
            Family::Exec,
            Some("runs `ps` on the host with options that could show variables".into()),
        ),
        Effect::Look | Effect::Watch => return Ok(Class::Query),
        Effect::Danger(family, why) => (family, Some(why.to_owned())),
        Effect::Change(family) => (family, parameters::danger(family, request)),
        Effect::Configure(family) if request.plain_body()?.is_empty() => (family, None),
        Effect::Configure(family) => {
            (family, settings::danger(&json::body(request, settings::MAPS)?, is_in_workspace))
        }
    };
    // One `compose up` pulls, builds, replaces and starts. Any client can make this claim, which
    // gains it nothing until running containers is approved.
    let agent =
        request.headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok()).unwrap_or_default();
    let is_compose = agent.starts_with("compose/") || agent.starts_with("docker-compose/");
    Ok(match (why, family) {
        (Some(why), _) => Class::Dangerous { family, why },
        (None, Family::Pull | Family::Build | Family::Stop | Family::Remove) if is_compose => {
            Class::Change { family: Family::Run }
        }
        (None, _) => Class::Change { family },
    })
}

/// Whether the reply to this query may hold variables or command lines, and so needs [`hide_environment`].
///
/// Asking instead is no option: `docker logs` and `docker compose ps` inspect first.
pub fn shows_environment(request: &Request) -> bool {
    matches!(effect(request), Ok(Effect::Look)) && request.method != http::Method::HEAD
}

/// The reply without its variables' values and without the secrets in its other text, or `None` when it is not JSON.
pub fn hide_environment(reply: &[u8]) -> Option<Vec<u8>> {
    let mut reply = serde_json::from_slice(reply).ok()?;
    hide(&mut reply);
    serde_json::to_vec(&reply).ok()
}

fn hide(value: &mut Value) {
    match value {
        Value::String(text) => *text = scrubbed(&format!("{text}\0")).concat(),
        // A flag and its value may be apart, as in a container's arguments.
        Value::Array(items) if items.iter().all(Value::is_string) => {
            let words =
                items.iter().filter_map(Value::as_str).map(|word| word.replace('\0', " ") + "\0");
            *items = scrubbed(&words.collect::<String>()).into_iter().map(Value::String).collect();
        }
        Value::Array(items) => items.iter_mut().for_each(hide),
        Value::Object(members) => {
            for (key, member) in members {
                match (key.as_str(), member) {
                    ("Env", Value::Array(variables)) => {
                        for variable in variables {
                            if let Some((name, _)) =
                                variable.as_str().and_then(|text| text.split_once('='))
                            {
                                *variable = format!("{name}={HIDDEN}").into();
                            }
                        }
                    }
                    // Podman keeps the command line, with its `-e` options.
                    ("CreateCommand", Value::Array(words)) => words.clear(),
                    // An image's history spells out each `ENV` and `ARG`.
                    ("CreatedBy", Value::String(step)) => *step = without_values(step),
                    // Labels and options have names of the user's choice.
                    (name, Value::String(text)) if is_secret_pair(name, text) => {
                        *text = HIDDEN.into()
                    }
                    (_, member) => hide(member),
                }
            }
        }
        _ => {}
    }
}

/// Words that are each ended by a zero byte, without the secrets among them.
fn scrubbed(words: &str) -> Vec<String> {
    let known = &Watchlist::default();
    let scrubber = Scrubber { syntax: Syntax::Arguments, evidence: Evidence::Name, known };
    let scrubbed = scrubber.scrub(words.as_bytes(), |_| Some(HIDDEN.into()));
    let content = scrubbed.map_or_else(|_| HIDDEN.into(), |scrubbed| scrubbed.content);
    String::from_utf8_lossy(&content).split_terminator('\0').map(String::from).collect()
}

/// A step of a build. From where it first sets a variable, the rest is hidden.
fn without_values(step: &str) -> String {
    // `RUN |2 A=1 B=2 …` names the build's arguments.
    let sets_variables = step
        .split_whitespace()
        .take(4)
        .any(|word| one_of("ENV|ARG", word) || word.starts_with('|'));
    match step.split_once('=').filter(|_| sets_variables) {
        Some((before, _)) => format!("{before}={HIDDEN}"),
        None => scrubbed(&format!("{step}\0")).concat(),
    }
}

fn effect(request: &Request) -> Result<Effect, Refusal> {
    canonical_target(request.path_and_query)?;
    // Go routes by the decoded path, and redirects one that is not clean.
    let path = decode(request.path());
    let path = segments(&path);
    if path.iter().any(|segment| one_of(".|..", segment)) {
        return refuse("the path holds a dot segment");
    }
    let is_version = |segment: &&str| {
        segment
            .strip_prefix('v')
            .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit() || c == '.'))
    };
    let path = &path[usize::from(path.first().is_some_and(is_version))..];
    let path = path.strip_prefix(&["libpod"]).unwrap_or(path);
    let row = ROUTES.iter().find(|(methods, pattern, _)| {
        one_of(methods, request.method.as_str()) && route(pattern, path)
    });
    Ok(row.map_or(
        Effect::Danger(
            Family::Admin,
            "manages the engine, or is a request that Paddock does not know",
        ),
        |(.., effect)| *effect,
    ))
}
