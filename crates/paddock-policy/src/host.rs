//! Host names and addresses in one canonical form, and the rules that match them.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A destination, however it was spelled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    /// In lower case, without a final dot.
    Name(String),
    /// IPv4 addresses are never left wrapped in IPv6.
    Address(IpAddr),
}

/// How far an address is from this machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// This machine.
    Loopback,
    /// Link-local, or a cloud's metadata service.
    Metadata,
    /// The local network or a company's.
    Private,
    /// Anything else.
    Public,
}

impl Host {
    /// Reads a name, or an address in any spelling that a resolver accepts.
    pub fn parse(text: &str) -> Option<Self> {
        let bare = text.strip_prefix('[').and_then(|t| t.strip_suffix(']')).unwrap_or(text);
        let unscoped = bare.split_once('%').map_or(bare, |(address, _)| address);
        if let Ok(address) = unscoped.parse::<Ipv6Addr>() {
            return Some(Self::Address(address.to_canonical()));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        if let Some(address) = legacy_ipv4(&name) {
            return Some(Self::Address(address.into()));
        }
        let letter = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
        let label = |l: &str| (1..=63).contains(&l.len()) && l.bytes().all(letter);
        (name.len() <= 253 && name.split('.').all(label)).then_some(Self::Name(name))
    }

    /// Where it is. A name counts as public until it has been resolved.
    pub fn reach(&self) -> Reach {
        match self {
            Self::Address(address) => reach(*address),
            _ if self.is_within("localhost") => Reach::Loopback,
            Self::Name(name) if METADATA_NAMES.contains(&name.as_str()) => Reach::Metadata,
            Self::Name(_) => Reach::Public,
        }
    }

    /// Whether it is `domain` or a name beneath it.
    pub fn is_within(&self, domain: &str) -> bool {
        let Self::Name(name) = self else { return false };
        name.strip_suffix(domain).is_some_and(|front| front.is_empty() || front.ends_with('.'))
    }

    fn is_localhost(&self) -> bool {
        match self {
            Self::Name(_) => self.is_within("localhost"),
            Self::Address(a) => {
                *a == Ipv4Addr::LOCALHOST || *a == Ipv6Addr::LOCALHOST || a.is_unspecified()
            }
        }
    }
}

const METADATA_NAMES: [&str; 4] =
    ["metadata", "metadata.google.internal", "metadata.goog", "instance-data.ec2.internal"];
const METADATA_V4: [[u8; 4]; 3] = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];
const METADATA_V6: [[u16; 8]; 2] =
    [[0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254], [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254]];

/// Where `address` is, looking through the ways of wrapping IPv4 in IPv6.
pub fn reach(address: IpAddr) -> Reach {
    let unwrap = |high: u16, low: u16| Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
    match address.to_canonical() {
        a if a.is_loopback() || a.is_unspecified() => Reach::Loopback,
        a if a.is_multicast() => Reach::Private,
        IpAddr::V4(a) if a.is_link_local() || METADATA_V4.contains(&a.octets()) => Reach::Metadata,
        IpAddr::V4(a) => match a.octets() {
            [0 | 240..=255, ..] | [100, 64..=127, ..] => Reach::Private,
            _ if a.is_private() => Reach::Private,
            _ => Reach::Public,
        },
        IpAddr::V6(a) => match a.segments() {
            s if a.is_unicast_link_local() || METADATA_V6.contains(&s) => Reach::Metadata,
            [0x64, 0xff9b, .., high, low]
            | [0, 0, 0, 0, 0, 0, high, low]
            | [0x2002, high, low, ..] => match reach(unwrap(high, low).into()) {
                Reach::Loopback => Reach::Private,
                other => other,
            },
            [0xfc00..=0xffff, ..] => Reach::Private,
            _ => Reach::Public,
        },
    }
}

/// The forms of `inet_aton`: one to four parts, each decimal, octal or hexadecimal.
fn legacy_ipv4(text: &str) -> Option<Ipv4Addr> {
    let number = |part: &str| match part.as_bytes() {
        [b'0', b'x', ..] => u32::from_str_radix(&part[2..], 16).ok(),
        [b'0', ..] => u32::from_str_radix(part, 8).ok(),
        [b'1'..=b'9', ..] => part.parse().ok(),
        _ => None,
    };
    let parts = text.split('.').map(number).collect::<Option<Vec<_>>>()?;
    let (&last, front) = parts.split_last()?;
    if front.len() > 3 || front.iter().any(|&p| p > 255) || last > u32::MAX >> (8 * front.len()) {
        return None;
    }
    Some(front.iter().zip([24, 16, 8]).fold(last, |sum, (part, by)| sum | part << by).into())
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Address(IpAddr::V4(address)) => address.fmt(f),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}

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
                Ports::One(own) => own == port,
                Ports::Any => true,
            }
    }

    /// Whether it refuses `host` on `port`. A refusal that names no port covers them all.
    pub fn forbids(&self, host: &Host, port: u16) -> bool {
        let hosts = self.hosts == Hosts::AnyPublic || self.matches_host(host);
        hosts && !matches!(self.ports, Ports::One(own) if own != port)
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

    fn matches_host(&self, host: &Host) -> bool {
        match &self.hosts {
            Hosts::One(own) => own == host || own.is_localhost() && host.is_localhost(),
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

/// The parts of a URL that decide where it leads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// In lower case.
    pub scheme: String,
    /// The host, after any user name.
    pub host: Host,
    /// The port, or the scheme's usual one.
    pub port: u16,
}

impl Origin {
    /// Reads an absolute URL.
    pub fn parse(url: &str) -> Option<Self> {
        // What follows the authority does not matter here, and clients are lax about it.
        let start = url.find("://")? + 3;
        let end = url[start..].find(['/', '?', '#']).map_or(url.len(), |at| start + at);
        let uri: http::Uri = url[..end].parse().ok()?;
        let scheme = uri.scheme_str()?.to_ascii_lowercase();
        let usual = match scheme.as_str() {
            "http" | "ws" => 80,
            "ssh" => 22,
            "ftp" => 21,
            _ => 443,
        };
        let authority = uri.authority()?;
        let address = authority.as_str().rsplit('@').next()?;
        let port = match address.strip_prefix(authority.host())? {
            "" | ":" => usual,
            _ => authority.port_u16()?,
        };
        Some(Self { host: Host::parse(authority.host())?, port, scheme })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_may_end_like_its_host() {
        for url in ["http://0:8080/", "http://80:8080", "http://0@0:8080"] {
            assert_eq!(Origin::parse(url).unwrap().port, 8080, "{url}");
        }
    }
}
