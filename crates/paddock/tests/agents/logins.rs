//! Agents that are logged in with a subscription, and whose token has expired.

use paddock_testkit::World;
use serde_json::{Value, json};

use crate::stage::{Agent, CLAUDE, CODEX, GEMINI, stage};

/// All made up. The scripted server trades the first for the second.
const REFRESH: &str = "rt-Hq8Lw1Vn6Rb3Xk9Cm2Py7Jd5Gf0SeZt4Ua7Wc1Ko";
const FRESH: &str = "at-Mv3Td8Qy1Xs6Bn4Gk9Rz2Lw7Hc5Jf0PeAu8Ni3Yb";
const EXPIRED: &str = "at-Bx5Nf2Kq9Wd4Zr7Tm1Vh8Cs3Gy6Lp0JaEo2Ri9Uk";
/// A JWT with no signature, of `{"email":"a@example.com"}`.
const IDENTITY: &str = "eyJhbGciOiJub25lIn0.eyJlbWFpbCI6ImFAZXhhbXBsZS5jb20ifQ.c2ln";

fn refreshes_and_works(agent: &Agent, setup: &str, file: &str, login: &Value) {
    let world = stage(&["touch done"]);
    let granted = json!({ "access_token": FRESH, "expires_in": 3600, "scope": "user:inference" });
    world.write("model/tokens.json", json!({ REFRESH: granted }).to_string());
    world.write(file, login.to_string());
    let (prelude, key) = (Agent { setup: "", ..*agent }.prelude(), agent.key);
    let ran =
        world.run(&format!("{prelude}unset {key}\n{setup}\npaddock exec -- {}", agent.headless));
    println!("{}\n{}\n{}", ran.out, ran.err, world.ok("paddock why; cat ~/model/log"));

    assert_eq!(world.objections(), [""; 0]);
    assert!(ran.status == 0 && world.read("ws/done").is_some());
    assert!(world.read(file).unwrap().contains(FRESH));
    assert!(last_call(&world)["auth"].to_string().contains(FRESH));
    let record = world.ok("paddock audit export");
    assert!([REFRESH, FRESH, EXPIRED].iter().all(|token| !record.contains(token)), "{record}");
}

fn last_call(world: &World) -> Value {
    let log = world.read("model/log").unwrap();
    let mut requests = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    requests.rfind(|request| request["step"] == 1).unwrap()
}

#[test]
fn claude_code_refreshes_its_login_unasked() {
    let login = json!({ "claudeAiOauth": {
        "accessToken": EXPIRED, "refreshToken": REFRESH, "expiresAt": 1, "scopes": ["user:inference"],
    }});
    refreshes_and_works(&CLAUDE, "", ".claude/.credentials.json", &login);
}

#[test]
fn codex_refreshes_its_login_unasked() {
    let tokens = json!({
        "id_token": IDENTITY, "access_token": EXPIRED, "refresh_token": REFRESH, "account_id": "a",
    });
    let login = json!({ "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z" });
    refreshes_and_works(&CODEX, "", ".codex/auth.json", &login);
}

#[test]
fn gemini_refreshes_its_login_unasked() {
    let setup = GEMINI.setup.replace("gemini-api-key", "oauth-personal");
    let login = json!({ "access_token": EXPIRED, "refresh_token": REFRESH, "expiry_date": 1 });
    refreshes_and_works(&GEMINI, &setup, ".gemini/oauth_creds.json", &login);
}
