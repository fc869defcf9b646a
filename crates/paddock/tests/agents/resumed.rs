//! A conversation goes on across the wall, in both directions, and other projects' stay out of sight.

use crate::stage::{Agent, CLAUDE, CODEX, GEMINI, HOSTS, OPENCODE, calls, stage};

/// `resume` is a command line that takes a prompt after it.
fn goes_on(agent: &Agent, resume: &str) {
    for overlay in [true, false] {
        let mut world = stage(&["touch done"]);
        world.write("hosts", format!("127.0.0.1 localhost {}\n", HOSTS.join(" ")));
        world.admin("mount --bind /mnt/world/home/hosts /etc/hosts");
        let outside =
            format!("NODE_EXTRA_CA_CERTS=~/model/ca.pem SSL_CERT_FILE=~/model/ca.pem {resume}");
        let prelude = format!("export PADDOCK_PRIVATE_OVERLAY={overlay}\n{}", agent.prelude());
        let run = |command: &str| {
            let ran = world.run(&format!("{prelude}{command}"));
            assert_eq!(ran.status, 0, "{command}: {ran:#?}\n{}", world.ok("paddock why || true"));
        };
        let first = agent.headless.replace("work", "first-words");
        run(&format!("paddock exec -- {first}"));
        run(&format!("{outside} second-words"));
        run(&format!("paddock exec -- {resume} third-words"));
        run(&format!("{outside} fourth-words"));

        assert_eq!(world.objections(), [""; 0]);
        let said = calls(&world).last().unwrap()["prompts"].to_string();
        for words in ["first-words", "second-words", "third-words", "fourth-words"] {
            assert!(said.contains(words), "{said}");
        }
    }
}

#[test]
fn claude_code_resumes() {
    goes_on(&CLAUDE, "claude --dangerously-skip-permissions --continue -p");
}

#[test]
fn codex_resumes() {
    goes_on(&CODEX, "codex exec resume --last --dangerously-bypass-approvals-and-sandbox");
}

#[test]
fn gemini_resumes() {
    goes_on(&GEMINI, "gemini --yolo -m gemini-2.5-flash --resume latest -p");
}

#[test]
fn opencode_resumes() {
    goes_on(&OPENCODE, "opencode run --continue");
}
