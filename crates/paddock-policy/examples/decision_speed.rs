//! Prints what one decision costs with all eighteen filters on, in a session with watched secrets.
//!
//! `cargo run --release -p paddock-policy --example decision_speed`

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use http::{HeaderMap, HeaderValue, Method};
use paddock_policy::places::SessionPaths;
use paddock_policy::settings::{Layer, Stack};
use paddock_policy::{Action, Attempt, Details, Engine, Sending, State, Verdict};
use paddock_services::Request;

const SETTINGS: &str = r#"
files.deny = ["**/customer-data/**"]
exec.deny = ["make deploy *"]
network.allow = ["api.example.com"]
supervisor.noise_reduction.ignore_read_only = false
"#;

const SOURCE: &str = "/home/user/project/crates/server/src/handlers/accounts.rs";
const URL: &str = "https://api.example.com/v1/items?page=2&sort=created";

fn main() -> Result<(), Box<dyn Error>> {
    let mut stack = Stack::default();
    stack.push(Layer::parse("example", SETTINGS)?);
    let workspace = Some("/home/user/project".into());
    let site = SessionPaths { home: "/home/user".into(), workspace, ..SessionPaths::default() };
    let engine = Engine::new(stack.settings()?, site, &mut |path| (path.into(), true));
    let mut state = State::default();
    let value = |seed: u128| {
        format!("{:032x}", seed.wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835))
    };
    (1..=5).for_each(|seed| state.secrets.insert("secret", &value(seed)));
    state.canaries.insert("canary", &value(6));

    let mut headers = HeaderMap::new();
    for (name, text) in [
        ("host", "api.example.com"),
        ("user-agent", "curl/8.14.1"),
        ("accept", "application/json"),
        ("accept-encoding", "gzip, deflate, br"),
    ] {
        headers.insert(name, HeaderValue::from_static(text));
    }
    let head = Request {
        method: &Method::GET,
        path_and_query: "/v1/items?page=2&sort=created",
        headers: &headers,
        body: Some(b""),
    };
    let args = ["test", "-p", "server", "--", "--nocapture"].map(String::from).into();
    let line = "cd src && git status --short | grep -v '^??' | head -20".into();
    for (name, action) in [
        ("file read", Action::FileRead { path: SOURCE.into() }),
        ("file write", Action::FileWrite { path: SOURCE.into() }),
        ("program", Action::ProcessSpawn { command: "cargo".into(), args }),
        ("command line", Action::ShellExec { command: line, args: Vec::new() }),
        (
            "request head",
            Action::HttpRequest {
                method: "GET".into(),
                url: URL.into(),
                headers: Default::default(),
                body: None,
            },
        ),
    ] {
        let sending = Details::Request(Sending::plain(&head));
        let details =
            if matches!(action, Action::HttpRequest { .. }) { sending } else { Details::None };
        let attempt = Attempt { details, ..Attempt::bare(&action) };
        let judge = || engine.evaluate(black_box(attempt), &(), &state, Duration::ZERO).verdict;
        assert_eq!(judge(), Verdict::Allow, "{name}");
        println!("{name:13}{:8.2} µs", median(judge).as_secs_f64() * 1e6);
    }
    Ok(())
}

/// The time of one call, in the middle one of 51 rounds.
fn median<T>(call: impl Fn() -> T) -> Duration {
    const CALLS: u32 = 1000;
    let mut rounds = [(); 51].map(|()| {
        let started = Instant::now();
        (0..CALLS).for_each(|_| drop(black_box(call())));
        started.elapsed() / CALLS
    });
    rounds.sort();
    rounds[rounds.len() / 2]
}
