//! Where a URL leads.

use paddock_secrets::url::{Parts, is_unreserved};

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
        let Parts { scheme, authority, host, port, .. } = Parts::parse(url)?;
        // What follows the authority does not matter here, and clients are lax about it.
        let is_made_of = |text: &str, marks: &[u8]| {
            text.bytes().all(|byte| is_unreserved(byte) || marks.contains(&byte))
        };
        let brackets: String = authority.matches(['[', ']']).collect();
        let is_scheme = is_made_of(scheme, b"+") && !scheme.contains('_');
        let is_authority = is_made_of(authority, b"!$&'()*+,;=:%@[]");
        if !is_scheme || !is_authority || !matches!(brackets.as_str(), "" | "[]") {
            return None;
        }
        let scheme = scheme.to_ascii_lowercase();
        let usual = match scheme.as_str() {
            "http" | "ws" => 80,
            "ssh" => 22,
            "ftp" => 21,
            _ => 443,
        };
        Some(Self { host: Host::parse(host)?, port: port.unwrap_or(usual), scheme })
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

    #[test]
    fn the_host_follows_the_last_user_name() {
        for url in ["SSH://a@b:c%40@A.test:", "ssh://a.test/@b", "ssh://a.test#@b c"] {
            let Origin { scheme, host, port } = Origin::parse(url).unwrap();
            assert_eq!(format!("{scheme} {host} {port}"), "ssh a.test 22", "{url}");
        }
    }

    #[test]
    fn a_doubtful_authority_leads_nowhere() {
        for authority in
            ["", "a@", "[@a", "a\\@b", "a b@c", "::1", "::1:80", "[::1", "a:65536", "a%2eb"]
        {
            assert_eq!(Origin::parse(&format!("http://{authority}/")), None, "{authority}");
        }
    }
}
