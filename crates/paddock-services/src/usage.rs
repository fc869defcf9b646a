//! Reads how many tokens a model call has used, from its reply as that passes.
//!
//! Every vendor puts the figures into an object named `usage` or `usageMetadata`, and in a stream
//! each such object gives the total so far. So the highest of each figure counts, and nothing that
//! the model itself writes can lower one.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A value that is still incomplete at this length is no report of usage.
const MAX_VALUE: usize = 64 << 10;
/// For estimates, where a reply reports nothing.
const BYTES_PER_TOKEN: usize = 4;

/// The figures that add up to the input. Anthropic and Bedrock count their caches apart.
const INPUT: &str = "/input_tokens /prompt_tokens /promptTokenCount /toolUsePromptTokenCount \
    /inputTokens /total_input_tokens /cache_creation_input_tokens /cache_read_input_tokens \
    /cacheWriteInputTokens /cacheReadInputTokens";
const OUTPUT: &str = "/output_tokens /completion_tokens /candidatesTokenCount /thoughtsTokenCount \
    /outputTokens /total_output_tokens /total_thought_tokens";
const CACHED: &str = "/cache_read_input_tokens /cacheReadInputTokens /cachedContentTokenCount \
    /prompt_tokens_details/cached_tokens /input_tokens_details/cached_tokens /total_cached_tokens";

/// What model calls have used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    /// Input and output together.
    pub total: u64,
    /// All that the model has read.
    pub input: u64,
    /// All that it has written, with its reasoning.
    pub output: u64,
    /// The part of the input that came from the vendor's cache.
    pub cached: u64,
    /// The part of the total that no reply has reported.
    pub estimated: u64,
}

impl Tokens {
    fn new(input: u64, output: u64, cached: u64) -> Self {
        Self { total: input.saturating_add(output), input, output, cached, estimated: 0 }
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.total = self.total.saturating_add(more.total);
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.cached = self.cached.saturating_add(more.cached);
        self.estimated = self.estimated.saturating_add(more.estimated);
    }
}

/// Follows one reply.
#[derive(Default)]
pub struct Meter {
    /// The end of what has passed, which may begin a report.
    unread: Vec<u8>,
    reported: Tokens,
    bytes: usize,
    events: usize,
    /// Bedrock wraps each of the model's events in Base64.
    pub is_wrapped: bool,
}

impl Meter {
    /// Reads more of the reply, and gives what that adds to its figures.
    pub fn read(&mut self, bytes: &[u8]) -> Tokens {
        self.bytes += bytes.len();
        self.events += memchr::memmem::find_iter(bytes, b"data:").count();
        let before = self.reported;
        let mut text = std::mem::take(&mut self.unread);
        text.extend_from_slice(bytes);
        let done = self.search(&text);
        text.drain(..done);
        self.unread = text;
        let now = self.reported;
        Tokens::new(
            now.input - before.input,
            now.output - before.output,
            now.cached - before.cached,
        )
    }

    /// A guess for a reply that has reported nothing, to a request of this length.
    pub fn estimate(&self, request_bytes: usize) -> Tokens {
        if self.reported.total > 0 {
            return Tokens::default();
        }
        let output = if self.events > 0 { self.events } else { self.bytes / BYTES_PER_TOKEN };
        let guess = Tokens::new((request_bytes / BYTES_PER_TOKEN) as u64, output as u64, 0);
        Tokens { estimated: guess.total, ..guess }
    }

    /// Says how much of `text` need not be looked at again.
    fn search(&mut self, text: &[u8]) -> usize {
        const KEYS: [&str; 3] = ["\"usage\"", "\"usageMetadata\"", "\"bytes\""];
        let mut done = text.len().saturating_sub(KEYS[1].len());
        for key in &KEYS[..if self.is_wrapped { 3 } else { 2 }] {
            for at in memchr::memmem::find_iter(text, key) {
                let rest = text[at + key.len()..].trim_ascii_start();
                let Some(rest) = rest.strip_prefix(b":").or(rest.is_empty().then_some(rest)) else {
                    continue;
                };
                let rest = &rest[..rest.len().min(MAX_VALUE)];
                match Value::deserialize(&mut serde_json::Deserializer::from_slice(rest)) {
                    Ok(value) => self.take(&value),
                    Err(error) if error.is_eof() && text.len() - at < MAX_VALUE => {
                        done = done.min(at);
                        break;
                    }
                    Err(_) => {}
                }
            }
        }
        done
    }

    fn take(&mut self, value: &Value) {
        if let Some(wrapped) = value.as_str().filter(|_| self.is_wrapped) {
            self.search(&data_encoding::BASE64.decode(wrapped.as_bytes()).unwrap_or_default());
        }
        // Some proxies repeat a figure under another vendor's name.
        let is_chat = value.get("prompt_tokens").is_some();
        let sum = |names: &str| {
            let names = names.split_whitespace();
            let names = names.filter(|name| !is_chat || !name.contains("put_tokens"));
            names.filter_map(|name| value.pointer(name)?.as_u64()).fold(0, u64::saturating_add)
        };
        let known = self.reported;
        self.reported = Tokens::new(
            known.input.max(sum(INPUT)),
            known.output.max(sum(OUTPUT)),
            known.cached.max(sum(CACHED)),
        );
    }
}
