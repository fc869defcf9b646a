//! A model server that plays a script, one response for each connection.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};

use crate::Provider;

pub struct Server {
    pub url: String,
    requests: Receiver<Request>,
}

pub struct Request {
    pub head: String,
    pub body: Value,
}

#[derive(Clone)]
pub struct Response(pub String);

impl Server {
    pub fn start(script: Vec<Response>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            // The port stays ours, so that a stray retry cannot reach another test's server.
            let mut script = script.into_iter();
            for stream in listener.incoming() {
                let mut stream = stream.unwrap();
                sender.send(Request::read(&stream)).unwrap();
                let response = script.next().unwrap_or(status(400, "", "the script is over"));
                stream.write_all(response.0.as_bytes()).unwrap();
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.try_iter().collect()
    }
}

impl Request {
    fn read(stream: &TcpStream) -> Self {
        let mut reader = BufReader::new(stream);
        let mut head = String::new();
        while reader.read_line(&mut head).unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
        Self { head, body }
    }

    /// The text of every tool result, after checking that each answers its call.
    pub fn results(&self) -> Vec<&str> {
        let mut calls = Vec::new();
        let mut answered = Vec::new();
        let mut results = Vec::new();
        for message in self.body["messages"].as_array().unwrap() {
            let nested =
                ["content", "tool_calls"].into_iter().filter_map(|f| message[f].as_array());
            for item in nested.flatten().chain([message]) {
                calls.extend(item["id"].as_str());
                if let Some(id) = item["tool_use_id"].as_str().or(item["tool_call_id"].as_str()) {
                    answered.push(id);
                    results.push(item["content"].as_str().unwrap());
                }
            }
        }
        assert_eq!(calls, answered);
        calls.sort_unstable();
        calls.dedup();
        assert_eq!(calls.len(), answered.len(), "ids repeat: {answered:?}");
        results
    }
}

pub fn status(code: u16, headers: &str, body: impl ToString) -> Response {
    let body = body.to_string();
    let head = format!("HTTP/1.1 {code} X\r\nconnection: close\r\ncontent-length: {}", body.len());
    Response(format!("{head}\r\n{headers}\r\n{body}"))
}

pub fn stream(events: &[Value]) -> Response {
    let body =
        events.iter().map(|event| format!(": still here\n\nevent: x\ndata: {event}\r\n\r\n"));
    status(200, "content-type: text/event-stream\r\n", String::from_iter(body))
}

/// A whole reply that ends normally.
pub fn reply(provider: Provider, text: &str, calls: &[(&str, &str)]) -> Response {
    let stop = match (provider, calls) {
        (Provider::Anthropic, []) => "end_turn",
        (Provider::Anthropic, _) => "tool_use",
        (_, []) => "stop",
        _ => "tool_calls",
    };
    stream(&events(provider, text, calls, stop))
}

/// A reply of 30 tokens in, 20 of them cached, and 5 out. Its last two events end it.
pub fn events(provider: Provider, text: &str, calls: &[(&str, &str)], stop: &str) -> Vec<Value> {
    let halves = |text: &str| {
        let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
        [first.to_owned(), second.to_owned()]
    };
    let mut events = Vec::new();
    if provider == Provider::Anthropic {
        events.push(json!({ "type": "message_start", "message": { "usage": {
            "input_tokens": 4, "cache_creation_input_tokens": 6, "cache_read_input_tokens": 20,
            "output_tokens": 1,
        }}}));
        events.push(block(0, json!({ "type": "text", "text": "" })));
        events.extend(halves(text).map(|t| delta(0, json!({ "type": "text_delta", "text": t }))));
        for (i, (name, arguments)) in (1..).zip(calls) {
            let id = format!("id{i}");
            events
                .push(block(i, json!({ "type": "tool_use", "id": id, "name": name, "input": {} })));
            events.extend(
                halves(arguments).map(|half| {
                    delta(i, json!({ "type": "input_json_delta", "partial_json": half }))
                }),
            );
            events.push(json!({ "type": "content_block_stop", "index": i }));
        }
        let delta = json!({ "stop_reason": stop });
        let usage = json!({ "output_tokens": 5 });
        events.push(json!({ "type": "message_delta", "delta": delta, "usage": usage }));
        events.push(json!({ "type": "message_stop" }));
    } else {
        events.extend(halves(text).map(|half| chunk(json!({ "content": half }))));
        for (i, (name, arguments)) in calls.iter().enumerate() {
            let start = json!({ "index": i, "id": format!("id{i}"), "function": { "name": name } });
            let rest =
                halves(arguments).map(|a| json!({ "index": i, "function": { "arguments": a } }));
            let pieces = [start].into_iter().chain(rest);
            events.extend(pieces.map(|piece| chunk(json!({ "tool_calls": [piece] }))));
        }
        events.push(json!({ "choices": [{ "delta": {}, "finish_reason": stop }] }));
        events.push(json!({ "choices": [], "usage": {
            "prompt_tokens": 30, "prompt_tokens_details": { "cached_tokens": 20 },
            "completion_tokens": 5,
        }}));
    }
    events
}

pub fn block(index: usize, block: Value) -> Value {
    json!({ "type": "content_block_start", "index": index, "content_block": block })
}

pub fn delta(index: usize, delta: Value) -> Value {
    json!({ "type": "content_block_delta", "index": index, "delta": delta })
}

pub fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }], "usage": null })
}
