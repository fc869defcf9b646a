//! Just enough of URLs to name an origin.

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
        let (scheme, rest) = text.split_once("://")?;
        match scheme.rsplit('+').next()?.to_ascii_lowercase().as_str() {
            "https" => Self::after_scheme("https", rest),
            "http" => Self::after_scheme("http", rest),
            _ => None,
        }
    }

    /// Also takes `host/path` and `//host/path`, which mean HTTPS.
    pub fn parse_bare(text: &'a str) -> Option<Self> {
        if text.contains("://") {
            Self::parse(text)
        } else {
            Self::after_scheme("https", text.trim_start_matches("//"))
        }
    }

    fn after_scheme(scheme: &'static str, rest: &'a str) -> Option<Self> {
        let rest = rest.split(['?', '#']).next()?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let address = authority.rsplit('@').next()?;
        let (host, port) = match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host, Some(port.parse().ok()?)),
            _ => (address, None),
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
        let default = if scheme == "https" { 443 } else { 80 };
        (is_host && !authority.contains('\\')).then(|| Self {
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
