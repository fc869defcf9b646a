//! What is known of the workspace's files.

use std::fs;
use std::path::Path;

use paddock_policy::{Action, Attempt, Facts, Rule};
use paddock_sandbox::{Change, Journal};

use super::{SECRET, Scratch, refusing_rule};

fn create(scratch: &Scratch, path: &Path) {
    let action = Action::FileWrite { path: path.into() };
    let mut act = |_| fs::write(path, format!("KEY={SECRET}\n")).is_ok();
    assert!(
        scratch.parts().change(&[Attempt::bare(&action)], Change::Create(path), &mut act).is_ok()
    );
}

#[test]
fn a_secret_name_guards_the_users_file_and_not_one_that_the_session_made() {
    let scratch = Scratch::new("");
    let path = scratch.write("ws/.env.prod", format!("KEY={SECRET}\n"));
    assert_eq!(refusing_rule(scratch.decide(&Action::FileRead { path })), Rule::EnvFile);
    create(&scratch, &scratch.path("ws/.env.test"));
    assert_eq!(scratch.served("ws/.env.test"), None);
}

#[test]
fn what_the_session_made_stays_its_own_when_its_folder_moves() {
    let scratch = Scratch::new("");
    let [old, new] = ["ws/old", "ws/new"].map(|name| scratch.path(name));
    scratch.write("ws/old/.env.prod", "");
    create(&scratch, &old.join(".env.test"));
    let engine = scratch.parts().rules.engine();
    let facts = &scratch.parts().facts;
    let change = Change::Rename { old: &old, new: &new, exchange: false };
    facts.workspace.created.note(change, engine.places(), false);
    let is_own = |path: &Path| facts.under(engine.places()).is_own(path);
    assert!(is_own(&new.join(".env.test")));
    assert!(!is_own(&new.join(".env.prod")) && !is_own(&old.join(".env.test")));
}
