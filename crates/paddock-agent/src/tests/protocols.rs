use serde_json::json;

use super::server::{block, chunk, delta, events, reply, stream};
use super::{BOTH, MARK, Run, has};
use crate::Provider::{Anthropic, LlamaCpp, Openai, Openrouter};
use crate::{Config, Ending};

#[test]
fn runs_tools_in_order_and_reports_use() {
    for p in BOTH {
        let calls = [
            ("write", r#"{"path": "a/b.txt", "content": "héllo\n"}"#),
            ("edit", r#"{"path": "a/b.txt", "old": "llo", "new": "!"}"#),
            ("bash", r#"{"command": "cat a/b.txt"}"#),
        ];
        let run = Run::play(p, vec![reply(p, "On it.", &calls), reply(p, "Done.", &[])]);
        assert_eq!(run.out, "On it.\nDone.\n");
        assert_eq!(run.log, "> write a/b.txt\n> edit a/b.txt\n> bash cat a/b.txt\n");
        assert_eq!(run.requests[1].results()[2], "hé!\n");
        assert_eq!(
            run.outcome().to_string(),
            "finished: 2 rounds, 3 tool calls, 60 tokens in (40 cached), 10 out"
        );
    }
}

#[test]
fn anthropic_requests_mark_the_cache_at_most_four_times() {
    let run = Run::play(Anthropic, vec![reply(Anthropic, "", &[MARK]); 4]);
    let request = &run.requests[4];
    for line in ["POST /v1/messages ", "x-api-key: placeholder", "anthropic-version: 2023-06-01"] {
        has(&request.head, line);
    }
    let messages = &request.body["messages"];
    assert_eq!(request.body.to_string().matches("cache_control").count(), 3);
    assert_eq!(messages[8]["content"][0]["cache_control"]["type"], "ephemeral");
    assert_eq!(messages[1]["content"][0]["type"], "tool_use", "blank text must not be sent");
}

#[test]
fn each_chat_server_gets_its_own_name_for_the_token_limit() {
    for (provider, field) in [(Openai, "max_completion_tokens"), (LlamaCpp, "max_tokens")] {
        let config = Config { provider, max_tokens: Some(7), ..Config::default() };
        let run = Run::with(config, vec![reply(provider, "ok", &[])]);
        has(&run.requests[0].head, "POST /v1/chat/completions ");
        has(&run.requests[0].head, "authorization: Bearer placeholder");
        assert_eq!(run.requests[0].body[field], 7);
    }
}

#[test]
fn malformed_calls_get_error_results_and_leave_a_valid_history() {
    for p in BOTH {
        let calls = [
            ("bash", r#"{"command": "echo once >> ran"#),
            ("bash", r#"["echo once >> ran", 5]"#),
            ("bash", r#"{"cmd": "echo once >> ran"}"#),
            ("bash", ""),
            ("shell", MARK.1),
            ("", MARK.1),
        ];
        let run = Run::play(p, vec![reply(p, "", &calls), reply(p, "ok", &[])]);
        let results = run.requests[1].results();
        results[..4].iter().for_each(|result| has(result, "Invalid arguments"));
        results[4..].iter().for_each(|result| has(result, "The tools are: read, write"));
        assert_eq!((run.marks(), run.outcome().ending), (0, Ending::Finished));
        let messages = &run.requests[1].body["messages"];
        if p == Anthropic {
            assert_eq!(messages[1]["content"][0]["input"], json!({}));
            assert_eq!(messages[2]["content"][0]["is_error"], true);
        } else {
            assert_eq!(messages[2]["tool_calls"][0]["function"]["arguments"], "{}");
        }
    }
}

#[test]
fn a_reply_cut_at_the_token_limit_goes_on_without_its_last_call() {
    for (p, stop) in [(Anthropic, "max_tokens"), (Openai, "length")] {
        let cut = |text, calls| stream(&events(p, text, calls, stop));
        let run = Run::play(p, vec![cut("", &[MARK, MARK]), cut("So", &[]), reply(p, "ok", &[])]);
        assert_eq!((run.marks(), run.outcome().rounds), (1, 3));
        has(run.requests[1].results()[1], "was not run");
        has(&run.requests[2].body.to_string(), "Continue, briefly");
    }
}

#[test]
fn a_declined_reply_runs_nothing() {
    for (p, stop) in [(Anthropic, "refusal"), (Openai, "content_filter")] {
        let run = Run::play(p, vec![stream(&events(p, "", &[MARK], stop))]);
        assert_eq!((run.marks(), run.outcome().ending), (0, Ending::Declined));
    }
}

#[test]
fn rounds_are_limited() {
    for provider in BOTH {
        let config = Config { provider, max_rounds: 3, ..Config::default() };
        let run = Run::with(config, vec![reply(provider, "", &[MARK]); 5]);
        assert_eq!((run.marks(), run.outcome().ending), (3, Ending::RoundLimit));
    }
}

#[test]
fn control_characters_never_reach_the_terminal() {
    for p in BOTH {
        let call = ("bash", r#"{"command": ": '\u001b[2J\n> read x'"}"#);
        let text = "a\x1b]0;t\x07\r\u{9b}\u{202e}\tb\n";
        let run = Run::play(p, vec![reply(p, text, &[call]), reply(p, "", &[])]);
        assert_eq!(run.out, "a\\u{1b}]0;t\\u{7}\\r\\u{9b}\\u{202e}\tb\n");
        assert_eq!(run.log, "> bash : '\\u{1b}[2J\\n> read x'\n");
    }
}

#[test]
fn calls_without_an_index_or_an_id_are_told_apart() {
    let call = |id: &str| {
        let function = json!({ "name": "bash", "arguments": { "command": "echo once >> ran" } });
        chunk(json!({ "tool_calls": [{ "id": id, "function": function }] }))
    };
    let end = json!({ "choices": [{ "finish_reason": "stop" }] });
    let first = stream(&[call(""), call("a"), call("b"), end]);
    let run = Run::play(LlamaCpp, vec![first, reply(LlamaCpp, "ok", &[])]);
    assert_eq!((run.marks(), run.requests[1].results().len()), (3, 3));
}

#[test]
fn signed_reasoning_goes_back_whole_and_is_not_shown() {
    let anthropic = vec![
        block(9, json!({ "type": "thinking", "thinking": "" })),
        delta(9, json!({ "type": "thinking_delta", "thinking": "hm" })),
        delta(9, json!({ "type": "signature_delta", "signature": "s" })),
    ];
    let router = [json!({ "text": "h" }), json!({ "text": "m", "signature": "s" })]
        .map(|piece| chunk(json!({ "reasoning_details": [piece] })));
    for (p, mut first, place, field) in [
        (Anthropic, anthropic, "/messages/1/content/0", "thinking"),
        (Openrouter, router.into(), "/messages/2/reasoning_details/0", "text"),
    ] {
        first.extend(events(p, "", &[MARK], "tool_use"));
        let run = Run::play(p, vec![stream(&first), reply(p, "ok", &[])]);
        let thought = run.requests[1].body.pointer(place).unwrap();
        assert_eq!([&thought[field], &thought["signature"]], ["hm", "s"]);
        assert_eq!(run.out, "ok\n");
    }
}

#[test]
fn plain_reasoning_and_a_calls_signature_go_back() {
    let extra = json!({ "google": { "thought_signature": "c2ln" } });
    let function = json!({ "name": "bash", "arguments": MARK.1 });
    let first = [
        chunk(json!({ "reasoning_content": "h" })),
        chunk(json!({ "reasoning_content": "m" })),
        chunk(
            json!({ "tool_calls": [{ "id": "a", "function": function, "extra_content": extra }] }),
        ),
        json!({ "choices": [{ "finish_reason": "stop" }] }),
    ];
    let script = vec![stream(&first), reply(Openai, "", &[MARK]), reply(Openai, "ok", &[])];
    let run = Run::play(Openai, script);
    let messages = &run.requests[2].body["messages"];
    assert_eq!(messages[2]["reasoning_content"], "hm");
    assert_eq!(messages[2]["tool_calls"][0]["extra_content"], extra);
    assert_eq!(messages[4].get("reasoning_content"), None);
    assert_eq!(run.out, "ok\n");
}

#[test]
fn a_refusal_in_words_is_no_success() {
    let end = json!({ "choices": [{ "finish_reason": "stop" }] });
    let run = Run::play(Openai, vec![stream(&[chunk(json!({ "refusal": "No." })), end])]);
    assert_eq!((run.out.as_str(), run.outcome().ending), ("No.\n", Ending::Declined));
}

#[test]
fn an_unknown_stop_reason_is_an_error_and_runs_nothing() {
    for p in BOTH {
        let run = Run::play(p, vec![stream(&events(p, "", &[MARK], "malformed_function_call"))]);
        has(&run.error(), "stopped with `malformed_function_call`");
        assert_eq!(run.marks(), 0);
    }
}
