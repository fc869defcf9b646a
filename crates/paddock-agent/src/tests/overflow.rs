use serde_json::json;

use super::server::{Response, reply, status, stream};
use super::{BOTH, MARK, Run, has};
use crate::Error;
use crate::Provider::{Anthropic, LlamaCpp, Ollama, Openai, Openrouter};

const LONG: (&str, &str) = ("bash", r#"{"command": "seq 5000"}"#);

fn too_long() -> Response {
    let message = "prompt is too long: 200001 tokens > 200000 maximum";
    status(400, "", json!({ "error": { "type": "invalid_request_error", "message": message } }))
}

#[test]
fn every_providers_overflow_shrinks_the_prompt_and_goes_on() {
    let says = |message| json!({ "error": { "message": message } });
    let llama = json!({ "code": 400, "type": "exceed_context_size_error", "n_ctx": 256 });
    for (p, overflow) in [
        (Anthropic, too_long()),
        (Anthropic, status(413, "", "")),
        (Openai, status(400, "", json!({ "error": { "code": "context_length_exceeded" } }))),
        (Openrouter, stream(&[says("This endpoint's maximum context length is 8192 tokens")])),
        (Ollama, status(400, "", says("the input length exceeds the context length"))),
        (LlamaCpp, status(400, "", json!({ "error": llama }))),
        (LlamaCpp, status(200, "", format!("error: {llama}\n\n"))),
        (LlamaCpp, status(500, "", says("Context size has been exceeded."))),
    ] {
        let long = reply(p, "", &[MARK, LONG]);
        let run = Run::play(p, vec![long.clone(), long, overflow, reply(p, "ok", &[])]);
        assert_eq!((run.marks(), run.outcome().rounds), (2, 3));
        let before = run.requests[2].results();
        let after = run.requests[3].results();
        assert_eq!(after.len(), 4);
        has(after[1], "bytes left out");
        assert!(after[1].len() <= 300, "the old result goes first");
        assert!(after[3].len() > before[3].len() * 9 / 10, "the new one is spared");
    }
}

#[test]
fn long_arguments_shrink_too() {
    let arguments = json!({ "path": "a", "content": "é".repeat(20_000) }).to_string();
    for p in BOTH {
        let write = reply(p, "", &[("write", &arguments)]);
        let run = Run::play(p, vec![write, too_long(), reply(p, "ok", &[])]);
        assert!(run.requests[2].body.to_string().len() < 25_000);
        assert_eq!(run.outcome().rounds, 2);
    }
}

#[test]
fn many_short_turns_are_dropped_whole_and_the_task_stays() {
    for p in BOTH {
        let mut script = vec![reply(p, "", &[MARK]); 6];
        script.extend([too_long(), reply(p, "ok", &[])]);
        let run = Run::play(p, script);
        assert_eq!(run.requests[7].results().len(), 3);
        has(&run.requests[7].body.to_string(), "the task\\n\\n[Your first 3 steps were removed");
    }
}

#[test]
fn shrinking_ends_when_nothing_is_left_to_take() {
    for p in BOTH {
        let mut script = vec![reply(p, "", &[LONG])];
        script.extend(vec![too_long(); 30]);
        let run = Run::play(p, script);
        assert!(matches!(run.result, Err(Error::Overflow(_))), "{:?}", run.result);
    }
}
