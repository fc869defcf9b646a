//! One rule, and how it meets a call.
//!
//! Doubt always counts against the call: an allow rule needs the exact spelling and a known
//! target, while deny and ask rules catch every spelling that a server might take for theirs.

use std::fmt;

use serde::de::{self, MapAccess, Visitor, value::MapAccessDeserializer};
use serde::{Deserialize, Serialize};

use crate::call::{Call, Target};
use crate::pattern::{folded_glob, glob};
use crate::request::decode;
use crate::service::Kind;
use crate::target::loosest;

/// An entry of `allow`, `ask` or `deny`: a string, or a table with targets and a hint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(remote = "Self", deny_unknown_fields)]
#[schemars(extend("type" = ["string", "object"]))]
pub struct Rule {
    /// A pattern in which `*` stands for anything.
    pub action: String,
    /// Patterns for the target. Without any, the rule holds for every target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Advice for the agent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

/// What a service's rules say about a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ruling {
    /// It may go ahead.
    Allow,
    /// A person decides.
    Ask {
        /// The action of the rule that asks.
        rule: String,
        /// The rule's advice.
        hint: Option<String>,
    },
    /// It is refused.
    Deny {
        /// The action of the rule that refuses it, unless it is only that none allows it.
        rule: Option<String>,
        /// The rule's advice.
        hint: Option<String>,
        /// Which rule refused it, or that none allows it.
        reason: String,
    },
}

impl Rule {
    /// Whether the call is certainly one that this rule means.
    pub(crate) fn grants(&self, kind: Kind, call: &Call) -> bool {
        let names_action = glob(&self.action, &call.action)
            || head_as_get(&call.action).is_some_and(|action| glob(&self.action, &action));
        // GitHub ignores the case of names.
        let matches = if kind == Kind::Github { folded_glob } else { glob };
        names_action
            && match &call.target {
                _ if self.targets.is_empty() => true,
                Target::None | Target::Unknown => false,
                Target::Named(name) => {
                    !climbs(name) && self.targets.iter().any(|target| matches(target, name))
                }
                Target::Arguments(arguments) => self.grants_arguments(arguments),
            }
    }

    /// Whether the call could be one that this rule means.
    pub(crate) fn catches(&self, call: &Call) -> bool {
        could_be(&self.action, &call.action)
            && match &call.target {
                _ if self.targets.is_empty() => true,
                Target::None => false,
                Target::Unknown => true,
                Target::Named(name) => {
                    climbs(name) || self.targets.iter().any(|target| could_be(target, name))
                }
                Target::Arguments(arguments) => {
                    self.argument_patterns().any(|(wanted, pattern)| {
                        arguments.iter().any(|(name, value)| {
                            folded_glob(wanted, name)
                                && (climbs(value) || could_be(pattern, value.trim()))
                        })
                    })
                }
            }
    }

    /// Every argument that the rule names must be there, and each of its values must match.
    fn grants_arguments(&self, arguments: &[(String, String)]) -> bool {
        self.argument_patterns().all(|(wanted, _)| {
            let mut named = arguments.iter().filter(|(name, _)| glob(wanted, name)).peekable();
            named.peek().is_some()
                && named.all(|(name, value)| {
                    !climbs(value)
                        && self
                            .argument_patterns()
                            .any(|(wanted, pattern)| glob(wanted, name) && glob(pattern, value))
                })
        })
    }

    fn argument_patterns(&self) -> impl Iterator<Item = (&str, &str)> {
        self.targets.iter().map(|target| target.split_once('=').unwrap_or(("*", target)))
    }
}

/// Whether a forgiving server could take `text` for something that `pattern` names.
pub(crate) fn could_be(pattern: &str, text: &str) -> bool {
    if folded_glob(pattern, text) || head_as_get(text).is_some_and(|text| could_be(pattern, &text))
    {
        return true;
    }
    let Some(slash) = text.find('/') else { return false };
    let pattern = decode(pattern);
    let loose = [&text[..slash], &loosest(&text[slash..])].concat();
    // Rails and its like route `/users.json` as `/users`.
    let bare = [".json", ".xml"].iter().find_map(|format| loose.strip_suffix(format));
    folded_glob(&pattern, &loose)
        || bare.is_some_and(|bare| folded_glob(&pattern, bare))
        || folded_glob(&pattern, &(loose + "/"))
}

/// Servers answer HEAD with the handler for GET.
fn head_as_get(action: &str) -> Option<String> {
    action.strip_prefix("HEAD /").map(|path| format!("GET /{path}"))
}

/// A value with a `..` segment need not lie where it seems to.
fn climbs(value: &str) -> bool {
    decode(value).split(['/', '\\']).any(|segment| segment == "..")
}

impl Serialize for Rule {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.targets.is_empty() && self.hint.is_none() {
            return serializer.serialize_str(&self.action);
        }
        Self::serialize(self, serializer)
    }
}

// An untagged enum would hide which key of the long form is wrong.
impl<'de> Deserialize<'de> for Rule {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

struct EitherForm;

impl<'de> Visitor<'de> for EitherForm {
    type Value = Rule;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an action, or a table with `action`, `targets` and `hint`")
    }

    fn visit_str<E>(self, action: &str) -> Result<Rule, E> {
        Ok(Rule { action: action.to_owned(), ..Rule::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Rule, A::Error> {
        Rule::deserialize(MapAccessDeserializer::new(map))
    }
}
