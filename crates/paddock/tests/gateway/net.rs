//! A world with servers in it.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use paddock_testkit::{Ran, Running, World, world};
use serde_json::Value;

/// The user's made-up credential.
pub const KEY: &str = "kQ7vX2mZ9pL4wR8tN3bY6cH1jF5sD0aG";
/// Somebody else's.
pub const OTHER_KEY: &str = "Zt4Hq8Lw1Vn6Rb3Xk9Cm2Py7Jd5Gf0Se";
/// Lets a session read the fixtures and the tools.
const TOOLS: &str = "--read /mnt/fixtures --read /mnt/tools --read /mnt/rust";

/// A question that no test expects is denied before the test counts as hanging.
const NETWORK: &str = r#"
[proxy]
review_timeout_seconds = 30
[network]
extra_ca = ["~/pki/ca.pem"]
resolve = { "svc.test" = "127.0.0.1", "api.test" = "127.0.0.1", "other.test" = "127.0.0.1", "model.test" = "127.0.0.1", "registry.test" = "127.0.0.1", "files.test" = "127.0.0.1", "misnamed.test" = "127.0.0.1", "dead.test" = "127.0.0.2", "github.com" = "127.0.0.1", "api.github.com" = "127.0.0.1" }
"#;

/// `status` prints only a reply's status, on a line.
const STATUS: &str = r#"status() { curl -so /dev/null -w '%{http_code}\n' "$@" || true; }"#;
/// Outside a session, curl must be told where the servers are and whom to trust.
const DIRECT: &str = r#"curl() { command curl --cacert ~/pki/ca.pem --connect-to ::127.0.0.1: "$@"; }
export SSL_CERT_FILE=~/pki/ca.pem"#;

static SCRIPTS: AtomicU32 = AtomicU32::new(0);

pub struct Net(World);

impl Net {
    /// With the servers of `origin.js`. `settings` go on in the `[network]` table.
    pub fn new(settings: &str) -> Self {
        let net = Self::bare(settings);
        net.serve("node $FIXTURES/gateway/origin.js", "seen.jsonl");
        net
    }

    /// With certificates, but no servers.
    pub fn bare(settings: &str) -> Self {
        let net = Self::for_names("");
        net.configure(settings);
        net
    }

    /// With a certificate that has these further `names`, and no settings.
    pub fn for_names(names: &str) -> Self {
        let mut world = world!();
        world.admin("echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start");
        world.ok(&format!("bash -e $FIXTURES/gateway/pki.sh {names}"));
        Self(world)
    }

    /// With `api.test` as a service that has [`KEY`] as its credential, and these `rules`.
    pub fn with_service(rules: &str) -> Self {
        let net = Self::new(&format!(
            "allow = ['other.test']
            [services.tracker]
            url = 'https://api.test'
            credential = 'tracker'
            env = 'TOKEN'
            {rules}"
        ));
        net.ok(&format!("echo {KEY} | paddock vault set tracker"));
        net
    }

    pub fn configure(&self, settings: &str) {
        self.config(&format!("{NETWORK}{settings}"));
    }

    /// Starts a server, and waits for it to make the file `ready` in the home folder.
    pub fn serve(&self, script: &str, ready: &str) -> Running {
        let server = self.spawn(script);
        self.until(&format!("test -e ~/{ready}"));
        server
    }

    /// Starts a script in a session. `launch` is the command line up to the `--`.
    pub fn start(&self, launch: &str, script: &str) -> Running {
        // In a file, so that each command is judged when it runs, and not the whole text up front.
        let name = format!("script-{}", SCRIPTS.fetch_add(1, Relaxed));
        self.write(&format!("scripts/{name}"), format!("set -e -o pipefail\n{STATUS}\n{script}"));
        self.spawn(&format!("{launch} {TOOLS} --read ~/scripts -- bash ~/scripts/{name}"))
    }

    /// Runs a script in a session, where it must succeed.
    #[track_caller]
    pub fn inside(&self, script: &str) -> String {
        self.inside_with("", script)
    }

    /// The same, with `variables` in the user's environment.
    #[track_caller]
    pub fn inside_with(&self, variables: &str, script: &str) -> String {
        self.start(&format!("{variables} paddock exec"), script).wait().ok()
    }

    /// Runs a script with no session around it.
    #[track_caller]
    pub fn unguarded(&self, script: &str) -> String {
        self.ok(&format!("{DIRECT}\n{STATUS}\n{script}"))
    }

    /// The requests that have reached the servers since the last call.
    pub fn seen(&self) -> Vec<Value> {
        let lines = self.read("seen.jsonl").unwrap();
        self.write("seen.jsonl", "");
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits for a question, answers it with `approve` or `deny`, and returns it.
    #[track_caller]
    pub fn answer(&self, verb: &str) -> String {
        let question = self.question();
        self.ok(&format!("paddock review {verb} {}", question["id"]));
        question.to_string()
    }

    #[track_caller]
    pub fn question(&self) -> Value {
        let list = self
            .until(r#"list=$(paddock review list --json); [[ $list == *id* ]] && echo "$list""#);
        serde_json::from_str::<Value>(&list).unwrap()[0].take()
    }

    #[track_caller]
    pub fn assert_no_objection(&self) {
        assert_eq!(self.objections(), [""; 0]);
    }
}

impl Deref for Net {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl DerefMut for Net {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.0
    }
}

pub fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

#[track_caller]
pub fn assert_lacks(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(!text.contains(part), "`{part}` is in: {text}");
}

/// All that a script printed.
pub fn printed(ran: Ran) -> String {
    ran.out + &ran.err
}
