//! Records and the summary.

use paddock_policy::Action;
use paddock_store::audit::Severity;

use super::{SECRET, Scratch, connect};

#[test]
fn repeats_are_counted_and_summarised_once() {
    let scratch = Scratch::new("");
    for _ in 0..50 {
        assert!(scratch.decide(&connect("a.test")).is_err());
    }
    let summary = scratch.parts().audit.tally(|summary| summary.clone());
    assert_eq!((summary.blocked_calls, summary.blocked.len()), (50, 1));
    let records = scratch.records();
    assert_eq!(records.iter().map(|record| record.count).sum::<u32>(), 50);
    assert!(records.len() <= 2, "{records:#?}");
}

#[test]
fn no_part_of_a_record_holds_a_known_secret() {
    let scratch = Scratch::new("");
    let path = scratch.path(&format!("notes/{SECRET}"));
    assert!(scratch.decide(&Action::FileWrite { path }).is_err());
    assert!(scratch.parts().audit.event("test", Severity::Low, &format!("saw {SECRET}")));
    let records = scratch.records();
    assert_eq!(records.len(), 2);
    assert!(!format!("{records:?}").contains(SECRET), "{records:#?}");
}

#[test]
fn routine_reads_are_recorded_only_if_the_settings_say_so() {
    for (level, wanted) in [("spawns", 0), ("io", 1)] {
        let scratch = Scratch::new(&format!("audit.completeness = '{level}'"));
        scratch.write("ws/a", "");
        assert_eq!(scratch.served("ws/a"), None);
        assert_eq!(scratch.records().len(), wanted, "{level}");
    }
}
