//! Host names and addresses in one canonical form, and how far away each is.

mod origin;
mod rule;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

pub use self::origin::Origin;
pub use self::rule::HostRule;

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
