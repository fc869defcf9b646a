//! Seeing and answering questions from outside a session.

use paddock_testkit::{Running, World, quote, world};
use serde_json::Value;

pub const ENV: &str = "API_TOKEN=Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce\n";

/// A world with files outside the workspace: `~/notes/a` to `e`, each holding `note-` and its name.
pub fn with_notes() -> World {
    let world = world!();
    for name in ["a", "b", "c", "d", "e"] {
        world.write(&format!("notes/{name}"), format!("note-{name}\n"));
    }
    world
}

/// Starts a session whose questions wait for `paddock review`.
pub fn waiting(world: &World, script: &str) -> Running {
    waiting_after(world, "", script)
}

/// The same, after shell lines that run outside it.
pub fn waiting_after(world: &World, prelude: &str, script: &str) -> Running {
    // The shell stays, since the program that enters the world would stop along with its child.
    world.spawn(&format!(
        "{prelude}\npaddock exec --wait-for-review -- bash -c {}; exit",
        quote(script)
    ))
}

pub fn open(world: &World) -> Vec<Value> {
    serde_json::from_str(&world.ok("paddock review list --json")).unwrap()
}

/// Waits for an open question whose JSON holds `text`.
#[track_caller]
pub fn question(world: &World, text: &str) -> Value {
    let listed = "paddock review list --json";
    let items =
        world.until(&format!("all=$({listed}); echo \"$all\"; [[ $all = *{}* ]]", quote(text)));
    let items: Vec<Value> = serde_json::from_str(&items).unwrap();
    items.into_iter().find(|item| item.to_string().contains(text)).unwrap()
}

/// Waits for a question and runs `paddock review COMMAND` on it.
#[track_caller]
pub fn answer(world: &World, text: &str, command: &str) -> Value {
    let item = question(world, text);
    world.ok(&format!("paddock review {command} {}", item["id"]));
    item
}

pub fn offers(item: &Value) -> Vec<&str> {
    let choices = item["choices"].as_array().unwrap();
    choices.iter().map(|choice| choice["answer"].as_str().unwrap()).collect()
}

/// How each queued call ended, in order.
pub fn endings(world: &World) -> Vec<String> {
    let records = world.records();
    records.iter().filter_map(|record| Some(record["review"].as_str()?.to_owned())).collect()
}

/// Serves `~/notes` on a loopback port of the host.
pub fn serve_notes(world: &World, port: u16) {
    world.ok(&format!("python3 -m http.server -b 127.0.0.1 -d ~/notes {port} &"));
    world.until(&format!("curl -sf localhost:{port}/a"));
}
