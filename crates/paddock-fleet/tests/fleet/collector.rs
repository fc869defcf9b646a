//! A scripted collector on loopback, which decodes with OpenTelemetry's own protocol types.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use opentelemetry_proto::tonic::collector::logs::v1::{
    ExportLogsPartialSuccess, ExportLogsServiceRequest, ExportLogsServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use prost::Message;

pub enum Reply {
    Accept,
    /// Accepts, and claims to have dropped this many.
    Partial(i64),
    /// Takes nothing, and answers with this status, which headers may follow, and this body.
    Refuse(&'static str, &'static str),
    HangUp,
}

#[derive(Default)]
pub struct State {
    /// The next replies. After them, everything is accepted.
    pub script: VecDeque<Reply>,
    /// Each request's head in lower case, and the size of its body.
    pub requests: Vec<(String, usize)>,
    pub resource: Vec<KeyValue>,
    pub accepted: Vec<LogRecord>,
}

pub struct Collector {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Collector {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::<Mutex<State>>::default();
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener.incoming() {
                answer(&stream.unwrap(), &mut shared.lock().unwrap());
            }
        });
        Self { url, state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

fn answer(mut stream: &TcpStream, state: &mut State) {
    let mut reader = BufReader::new(stream);
    let mut head = String::new();
    while reader.read_line(&mut head).unwrap() > 2 {}
    let head = head.to_lowercase();
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    reader.read_exact(&mut body).unwrap();
    state.requests.push((head, body.len()));

    let mut accept = |partial_success| {
        for logs in ExportLogsServiceRequest::decode(&body[..]).unwrap().resource_logs {
            state.resource = logs.resource.unwrap().attributes;
            state.accepted.extend(logs.scope_logs.into_iter().flat_map(|scope| scope.log_records));
        }
        ("200 OK", ExportLogsServiceResponse { partial_success }.encode_to_vec())
    };
    let (status, body) = match state.script.pop_front().unwrap_or(Reply::Accept) {
        Reply::Accept => accept(None),
        Reply::Partial(rejected_log_records) => {
            let error_message = "too old\x1b[2J".into();
            accept(Some(ExportLogsPartialSuccess { rejected_log_records, error_message }))
        }
        Reply::Refuse(status, body) => (status, body.into()),
        Reply::HangUp => return,
    };
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n");
    stream.write_all(&[head.as_bytes(), &body].concat()).unwrap();
}
