//! A world with a daemon in it.

use std::ops::Deref;

use paddock_testkit::{World, quote, world};
use serde_json::Value;

pub const API: &str = "http://127.0.0.1:3141";
pub const PROXY: &str = "http://127.0.0.1:8787";
/// The option that makes `curl` send the daemon's token.
pub const BEARER: &str = r#"-H "Authorization: Bearer $(cat ~/.config/paddock/daemon.token)""#;
pub const CREDENTIAL: &str = "real-0f9e8d7c6b5a43210f9e8d7c6b5a4321";

/// Two services at the origin of `upstream.py`.
pub const SERVICES: &str = r#"
[services.tracker]
url = "http://127.0.0.1:9000/v1"
credential = "tracker_token"
allow = ["GET /v1/*", "PUT /v1/*"]
ask = ["POST /v1/issues"]
deny = [{ action = "DELETE *", hint = "Close it instead." }]

[services.billing]
url = "http://127.0.0.1:9000/billing"
allow = ["GET /billing/*"]
budget = { per_hour = 2 }
"#;

pub struct Daemon(World);

impl Daemon {
    pub fn start(config: &str) -> Self {
        let world = world!();
        world.config(config);
        world.write("sockets.py", include_str!("sockets.py"));
        world.ok("paddock daemon start");
        Self(world)
    }

    /// With [`SERVICES`] and their server.
    pub fn with_services(more: &str) -> Self {
        let daemon = Self::start(&format!("{SERVICES}{more}"));
        daemon.write("upstream.py", include_str!("upstream.py"));
        daemon.ok(&format!("echo {CREDENTIAL} | paddock vault set tracker_token"));
        daemon.ok("python3 ~/upstream.py >~/upstream.log 2>&1 &");
        daemon.until("curl -s http://127.0.0.1:9000/");
        daemon
    }

    /// The status and the JSON that `curl ARGUMENTS` gets.
    #[track_caller]
    pub fn curl(&self, arguments: &str) -> (u16, Value) {
        let out = self.ok(&format!("curl -sS --path-as-is -w '\\n%{{http_code}}' {arguments}"));
        let (body, status) = out.rsplit_once('\n').unwrap();
        (status.parse().unwrap(), serde_json::from_str(body).unwrap_or(Value::Null))
    }

    /// Calls the API with its token. `route` is like `GET /api/reviews`.
    #[track_caller]
    pub fn call(&self, route: &str, body: impl ToString) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        self.write("body", body.to_string());
        self.curl(&format!(
            "{BEARER} -X {method} --data-binary @$HOME/body {}",
            quote(&format!("{API}{path}"))
        ))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, body) = self.call(&format!("GET {path}"), "");
        assert_eq!(status, 200, "{body}");
        body
    }

    /// Calls the proxy. `route` is like `GET /u/tracker/issues`.
    #[track_caller]
    pub fn through(&self, token: &str, route: &str) -> (u16, Value) {
        let (method, path) = route.split_once(' ').unwrap();
        self.curl(&format!("-H 'Authorization: Bearer {token}' -X {method} '{PROXY}{path}'"))
    }

    pub fn token(&self, arguments: &str) -> String {
        self.ok(&format!("paddock token create {arguments}")).trim().to_owned()
    }

    /// Waits for a question, and gives its id.
    pub fn question(&self) -> String {
        let list = self.until("paddock review list --json | grep session_id");
        text(&serde_json::from_str::<Value>(&list).unwrap()[0]["id"])
    }
}

impl Deref for Daemon {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}
