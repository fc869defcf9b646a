//! Where a URL leads.

use super::Host;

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
