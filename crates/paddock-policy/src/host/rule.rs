//! The rules that match hosts and ports.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Host, Reach};

/// `HOST[:PORT]`, where the host may start with `*.` and the port may be `*`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct HostRule {
    hosts: Hosts,
    ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Hosts {
    One(Host),
    Beneath(String),
    AnyPublic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Ports {
    Web,
    One(u16),
    Any,
}

impl HostRule {
    /// The rule that an answer about `host` and `port` grants.
    pub fn exactly(host: &Host, port: u16) -> Self {
        let host = if host.is_localhost() { Host::Name("localhost".into()) } else { host.clone() };
        let ports = if matches!(port, 80 | 443) { Ports::Web } else { Ports::One(port) };
        Self { hosts: Hosts::One(host), ports }
    }

    /// The same ports on every name beneath `domain`.
    pub fn widened_to(&self, domain: &str) -> Self {
        Self { hosts: Hosts::Beneath(domain.to_owned()), ports: self.ports }
    }

    /// Whether it allows `host` on `port`.
    pub fn matches(&self, host: &Host, port: u16) -> bool {
        self.matches_host(host)
            && match self.ports {
                Ports::Web => matches!(port, 80 | 443),
                Ports::One(listed) => listed == port,
                Ports::Any => true,
            }
    }

    /// Whether it refuses `host` on `port`. A refusal that names no port covers them all.
    pub fn forbids(&self, host: &Host, port: u16) -> bool {
        let hosts = self.hosts == Hosts::AnyPublic || self.matches_host(host);
        hosts && !matches!(self.ports, Ports::One(listed) if listed != port)
    }

    /// Whether it allows all that `other` does.
    pub fn includes(&self, other: &Self) -> bool {
        match (&other.hosts, other.ports) {
            (Hosts::One(host), Ports::One(port)) => self.matches(host, port),
            (Hosts::One(host), Ports::Web) => self.matches(host, 80) && self.matches(host, 443),
            _ => self == other,
        }
    }

    /// Whether it names one host.
    pub fn is_exact(&self) -> bool {
        matches!(self.hosts, Hosts::One(_))
    }

    /// Whether it names `0.0.0.0` or `::`.
    pub fn is_wildcard_address(&self) -> bool {
        matches!(self.hosts, Hosts::One(Host::Address(address)) if address.is_unspecified())
    }

    /// Whether it is for `host`, on any port.
    pub(crate) fn matches_host(&self, host: &Host) -> bool {
        match &self.hosts {
            Hosts::One(listed) => listed == host || listed.is_localhost() && host.is_localhost(),
            Hosts::Beneath(domain) => {
                host.is_within(domain) && !matches!(host, Host::Name(name) if name == domain)
            }
            Hosts::AnyPublic => host.reach() == Reach::Public,
        }
    }
}

impl FromStr for HostRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bad = |why: &str| format!("`{text}` is not HOST[:PORT]: {why}");
        if text.contains('/') {
            return Err(bad("leave out the scheme and the path, as in `docs.example.com`"));
        }
        let (host, ports) = match text.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                match port.parse() {
                    Ok(port @ 1..) => (host, Ports::One(port)),
                    _ if port == "*" => (host, Ports::Any),
                    _ => return Err(bad("the port must be 1 to 65535, or `*`")),
                }
            }
            _ => (text, Ports::Web),
        };
        let hosts = match (host.strip_prefix("*."), Host::parse(host.trim_start_matches("*."))) {
            _ if host == "*" => Hosts::AnyPublic,
            (Some(_), Some(Host::Name(domain))) => Hosts::Beneath(domain),
            (None, Some(host)) => Hosts::One(host),
            _ => {
                return Err(bad("a name holds only ASCII letters, digits and `-`, after any `*.`"));
            }
        };
        Ok(Self { hosts, ports })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.hosts {
            Hosts::One(host) => host.fmt(f)?,
            Hosts::Beneath(domain) => write!(f, "*.{domain}")?,
            Hosts::AnyPublic => f.write_str("*")?,
        }
        match self.ports {
            Ports::Web => Ok(()),
            Ports::One(port) => write!(f, ":{port}"),
            Ports::Any => f.write_str(":*"),
        }
    }
}

impl TryFrom<String> for HostRule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HostRule> for String {
    fn from(rule: HostRule) -> Self {
        rule.to_string()
    }
}
