//! Anthropic's Messages protocol.

use serde_json::{Value, json};

use super::{Protocol, Reply, Stop, append, string};
use crate::Config;
use crate::conversation::{Call, Conversation, Part, Turn};

pub(super) const PROTOCOL: Protocol = Protocol { path: "/messages", headers, request, absorb };

/// This protocol requires a limit.
const MAX_TOKENS: u32 = 16_384;

fn headers(key: Option<String>) -> Vec<(&'static str, String)> {
    let mut headers = vec![("anthropic-version", "2023-06-01".to_owned())];
    headers.extend(key.map(|key| ("x-api-key", key)));
    headers
}

fn request(config: &Config, conversation: &Conversation) -> Value {
    let mut messages = vec![json!({ "role": "user", "content": [text(&conversation.opening())] })];
    for turn in &conversation.turns {
        messages.push(json!({ "role": "assistant", "content": said(turn) }));
        messages.push(json!({ "role": "user", "content": answered(turn) }));
    }
    // The last mark fills the cache. The one before it finds the previous round's entry even
    // when that lies further back than the server looks by itself.
    let cache = json!({ "type": "ephemeral" });
    for message in messages.iter_mut().rev().step_by(2).take(2) {
        if let Some(block) = message["content"].as_array_mut().and_then(|all| all.last_mut()) {
            block["cache_control"] = cache.clone();
        }
    }
    let tools = crate::tools::TOOLS.iter().map(|tool| {
        json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema() })
    });
    json!({
        "model": config.model,
        "max_tokens": config.max_tokens.unwrap_or(MAX_TOKENS),
        "stream": true,
        "system": [{ "type": "text", "text": conversation.system, "cache_control": cache }],
        "tools": Value::from_iter(tools),
        "messages": messages,
    })
}

/// The server rejects blank text and empty messages, although it produces both.
fn said(turn: &Turn) -> Vec<Value> {
    let mut blocks = Vec::from_iter(turn.parts.iter().filter_map(|part| match part {
        Part::Text(words) => (!words.trim().is_empty()).then(|| text(words)),
        Part::Call(call) => Some(
            json!({ "type": "tool_use", "id": call.id, "name": call.name, "input": call.input() }),
        ),
        // Thinking that was cut off has no signature, and would be rejected too.
        Part::Thought(block) if block["type"] == "thinking" => {
            (!string(&block["signature"]).is_empty()).then(|| block.clone())
        }
        Part::Thought(block) => Some(block.clone()),
        Part::Reasoning(_) => None,
    }));
    if !blocks.iter().any(|block| block["type"] == "text" || block["type"] == "tool_use") {
        blocks.push(text("[cut off]"));
    }
    blocks
}

fn answered(turn: &Turn) -> Vec<Value> {
    let results = turn.results.iter().map(|result| {
        json!({
            "type": "tool_result",
            "tool_use_id": result.id,
            "content": result.text,
            "is_error": result.failed,
        })
    });
    results.chain(turn.nudge.map(text)).collect()
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Unknown events and blocks are skipped, as the protocol asks of its clients.
fn absorb<'e>(reply: &mut Reply, event: &'e Value) -> &'e str {
    let slot = event["index"].as_u64();
    let block = &event["content_block"];
    let delta = &event["delta"];
    match string(&event["type"]) {
        "message_start" => count(reply, &event["message"]["usage"]),
        "content_block_start" => match string(&block["type"]) {
            "text" => {
                reply.open(slot, Part::Text(string(&block["text"]).into()));
                return string(&block["text"]);
            }
            "tool_use" => {
                let id = string(&block["id"]).into();
                let name = string(&block["name"]).into();
                reply.open(slot, Part::Call(Call { id, name, ..Call::default() }));
            }
            "thinking" | "redacted_thinking" => reply.open(slot, Part::Thought(block.clone())),
            _ => {}
        },
        "content_block_delta" => match reply.part(slot) {
            Some(Part::Text(text)) => {
                text.push_str(string(&delta["text"]));
                return string(&delta["text"]);
            }
            Some(Part::Call(call)) => call.arguments.push_str(string(&delta["partial_json"])),
            Some(Part::Thought(thought)) => {
                for field in ["thinking", "signature"] {
                    append(thought, field, string(&delta[field]));
                }
            }
            Some(Part::Reasoning(_)) | None => {}
        },
        "message_delta" => {
            count(reply, &event["usage"]);
            reply.stop = match string(&delta["stop_reason"]) {
                "" => reply.stop.take(),
                "end_turn" | "stop_sequence" | "tool_use" => Some(Stop::Done),
                "max_tokens" | "model_context_window_exceeded" => Some(Stop::CutOff),
                "refusal" => Some(Stop::Declined),
                other => Some(Stop::Unknown(other.into())),
            };
        }
        _ => {}
    }
    ""
}

/// Counts are running totals, and a later event may leave some out.
fn count(reply: &mut Reply, usage: &Value) {
    let tokens = |field| usage[field].as_u64().unwrap_or(0);
    let cached = tokens("cache_read_input_tokens");
    let fresh = tokens("input_tokens").saturating_add(tokens("cache_creation_input_tokens"));
    reply.usage.input = reply.usage.input.max(fresh.saturating_add(cached));
    reply.usage.cached = reply.usage.cached.max(cached);
    reply.usage.output = reply.usage.output.max(tokens("output_tokens"));
}
