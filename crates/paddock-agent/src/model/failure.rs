//! Sorts a failed request by what to do next: wait, shrink the prompt, or give up.

use std::io::{self, ErrorKind};
use std::time::Duration;

use serde_json::Value;
use ureq::http::HeaderMap;

use super::string;
use crate::text::clip;

/// How servers say that the prompt is too long, in lower case. Statuses are no guide:
/// llama.cpp alone has used 200, 400 and 500.
const OVERFLOW: &[&str] = &[
    // Anthropic
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
    // OpenAI, OpenRouter and vLLM
    "context_length_exceeded",
    "maximum context length",
    "exceeds the context window",
    // llama.cpp
    "exceed_context_size_error",
    "exceeds the available context size",
    "context size has been exceeded",
    // Ollama
    "exceeds the context length",
    // Bedrock and Gemini, as OpenRouter relays them
    "input is too long",
    "exceeds the maximum number of tokens",
];

/// The statuses behind the error types that come inside a stream and will not pass.
const LASTING: &[(&str, u16)] = &[
    ("invalid_request_error", 400),
    ("authentication_error", 401),
    ("billing_error", 402),
    ("permission_error", 403),
    ("not_found_error", 404),
];

pub enum Failure {
    /// Worth another try, after `wait` if the server named one.
    Transient {
        reason: String,
        wait: Option<Duration>,
    },
    Overflow(String),
    Fatal(String),
    Output(io::Error),
}

impl Failure {
    pub fn transient(reason: String) -> Self {
        Self::Transient { reason, wait: None }
    }

    /// No response came. A server that has never answered is more likely misnamed than busy.
    pub fn of_transport(error: &ureq::Error, has_answered: bool) -> Self {
        use ureq::Error::{ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
        let advice = match error {
            Io(error) => match error.kind() {
                ErrorKind::PermissionDenied => "check that the policy allows this host",
                // This is how rustls reports a certificate that it does not trust.
                ErrorKind::InvalidData => "check llm.base_url and SSL_CERT_FILE",
                ErrorKind::ConnectionRefused if !has_answered => {
                    "start the server, or correct llm.base_url"
                }
                _ => return Self::transient(error.to_string()),
            },
            HostNotFound | ConnectionFailed if has_answered => {
                return Self::transient(error.to_string());
            }
            Timeout(_) | Protocol(_) => return Self::transient(error.to_string()),
            _ => "check llm.base_url and the API key",
        };
        Self::Fatal(format!("{error}; {advice}"))
    }

    /// A response came, but not a stream.
    pub fn of_response(status: u16, headers: &HeaderMap, body: &[u8]) -> Self {
        let body = serde_json::from_slice(body)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(body).trim()));
        if status < 300 && !body["error"].is_null() {
            return Self::in_stream(&body);
        }
        let header = |name| headers.get(name)?.to_str().ok();
        let seconds = |name, per_second: f64| {
            Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
        };
        let wait = seconds("retry-after-ms", 1000.0).or_else(|| seconds("retry-after", 1.0));
        let retry = header("x-should-retry").and_then(|value| value.parse().ok());
        Self::sort(&format!("HTTP {status}"), status, &body, retry, wait)
    }

    /// An error came after the status 200.
    pub fn in_stream(event: &Value) -> Self {
        let error = &event["error"];
        let by_code = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let by_type = LASTING.iter().find(|(name, _)| error["type"] == *name).map(|row| row.1);
        Self::sort("error in the reply", by_code.or(by_type).unwrap_or(500), event, None, None)
    }

    fn sort(
        label: &str,
        status: u16,
        body: &Value,
        retry: Option<bool>,
        wait: Option<Duration>,
    ) -> Self {
        let whole = body.to_string();
        let message = [&body["error"]["message"], &body["error"], &body["message"], body]
            .into_iter()
            .find_map(Value::as_str)
            .unwrap_or(&whole);
        // OpenRouter keeps the words of the provider behind it apart from its own.
        let message = format!("{message} {}", string(&body["error"]["metadata"]["raw"]));
        let reason = format!("{label}: {}", clip(message.trim(), 600));

        let whole = whole.to_lowercase();
        if status == 413 || OVERFLOW.iter().any(|phrase| whole.contains(phrase)) {
            return Self::Overflow(reason);
        }
        let passes = match status {
            // OpenAI reports an empty account as a rate limit.
            _ if whole.contains("insufficient_quota") => false,
            // OpenRouter names a time when only the requests in flight exceed the credit.
            402 => wait.is_some(),
            408 | 409 | 429 | 500.. => true,
            _ => false,
        };
        if retry.unwrap_or(passes) {
            return Self::Transient { reason, wait };
        }
        Self::Fatal(match status {
            ..=399 => format!("{reason}; this is not a streamed reply, so check llm.base_url"),
            401 => format!("{reason}; check the API key"),
            404 => format!("{reason}; check llm.model, llm.provider and llm.base_url"),
            _ => reason,
        })
    }
}
