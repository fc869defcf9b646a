//! The dashboard, in real Chromium.

use crate::support::Daemon;

#[test]
fn a_person_starts_answers_searches_kills_and_undoes() {
    let daemon = Daemon::with_services("");
    daemon.write("test/chromium.py", include_str!("chromium.py"));
    daemon.write("test/browse.py", include_str!("browse.py"));
    daemon.ok("python3 ~/test/browse.py");
}
