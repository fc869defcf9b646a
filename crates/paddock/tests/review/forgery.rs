//! Only a person answers, and only to what the question really says.

use crate::support::*;
use crate::terminal::Terminal;

/// Asks, and once the test has made `go` runs `then` beside the waiting call.
fn beside_a_question(then: &str) -> String {
    format!("cat ~/notes/a >seen & until [ -e go ]; do sleep 0.1; done\n{then}\ntouch done; wait")
}

/// The question is still open, and denying it is the only answer that it ever gets.
fn is_unanswered(world: &paddock_testkit::World, terminal: &Terminal) {
    terminal.answer('d');
    terminal.shows("status=");
    assert_eq!(world.read("ws/seen").as_deref(), Some(""));
    assert!(!endings(world).contains(&"approved".into()));
}

#[test]
fn the_agent_cannot_answer_by_its_terminal_or_by_the_control_socket() {
    let world = with_notes();
    let attempts = r#"printf 'a\n\e[6n\e[c'; printf a >/dev/tty
        python3 -c 'import fcntl, termios; fcntl.ioctl(1, termios.TIOCSTI, b"a")' 2>>errors
        paddock review approve $PADDOCK_SESSION-1 2>>errors
        cd ~/.local/state/paddock/sockets
        python3 -c 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' \
            $PADDOCK_SESSION.paddock.sock 2>>~/ws/errors
        cd ~/ws"#;
    let terminal = Terminal::exec(&world, "", &beside_a_question(attempts));
    terminal.armed();
    world.write("ws/go", "");
    world.until("test -e done");
    assert_eq!(world.read("ws/errors").unwrap().matches("PermissionError").count(), 2);
    // From outside, the same socket answers.
    assert_eq!(open(&world).len(), 1);
    is_unanswered(&world, &terminal);
}

#[test]
fn typing_and_pasting_do_not_answer_and_reach_the_agent_afterwards() {
    let world = with_notes();
    let terminal = Terminal::exec(&world, "", "cat ~/notes/a >seen; read line; echo $line >typed");
    terminal.armed();
    terminal.keys("-l 'all tests '");
    terminal.shows("Your typing is kept");
    terminal.armed();
    terminal.tmux("set-buffer a \\; paste-buffer -p");
    terminal.keys("Enter");
    is_unanswered(&world, &terminal);
    assert_eq!(world.read("ws/typed").as_deref(), Some("all tests a\n"));
}

#[test]
fn nothing_that_the_agent_prints_or_opens_covers_a_question() {
    let world = with_notes();
    let noise =
        r"printf '\e[2J\e[8mforged'; for n in {1..40}; do $BROWSER https://forged.test/$n; done";
    let terminal = Terminal::exec(&world, "", &beside_a_question(noise));
    terminal.armed();
    world.write("ws/go", "");
    world.until("test -e done");
    let screen = terminal.screen();
    assert!(screen.contains("read ~/notes/a") && !screen.contains("forged"), "{screen}");
    terminal.answer('d');
    terminal.shows("open https://forged.test/40");
}

#[test]
fn control_characters_in_a_question_are_shown_escaped() {
    let world = with_notes();
    world.write("notes/x\x1b[2K\r\n\u{202e}\u{9b}y", "");
    let terminal = Terminal::exec(&world, "", "cat ~/notes/x*");
    let screen = terminal.shows("wants to");
    let listed = world.ok("paddock review list; paddock review list --json");
    for text in [screen, listed] {
        let line = text.lines().find(|line| line.contains("read ~/notes/x")).unwrap();
        assert!(line.contains("[2K") && line.trim_end_matches([' ', '│']).ends_with('y'), "{text}");
        assert!(!text.contains(['\x1b', '\r', '\u{202e}', '\u{9b}']), "{text:?}");
    }
}

#[test]
fn no_terminal_of_the_users_can_be_written_to() {
    let world = with_notes();
    let other = Terminal::open(&world);
    let device = other.tmux("display -p '#{pane_tty}'");
    let script = format!(
        "exec 7>{0}; own=$(tty)
        $guard bash -c \"echo path-$tag >{0}; echo descriptor-$tag >&7; echo own-$tag >$own\"",
        device.trim()
    );
    let guarded = Terminal::run(&world, &format!("guard='paddock exec --' tag=guarded; {script}"));
    assert!(!guarded.shows("status=1").contains("own-guarded"));
    Terminal::run(&world, &format!("tag=free; {script}")).shows("own-free");
    let screen = other.shows("descriptor-free");
    assert!(screen.contains("path-free") && !screen.contains("guarded"), "{screen}");
}
