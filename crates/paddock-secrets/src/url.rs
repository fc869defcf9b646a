//! The one reader of URLs: just enough to name an origin.

/// A URL of any scheme, cut into its parts as they are written.
pub struct Parts<'a> {
    /// What comes before `://`.
    pub scheme: &'a str,
    /// The user name and password, the host and the port.
    pub authority: &'a str,
    /// An IPv6 address keeps its brackets.
    pub host: &'a str,
    /// `None` if it is left out or empty.
    pub port: Option<u16>,
    /// Without a query.
    pub path: &'a str,
}

impl<'a> Parts<'a> {
    /// Fails where clients could disagree about the host or the port.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://")?;
        Self::after_scheme(scheme, rest)
    }

    fn after_scheme(scheme: &'a str, rest: &'a str) -> Option<Self> {
        let rest = rest.split(['?', '#']).next()?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let address = authority.rsplit('@').next()?;
        let host_end = if address.starts_with('[') {
            address.find(']')? + 1
        } else {
            address.find(':').unwrap_or(address.len())
        };
        let (host, port) = address.split_at(host_end);
        let port = match port {
            "" | ":" => None,
            _ => Some(port.strip_prefix(':')?.parse().ok()?),
        };
        (!authority.contains('\\')).then_some(Self { scheme, authority, host, port, path })
    }
}

/// An `http` or `https` URL without its user name and password.
pub struct Url<'a> {
    /// `http` or `https`.
    pub scheme: &'static str,
    /// In lower case.
    pub host: String,
    /// `None` for the scheme's default.
    pub port: Option<u16>,
    /// Without a final slash or a query.
    pub path: &'a str,
}

impl<'a> Url<'a> {
    /// Also takes prefixed schemes such as `sparse+https`.
    pub fn parse(text: &'a str) -> Option<Self> {
        Self::from_parts(Parts::parse(text)?)
    }

    /// Also takes `host/path` and `//host/path`, which mean HTTPS.
    pub fn parse_bare(text: &'a str) -> Option<Self> {
        if text.contains("://") {
            Self::parse(text)
        } else {
            Self::from_parts(Parts::after_scheme("https", text.trim_start_matches("//"))?)
        }
    }

    fn from_parts(Parts { scheme, authority, host, port, path }: Parts<'a>) -> Option<Self> {
        let (scheme, default) = match scheme.rsplit('+').next()?.to_ascii_lowercase().as_str() {
            "https" => ("https", 443),
            "http" => ("http", 80),
            _ => return None,
        };
        let is_host = match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
            Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
            None => {
                !host.is_empty()
                    && host
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
            }
        };
        (is_host && !authority.ends_with(':')).then(|| Self {
            scheme,
            host: host.to_ascii_lowercase(),
            port: port.filter(|port| *port != default),
            path: path.trim_end_matches('/'),
        })
    }

    /// `scheme://host[:port]`, without a default port.
    pub fn origin(&self) -> String {
        match self.port {
            Some(port) => format!("{}://{}:{port}", self.scheme, self.host),
            None => format!("{}://{}", self.scheme, self.host),
        }
    }
}

/// Whether `byte` means the same escaped and bare (RFC 3986, section 2.3).
pub fn is_unreserved(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._~".contains(&byte)
}
