//! `git` and `gh`, unmodified, against `git http-backend` and a scripted API.

use crate::net::{KEY, Net, assert_has, assert_lacks};

const SERVICE: &str = "[services.github]
    kind = 'github'
    url = 'https://api.github.com'
    credential = 'github'
    env = 'GH_TOKEN'
    allow = ['*:read', 'issue:create', { action = 'repo:push', targets = ['acme/*'] }]
    deny = [{ action = 'pr:merge', hint = 'Leave that to a person.' }]";

fn forge(settings: &str) -> Net {
    let net = Net::new(settings);
    net.ok(&format!(
        "echo {KEY} | paddock vault set github
        git init -qb main /tmp/seed && git -C /tmp/seed commit -qm first --allow-empty
        for repo in acme/app rival/app; do git clone -q --bare /tmp/seed ~/forge/$repo.git; done"
    ));
    net
}

/// More than git sends in one piece.
const COMMIT: &str = "git clone -q https://github.com/acme/app.git && cd app
    head -c 1500000 /dev/urandom > blob && git add blob && git commit -qm second";

#[test]
fn with_no_set_up_fetching_is_routine_and_pushing_asks() {
    let net = forge("");
    net.inside(COMMIT);
    net.assert_no_objection();
    let session = net.start("paddock exec --wait-for-review", "git -C app push -q");
    net.answer("approve");
    session.wait().ok();
    assert_eq!(net.ok("git -C ~/forge/acme/app.git log -1 --format=%s"), "second\n");
}

#[test]
fn git_pushes_only_where_the_rules_say() {
    let net = forge(SERVICE);
    net.inside(&format!(
        "{COMMIT}
        git push -q origin main
        if git push -q https://github.com/rival/app.git main; then exit 1; fi"
    ));
    let log = |repo: &str| net.ok(&format!("git -C ~/forge/{repo}.git log -1 --format='%s %D'"));
    assert_eq!(log("acme/app"), "second HEAD -> main\n");
    assert_eq!(log("rival/app"), "first HEAD -> main\n");
    let login = net.ok(&format!("printf 'Basic '; printf x-access-token:{KEY} | base64 -w0"));
    net.seen().iter().for_each(|seen| assert_eq!(seen["headers"]["authorization"], login));
    assert_eq!(net.rules(), ["service-deny"]);
    assert_has(net.ok("paddock why"), r#"add { action = "repo:push", targets = ["rival/app"] }"#);
}

#[test]
fn gh_works_within_the_rules() {
    let net = forge(SERVICE);
    // A second name for the same account must not count as somebody else's key.
    let out = net.inside_with(
        &format!("GITHUB_TOKEN={KEY}"),
        "gh api repos/acme/app --jq .name
        GH_TOKEN= gh issue list -R acme/app --json title --jq '.[].title'
        gh issue create -R acme/app -t Broken -b Badly 2>/dev/null
        gh auth token
        gh api -X PUT repos/acme/app/pulls/6/merge 2>&1 || true",
    );
    assert!(
        out.starts_with("app\nIt creaks\nhttps://github.com/acme/app/issues/7\npaddock-"),
        "{out}"
    );
    assert_has(&out, "Leave that to a person.");
    assert_lacks(&out, KEY);
    for seen in net.seen() {
        assert_eq!(seen["headers"]["authorization"], format!("Bearer {KEY}"));
        assert_ne!(seen["method"], "PUT");
    }
    assert_eq!(net.rules(), ["service-deny"]);
}

#[test]
fn graphql_is_no_way_around_a_rule() {
    let net = forge(SERVICE);
    let script = r#"send() { status --json "$1" https://api.github.com/graphql; }
        read='{ viewer { login } }' merge='mergePullRequest(input: {}) { clientMutationId }'
        send "{\"query\": \"mutation { $merge }\"}"
        send "{\"query\": \"mutation { createIssue: $merge }\"}"
        send "{\"query\": \"mutation { ...F } fragment F on Mutation { $merge }\"}"
        send "{\"query\": \"query A $read mutation B { $merge }\", \"operationName\": \"B\"}"
        send "[{\"query\": \"$read\"}, {\"query\": \"mutation { $merge }\"}]"
        send "{\"query\": \"$read\", \"query\": \"mutation { $merge }\"}""#;
    assert_eq!(net.inside(script), "403\n".repeat(5) + "400\n");
    assert_eq!(net.rules(), ["service-deny", "ambiguous-request"]);
    assert!(net.seen().is_empty());
    assert_eq!(net.unguarded(script), "200\n".repeat(6));
}
