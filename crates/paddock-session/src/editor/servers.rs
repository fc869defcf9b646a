//! The MCP servers that an editor has the agent start, whose variables and headers hold tokens.

use paddock_secrets::config::{Evidence, Scrubber, Secret, Syntax};
use serde_json::Value;

use crate::credentials::bindings::Source;
use crate::decide::Decisions;

/// Puts placeholders in place of the secrets in a message of the editor's.
pub fn scrub(message: &mut Value, parts: &Decisions) {
    let Some(Value::Array(servers)) = message.pointer_mut("/params/mcpServers") else { return };
    for server in servers {
        let url = server["url"].as_str().map(String::from);
        for list in ["/env", "/headers"] {
            for entry in
                server.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten()
            {
                let front = format!("{}=", entry["name"].as_str().unwrap_or_default());
                if let Some(Value::String(value)) = entry.get_mut("value") {
                    *value = scrubbed(&front, value, url.as_deref(), parts);
                }
            }
        }
        for argument in
            server.pointer_mut("/args").and_then(Value::as_array_mut).into_iter().flatten()
        {
            if let Value::String(text) = argument {
                *text = scrubbed("", text, None, parts);
            }
        }
    }
}

/// `value`, which stands after `front`. Its secrets work at `url`.
fn scrubbed(front: &str, value: &str, url: Option<&str>, parts: &Decisions) -> String {
    let engine = parts.rules.engine();
    let secrets = &parts.facts.secrets;
    let known = secrets.known.get(engine.places().site());
    let placeholder = |secret: &Secret| {
        let label = format!("{} from the editor", secret.name);
        let source = Source { label, is_writable: false, is_users_alone: true, is_agents: true };
        let mut secret = secret.clone();
        secret.origin = secret.origin.take().or(url.map(String::from));
        let placeholder = secrets.bindings.stand_in(&secret, &source, &[], &engine)?;
        parts.state.watch([(source.label, secret.value)]);
        Some(placeholder)
    };
    let scrubber =
        Scrubber { syntax: Syntax::Arguments, evidence: Evidence::Name, known: &known.all };
    let line = scrubber.scrub(format!("{front}{value}").as_bytes(), placeholder).ok();
    let line = line.and_then(|line| String::from_utf8(line.content).ok()).unwrap_or_default();
    line.strip_prefix(front).unwrap_or("withheld-by-paddock").into()
}
