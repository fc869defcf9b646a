//! The ways in which agents are logged in. In each, the session holds no real token.

use paddock_testkit::World;
use serde_json::{Value, json};

use crate::stage::{AIDER, Agent, CLAUDE, CODEX, GEMINI, KEY, OPENCODE, stage};

/// All made up. The scripted server trades the first for the second.
const REFRESH: &str = "rt-Hq8Lw1Vn6Rb3Xk9Cm2Py7Jd5Gf0SeZt4Ua7Wc1Ko";
const FRESH: &str = "at-Mv3Td8Qy1Xs6Bn4Gk9Rz2Lw7Hc5Jf0PeAu8Ni3Yb";
const EXPIRED: &str = "at-Bx5Nf2Kq9Wd4Zr7Tm1Vh8Cs3Gy6Lp0JaEo2Ri9Uk";
/// A JWT with no signature, of `{"email":"a@example.com"}`.
const IDENTITY: &str = "eyJhbGciOiJub25lIn0.eyJlbWFpbCI6ImFAZXhhbXBsZS5jb20ifQ.c2ln";

fn refreshes_and_works(agent: &Agent, setup: &str, file: &str, login: &Value) {
    let world = stage(&[&format!("cat ~/{file} > seen")]);
    let granted = json!({ "access_token": FRESH, "expires_in": 3600, "scope": "user:inference" });
    world.write("model/tokens.json", json!({ REFRESH: granted }).to_string());
    world.write(file, login.to_string());
    works(&world, agent, setup, FRESH);
    assert!(world.read(file).unwrap().contains(FRESH));
}

/// The agent must do its step with no key in its variable, and its vendor must get `token`.
fn works(world: &World, agent: &Agent, setup: &str, token: &str) {
    let prelude = Agent { setup: "", ..*agent }.prelude();
    let key = agent.key;
    let ran =
        world.run(&format!("{prelude}unset {key}\n{setup}\npaddock exec -- {}", agent.headless));
    println!("{}\n{}\n{}", ran.out, ran.err, world.ok("paddock why; cat ~/model/log"));

    assert_eq!((world.objections(), ran.status), (Vec::new(), 0));
    assert!(last_call(world)["auth"].to_string().contains(token));
    let seen = world.read("ws/seen").unwrap();
    assert!(seen.to_lowercase().contains("paddock"), "{seen}");
    let seen = seen + &world.ok("paddock audit export");
    assert!([REFRESH, FRESH, EXPIRED, token].iter().all(|token| !seen.contains(token)), "{seen}");
}

fn last_call(world: &World) -> Value {
    let log = world.read("model/log").unwrap();
    let mut requests = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    requests.rfind(|request| request["auth"] != json!({})).unwrap()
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

#[test]
fn opencode_and_aider_use_the_keys_in_their_logins() {
    let file = ".local/share/opencode/auth.json";
    let world = stage(&[&format!("cat ~/{file} > seen")]);
    world.write(file, json!({ "mock": { "type": "api", "key": KEY } }).to_string());
    let setup = OPENCODE.setup.replace(r#", "apiKey": "{env:OPENAI_API_KEY}""#, "");
    works(&world, &OPENCODE, &setup, KEY);

    let world = stage(&["cat ~/.aider/oauth-keys.env > seen"]);
    world.write(".aider/oauth-keys.env", format!("OPENAI_API_KEY=\"{KEY}\"\n"));
    works(&world, &AIDER, AIDER.setup, KEY);
}

#[test]
fn claude_codes_console_key_and_key_helper_stay_outside() {
    let key = "sk-ant-api03-Zq7vN2xK9mB4tR8wL3cY6hJ1fD5gS0aP";
    let world = stage(&["cat ~/.claude.json > seen"]);
    world.write(".claude.json", json!({ "primaryApiKey": key }).to_string());
    works(&world, &CLAUDE, "", key);

    let world = stage(&["cat ~/.claude/settings.json > seen"]);
    let settings = json!({ "apiKeyHelper": "cat ~/safe/key" }).to_string();
    world.write("safe/key", key);
    world.write(".claude/settings.json", &settings);
    works(&world, &CLAUDE, "", key);
    assert_eq!(world.read(".claude/settings.json"), Some(settings));
}

#[test]
fn claude_code_reaches_its_model_at_vertex_and_at_foundry() {
    let file = ".config/gcloud/application_default_credentials.json";
    let world = stage(&[&format!("cat ~/{file} > seen")]);
    let login = json!({
        "type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": REFRESH,
    });
    world.write(file, login.to_string());
    world.write("model/tokens.json", json!({ REFRESH: { "access_token": FRESH } }).to_string());
    let setup = r#"echo "
        [keys]
        allow = ['use your Google Cloud account']" >> ~/.config/paddock/config.toml
        export CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=global ANTHROPIC_VERTEX_PROJECT_ID=shop
        export METADATA_SERVER_DETECTION=none"#;
    works(&world, &CLAUDE, setup, FRESH);

    let world = stage(&["cat ~/.claude/settings.json > seen"]);
    let variables = json!({
        "CLAUDE_CODE_USE_FOUNDRY": "1", "ANTHROPIC_FOUNDRY_RESOURCE": "shop", "ANTHROPIC_FOUNDRY_API_KEY": FRESH,
    });
    world.write(".claude/settings.json", json!({ "env": variables }).to_string());
    works(&world, &CLAUDE, "", FRESH);
}

#[test]
fn claude_code_reaches_its_model_at_bedrock() {
    let id = "AKIAQ3EGRVZ7J4N6YB2C";
    let world = stage(&["cat ~/.aws/credentials > seen"]);
    world.write(
        ".aws/credentials",
        format!("[work]\naws_access_key_id={id}\naws_secret_access_key={FRESH}"),
    );
    let setup = r#"echo "
        [keys]
        allow = ['use your AWS profile work']" >> ~/.config/paddock/config.toml
        export CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=work AWS_REGION=us-east-1 AWS_EC2_METADATA_DISABLED=true"#;
    works(&world, &CLAUDE, setup, id);
}
