use serde_json::json;

use super::server::{Response, events, reply, status, stream};
use super::{BOTH, MARK, Run, has};

#[test]
fn passing_failures_are_retried_with_the_same_request() {
    for p in BOTH {
        let mut script = vec![
            status(429, "retry-after-ms: 60\r\nretry-after: 900\r\n", "slow down"),
            status(402, "retry-after: 0\r\n", "too much in flight"),
            status(400, "x-should-retry: true\r\n", ""),
            status(503, "retry-after: -1\r\n", "<html>"),
            Response(String::new()),
        ];
        script.extend([408, 500, 529].map(|code| status(code, "", "busy")));
        script.push(reply(p, "ok", &[]));
        let run = Run::play(p, script);
        assert_eq!(run.outcome().rounds, 1);
        assert!(run.requests.iter().all(|request| request.body == run.requests[0].body));
        has(&run.log, "HTTP 429: slow down; retry 1 of 8 in 0.1 s");
    }
}

#[test]
fn retries_end() {
    for p in BOTH {
        let mut script = vec![reply(p, "", &[MARK])];
        script.extend(vec![status(529, "", "busy"); 20]);
        let run = Run::play(p, script);
        has(&run.error(), "HTTP 529: busy; gave up after 8 retries");
        has(&run.log, "used so far: 30 tokens in");
        assert_eq!(run.requests.len(), 10);
    }
}

#[test]
fn lasting_failures_are_not_retried() {
    let error = |kind, message| json!({ "error": { "type": kind, "message": message } });
    for p in BOTH {
        for (response, words) in [
            (status(401, "", error("x", "bad\x1b[0m")), "bad\\u{1b}[0m; check the API key"),
            (status(404, "", json!({ "error": "no such model" })), "model; check llm.model"),
            (status(429, "", error("insufficient_quota", "pay up")), "pay up"),
            (status(429, "retry-after: 3600\r\n", ""), "try again in 3600 s"),
            (status(402, "", "no credit"), "no credit"),
            (status(500, "x-should-retry: false\r\n", "no"), "HTTP 500: no"),
            (status(302, "location: /elsewhere\r\n", ""), "check llm.base_url"),
            (status(200, "content-type: text/html\r\n", "<html>"), "not a streamed reply"),
            (stream(&[error("invalid_request_error", "bad tool")]), "bad tool"),
        ] {
            let run = Run::play(p, vec![response]);
            has(&run.error(), words);
            assert_eq!(run.requests.len(), 1, "{words}");
        }
    }
}

#[test]
fn a_broken_stream_never_runs_its_tools() {
    for p in BOTH {
        let mut unfinished = events(p, "Trying.", &[MARK], "");
        unfinished.truncate(unfinished.len() - 2);
        let then = |event| stream(&[&unfinished[..], &[event]].concat());
        let whole = reply(p, "Trying.", &[MARK]);
        let script = vec![
            stream(&unfinished),
            Response(whole.0[..whole.0.len() / 2].into()),
            Response(whole.0.replacen("data: {", "data: ?", 1)),
            then(json!({ "type": "error", "error": { "type": "overloaded_error" } })),
            then(json!({ "error": { "code": 502 }, "choices": [{ "finish_reason": "error" }] })),
            whole,
            reply(p, "ok", &[]),
        ];
        let run = Run::play(p, script);
        assert_eq!((run.marks(), run.outcome().rounds, run.requests.len()), (1, 2, 7));
        assert_eq!(run.requests[6].results().len(), 1);
    }
}

#[test]
fn a_stream_that_breaks_after_its_stop_reason_counts() {
    for p in BOTH {
        let Response(mut text) = reply(p, "ok", &[]);
        text.truncate(text.len() - 12);
        let run = Run::play(p, vec![Response(text)]);
        assert_eq!((run.outcome().rounds, run.requests.len()), (1, 1));
    }
}
