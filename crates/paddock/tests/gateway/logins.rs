//! Agents' login files, with plain clients in the agents' place.

use data_encoding::BASE64URL_NOPAD;
use serde_json::{Value, json};

use crate::cloud::cloud;
use crate::net::{KEY, Net, OTHER_KEY, assert_has, assert_lacks, json};

/// All made up.
const ACCESS: &str = "sk-ant-oat01-Bx5Nf2Kq9Wd4Zr7Tm1Vh8Cs3Gy6Lp0JaEo2Ri9Uk";
const REFRESH: &str = "sk-ant-ort01-Hq8Lw1Vn6Rb3Xk9Cm2Py7Jd5Gf0SeZt4Ua7Wc1Ko";
const NEW: [&str; 2] = [
    "sk-ant-oat01-Mv3Td8Qy1Xs6Bn4Gk9Rz2Lw7Hc5Jf0PeAu8Ni3Yb",
    "sk-ant-ort01-Wd4Zr7Tm1Vh8Cs3Gy6Lp0Bx5Nf2Kq9JaUk2Eo9Ri",
];
const CLAUDES: &str = ".claude/.credentials.json";
const CLAUDE: &str = "paddock exec --profile claude-code";
/// `token PATH` reads one from `$file`. `trade FIELD VALUE` asks for new ones, and `file` stores them.
const STEPS: &str = r#"file=~/.claude/.credentials.json
token() { jq -r "$1" $file; }
call() { curl -sf -d '{}' -H "authorization: Bearer $2" "https://$1"; }
trade() { curl -s "https://${issuer:-platform.claude.com}/token" -d "grant_type=${grant:-refresh_token}" -d "$1=$2"; }
store() { jq '{claudeAiOauth: {accessToken: .access_token, refreshToken: .refresh_token}}' > ~/.claude/.credentials.json.tmp.1
    mv $file.tmp.1 $file; }
"#;

fn logged_in(settings: &str) -> Net {
    let net = cloud(settings);
    net.write(CLAUDES, login(ACCESS, REFRESH).to_string());
    let issued = json!({ "access_token": NEW[0], "refresh_token": NEW[1], "expires_in": 3600 });
    net.write("issued.json", json!({ REFRESH: issued, "code": issued }).to_string());
    net
}

fn login(access: &str, refresh: &str) -> Value {
    json!({ "claudeAiOauth": { "accessToken": access, "refreshToken": refresh, "expiresAt": 1 } })
}

fn stored(net: &Net) -> [Value; 2] {
    let file = json(&net.read(CLAUDES).unwrap());
    ["accessToken", "refreshToken"].map(|name| file["claudeAiOauth"][name].clone())
}

fn authorizations(net: &Net) -> Vec<String> {
    let of = |seen: &Value| format!("{} {}", seen["host"], seen["headers"]["authorization"]);
    net.seen().iter().map(|seen| of(seen).replace('"', "")).collect()
}

#[test]
fn a_placeholder_has_the_tokens_shape_and_works_only_at_the_vendor() {
    let net = logged_in("allow = ['other.test']");
    let (out, asked) = net.approving(
        CLAUDE,
        &format!(
            "{STEPS} access=$(token .claudeAiOauth.accessToken); echo $access
            call api.anthropic.com/v1/messages $access
            call other.test $access
            call platform.claude.com/v1/oauth/revoke $access
            curl -s https://api.anthropic.com/v1/files -d grant_type=a -d refresh_token=$(token .claudeAiOauth.refreshToken)
            issuer=other.test trade refresh_token $(token .claudeAiOauth.refreshToken)"
        ),
    );
    let placeholder = out.lines().next().unwrap();
    assert!(placeholder.starts_with("sk-ant-oat01-") && placeholder.len() == ACCESS.len());
    assert!(asked.iter().all(|question| question.contains("other.test")), "{asked:?}");
    let seen = net.seen();
    assert_eq!(seen[0]["headers"]["authorization"], format!("Bearer {ACCESS}"));
    assert_eq!(seen.len(), 5);
    net.assert_nothing_handed_over(&format!("{out}{:?}", &seen[1..]), &[ACCESS, REFRESH]);

    net.config("[files]\nsecrets = ['~/.claude/.credentials.json']");
    assert_has(net.approving(CLAUDE, "cat ~/.claude/.credentials.json").0, REFRESH);
}

#[test]
fn a_refresh_reaches_the_real_file_even_if_the_session_stores_nothing() {
    let net = logged_in("");
    let script = format!(
        "{STEPS} cat $file > stale; reply=$(trade refresh_token $(token .claudeAiOauth.refreshToken)); echo $reply
        call api.anthropic.com/v1/messages $(jq -r .access_token <<< $reply)
        cat stale > $file"
    );
    let (out, asked) = net.approving(CLAUDE, &script);
    assert_eq!((stored(&net), asked), (NEW.map(Value::from), Vec::new()));
    assert_has(&authorizations(&net)[1], NEW[0]);
    net.assert_nothing_handed_over(&out, &NEW);
}

#[test]
fn a_refresh_outside_is_neither_undone_nor_repeated_with_the_spent_token() {
    let net = logged_in("");
    let script = format!(
        "{STEPS} cat $file > stale; until [ -e go ]; do sleep 0.05; done
        cat stale > $file
        trade refresh_token $(jq -r .claudeAiOauth.refreshToken stale)"
    );
    let running = net.start(CLAUDE, &script);
    net.until("test -s stale");
    net.write(CLAUDES, login(KEY, OTHER_KEY).to_string());
    net.write("ws/go", "");
    running.wait().ok();
    assert_eq!(stored(&net), [KEY, OTHER_KEY]);
    assert_has(&net.seen()[0]["body"], OTHER_KEY);
    net.assert_no_objection();
}

#[test]
fn a_first_login_works_and_replacing_or_removing_one_asks() {
    let net = logged_in("");
    let log_in = format!(
        "{STEPS} grant=authorization_code trade code code | tee reply | store; cat reply $file"
    );
    for script in [
        &log_in,
        "rm ~/.claude/.credentials.json",
        "echo {} > ~/.claude/.credentials.json",
        &format!("{STEPS} echo '{}' > $file", login(KEY, OTHER_KEY)),
        &format!(
            "{STEPS} jq '.claudeAiOauth.accessToken = \"{KEY}\"' $file > new; cat new > $file"
        ),
        &format!(
            "{STEPS} jq '.claudeAiOauth.serverUrl = \"https://other.test\"' $file > new; cat new > $file"
        ),
        &format!("{STEPS} cat $file > copy; ln -s ~/ws/copy link; mv link $file"),
        &format!("{STEPS} mv $file copy"),
        &format!(
            "{STEPS} jq '.claudeAiOauth |= (.refreshToken = .accessToken)' $file > new; cat new > $file"
        ),
        &format!(
            "{STEPS} jq '.claudeAiOauth + {{serverName: \"claudeAiOauth\"}} | [., .]' $file > new; cat new > $file"
        ),
    ] {
        let (_, asked) = net.answering("deny", CLAUDE, script);
        assert!(!asked.is_empty(), "{script}");
        assert_eq!(json(&net.read(CLAUDES).unwrap()), login(ACCESS, REFRESH), "{script}");
    }

    let net = logged_in("");
    net.ok(&format!("rm ~/{CLAUDES}"));
    let (out, asked) = net.approving(CLAUDE, &log_in);
    assert_eq!((stored(&net), asked), (NEW.map(Value::from), Vec::new()));
    net.assert_nothing_handed_over(&out, &NEW);
}

#[test]
fn a_jwt_keeps_its_claims_and_the_same_account_logs_in_again_unasked() {
    let net = cloud("");
    let claims = [r#"{"alg":"RS256"}"#, r#"{"sub":"ada","plan":"pro"}"#];
    let signed = claims.map(|part| BASE64URL_NOPAD.encode(part.as_bytes())).join(".");
    let tokens = |id: &str, refresh: &str| json!({ "id_token": format!("{signed}.{id}"), "refresh_token": refresh });
    let mut old = tokens(KEY, REFRESH);
    old["account_id"] = "7f3c9a52-1be4-4d08-a6c1-92e5b7d04f63".into();
    net.write(".codex/auth.json", json!({ "tokens": old }).to_string());
    net.write("issued.json", json!({ "code": tokens(OTHER_KEY, NEW[1]) }).to_string());
    let (out, asked) = net.approving(
        "paddock exec --profile codex",
        &format!(
            "{STEPS} file=~/.codex/auth.json; cat $file
            issuer=auth.openai.com grant=authorization_code trade code code | jq '{{tokens: .}}' > new; cat new > $file"
        ),
    );
    assert_has(&out, &signed);
    assert_has(&out, "7f3c9a52-1be4-4d08-a6c1-92e5b7d04f63");
    assert_eq!(asked, [""; 0]);
    assert_eq!(json(&net.read(".codex/auth.json").unwrap())["tokens"], tokens(OTHER_KEY, NEW[1]));
    net.assert_nothing_handed_over(&out, &[KEY, REFRESH]);
}

#[test]
fn a_servers_token_goes_to_that_server_and_its_issuer_is_asked_about() {
    let net = logged_in("allow = ['mcp.test', 'issuer.test']");
    let mut file = login(ACCESS, "sk-ant-ort01-Gy6Lp0JaEo2Ri9UkBx5Nf2Kq9Wd4Zr7Tm1Vh8Cs3");
    let entry =
        json!({ "serverUrl": "https://mcp.test/mcp", "accessToken": KEY, "refreshToken": REFRESH });
    file["mcpOAuth"] = json!({ "tracker|1": entry });
    net.write(CLAUDES, file.to_string());
    let (out, asked) = net.approving(
        CLAUDE,
        &format!(
            "{STEPS} call mcp.test/mcp $(token .mcpOAuth[].accessToken)
            call mcp.test/mcp $(token .claudeAiOauth.accessToken)
            call issuer.test $(token .mcpOAuth[].accessToken)
            issuer=issuer.test trade refresh_token $(token .mcpOAuth[].refreshToken)"
        ),
    );
    let seen = authorizations(&net);
    assert_eq!(seen[0], format!("mcp.test Bearer {KEY}"));
    assert!(seen[1..3].iter().all(|sent| sent.contains("paddock")), "{seen:?}");
    assert_has(asked.last().unwrap(), "issuer.test/token");
    let file = json(&net.read(CLAUDES).unwrap());
    assert_eq!(
        [&file["mcpOAuth"]["tracker|1"]["refreshToken"], &file["claudeAiOauth"]["accessToken"]],
        [NEW[1], ACCESS]
    );
    net.assert_nothing_handed_over(&out, &[KEY, ACCESS, NEW[0], NEW[1]]);
}

#[test]
fn each_providers_key_goes_to_that_provider() {
    let net = cloud("allow = ['other.test']");
    let api = |key: &str| json!({ "type": "api", "key": key });
    let file = json!({ "deepseek": api(KEY), "novel": api(OTHER_KEY) });
    net.write(".local/share/opencode/auth.json", file.to_string());
    let (out, asked) = net.approving(
        "paddock exec --profile opencode",
        &format!(
            "{STEPS} file=~/.local/share/opencode/auth.json
            call api.deepseek.com/chat/completions $(token .deepseek.key)
            call other.test/chat/completions $(token .deepseek.key)
            call other.test/chat/completions $(token .novel.key)"
        ),
    );
    let seen = authorizations(&net);
    assert_eq!(seen[0], format!("api.deepseek.com Bearer {KEY}"));
    assert_lacks(&seen[1], KEY);
    assert_eq!((&seen[2], asked.len()), (&format!("other.test Bearer {OTHER_KEY}"), 1));
    net.assert_nothing_handed_over(&out, &[KEY, OTHER_KEY]);

    net.write(".aider/oauth-keys.env", format!("OPENROUTER_API_KEY=\"{KEY}\"\n"));
    let script = format!(
        "{STEPS} . ~/.aider/oauth-keys.env; echo $OPENROUTER_API_KEY
        call openrouter.ai/api/v1/chat/completions $OPENROUTER_API_KEY"
    );
    let (out, asked) = net.approving("paddock exec --profile aider", &script);
    assert_eq!(
        (authorizations(&net), asked),
        (vec![format!("openrouter.ai Bearer {KEY}")], Vec::new())
    );
    assert_lacks(out, KEY);
}
