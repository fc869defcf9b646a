use paddock_services::{Kind, Service, Target, calls, needs_body};
use serde_json::json;

use crate::{Random, sent, service, verdict};

fn named(head: &str, body: &str) -> String {
    let service = Service::new(Kind::Github, "https://api.github.com");
    let Ok(calls) = calls(&service, &sent(head, body).with(|head| needs_body(Kind::Github, head)))
    else {
        return "refuse".into();
    };
    let name = |call: &paddock_services::Call| match &call.target {
        Target::Named(name) => format!("{} {name}", call.action),
        Target::Unknown => format!("{} ?", call.action),
        _ => call.action.clone(),
    };
    calls.iter().map(name).collect::<Vec<_>>().join(", ")
}

#[test]
fn rest_requests_have_names() {
    for (head, body, expected) in [
        ("GET /repos/Acme/App/pulls", "", "repo:read acme/app"),
        ("DELETE /api/v3/repos/a/b/", "", "repo:delete a/b"),
        ("DELETE /repositories/7", "", "repo:delete ?"),
        ("PUT //repos/a/b/pulls/1/%6Derge", "", "pr:merge a/b"),
        ("POST /repos/a/b/pulls", "", "pr:create a/b"),
        ("DELETE /repos/a/b/git/refs/heads%2Ffix%2Fx", "", "branch:delete a/b"),
        ("PATCH /repos/a/b/git/refs/heads/main", r#"{"force":false}"#, "repo:push a/b"),
        (
            "PATCH /repos/a/b/git/refs/heads/main",
            r#"{"force":true}"#,
            "repo:push a/b, repo:force_push a/b",
        ),
        ("PATCH /repos/a/b/git/refs/heads/main", r#"{"force":true,"force":false}"#, "refuse"),
        ("PATCH /repos/a/b/git/refs/heads/main?force=true", "{}", "refuse"),
        ("POST /api/uploads/repos/a/b/releases/1/assets?name=x", "", "release:update a/b"),
        ("POST /repos/a/b/novelty", "", "other:write a/b"),
        ("POST /repos/a/b", "_method=DELETE", "refuse"),
        ("POST /novelty", "", "other:write ?"),
        ("GET /user", "", "account:read"),
        ("GET /search/code?q=x", "", "repo:read ?"),
        ("GET /a/b/tar.gz/main", "", "repo:read a/b"),
        ("GET /a/b.git/info/refs?service=git-upload-pack", "", "repo:read a/b"),
        (
            "POST /a/b.wiki.git/git-upload-pack\ncontent-type: application/x-git-upload-pack-request\ncontent-encoding: gzip",
            "",
            "repo:read a/b",
        ),
        ("POST /a/b.git/info/lfs/objects/batch", r#"{"operation":"download"}"#, "repo:read a/b"),
        ("POST /a/b.git/info/lfs/objects/batch", r#"{"operation":"upload"}"#, "repo:push a/b"),
    ] {
        assert_eq!(named(head, body), expected, "{head} {body}");
    }
}

#[test]
fn pushes_are_read_command_by_command() {
    let line = |text: String| format!("{:04x}{text}", text.len() + 4);
    let update = |old: &str, new: &str, name| {
        line(format!("{} {} refs/{name}\0report-status", old.repeat(40), new.repeat(40)))
    };
    let head =
        "POST /a/b.git/git-receive-pack\ncontent-type: application/x-git-receive-pack-request";
    let shallow = line(format!("shallow {}\n", "a".repeat(40)));
    for (body, expected) in [
        ("0000".to_owned(), "repo:read a/b"),
        (shallow + &update("a", "b", "heads/x") + "0000PACK", "repo:push a/b"),
        (
            update("0", "b", "heads/x") + &update("a", "0", "heads/y") + "0000",
            "repo:push a/b, branch:delete a/b",
        ),
        (update("a", "b", "tags/v1") + "0000", "repo:push a/b, repo:force_push a/b"),
        (update("a", "0", "tags/v1") + "0000", "tag:delete a/b"),
        (update("a", "b", "heads/x"), "refuse"),
        (update("a", "b", "heads/x").repeat(3_000) + "0000", "refuse"),
        (line("push-cert\0".into()) + "0000", "refuse"),
    ] {
        assert_eq!(named(head, &body), expected);
    }
}

#[test]
fn graphql_is_parsed_whole() {
    let variables = json!({ "o": "a", "i": { "force": true } });
    for (query, expected) in [
        (
            r#"query($o: String!, $n: String = "b") { repository(owner: $o, name: $n) { owner { login } } }"#,
            "repo:read a/b",
        ),
        (
            r#"{ repository(owner: "a", name: "b") { pullRequests { nodes { author { login } } } } }"#,
            "repo:read a/b",
        ),
        (
            r#"{ repository(owner: "a", name: "b") { owner { repository(name: "c") { id } } } }"#,
            "repo:read a/b, repo:read ?",
        ),
        ("{ viewer { login } }", "account:read"),
        ("{ viewer { repositories { nodes { name } } } }", "account:read, repo:read ?"),
        ("mutation { createPullRequest: mergePullRequest(input: {}) { x } }", "pr:merge ?"),
        (
            "query A { __typename } mutation B { ...F } fragment F on Mutation { ... { deleteIssue } ...F }",
            "account:read, issue:delete ?",
        ),
        ("mutation($i: I) { updateRef(input: $i) }", "repo:push ?, repo:force_push ?"),
        (
            r#"mutation { updateRefs(input: { refUpdates: { afterOid: "0000" } }) }"#,
            "repo:push ?, branch:delete ?, tag:delete ?",
        ),
        (
            r#"mutation { createCommitOnBranch(input: { branch: { repositoryNameWithOwner: "a/b" } }) }"#,
            "repo:push a/b",
        ),
        (
            r#"mutation { createCommitOnBranch(input: { branch: { id: "x", repositoryNameWithOwner: "a/b" } }) }"#,
            "repo:push ?",
        ),
        ("mutation { novelty }", "other:write ?"),
        ("mutation { updateRef(input: { force: true, force: false }) }", "refuse"),
        ("{ ...F } fragment F on Q { a } fragment F on Q { b }", "refuse"),
        ("{ a #\r}", "refuse"),
        ("{ a", "refuse"),
    ] {
        assert_eq!(
            named(
                "POST /api/graphql",
                &json!({ "query": query, "variables": variables }).to_string()
            ),
            expected,
            "{query}"
        );
    }
    assert_eq!(
        named("POST /graphql", r#"[{"query":"{__typename}"},{"query":"mutation{createIssue}"}]"#),
        "account:read, issue:create ?"
    );
    assert_eq!(named("POST /graphql", r#"{"query":"{a}","Query":"mutation{b}"}"#), "refuse");
    assert_eq!(named("POST /graphql?query=x", r#"{"query":"{a}"}"#), "refuse");
    assert_eq!(
        named("POST /graphql", &json!({ "query": "{a".repeat(5_000) }).to_string()),
        "refuse"
    );
}

#[test]
fn an_unknown_target_is_caught_but_never_granted() {
    let merge = r#"{"query":"mutation { mergePullRequest(input: {}) { x } }"}"#;
    let rule = "[{ action = 'pr:merge', targets = ['Acme/*'] }]";
    for (rules, by_id, inside, outside) in [
        (format!("allow = {rule}"), "deny", "allow", "deny"),
        (format!("allow = ['*']\nask = {rule}"), "ask", "ask", "allow"),
        (format!("allow = ['*']\ndeny = {rule}"), "deny", "deny", "allow"),
    ] {
        let service = service(&format!("kind = 'github'\nurl = 'https://api.github.com'\n{rules}"));
        assert_eq!(verdict(&service, "POST /graphql", merge), by_id);
        assert_eq!(verdict(&service, "PUT /repos/aCME/x/pulls/1/merge", ""), inside);
        assert_eq!(verdict(&service, "PUT /repos/other/x/pulls/1/merge", ""), outside);
    }
}

#[test]
fn no_nesting_hides_a_mutation() {
    let mut random = Random(3);
    for _ in 0..500 {
        let (mut selection, mut fragments) =
            ("x: mergePullRequest(input: {}) { id }".to_owned(), String::new());
        for level in 0..random.below(6) {
            selection = match random.below(3) {
                0 => format!("... on Mutation {{ {selection} }}"),
                1 => format!("# }}\n,{selection} addComment"),
                _ => {
                    fragments += &format!("fragment F{level} on Mutation {{ {selection} }}");
                    format!("...F{level}")
                }
            };
        }
        let query = format!("mutation {{ {selection} }} {fragments}");
        assert!(
            named("POST /graphql", &json!({ "query": query }).to_string()).contains("pr:merge"),
            "{query}"
        );
    }
}

#[test]
fn hosts_follow_the_layout() {
    let hosts = Service::new(Kind::Github, "https://api.github.com").hosts();
    assert_eq!(
        hosts,
        ["api.github.com", "github.com", "uploads.github.com", "codeload.github.com"]
    );
    assert_eq!(
        Service::new(Kind::Github, "https://Git.test:8443/api/v3").origins(),
        ["https://git.test:8443"]
    );
}

#[test]
fn a_fragment_cannot_multiply_the_calls_without_end() {
    let query = format!("{} fragment F on Query {{ {} }}", "{ ...F }".repeat(32), "a ".repeat(200));
    let one = json!({ "query": query });
    assert_ne!(named("POST /graphql", &one.to_string()), "refuse");
    assert_eq!(named("POST /graphql", &format!("[{one},{one}]")), "refuse");
}
