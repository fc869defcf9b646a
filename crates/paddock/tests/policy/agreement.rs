//! `proxy test` and `exec` give the same verdict.

use paddock_testkit::world;
use serde_json::Value;

use crate::support::{judge, lines, verdict};

#[test]
fn random_calls_get_the_verdict_that_a_dry_run_foretells() {
    let world = world!();
    world.config("files = { read = ['~/read'], write = ['~/write'], deny = ['**/denied/**'] }");
    world.ok("git init -q .");
    let actions = lines(&world.ok("python3 $FIXTURES/random_calls.py prepare 1"));
    let foretold = judge(&world, "paddock proxy test", &actions);
    let happened =
        lines(&world.exec("--read $FIXTURES", "python3 $FIXTURES/random_calls.py perform 1").ok());
    let records = world.records();
    let mut seen = std::collections::BTreeSet::new();
    for ((action, foretold), happened) in actions.iter().zip(&foretold).zip(&happened) {
        let wanted = verdict(foretold);
        if happened.is_null() {
            assert!(action["symbolic"] == false && wanted != "allow", "{action}");
            continue;
        }
        assert_eq!(*happened, Value::Bool(wanted == "allow"), "{action}: {}", foretold["action"]);
        let is_recorded =
            records.iter().any(|record| record["action"] == *action && record["policy"] == wanted);
        assert!(wanted == "allow" || is_recorded, "{action}: {}", foretold["action"]);
        seen.insert(wanted);
    }
    assert_eq!((seen.len(), happened.len()), (3, actions.len()));
}
