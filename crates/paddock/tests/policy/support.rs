//! Tables of verdicts, and answering a session's questions.

use paddock_testkit::{Running, World, quote};
use serde_json::{Value, json};

/// Made up, in a vendor's format.
pub fn token() -> String {
    ["gh", "p_", "R8kq2Zx7Lm4Vb9Tn1Yc6Wd3Hs5Jf0PaGe2Uo"].concat()
}

/// Made up, in no vendor's format.
pub const SECRET: &str = "q7Zp2Lx9Vb4Kn8Rt1Yc6Wd3Hs5Jf0Ga";

/// Reads an action such as `read ~/x`, `move a b`, `connect host 443` or `POST url body`.
pub fn action(text: &str) -> Value {
    let (verb, rest) = text.split_once(' ').unwrap();
    let (first, second) = rest.split_once(' ').unwrap_or((rest, ""));
    let on_path = |kind| json!({"type": kind, "path": rest});
    let on_port =
        |kind| json!({"type": kind, "address": first, "port": second.parse().unwrap_or(0)});
    match verb {
        "read" => on_path("FileRead"),
        "write" => on_path("FileWrite"),
        "delete" => on_path("FileDelete"),
        "list" => on_path("DirList"),
        "mkdir" => on_path("DirCreate"),
        "chmod" => {
            json!({"type": "FileChmod", "mode": u32::from_str_radix(first, 8).unwrap(), "path": second})
        }
        "move" => json!({"type": "FileRename", "old_path": first, "new_path": second}),
        "link" | "symlink" => {
            json!({"type": "FileLink", "target": first, "link_path": second, "symbolic": verb == "symlink"})
        }
        "sh" => json!({"type": "ShellExec", "command": rest}),
        "spawn" => {
            json!({"type": "ProcessSpawn", "command": first, "args": second.split_whitespace().collect::<Vec<_>>()})
        }
        "connect" => on_port("NetConnect"),
        "listen" => on_port("NetListen"),
        "dns" => json!({"type": "DnsQuery", "domain": rest}),
        "json" => serde_json::from_str(rest).unwrap(),
        method => json!({"type": "HttpRequest", "method": method, "url": first, "body": second}),
    }
}

/// What `command`, a `paddock proxy test` with its flags, says of each action.
pub fn judge(world: &World, command: &str, actions: &[Value]) -> Vec<Value> {
    world.write("actions", actions.iter().map(|action| format!("{action}\n")).collect::<String>());
    let results = lines(&world.ok(&format!("{command} - < ~/actions")));
    assert_eq!(results.len(), actions.len());
    results
}

pub fn lines(jsonl: &str) -> Vec<Value> {
    jsonl.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn verdict(result: &Value) -> &str {
    result["action"].as_str().unwrap().split(':').next().unwrap()
}

/// Checks rows of `VERDICT RULE ACTION`. RULE must be among the findings, unless it is `-` for
/// an allowed action.
#[track_caller]
pub fn check(world: &World, command: &str, table: &str) {
    let rows: Vec<_> = table
        .lines()
        .map(str::trim)
        .filter(|row| !row.is_empty())
        .map(|row| {
            let (wanted, rest) = row.split_once(' ').unwrap();
            let (rule, what) = rest.trim_start().split_once(' ').unwrap();
            (wanted, rule, what.trim_start())
        })
        .collect();
    let actions: Vec<_> = rows.iter().map(|(.., what)| action(what)).collect();
    let mut wrong = Vec::new();
    for ((wanted, rule, what), result) in rows.iter().zip(judge(world, command, &actions)) {
        let findings = ["filter_results", "meta_rules"]
            .into_iter()
            .filter_map(|key| result[key].as_array())
            .flatten();
        let rules: Vec<_> = findings
            .filter_map(|row| row["rule_id"].as_str())
            .filter(|id| !id.is_empty())
            .collect();
        if verdict(&result) != *wanted
            || (*wanted, *rule) != ("allow", "-") && !rules.contains(rule)
        {
            wrong.push(format!(
                "{what}: wanted {wanted} by {rule}, got {} by {rules:?}",
                result["action"]
            ));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// Starts a script in a session whose questions wait for [`answer`].
pub fn start(world: &World, flags: &str, script: &str) -> Running {
    world
        .spawn(&format!("exec paddock exec --wait-for-review {flags} -- bash -c {}", quote(script)))
}

/// Waits for a question, answers it with `approve` or `deny`, and gives it.
pub fn answer(world: &World, how: &str) -> Value {
    let item: Value =
        serde_json::from_str(&world.until("paddock review list --json | jq -e '.[0]'")).unwrap();
    world.ok(&format!("paddock review {how} {}", item["id"]));
    item
}

/// Serves `site.test:8000` and `other.test:8000` outside any session, and logs to `~/requests`.
/// The settings for those names are [`SITES`].
pub fn serve(world: &World) {
    world.spawn("cd /tmp && exec python3 -m http.server -b 127.0.0.1 8000 2> ~/requests");
    world.until("curl -s 127.0.0.1:8000");
}

pub const SITES: &str = r#"
[network]
allow = ["site.test:8000"]
resolve = { "site.test" = "127.0.0.1", "other.test" = "127.0.0.1" }
"#;

/// Prints the status of a request, or 000 if no connection came about.
pub const STATUS: &str = r"status() { curl -s -o /dev/null -w '%{http_code} ' $@; }; ";
