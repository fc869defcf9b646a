//! The whole agent against scripted servers on loopback, and the tools on scratch files.

mod config;
mod environment;
mod overflow;
mod protocols;
mod retries;
mod server;
mod tools;

use std::fs;
use std::time::Duration;

use tempfile::TempDir;

use self::server::{Request, Response, Server};
use crate::agent::Agent;
use crate::model::Model;
use crate::screen::Screen;
use crate::tools::Tools;
use crate::{Config, Error, Outcome, Provider};

/// One provider for each protocol.
const BOTH: [Provider; 2] = [Provider::Anthropic, Provider::Openai];

/// A call that leaves one line in `ran` each time that it runs.
const MARK: (&str, &str) = ("bash", r#"{"command": "echo once >> ran"}"#);

struct Run {
    result: Result<Outcome, Error>,
    out: String,
    log: String,
    requests: Vec<Request>,
    directory: TempDir,
}

impl Run {
    fn play(provider: Provider, script: Vec<Response>) -> Self {
        Self::with(Config { provider, ..Config::default() }, script)
    }

    fn with(config: Config, script: Vec<Response>) -> Self {
        let server = Server::start(script);
        let config =
            Config { base_url: Some(server.url.clone()), model: Some("m".into()), ..config };
        let directory = TempDir::new().unwrap();
        let mut model = Model::new(&config, Some("placeholder".into())).unwrap();
        model.backoff = Duration::ZERO;
        let tools = Tools { directory: directory.path().into(), key_variable: None };
        let mut out = Vec::new();
        let mut log = Vec::new();
        let agent = Agent { model, tools, max_rounds: config.max_rounds };
        let result = agent.run("the task", &mut Screen::new(&mut out, &mut log));
        let [out, log] = [out, log].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { result, out, log, requests: server.requests(), directory }
    }

    fn outcome(&self) -> Outcome {
        *self.result.as_ref().unwrap()
    }

    fn error(&self) -> String {
        self.result.as_ref().unwrap_err().to_string()
    }

    /// How often [`MARK`] ran.
    fn marks(&self) -> usize {
        fs::read_to_string(self.directory.path().join("ran")).map_or(0, |ran| ran.lines().count())
    }
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
