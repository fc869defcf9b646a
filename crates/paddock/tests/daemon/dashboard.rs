//! The dashboard, in real Chromium.

use crate::support::Daemon;

#[test]
fn a_person_starts_answers_searches_kills_and_undoes() {
    let daemon = Daemon::with_services("");
    daemon.write("test/chromium.py", include_str!("chromium.py"));
    daemon.write("test/browse.py", include_str!("browse.py"));
    daemon.ok("python3 ~/test/browse.py");
}

fn scene(daemon: &Daemon, name: &str) {
    daemon.write("test/chromium.py", include_str!("chromium.py"));
    daemon.write("test/scenes.py", include_str!("scenes.py"));
    daemon.ok(&format!("python3 ~/test/scenes.py {name}"));
}

/// A test for each of these functions of `scenes.py`.
macro_rules! scenes {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            scene(&Daemon::start(""), stringify!($name));
        }
    )*};
}

scenes! {
    many_files odd_name changed_after_the_preview undo_while_running_and_back
    steps_and_long_patches code_is_not_masked answers_go_where_they_are_meant messages_are_true
    updates_keep_the_users_place the_timeline_keeps_its_place searching
    the_daemon_hangs_and_the_browser_restarts crowded_and_narrow forks saved_answers
}

#[test]
fn ending_and_revoking() {
    scene(&Daemon::with_services(""), "ending_and_revoking");
}
