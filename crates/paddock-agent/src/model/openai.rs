//! OpenAI's Chat Completions protocol, with the habits of the servers that imitate it.

use serde_json::{Value, json};

use super::{Protocol, Reply, Stop, append, string};
use crate::conversation::{Call, Conversation, Part, Turn};
use crate::{Config, Provider, Usage};

pub(super) const PROTOCOL: Protocol =
    Protocol { path: "/chat/completions", headers, request, absorb };

fn headers(key: Option<String>) -> Vec<(&'static str, String)> {
    Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
}

fn request(config: &Config, conversation: &Conversation) -> Value {
    let mut messages = vec![
        json!({ "role": "system", "content": conversation.system }),
        json!({ "role": "user", "content": conversation.opening() }),
    ];
    for turn in &conversation.turns {
        messages.push(said(turn));
        messages.extend(turn.results.iter().map(|result| {
            // This protocol has no flag for a failed call.
            let content = format!("{}{}", if result.failed { "Error: " } else { "" }, result.text);
            json!({ "role": "tool", "tool_call_id": result.id, "content": content })
        }));
        messages.extend(turn.nudge.map(|nudge| json!({ "role": "user", "content": nudge })));
    }
    let tools = crate::tools::TOOLS.iter().map(|tool| {
        json!({ "type": "function", "function": {
            "name": tool.name, "description": tool.description, "parameters": tool.schema(),
        }})
    });
    let mut request = json!({
        "stream": true,
        "stream_options": { "include_usage": true },
        "tools": Value::from_iter(tools),
        "messages": messages,
    });
    if let Some(model) = &config.model {
        request["model"] = model.as_str().into();
    }
    if let Some(limit) = config.max_tokens {
        // OpenAI's reasoning models reject the older name, and not every server knows the newer.
        let newer = config.provider == Provider::Openai;
        request[if newer { "max_completion_tokens" } else { "max_tokens" }] = limit.into();
    }
    request
}

fn said(turn: &Turn) -> Value {
    let mut content = String::new();
    let mut calls = Vec::new();
    let mut thoughts = Vec::new();
    let mut reasoning: Option<String> = None;
    for part in &turn.parts {
        match part {
            Part::Text(text) => content.push_str(text),
            Part::Call(call) => {
                let mut sent = json!({ "id": call.id, "type": "function", "function": {
                    "name": call.name, "arguments": Value::Object(call.input()).to_string(),
                }});
                if !call.extra.is_null() {
                    sent["extra_content"] = call.extra.clone();
                }
                calls.push(sent);
            }
            Part::Reasoning(text) => reasoning.get_or_insert_default().push_str(text),
            Part::Thought(thought) => thoughts.push(thought.clone()),
        }
    }
    let mut message = json!({ "role": "assistant", "content": content });
    if let Some(reasoning) = reasoning {
        message["reasoning_content"] = reasoning.into();
    }
    for (field, list) in [("tool_calls", calls), ("reasoning_details", thoughts)] {
        if !list.is_empty() {
            message[field] = list.into();
        }
    }
    message
}

fn absorb<'e>(reply: &mut Reply, event: &'e Value) -> &'e str {
    let usage = &event["usage"];
    let choice = &event["choices"][0];
    if usage.is_object() {
        reply.usage = Usage {
            input: usage["prompt_tokens"].as_u64().unwrap_or(0),
            cached: usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0),
            output: usage["completion_tokens"].as_u64().unwrap_or(0),
        };
    }
    let delta = &choice["delta"];
    // A refusal comes in a field of its own, and then ends like any other reply.
    reply.is_refusal |= !string(&delta["refusal"]).is_empty();
    reply.stop = match string(&choice["finish_reason"]).to_ascii_lowercase().as_str() {
        "" => reply.stop.take(),
        "error" => None,
        _ if reply.is_refusal => Some(Stop::Declined),
        "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end_turn"
        | "stop_sequence" | "tool_use" => Some(Stop::Done),
        "length" | "model_length" | "max_tokens" => Some(Stop::CutOff),
        "content_filter" | "refusal" => Some(Stop::Declined),
        other => Some(Stop::Unknown(other.into())),
    };

    if let Some(piece) = delta["reasoning_content"].as_str() {
        match reply.parts.iter_mut().find(|part| matches!(part, Part::Reasoning(_))) {
            Some(Part::Reasoning(text)) => text.push_str(piece),
            _ => reply.parts.push(Part::Reasoning(piece.into())),
        }
    }
    for piece in delta["reasoning_details"].as_array().into_iter().flatten() {
        absorb_thought(reply, piece);
    }
    let words = [&delta["content"], &delta["refusal"]].map(string);
    let words = words.into_iter().find(|words| !words.is_empty()).unwrap_or("");
    match reply.parts.last_mut() {
        _ if words.is_empty() => {}
        Some(Part::Text(text)) => text.push_str(words),
        _ => reply.parts.push(Part::Text(words.into())),
    }
    for piece in delta["tool_calls"].as_array().into_iter().flatten() {
        absorb_call(reply, piece);
    }
    words
}

fn absorb_call(reply: &mut Reply, piece: &Value) {
    let slot = piece["index"].as_u64();
    let id = string(&piece["id"]);
    // Some servers give every call the same index, or none, so a new id also starts a call.
    if !matches!(reply.part(slot), Some(Part::Call(call)) if id.is_empty() || call.id == id) {
        reply.open(slot, Part::Call(Call { id: id.into(), ..Call::default() }));
    }
    let Some(Part::Call(call)) = reply.part(slot) else { return };
    if call.name.is_empty() {
        call.name = string(&piece["function"]["name"]).into();
    }
    if !piece["extra_content"].is_null() {
        call.extra = piece["extra_content"].clone();
    }
    match &piece["function"]["arguments"] {
        Value::Null => {}
        Value::String(arguments) => call.arguments.push_str(arguments),
        parsed => call.arguments = parsed.to_string(),
    }
}

/// OpenRouter streams a model's reasoning in pieces, and wants it back in whole blocks.
fn absorb_thought(reply: &mut Reply, piece: &Value) {
    match reply.parts.last_mut() {
        Some(Part::Thought(thought))
            if piece["data"].is_null()
                && thought["type"] == piece["type"]
                && thought["index"] == piece["index"] =>
        {
            for field in ["text", "summary", "signature"] {
                if let Some(more) = piece[field].as_str() {
                    append(thought, field, more);
                }
            }
        }
        _ => reply.parts.push(Part::Thought(piece.clone())),
    }
}
