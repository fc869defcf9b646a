//! The path: what is recorded is what happened, and only a permit acts.

use std::fs;

use paddock_policy::{Action, Attempt, Decider, Details, FileUse, Refusal, Rule};
use paddock_sandbox::{Change, Journal, Unmade};

use super::{SECRET, Scratch, connect, refusing_rule};
use crate::review::Asking;
use crate::session::Mode;

#[test]
fn a_change_is_saved_before_it_is_made_and_a_refused_one_is_never_made() {
    let scratch = Scratch::new("");
    let overwrite = |name| {
        let path = scratch.write(name, "old");
        let action = Action::FileWrite { path: path.clone() };
        let mut act = |_| fs::write(&path, "new").is_ok();
        let made =
            scratch.parts().change(&[Attempt::bare(&action)], Change::Write(&path), &mut act);
        made.map_err(|unmade| match unmade {
            Unmade::Halt(halt) => halt,
            Unmade::After(_) => panic!("a small file is saved at once"),
        })
    };
    assert!(overwrite("ws/a").is_ok());
    assert_eq!(refusing_rule(overwrite("notes/b")), Rule::OutsideWorkspace);
    assert_eq!(fs::read(scratch.path("ws/a")).unwrap(), b"new");
    assert_eq!(fs::read(scratch.path("notes/b")).unwrap(), b"old");
    assert_eq!(scratch.session.end(0).unwrap().modified, 1);
}

#[test]
fn attempts_that_belong_together_leave_no_allowed_record_if_one_is_refused() {
    let scratch = Scratch::new("network.allow = ['a.test']");
    let [allowed, unknown] = [connect("a.test"), connect("b.test")];
    let ruling = scratch.parts().decide(&[Attempt::bare(&allowed), Attempt::bare(&unknown)]);
    assert_eq!(refusing_rule(ruling), Rule::UnknownHost);
    assert_eq!(scratch.outcomes(), ["blocked unknown-host"]);
}

#[test]
fn a_read_whose_substitute_cannot_be_used_is_recorded_as_refused() {
    let scratch = Scratch::new("audit.completeness = 'all'");
    let path = scratch.write(".npmrc", format!("//registry.test/:_authToken={SECRET}\n"));
    let details = Details::File(FileUse { needs_original: true, ..FileUse::default() });
    let action = Action::FileRead { path };
    let ruling = scratch.parts().decide(&[Attempt { details, ..Attempt::bare(&action) }]);
    assert_eq!(refusing_rule(ruling), Rule::NeedsOriginal);
    assert_eq!(scratch.outcomes(), ["blocked needs-original"]);
}

#[test]
fn observing_lets_a_denial_go_ahead_but_not_what_a_mechanism_has_refused() {
    let mode = Mode { observe: true, asking: Asking::Never };
    let scratch = Scratch::in_mode("network.deny = ['a.test']", mode);
    assert!(scratch.decide(&connect("a.test")).is_ok());
    let refusal = Refusal::new(Rule::Tunnel, "It is a tunnel.");
    scratch.parts().record_refusal(&connect("b.test"), None, &refusal);
    assert_eq!(scratch.outcomes(), ["not_enforced network-deny", "blocked tunnel"]);
}
