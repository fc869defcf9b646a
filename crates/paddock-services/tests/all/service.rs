use paddock_services::{Call, Ruling, Service, Target};

use crate::{Random, service, verdict};

const TRACKER: &str = r#"
url = "https://api.test"
allow = ["GET /v1/*", "POST /v1/*"]
ask = ["POST /v1/issues"]
deny = ["DELETE *", { action = "GET /v1/admin/keys", hint = "ask the owner" }]
budget = { per_hour = 200, weights = { "POST *" = 5, "POST /v1/big" = 20 } }
"#;

#[test]
fn http_requests_meet_the_rules() {
    let json = "POST /v1/x\ncontent-type: application/json";
    for (head, body, expected) in [
        ("GET /v1/issues?state=open", "", "allow"),
        ("HEAD /v1/issues", "", "allow"),
        ("GET /v1/projects/a%2Fb", "", "allow"),
        ("GET /V1/issues", "", "deny"),
        ("GET /v1/../v2/x", "", "deny"),
        ("PUT /v1/x", "", "deny"),
        ("POST /v1/issues", "", "ask"),
        ("POST /v1/Issues/", "", "ask"),
        ("HEAD /v1/admin/keys", "", "deny"),
        ("GET /v1/admin/keys.json", "", "deny"),
        ("GET /v1/admin/keys%3Fx", "", "deny"),
        ("delete /v1/x", "", "refuse"),
        ("POST /v1/x\nX-HTTP-Method-Override: DELETE", "", "refuse"),
        ("POST /v1/x\nx_http_method_override: DELETE", "", "refuse"),
        ("POST /v1/x?%5Fmethod=DELETE", "", "refuse"),
        ("POST /v1/x", "a=1&_method=DELETE", "refuse"),
        ("POST /v1/x", "payment_method=card", "allow"),
        ("POST /v1/x\ncontent-encoding: gzip", "x", "refuse"),
        (
            "POST /v1/x\ncontent-type: multipart/form-data",
            "Content-Disposition: form-data; name=\"_method\"\r\n",
            "refuse",
        ),
        (
            "POST /v1/x\ncontent-type: multipart/form-data",
            "Content-Disposition: form-data; name=\"file\"\r\n",
            "allow",
        ),
        ("POST /v1/x\ncontent-type: application/json; charset=utf-16", "{}", "refuse"),
        (json, r#"{"\u005fmethod":"DELETE"}"#, "refuse"),
        (json, r#"{"a":1,"A":2}"#, "refuse"),
        (json, r#"{"title":"_method"}"#, "allow"),
    ] {
        assert_eq!(verdict(&service(TRACKER), head, body), expected, "{head} {body}");
    }
}

#[test]
fn no_spelling_passes_a_deny_rule() {
    let (service, mut random) = (service(TRACKER), Random(2));
    for _ in 0..3_000 {
        let mut path = String::from("GET /v1/");
        for c in random.recase("admin/keys").chars() {
            path += &match (c, random.below(4)) {
                (_, 0) => format!("%{:02x}", c as u8),
                ('/', _) => format!("/{}", random.text(&["/", "./", "x/../", "%2F"], 3)),
                _ => c.to_string(),
            };
        }
        assert_ne!(verdict(&service, &path, ""), "allow", "{path}");
    }
}

#[test]
fn a_base_path_confines_the_service() {
    let service = service("url = 'https://api.test/team'\nallow = ['*']");
    assert_eq!(
        ["GET /team/x", "GET /teams", "GET /team/../x"].map(|head| verdict(&service, head, "")),
        ["allow", "refuse", "refuse"]
    );
}

#[test]
fn hints_weights_and_round_trip() {
    let service = service(TRACKER);
    let call = |action: &str| Call { action: action.into(), target: Target::None };
    assert!(
        matches!(service.rule(&call("GET /v1/admin/keys")), Ruling::Deny { hint: Some(hint), .. } if hint == "ask the owner")
    );
    assert_eq!(
        ["GET /v1/x", "POST /v1/x", "POST /v1/BIG"].map(|action| service.weight(&call(action))),
        [1, 5, 20]
    );
    assert_eq!(toml::from_str::<Service>(&toml::to_string(&service).unwrap()).unwrap(), service);
}

#[test]
fn mistakes_name_their_fix() {
    for (settings, fix) in [
        ("kind = 'github'\ndeny = ['pr:mrege']", "did you mean `pr:merge`"),
        ("kind = 'github'\ndeny = [{ action = '*', targets = ['acme'] }]", "owner/*"),
        ("kind = 'mcp'\nallow = ['search']", "tool:search"),
        ("deny = ['delete *']", "capitals"),
        ("deny = ['GET /x']", "GET /base/x"),
        ("deny = [{ action = '*', target = 'x' }]", "`targets`"),
        ("header = 'X-Key'", "{}"),
        ("env = 'A'", "`credential`"),
        ("budget = {}", "per_hour"),
        ("schedule = { from = '25:00' }", "09:00"),
        ("schedule = { zone = 'Nowhere' }", "Europe/Berlin"),
    ] {
        let error = match toml::from_str::<Service>(&format!(
            "url = 'https://api.test/base'\n{settings}"
        )) {
            Ok(service) => service.validate().unwrap_err().to_string(),
            Err(error) => error.to_string(),
        };
        assert!(error.contains(fix), "{settings}: {error}");
    }
}

#[test]
fn schedules_follow_their_zone_over_midnight() {
    let service = service(
        "url = 'https://a.test'\nschedule = { days = ['fri'], from = '22:00', to = '02:00', zone = 'Europe/Berlin' }",
    );
    for (time, is_open) in [
        ("2027-01-01T20:59:00Z", false),
        ("2027-01-01T21:00:00Z", true),
        ("2027-01-02T00:59:00Z", true),
        ("2027-01-02T01:00:00Z", false),
        ("2027-01-01T00:30:00Z", false),
        ("2027-07-02T20:00:00Z", true),
    ] {
        assert_eq!(service.is_open(time.parse().unwrap()), is_open, "{time}");
    }
}
