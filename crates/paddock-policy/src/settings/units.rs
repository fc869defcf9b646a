//! Sizes and lengths of time, as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A number of bytes, written like `2 GiB`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Size(pub u64);

/// A length of time, written like `30m`. A bare number counts seconds.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Period(pub Duration);

const BINARY: [(&str, u64); 4] =
    [("TiB", 1 << 40), ("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];
const DECIMAL: [(&str, u64); 5] =
    [("TB", 1_000_000_000_000), ("GB", 1_000_000_000), ("MB", 1_000_000), ("kB", 1000), ("B", 1)];

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        // Docker and systemd write `2G`, and Kubernetes `2Gi`.
        let short =
            BINARY.iter().flat_map(|(name, bytes)| [1, 2].map(|end| (&name[..end], *bytes)));
        let mut units = BINARY.into_iter().chain(DECIMAL).chain(short);
        let unit = units.find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
        match (number.trim().parse::<f64>(), unit) {
            (Ok(number @ 0.0..), Some((_, bytes))) => Ok(Self((number * bytes as f64) as u64)),
            _ => Err(format!("`{text}` is not a size; write it like \"2 GiB\" or \"500 MB\"")),
        }
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// Exactly, so that it reads back the same.
impl From<Size> for String {
    fn from(Size(size): Size) -> Self {
        let mut units = BINARY.into_iter().chain(DECIMAL);
        let (name, bytes) = units.find(|(_, bytes)| size % bytes == 0).unwrap_or(("B", 1));
        format!("{} {name}", size / bytes)
    }
}

/// Rounded, for a person: `512 B`, `3.4 MiB`.
impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match BINARY.into_iter().find(|(_, bytes)| self.0 >= *bytes) {
            Some((name, bytes)) => write!(f, "{:.1} {name}", self.0 as f64 / bytes as f64),
            None => write!(f, "{} B", self.0),
        }
    }
}

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let span = text.parse::<jiff::Span>().or_else(|_| format!("{text}s").parse()).ok();
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let exact = span.and_then(|span| span.to_duration(days).ok()?.try_into().ok());
        exact.map(Self).ok_or_else(|| {
            format!("`{text}` is not a length of time; write it like 90s, 30m, 8h or 7d")
        })
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        period.to_string()
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let exact = jiff::SignedDuration::try_from(self.0).unwrap_or(jiff::SignedDuration::MAX);
        write!(f, "{exact:#}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read_and_written_back() {
        for text in ["2G", "2g", "2Gi", "2 GiB", "2048M", " 2.0 gib "] {
            assert_eq!(text.parse().map(|size: Size| String::from(size)), Ok("2 GiB".into()));
        }
        for text in ["5400", "90m", "1.5h", "1h30m", "1h 30m", "90 minutes"] {
            assert_eq!(text.parse().map(|time: Period| String::from(time)), Ok("1h 30m".into()));
        }
        assert!(["2", "-1G", "G", "2 gigs"].iter().all(|text| text.parse::<Size>().is_err()));
        assert!(["", "-5s", "soon", "1 month"].iter().all(|text| text.parse::<Period>().is_err()));
    }
}
