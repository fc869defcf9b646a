//! The Model Context Protocol: JSON-RPC messages become calls.

use std::collections::BTreeMap;

use data_encoding::BASE64;
use http::header::UPGRADE;
use http::{HeaderValue, Method};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::call::{Call, Target};
use crate::json;
use crate::pattern::glob;
use crate::request::{Refusal, Request, refuse};
use crate::rule::{Rule, could_be};
use crate::service::Service;

/// Methods that set up a session or describe the server, and so need no rule.
#[rustfmt::skip]
const PLUMBING: &[&str] = &[
    "initialize", "server/discover", "ping", "notifications/*", "logging/setLevel", "completion/complete",
    "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/unsubscribe",
    "subscriptions/listen", "tasks/get", "tasks/list", "tasks/result", "tasks/update", "tasks/cancel",
];

/// Names repeat for each value beneath them, so a long one would multiply a body's size.
const MAX_NAME: usize = 512;
/// The most that all those names may take in one request.
const MAX_TOTAL_NAME_BYTES: usize = 16 << 20;

pub(crate) fn calls(endpoint: &str, request: &Request) -> Result<Vec<Call>, Refusal> {
    if request.headers.contains_key(UPGRADE) {
        return refuse("MCP messages on an upgraded connection cannot be judged; use HTTP");
    }
    let mut calls = Vec::new();
    let is_transport =
        matches!(*request.method, Method::POST | Method::GET | Method::HEAD | Method::DELETE);
    // Otherwise a harmless message would carry the credential to any other API of the host.
    if !is_transport || request.path().trim_end_matches('/') != endpoint {
        calls.push(Call::http(request));
    }
    if *request.method != Method::POST && request.body.is_none_or(<[u8]>::is_empty) {
        return Ok(calls);
    }
    let mut room = MAX_TOTAL_NAME_BYTES;
    for message in json::batch(&json::body(request, &[])?) {
        calls.extend(call(request, message, &mut room)?);
    }
    Ok(calls)
}

/// Removes from a `tools/list` result, or a batch with one, the tools that no call could use.
///
/// Returns `None` when nothing changes. What stays keeps its spelling and order.
pub fn hide_tools(service: &Service, json_message: &[u8]) -> Option<Vec<u8>> {
    memchr::memmem::find(json_message, b"\"tools\"")?;
    let text = str::from_utf8(json_message).ok()?;
    let messages: Vec<&RawValue> = serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(text).map(|one| vec![one]))
        .ok()?;
    let mut out = String::new();
    let mut copied = 0;
    for list in
        messages.into_iter().filter_map(|message| member(member(message, "result")?, "tools"))
    {
        let Ok(tools) = serde_json::from_str::<Vec<&RawValue>>(list.get()) else { continue };
        let kept: Vec<&str> =
            tools.iter().filter(|tool| is_usable(service, tool)).map(|tool| tool.get()).collect();
        if kept.len() < tools.len() {
            let start = list.get().as_ptr().addr() - text.as_ptr().addr();
            out.extend([&text[copied..start], "[", &kept.join(","), "]"]);
            copied = start + list.get().len();
        }
    }
    (copied > 0).then(|| (out + &text[copied..]).into_bytes())
}

fn call(request: &Request, message: &Value, room: &mut usize) -> Result<Option<Call>, Refusal> {
    let method = match json::exact(message, "method")? {
        Value::String(method) => method.as_str(),
        // The client's answer to a question from the server.
        Value::Null if message.get("result").or(message.get("error")).is_some() => return Ok(None),
        _ => return refuse("the body is not a JSON-RPC message"),
    };
    check_mirror(request, "mcp-method", method)?;
    let params = json::exact(message, "params")?;
    let text = |key| {
        json::exact(params, key)?
            .as_str()
            .ok_or(Refusal { reason: "the call does not name its tool, prompt or resource" })
    };
    let class = match method {
        "tools/call" => "tool",
        "prompts/get" => "prompt",
        "resources/read" | "resources/subscribe" => {
            let uri = text("uri")?;
            check_mirror(request, "mcp-name", uri)?;
            return Ok(Some(Call::new("resource:read", Target::Named(uri.to_owned()))));
        }
        _ if PLUMBING.iter().any(|known| glob(known, method)) => return Ok(None),
        _ if !method.bytes().all(|byte| byte.is_ascii_graphic())
            || method.eq_ignore_ascii_case("tools/call") =>
        {
            return refuse("the method's name is misspelt");
        }
        _ => return Ok(Some(Call::new(format!("method:{method}"), Target::Unknown))),
    };
    let name = text("name")?;
    if name.trim() != name || name.contains(char::is_control) {
        return refuse("the name of the tool or prompt holds padding or a control character");
    }
    check_mirror(request, "mcp-name", name)?;
    let mut arguments = Vec::new();
    match json::exact(params, "arguments")? {
        Value::Null => {}
        object @ Value::Object(_) => flatten("", object, room, &mut arguments)?,
        _ => return refuse("the call's arguments must be an object"),
    }
    check_mirrored_arguments(request, &arguments)?;
    Ok(Some(Call::new(format!("{class}:{name}"), Target::Arguments(arguments))))
}

/// A server may route by the headers that mirror the body, so the two must agree.
fn check_mirror(request: &Request, header: &str, value: &str) -> Result<(), Refusal> {
    let agrees = |mirror| mirrored(mirror).is_some_and(|mirror| mirror == value);
    if request.headers.get_all(header).iter().all(agrees) {
        return Ok(());
    }
    refuse("an Mcp-Method or Mcp-Name header disagrees with the body")
}

/// Only the tool's schema says which argument a header stands for. So it must agree with the
/// argument of its own name or, if there is none, with another.
fn check_mirrored_arguments(
    request: &Request,
    arguments: &[(String, String)],
) -> Result<(), Refusal> {
    let plain = |name: &str| name.replace(['-', '_'], "").to_ascii_lowercase();
    for (header, mirror) in request.headers {
        let Some(name) = header.as_str().strip_prefix("mcp-param-") else { continue };
        let is_namesake = |argument: &str| plain(argument) == plain(name);
        let has_namesake = arguments.iter().any(|(argument, _)| is_namesake(argument));
        let mut meant =
            arguments.iter().filter(|(argument, _)| !has_namesake || is_namesake(argument));
        let agrees = |mirror: String| {
            let whole =
                |number: &str| number.strip_suffix(".0").unwrap_or(number).parse::<i64>().ok();
            meant.any(|(_, value)| {
                *value == mirror
                    || whole(value).is_some_and(|number| whole(&mirror) == Some(number))
            })
        };
        if !mirrored(mirror).is_some_and(agrees) {
            return refuse("an Mcp-Param header disagrees with the call's arguments");
        }
    }
    Ok(())
}

fn mirrored(header: &HeaderValue) -> Option<String> {
    let text = header.to_str().ok()?;
    match text.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(BASE64.decode(encoded.as_bytes()).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn flatten(
    name: &str,
    value: &Value,
    room: &mut usize,
    out: &mut Vec<(String, String)>,
) -> Result<(), Refusal> {
    *room = room.checked_sub(name.len()).ok_or(Refusal { reason: "the arguments are too many" })?;
    match value {
        _ if name.len() > MAX_NAME => return refuse("an argument's name is too long"),
        Value::Object(members) => {
            let dot = if name.is_empty() { "" } else { "." };
            for (key, member) in members {
                flatten(&[name, dot, key].concat(), member, room, out)?;
            }
        }
        Value::Array(items) => items.iter().try_for_each(|item| flatten(name, item, room, out))?,
        Value::String(text) => out.push((name.to_owned(), text.clone())),
        other => out.push((name.to_owned(), other.to_string())),
    }
    Ok(())
}

fn member<'a>(object: &'a RawValue, key: &str) -> Option<&'a RawValue> {
    serde_json::from_str::<BTreeMap<String, &RawValue>>(object.get()).ok()?.remove(key)
}

fn is_usable(service: &Service, tool: &RawValue) -> bool {
    let name =
        member(tool, "name").and_then(|name| serde_json::from_str::<String>(name.get()).ok());
    let action = format!("tool:{}", name.unwrap_or_default());
    let catches = |rule: &Rule| could_be(&rule.action, &action);
    !service.deny.iter().any(|rule| rule.targets.is_empty() && catches(rule))
        && (service.ask.iter().any(catches)
            || service.allow.iter().any(|rule| glob(&rule.action, &action)))
}
