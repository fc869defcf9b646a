//! The commands of the workflow in `docs/ci.md`, run as they are written there.

use paddock_testkit::world;
use serde_json::Value;

use crate::agent::{KEY, model};

/// The script of the step with this name.
fn step(name: &str) -> String {
    let (_, rest) =
        include_str!("../../../../docs/ci.md").split_once(&format!("- name: {name}\n")).unwrap();
    let lines = rest.split_once("run: |\n").unwrap().1.lines();
    lines.map_while(|line| line.strip_prefix("          ")).collect::<Vec<_>>().join("\n")
}

#[test]
fn the_documented_job_passes_a_clean_run_and_fails_a_blocked_one() {
    for (command, status) in [("echo fixed > a", 0), ("echo fixed > a; echo x > ~/.bashrc", 123)] {
        let world = world!();
        world.ok("git init -q .; echo broken > a; git add a; git commit -qm a; mkdir ~/temp");
        world.write("ws/.env", "DB_PASSWORD=made-up-Zq7vN2xK9mB4\n");
        model(&world, "mock_model", &[&format!("{command}; rm .env")]);
        let run = |name: &str| {
            world.run(&format!(
            "set -e; export CI=true RUNNER_TEMP=~/temp GITHUB_STEP_SUMMARY=~/summary TASK=fix ANTHROPIC_API_KEY={KEY} \
             PADDOCK_FILES_WRITE=.env PADDOCK_LLM_MODEL=m PADDOCK_LLM_BASE_URL=http://127.0.0.1:8000\n{}", step(name)))
        };
        run("Check the runner").ok();
        let ran = run("Run the agent");
        assert_eq!(ran.status, status, "{ran:#?}");
        let resume = ran.out.lines().next().unwrap().strip_prefix("::stop-commands::").unwrap();
        assert!(ran.out.ends_with(&format!("\n::{resume}::\n")), "{ran:#?}");
        run("Collect the evidence").ok();
        let report: Value =
            serde_json::from_str(&world.read("temp/paddock/report.json").unwrap()).unwrap();
        assert_eq!((&report["modified"], report["blocked_calls"] == 0), (&1.into(), status == 0));
        let changes = world.read("temp/paddock/changes.txt").unwrap();
        assert!(
            changes.contains("+fixed") && changes.contains("-DB_PASSWORD=[redacted"),
            "{changes}"
        );
        assert_eq!(world.read("summary").unwrap().contains(".bashrc"), status != 0);
    }
}
