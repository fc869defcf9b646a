//! Questions, from a queued attempt to its record.

use std::sync::mpsc::{self, Receiver};

use paddock_policy::{Action, Halt, Rule};

use super::{Scratch, connect, refusing_rule};
use crate::review::{self, Answer};

/// Gives what the waiting call will be told.
fn ask(scratch: &Scratch, action: &Action) -> Receiver<bool> {
    let Err(Halt::Wait(ticket)) = scratch.decide(action) else { panic!("nobody is asked") };
    let (sender, told) = mpsc::channel();
    ticket(Box::new(move |is_allowed| sender.send(is_allowed).unwrap()));
    told
}

fn writing(scratch: &Scratch) -> Action {
    Action::FileWrite { path: scratch.write("notes/a", "") }
}

#[test]
fn calls_share_a_question_and_the_approved_one_is_recorded_when_it_happens() {
    let scratch = Scratch::attended("");
    let action = writing(&scratch);
    let waiting = [ask(&scratch, &action), ask(&scratch, &action)];
    let [item] = &review::list(&scratch.dirs)[..] else { panic!("not one question") };
    review::answer(&scratch.dirs, &item.id, Answer::Allow, "").unwrap();
    assert_eq!(waiting.map(|told| told.recv()), [Ok(true); 2]);
    assert!(scratch.decide(&action).is_ok());
    let record = scratch.records().into_iter().find(|record| record.kind == "decision").unwrap();
    assert_eq!(
        (record.enforcement.as_str(), record.review.as_deref()),
        ("allowed", Some("approved"))
    );
}

#[test]
fn an_approval_after_expiry_records_nothing_as_allowed() {
    let scratch = Scratch::attended("proxy.review_timeout_seconds = 1");
    let told = ask(&scratch, &writing(&scratch));
    assert_eq!(told.recv(), Ok(false));
    let id = format!("{}-1", scratch.session.id);
    review::answer(&scratch.dirs, &id, Answer::Allow, "").unwrap();
    assert_eq!(scratch.outcomes(), ["blocked outside-workspace"]);
}

#[test]
fn a_denial_holds_without_another_question() {
    let scratch = Scratch::attended("");
    let action = writing(&scratch);
    let told = ask(&scratch, &action);
    review::answer(&scratch.dirs, &review::list(&scratch.dirs)[0].id, Answer::Deny, "").unwrap();
    assert_eq!(told.recv(), Ok(false));
    assert_eq!(refusing_rule(scratch.decide(&action)), Rule::OutsideWorkspace);
}

#[test]
fn the_end_of_the_session_denies_what_waits() {
    let scratch = Scratch::attended("");
    let told = ask(&scratch, &Action::NetListen { address: "192.0.2.1".into(), port: 80 });
    assert_eq!(scratch.outcomes(), ["blocked public-listener"]);
    assert_eq!(told.recv(), Ok(false));
    assert!(scratch.decide(&connect("a.test")).is_err());
}
