//! Parsers for options' values.

pub fn variable(text: &str) -> Result<String, &'static str> {
    let advice = "give only the name, and set the value before `paddock`";
    if text.contains('=') { Err(advice) } else { Ok(text.into()) }
}

pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    let span: Option<jiff::Span> = text.parse().ok();
    let exact =
        span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok());
    exact
        .and_then(|exact| exact.try_into().ok())
        .ok_or_else(|| "write it like 90s, 30m, 8h or 7d".into())
}
