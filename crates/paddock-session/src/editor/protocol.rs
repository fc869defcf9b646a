//! The messages of the Agent Client Protocol: which may pass, and how a question looks in it. No I/O.

use paddock_base::text::escape;
use paddock_terminal::{Answer, Question};
use serde_json::{Value, json};

/// What an agent may ask of the editor. These only show something, or ask the user. All else could
/// have the editor act outside the session.
const HARMLESS: [&str; 6] = [
    "session/update",
    "session/request_permission",
    "auth/status_update",
    "elicitation/create",
    "elicitation/complete",
    "$/cancel_request",
];
const METHOD_NOT_FOUND: i32 = -32601;

/// Takes out of the editor's `initialize` what the agent will be refused.
pub fn withhold_capabilities(message: &mut Value) {
    if message["method"] != "initialize" {
        return;
    }
    for place in ["/params/clientCapabilities", "/params/capabilities"] {
        if let Some(Value::Object(capabilities)) = message.pointer_mut(place) {
            capabilities.retain(|name, _| !matches!(&**name, "fs" | "terminal" | "auth" | "_meta"));
        }
    }
}

/// Takes out the ways to log in in which the editor runs a command, with variables of the agent's choice.
pub fn withhold_logins(message: &mut Value) {
    for place in ["/result/authMethods", "/error/data/authMethods"] {
        let Some(Value::Array(methods)) = message.pointer_mut(place) else { continue };
        methods.retain(|method| method.get("type").is_none_or(|kind| kind == "agent"));
        for method in methods.iter_mut().filter_map(Value::as_object_mut) {
            method.remove("_meta");
        }
    }
}

/// The method that a message of the agent's calls, if that must not reach the editor.
pub fn forbidden_method(message: &Value) -> Option<String> {
    match message.get("method")? {
        Value::String(method) => (!HARMLESS.contains(&&**method)).then(|| method.clone()),
        other => Some(other.to_string()),
    }
}

pub fn refusal(id: &Value, reason: &str) -> Value {
    let error = json!({ "code": METHOD_NOT_FOUND, "message": format!("paddock: {reason}") });
    json!({ "jsonrpc": "2.0", "id": id, "error": error })
}

/// The request that shows `question` in the conversation `session`. It has the fields of version 1,
/// and the title that version 2 wants.
pub fn permission_request(id: &str, session: &str, question: &Question) -> Value {
    // Editors draw Markdown, and the agent chooses the names in this text.
    let title = format!("Paddock: {} wants to {}", question.who, question.wants);
    let title = escape(&title).replace(['`', '<', '['], "'");
    let reasons = question.why.iter().map(|why| format!("    {}\n", escape(why)));
    let text = json!({ "type": "text", "text": reasons.collect::<String>() });
    let option = |(answer, effect): &(Answer, String)| {
        let (name, kind) = match answer {
            Answer::Allow | Answer::Mask => ("Allow", "allow_once"),
            Answer::Deny | Answer::Terminate => ("Refuse", "reject_once"),
            _ => ("Allow", "allow_always"),
        };
        let effect = match answer {
            Answer::WidenInProject => "the wider answer, and always in this project".into(),
            _ => escape(effect),
        };
        json!({ "optionId": answer, "name": format!("{name}: {effect}"), "kind": kind })
    };
    let content = json!([{ "type": "content", "content": text }]);
    let params = json!({
        "sessionId": session,
        "title": title,
        "toolCall": { "toolCallId": id, "title": title, "kind": "other", "status": "pending", "content": content },
        "options": question.choices.iter().map(option).collect::<Vec<_>>(),
    });
    json!({ "jsonrpc": "2.0", "id": id, "method": "session/request_permission", "params": params })
}

/// What the user chose, if anything.
pub fn answer_in(response: &Value) -> Option<Answer> {
    let outcome = &response["result"]["outcome"];
    (outcome["outcome"] == "selected").then_some(())?;
    serde_json::from_value(outcome["optionId"].clone()).ok()
}

pub fn cancellation(id: &str) -> Value {
    json!({ "jsonrpc": "2.0", "method": "$/cancel_request", "params": { "requestId": id } })
}

/// Ends the entry that the request `id` has made in the conversation.
pub fn conclusion(id: &str, session: &str, is_allowed: bool) -> Value {
    let status = if is_allowed { "completed" } else { "failed" };
    let update = json!({ "sessionUpdate": "tool_call_update", "toolCallId": id, "status": status });
    let params = json!({ "sessionId": session, "update": update });
    json!({ "jsonrpc": "2.0", "method": "session/update", "params": params })
}
