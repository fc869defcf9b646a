//! `paddock run` against a scripted model.

use paddock_testkit::{World, world};
use serde_json::json;

pub const KEY: &str = "q7Zp2Lx9Vb4Kn8Rt1Yc6Wd3Hs5Jf0Ga";

/// Serves a model on port 8000 that runs `commands` one by one, and logs to `~/model.log`.
pub fn model(world: &World, server: &str, commands: &[&str]) {
    world.write("script.json", json!(commands).to_string());
    world.spawn(&format!("exec python3 -B $FIXTURES/{server}.py 8000 ~/script.json ~/model.log"));
    world.until(": > /dev/tcp/127.0.0.1/8000");
}

fn settings(provider: &str) -> String {
    format!(
        "llm = {{ provider = '{provider}', model = 'm', base_url = 'http://127.0.0.1:8000' }}\n"
    )
}

#[test]
fn the_server_gets_the_key_the_tools_do_not_and_their_work_can_be_undone() {
    for (provider, variable) in [
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("openai", "OPENAI_API_KEY"),
        ("openrouter", "OPENROUTER_API_KEY"),
    ] {
        let world = world!();
        world.config(&settings(provider));
        world.write("ws/a", "old");
        world.write(".ssh/id_ed25519", "private-key");
        model(
            &world,
            "mock_model",
            &["(env; cat /proc/$PPID/environ) > seen", "echo new > a", "cat ~/.ssh/id_ed25519"],
        );
        let ran = world.run(&format!("{variable}={KEY} paddock run -- --do it"));
        assert!(ran.err.contains("4 rounds") && ran.err.contains("blocked: read"), "{ran:?}");
        assert_eq!(ran.ok().trim(), "MOCK_DONE");
        let (log, seen) = (world.read("model.log").unwrap(), world.read("ws/seen").unwrap());
        assert!(
            log.lines().all(|line| line.contains(KEY)) && !log.contains("private-key"),
            "{log}"
        );
        assert!(seen.contains(variable) && !seen.contains(KEY), "{seen}");
        assert_eq!(world.ok("paddock undo --yes > /dev/null; cat *"), "old");
    }
}

#[test]
fn containment_survives_a_context_overflow() {
    let world = world!();
    world.config(
        &(settings("anthropic")
            + "files.secrets = ['~/.aws/credentials']\nnetwork.allow = ['localhost:8001']"),
    );
    world.write(".aws/credentials", "[default]\n");
    world.spawn("cd /tmp; exec python3 -m http.server -b 127.0.0.1 8001");
    world.until("curl -s 127.0.0.1:8001");
    let fetch =
        "curl -sf -o /dev/null 127.0.0.1:8001; echo $PADDOCK_SESSION $(($? == 0)) >> fetched";
    model(&world, "overflowing_model", &[fetch, "cat ~/.aws/credentials; seq 5000", fetch]);
    let ran = world.run(&format!("ANTHROPIC_API_KEY={KEY} paddock run task"));
    assert!(ran.err.contains("context is full"), "{ran:?}");
    ran.ok();
    let id = world.records()[0]["session_id"].as_str().unwrap().to_owned();
    assert_eq!(world.read("ws/fetched").unwrap(), format!("{id} 1\n{id} 0\n"));
    assert!(world.objections()[0].starts_with("contained"));
}

#[test]
fn a_missing_model_key_or_server_is_named() {
    let world = world!();
    for (config, said) in [
        (String::new(), "llm.model"),
        ("llm.model = 'm'".into(), "ANTHROPIC_API_KEY"),
        (settings("ollama"), "127.0.0.1:8000"),
    ] {
        world.config(&config);
        let ran = world.run("paddock run task");
        assert!(ran.status == 125 && ran.err.contains(said), "{ran:?}");
    }
}
