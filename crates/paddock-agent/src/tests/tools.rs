use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::has;
use crate::conversation::Call;
use crate::tools::{REFUSAL_ADVICE, Tools};

struct Project(TempDir);

impl Project {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let directory = TempDir::new().unwrap();
        for (name, content) in files {
            fs::write(directory.path().join(name), content).unwrap();
        }
        Self(directory)
    }

    fn call(&self, name: &str, arguments: Value) -> Result<String, String> {
        let call = Call {
            id: "1".into(),
            name: name.into(),
            arguments: arguments.to_string(),
            ..Call::default()
        };
        Tools { directory: self.0.path().into(), key_variable: None }.run(&call)
    }

    fn bash(&self, command: &str) -> Result<String, String> {
        self.call("bash", json!({ "command": command, "timeout": 60 }))
    }
}

#[test]
fn read_pages_through_text() {
    let long = "line\n".repeat(50_000);
    let project = Project::with(&[("a", b"x\ny\nz\n"), ("empty", b""), ("long", long.as_bytes())]);
    let read = |arguments| project.call("read", arguments).unwrap();
    assert_eq!(read(json!({ "path": "a" })), "1\tx\n2\ty\n3\tz\n");
    assert_eq!(
        read(json!({ "path": "a", "offset": 2, "limit": 1 })),
        "2\ty\n[3 lines in all; continue at offset 3]"
    );
    assert_eq!(read(json!({ "path": "empty" })), "[the file has 0 lines]");
    assert!(read(json!({ "path": "long" })).len() < 31_000);
}

#[test]
fn what_is_not_a_text_file_is_refused_without_blocking() {
    let project = Project::with(&[("binary", b"\0")]);
    project.bash("mkfifo pipe").unwrap();
    for (path, words) in
        [("binary", "binary file"), ("pipe", "regular"), (".", "directory"), ("no", "No such")]
    {
        has(&project.call("read", json!({ "path": path })).unwrap_err(), words);
    }
    has(&project.call("write", json!({ "path": "pipe", "content": "" })).unwrap_err(), "regular");
}

#[test]
fn edit_changes_only_what_it_was_clearly_asked_to() {
    let project = Project::with(&[("a", b"x\r\nx\r\ny\r\n"), ("latin", b"x\xe9")]);
    let edit = |path, old, new, all| {
        project.call("edit", json!({ "path": path, "old": old, "new": new, "all": all }))
    };
    has(&edit("a", "x", "z", false).unwrap_err(), "occurs 2 times");
    has(&edit("a", "q", "z", false).unwrap_err(), "does not occur");
    has(&edit("a", "", "z", true).unwrap_err(), "is empty");
    has(&edit("latin", "x", "z", false).unwrap_err(), "not UTF-8");
    edit("a", "x\ny", "x\nw", false).unwrap();
    edit("a", "x", "z", true).unwrap();
    assert_eq!(fs::read(project.0.path().join("a")).unwrap(), b"z\r\nz\r\nw\r\n");
}

#[test]
fn search_skips_hidden_ignored_and_binary_files() {
    let project = Project::with(&[
        ("a.rs", b"no\nhit\n"),
        ("b.txt", b"hit"),
        (".env", b"hit"),
        (".gitignore", b"built"),
        ("built", b"hit"),
        ("binary", b"hit\0"),
    ]);
    fs::create_dir(project.0.path().join(".git")).unwrap();
    let search = |arguments| project.call("search", arguments);
    let found = search(json!({ "pattern": "h.t", "glob": "*" }));
    assert_eq!(found.unwrap(), "a.rs:2:hit\nb.txt:1:hit\n");
    assert_eq!(search(json!({ "pattern": "hit", "glob": "*.rs" })).unwrap(), "a.rs:2:hit\n");
    assert_eq!(search(json!({ "pattern": "hit", "path": "built" })).unwrap(), "built:1:hit\n");
    assert_eq!(search(json!({ "pattern": "miss" })).unwrap(), "No matches.");
    has(&search(json!({ "pattern": "(" })).unwrap_err(), "Invalid pattern");
    has(&search(json!({ "pattern": "x", "path": "gone" })).unwrap_err(), "Could not read");
}

#[test]
fn bash_reports_both_streams_and_the_status() {
    let result = Project::with(&[]).bash("echo a; echo b >&2; echo c; exit 3");
    assert_eq!(result.unwrap_err(), "exit status: 3\na\nb\nc\n");
}

#[test]
fn bash_keeps_both_ends_of_a_long_output() {
    let output = Project::with(&[]).bash("seq 200000").unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n200000\n"));
    assert!(output.len() < 30_100);
    has(&output, "bytes left out");
}

#[test]
fn a_background_job_neither_blocks_bash_nor_dies_of_its_own_output() {
    let project = Project::with(&[]);
    project.bash("mkfifo go done").unwrap();
    let job = "(read -t 60 <> go; seq 100000 && echo alive > done) & echo started";
    assert_eq!(project.bash(job).unwrap(), "started\n");
    assert_eq!(project.bash("echo > go; cat done").unwrap(), "alive\n");
}

#[test]
fn a_time_out_kills_the_whole_job() {
    let project = Project::with(&[]);
    let command = "sleep 100 & echo $! > pid; wait";
    let result = project.call("bash", json!({ "command": command, "timeout": 1 }));
    has(&result.unwrap_err(), "timed out after 1 s");
    let gone =
        "pid=$(< pid); while grep -qs '^State:.[RSD]' /proc/$pid/status; do sleep 0.01; done";
    assert_eq!(project.bash(gone).unwrap(), "[no output]");
}

#[test]
fn a_refusal_comes_with_advice() {
    let project = Project::with(&[("plain", b"")]);
    // Not even root may execute a file that has no execute bit.
    has(&project.bash("LC_ALL=C; ./plain").unwrap_err(), REFUSAL_ADVICE);
    assert!(!project.bash("false").unwrap_err().contains(REFUSAL_ADVICE));
}
