use serde_json::{Value, json};

use super::has;
use crate::Config;

fn config(settings: Value) -> Config {
    serde_json::from_value(settings).unwrap()
}

#[test]
fn each_provider_has_an_address_and_perhaps_a_key() {
    for (provider, url, key) in [
        ("anthropic", "https://api.anthropic.com/v1", Some("ANTHROPIC_API_KEY")),
        ("openai", "https://api.openai.com/v1", Some("OPENAI_API_KEY")),
        ("openrouter", "https://openrouter.ai/api/v1", Some("OPENROUTER_API_KEY")),
        ("ollama", "http://127.0.0.1:11434/v1", None),
        ("llama-cpp", "http://127.0.0.1:8080/v1", None),
    ] {
        let config = config(json!({ "provider": provider, "model": "m" }));
        assert_eq!((&*config.url(), config.key_variable(), config.check()), (url, key, Ok(())));
    }
}

#[test]
fn the_version_is_added_only_where_it_is_missing() {
    let url = |base: &str| config(json!({ "base_url": base })).url();
    for end in ["", "/", "/v1", "/v1/"] {
        assert_eq!(url(&format!("http://v2.test{end}")), "http://v2.test/v1");
    }
    assert_eq!(url("https://a.test/v1beta/openai/"), "https://a.test/v1beta/openai");
}

#[test]
fn mistakes_name_their_fix() {
    for (settings, words) in [
        (json!({}), "add `model ="),
        (json!({ "base_url": "a.test:80" }), "write it like"),
        (json!({ "base_url": "https://me:secret@a.test" }), "key variable"),
        (json!({ "base_url": "https://a.test?x" }), "query"),
        (json!({ "base_url": "https://a.test/v1/messages" }), "remove the final"),
        (json!({ "model": "m", "max_rounds": 0 }), "llm.max_rounds"),
        (json!({ "model": "m", "max_tokens": 0 }), "llm.max_tokens"),
    ] {
        has(&config(settings).check().unwrap_err(), words);
    }
    assert!(serde_json::from_value::<Config>(json!({ "modle": "m" })).is_err());
}
