//! Parsers for options' values.

use paddock_policy::settings::Period;

pub fn variable(text: &str) -> Result<String, &'static str> {
    let advice = "give only the name, and set the value before `paddock`";
    if text.contains('=') { Err(advice) } else { Ok(text.into()) }
}

pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    text.parse().map(|period: Period| period.0)
}

/// A count above 0, such as `500000`, `500_000` or `500k`.
pub fn count(text: &str) -> Result<i64, &'static str> {
    let digits = text.trim().replace('_', "").to_ascii_lowercase();
    let scaled = [("k", 1e3), ("m", 1e6)].into_iter().find_map(|(letter, scale)| {
        Some((digits.strip_suffix(letter)?.parse::<f64>().ok()? * scale) as i64)
    });
    let count = digits.parse().ok().or(scaled).filter(|count| *count > 0);
    count.ok_or("write a number above 0, like 200, 500k or 2M")
}
