//! The tokens in each vendor's replies.

use paddock_services::{Meter, Tokens};

/// Input, output and cached, which must be the same wherever the reply is cut.
fn used(reply: &str, is_wrapped: bool) -> [u64; 3] {
    let in_pieces = |size: usize| {
        let mut meter = Meter::default();
        meter.is_wrapped = is_wrapped;
        let mut tokens = Tokens::default();
        reply.as_bytes().chunks(size).for_each(|piece| tokens += meter.read(piece));
        assert_eq!(tokens.total, tokens.input + tokens.output);
        [tokens.input, tokens.output, tokens.cached]
    };
    let whole = in_pieces(reply.len());
    (1..40).for_each(|size| assert_eq!(in_pieces(size), whole, "in pieces of {size}"));
    whole
}

#[test]
fn each_vendors_figures_are_read() {
    let anthropic = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":25,
        "cache_creation_input_tokens":100,"cache_read_input_tokens":1000,"output_tokens":1}}}
        data: {"type":"message_delta","usage":{"output_tokens":15}}"#;
    assert_eq!(used(anthropic, false), [1125, 15, 1000]);
    let chat = r#"data: {"usage":null} data: {"choices":[],"usage": {"prompt_tokens":19,
        "completion_tokens":10,"total_tokens":29,"prompt_tokens_details":{"cached_tokens":4},
        "cache_read_input_tokens":4}} data: [DONE]"#;
    assert_eq!(used(chat, false), [19, 10, 4]);
    let responses = r#"{"usage" : {"input_tokens":36,"input_tokens_details":{"cached_tokens":6},
        "output_tokens":87,"output_tokens_details":{"reasoning_tokens":50},"total_tokens":123}}"#;
    assert_eq!(used(responses, false), [36, 87, 6]);
    let gemini = r#"[{"usageMetadata":{"promptTokenCount":8,"candidatesTokenCount":2}},
        {"usageMetadata":{"promptTokenCount":8,"candidatesTokenCount":20,"thoughtsTokenCount":5}}]"#;
    assert_eq!(used(gemini, false), [8, 25, 0]);
    let event = data_encoding::BASE64.encode(anthropic.as_bytes());
    assert_eq!(used(&format!("\0\x01{{\"bytes\":\"{event}\"}}\0"), true), [1125, 15, 1000]);
}

#[test]
fn what_the_model_writes_lowers_nothing() {
    let reply = r#"{"usage":{"input_tokens":50,"output_tokens":9},"text":"\"usage\":{\"input_tokens\":900}",
        "input":{"usage":{"input_tokens":0,"output_tokens":-4}},"list":["usage", 1]}"#;
    assert_eq!(used(reply, false), [50, 9, 0]);
}

#[test]
fn a_reply_without_figures_is_estimated() {
    let mut meter = Meter::default();
    assert_eq!(meter.read(b"data: {}\n\ndata: {}\n\n").total, 0);
    let guess = meter.estimate(4000);
    assert_eq!([guess.input, guess.output, guess.estimated], [1000, 2, 1002]);
}
