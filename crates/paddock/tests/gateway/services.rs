//! Rules, budgets, schedules and the kill switch, on a service of the kind `http`.

use crate::net::{KEY, Net, assert_has, json};

const RULES: &str = "allow = ['GET /v1/*', 'POST /v1/notes', 'GET /events']
    ask = ['POST /v1/issues']
    deny = ['DELETE *', { action = '* /v1/admin*', hint = 'Ask the on-call.' }]";

#[test]
fn deny_beats_ask_beats_allow_and_no_match_denies() {
    let net = Net::with_service(&format!("header = 'X-Tracker: key {{}}'\n{RULES}"));
    let session = net.start(
        "paddock exec --wait-for-review",
        "status https://api.test/v1/issues
        status https://api.test/v2/issues
        status -d one https://api.test/v1/issues
        status -d two https://api.test/v1/issues
        curl -s https://api.test/v1/admin",
    );
    assert_has(net.answer("approve"), "POST /v1/issues");
    let out = session.wait().ok();
    assert_eq!(json(out.strip_prefix("200\n403\n200\n200\n").unwrap())["hint"], "Ask the on-call.");
    assert_eq!(net.rules(), ["service-deny", "service-ask"]);
    let keys: Vec<_> = net.seen().iter().map(|seen| seen["headers"]["x-tracker"].clone()).collect();
    assert_eq!(keys, [format!("key {KEY}").as_str(); 3]);
}

#[test]
fn why_names_the_change_of_rules_that_would_allow_a_call() {
    let net = Net::with_service(RULES);
    net.inside(
        "status https://api.test/v2/issues https://api.test/v1/admin 'https://api.test/v3/*'
        status -d one https://api.test/v1/issues",
    );
    let why = net.ok("paddock why");
    assert_has(&why, r#"add "GET /v2/issues" to services.tracker.allow in config.toml"#);
    assert_has(&why, r#"remove "* /v1/admin*" from services.tracker.deny"#);
    assert_has(&why, r#"move "POST /v1/issues" from services.tracker.ask to allow"#);
    assert_eq!(why.matches("in config.toml").count(), 3, "{why}");
}

#[test]
fn no_spelling_gets_past_a_rule() {
    let net = Net::with_service(RULES);
    let script = r#"for path in v1//admin v1/%61dmin v1/ADMIN v1/x/../admin v1/x/%2e%2e/admin \
            v1/%2561dmin 'v1/x/..;/admin' v1/x/..%2fadmin v1/../secret 'v1/a?_method=DELETE'; do
            status --path-as-is "https://api.test/$path"
        done
        status -d x -H 'X-HTTP-Method-Override: DELETE' https://api.test/v1/notes
        status -d _method=DELETE https://api.test/v1/notes
        status --json '{"_method": "DELETE"}' https://api.test/v1/notes
        status --json '{"to": 1, "to": 2}' https://api.test/v1/notes"#;
    let statuses = net.inside(script);
    assert_eq!(
        statuses.lines().filter(|status| ["400", "403"].contains(status)).count(),
        14,
        "{statuses}"
    );
    assert!(net.seen().is_empty());
    assert_eq!(net.rules(), ["service-deny", "ambiguous-request"]);
    net.inside("status --path-as-is https://api.test/v1//x/../%69ssues");
    assert_eq!(net.seen()[0]["url"], "/v1/issues", "what was judged is what is sent");
    assert_eq!(net.unguarded(script), "200\n".repeat(14));
}

#[test]
fn parallel_sessions_share_one_budget_that_outlives_them() {
    let net = Net::with_service(&format!(
        "{RULES}\nbudget = {{ per_hour = 20, weights = {{ 'POST /v1/notes' = 5 }} }}"
    ));
    assert_eq!(net.inside("status -d x https://api.test/v1/notes"), "200\n");
    let burst = r"curl -sZ -o /dev/null -w '%{http_code}\n' 'https://api.test/v1/[1-20]'";
    let sessions = [(); 3].map(|()| net.start("paddock exec", burst));
    let statuses = sessions.map(|session| session.wait().ok()).concat();
    assert_eq!([statuses.matches("200").count(), statuses.matches("429").count()], [15, 45]);
    assert_eq!(net.rules(), ["budget"]);
    assert_eq!(net.seen().len(), 16);
    let later = net.inside("curl -si https://api.test/v1/x");
    assert_has(&later, "retry-after: ");
    assert_has(&later, "20 of 20");
    assert_eq!(net.unguarded(burst), "200\n".repeat(20));
}

#[test]
fn a_schedule_closes_a_service() {
    let hours = |from: i64, to: i64| {
        let hour = |by| (jiff::Timestamp::now().as_second() / 3600 + by) % 24;
        format!(
            "{RULES}\nschedule = {{ from = '{:02}:00', to = '{:02}:00', zone = 'UTC' }}",
            hour(from),
            hour(to)
        )
    };
    let ask = "curl -s https://api.test/v1/x";
    assert_eq!(Net::with_service(&hours(-1, 2)).inside(ask), "hello\n");
    assert_has(Net::with_service(&hours(2, 4)).inside(ask), "outside its schedule");
}

#[test]
fn the_kill_switch_ends_streams_and_waiting_requests() {
    let net = Net::with_service(RULES);
    let session = net.start(
        "paddock exec --wait-for-review",
        "curl -sN https://api.test/events > events & status -d x https://api.test/v1/issues",
    );
    net.until("grep one events");
    let id = net.question()["id"].clone();
    net.ok("paddock supervisor kill --all; touch got-one");
    assert_eq!(session.wait().out, "");
    assert_ne!(net.run(&format!("paddock review approve {id}")).status, 0);
    assert_eq!(net.read("ws/events").unwrap(), "data: one\n\n");
    assert!(net.seen().iter().all(|seen| seen["url"] == "/events"));
}

#[test]
fn a_request_that_was_given_up_is_not_sent_after_a_late_answer() {
    let net = Net::with_service(RULES);
    let session = net.start(
        "paddock exec --wait-for-review",
        "curl -s --http1.1 -d first https://api.test/v1/issues &
        until test -e asked; do sleep 0.05; done; kill $!; wait $! || touch gone
        until test -e answered; do sleep 0.05; done
        status -d retry https://api.test/v1/issues",
    );
    net.question();
    net.until("touch asked; test -e gone");
    net.answer("approve");
    net.ok("touch answered");
    assert_eq!(session.wait().ok(), "200\n");
    assert_eq!(net.seen().iter().map(|seen| &seen["body"]).collect::<Vec<_>>(), ["retry"]);
}
