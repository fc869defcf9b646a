use paddock_services::{Body, download_needs_body, is_download, is_model_call};

use crate::sent;

#[test]
fn downloads_are_told_from_writes() {
    for (head, body, expected) in [
        ("GET /@scope%2fname", "", true),
        ("GET /x\nx-http-method-override: PUT", "", false),
        ("GET /x\nupgrade: websocket", "", false),
        ("PUT /name", "", false),
        (
            "POST /a/b.git/git-upload-pack\ncontent-type: application/x-git-upload-pack-request",
            "",
            true,
        ),
        ("POST /a/b.git/git-receive-pack", "", false),
        ("POST /mirror/-/npm/v1/security/advisories/bulk\ncontent-encoding: gzip", "", true),
        ("POST /api/v4/projects/1/repository/files/-/npm/v1/security/audits", "", false),
        ("POST /a/b.git/info/lfs/objects/batch", r#"{"operation":"download"}"#, true),
        ("POST /a/b.git/info/lfs/objects/batch", r#"{"operation":"upload"}"#, false),
        ("POST /graphql", r#"{"query":"{ viewer { login } }"}"#, true),
        ("POST /graphql", r#"{"query":"query A { a } mutation B { b }"}"#, false),
    ] {
        assert_eq!(
            is_download("forge.test", &sent(head, body).with(download_needs_body)),
            expected,
            "{head} {body}"
        );
    }
}

#[test]
fn the_ending_of_a_fetch_means_nothing_to_an_api() {
    let head = "POST /repos/a/git-upload-pack\ncontent-type: application/x-git-upload-pack-request";
    assert!(!is_download("api.forge.test", &sent(head, "{}").with(download_needs_body)));
}

#[test]
fn model_calls_are_told_from_uploads() {
    for (head, expected) in [
        ("POST /v1/messages?beta=true", true),
        ("POST /v1/messages/count_tokens", true),
        ("POST /api/v1/chat/completions", true),
        ("POST /backend-api/codex/responses", true),
        ("GET /v1/responses\nupgrade: websocket", true),
        ("POST /v1beta/models/m:streamGenerateContent?alt=sse", true),
        ("POST /v1internal:countTokens", true),
        ("POST /v1/files", false),
        ("POST /v1/threads/t/messages", false),
        ("POST /upload/v1beta/files/x:generateContent", false),
        ("POST /v1/organizations/invites?x=/v1/messages", false),
        ("POST /v1/keys;/v1/messages", false),
        ("DELETE /v1/responses", false),
    ] {
        assert_eq!(is_model_call(&sent(head, "").with(|_| Body::No)), expected, "{head}");
    }
}
