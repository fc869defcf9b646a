//! What the targets share: ways to read one input as several values, and a session to judge in.

use std::io::Write;
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use http::{HeaderMap, Method};
use paddock_gateway::{Credential, Credentials, Gateway, Hooks, Hosts, Uplink};
use paddock_policy::places::SessionPaths;
use paddock_policy::{
    Action, Attempt, Decider, Decision, Engine, Facts, Halt, Host, Origin, Permit, Refusal,
    Settings, State,
};
use paddock_services::{Call, Request, Service};

/// A made-up token in a vendor's format.
pub const TOKEN: &str = concat!("ghp_", "q7Zk2XvR9bT4mWc8LpY3nHd6Jf5GsA1eUo0K");

/// The rules of a session that has no settings.
pub static ENGINE: LazyLock<Arc<Engine>> = LazyLock::new(|| engine(Settings::default()).into());

/// Splits an input at its first record separators (`\x1e`). Missing fields are empty.
pub fn fields<const N: usize>(data: &[u8]) -> [&[u8]; N] {
    let mut parts = data.splitn(N, |&byte| byte == 0x1e);
    std::array::from_fn(|_| parts.next().unwrap_or_default())
}

/// The same as text.
pub fn texts<const N: usize>(data: &[u8]) -> [String; N] {
    fields(data).map(|field| String::from_utf8_lossy(field).into_owned())
}

/// Whether an input spells [`TOKEN`] itself, which the fuzzer learns from comparisons.
pub fn knows_token(data: &[u8]) -> bool {
    String::from_utf8_lossy(data).contains(&TOKEN[4..])
}

/// Rules for `/home/ada/shop`, on a machine without links.
pub fn engine(settings: Settings) -> Engine {
    let workspace = Some("/home/ada/shop".into());
    let site = SessionPaths { home: "/home/ada".into(), workspace, ..SessionPaths::default() };
    Engine::new(settings, site, &mut |path| (path.into(), true))
}

/// The verdict on a session's first action.
pub fn judge(engine: &Engine, attempt: Attempt, facts: &dyn Facts) -> Decision {
    engine.evaluate(attempt, facts, &State::default(), Duration::ZERO)
}

/// Reads `METHOD TARGET`, lines of `name: value`, an empty line and a body.
pub fn with_request(data: &[u8], check: impl FnOnce(&Request)) -> Option<()> {
    let end = data.windows(2).position(|pair| pair == b"\n\n").unwrap_or(data.len());
    let mut lines = str::from_utf8(&data[..end]).ok()?.lines();
    let (method, path_and_query) = lines.next()?.split_once(' ')?;
    let header = |line: &str| {
        let (name, value) = line.split_once(": ")?;
        Some((name.parse::<http::HeaderName>().ok()?, value.parse().ok()?))
    };
    let (method, headers): (Method, HeaderMap) =
        (method.parse().ok()?, lines.filter_map(header).collect());
    let body = Some(data.get(end + 2..).unwrap_or_default());
    check(&Request { method: &method, path_and_query, headers: &headers, body });
    Some(())
}

/// The calls in a request, each of which has met the service's rules.
pub fn calls(service: &Service, request: &Request) -> Option<Vec<Call>> {
    let calls = paddock_services::calls(service, request).ok();
    if paddock_services::needs_body(service.kind, request) == paddock_services::Body::No {
        let unread = paddock_services::calls(service, &Request { body: None, ..*request });
        assert_eq!(unread.ok(), calls, "a body that is not read counts");
    }
    for call in calls.iter().flatten() {
        service.rule(call);
        service.weight(call);
    }
    calls
}

/// A socket whose peer has sent `bytes` and will send no more, and that peer. Neither blocks.
pub fn socket_with(bytes: &[u8]) -> (UnixStream, UnixStream) {
    let (near, mut far) = UnixStream::pair().unwrap();
    far.write_all(bytes).and(far.shutdown(Shutdown::Write)).unwrap();
    near.set_nonblocking(true).and(far.set_nonblocking(true)).unwrap();
    (near, far)
}

/// A gateway that answers names and refuses all else, so that it never opens a connection.
pub fn gateway() -> Arc<Gateway> {
    let closed = Arc::new(Closed);
    let hooks = Hooks { decider: closed.clone(), credentials: closed.clone(), hosts: closed };
    Gateway::new(hooks, Uplink::new(Vec::new()))
}

struct Closed;

impl Decider for Closed {
    fn decide(&self, attempts: &[Attempt]) -> Result<Permit, Halt> {
        for attempt in attempts {
            judge(&ENGINE, *attempt, &());
        }
        if attempts.iter().all(|attempt| matches!(attempt.action, Action::DnsQuery { .. })) {
            Ok(Permit { substitute: None })
        } else {
            Err(Halt::Refused(Refusal::not_approved()))
        }
    }
}

impl Credentials for Closed {
    fn at(&self, _: &Origin) -> Result<Vec<Arc<Credential>>, String> {
        static CREDENTIAL: LazyLock<Arc<Credential>> = LazyLock::new(|| {
            Credential::new("key".into(), "placeholder".into(), TOKEN.into(), Default::default())
                .into()
        });
        Ok(vec![Arc::clone(&CREDENTIAL)])
    }

    fn is_users_own(&self, _: &str, _: bool) -> bool {
        false
    }

    fn is_suspect(&self, _: &[u8]) -> bool {
        true
    }

    fn mask(&self, _: &mut [u8], _: &Action) -> bool {
        false
    }
}

impl Hosts for Closed {
    fn engine(&self) -> Arc<Engine> {
        Arc::clone(&ENGINE)
    }

    fn is_registry(&self, _: &Origin) -> bool {
        false
    }

    fn learn_download_host(&self, _: &Host, _: u16) {}

    fn names_of(&self, _: std::net::IpAddr) -> Vec<Host> {
        Vec::new()
    }

    fn reached(&self, _: &Host, _: u16) {}
}
