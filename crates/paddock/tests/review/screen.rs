//! The agent's terminal behaves as the user's own, with or without a question.

use crate::support::*;
use crate::terminal::Terminal;

/// The alternate screen, a scroll region, mouse reports and the kitty keyboard protocol.
const FULL_SCREEN: &str = r"stty raw -echo
printf '\e[?1049h\e[?1000;1006h\e[>1u\e[3;9r\e[2;5H\e[1;32mtitle 界\e[0;44m\e[9;1HREADY'";

#[test]
fn a_full_screen_program_sends_and_gets_the_same_bytes() {
    let world = with_notes();
    let typed = b"\x1b[<0;5;7M\x1b[97;5u\x1b[200~paste\x1b[201~\x03\x1a\r\n\xff";
    world.write("ws/typed", typed);
    world.write("ws/program", format!("{FULL_SCREEN}\nhead -c {}; printf '\\e[<u'", typed.len()));
    let record = |start| {
        world.ok(&format!("python3 $FIXTURES/record_terminal.py typed {start} bash program"))
    };
    let outside = record("");
    assert!(outside.contains("031a0d0aff"), "{outside}");
    assert_eq!(record("paddock exec --"), outside);
}

#[test]
fn after_a_question_the_screen_is_as_it_was() {
    let world = with_notes();
    for start in [FULL_SCREEN, r"stty -echo; seq 99; printf '\e[31mREADY'"] {
        let terminal =
            Terminal::exec(&world, "", &format!("{start}\nread -n1; cat ~/notes/a >seen; read"));
        terminal.shows("READY");
        let before = terminal.state();
        terminal.keys("x");
        terminal.answer('a');
        world.until("grep -q note seen && rm seen");
        terminal.wait(&before, || (terminal.state() == before).then_some(()));
    }
}

#[test]
fn vim_is_suspended_resumed_and_resized() {
    let world = with_notes();
    let terminal = Terminal::open(&world);
    let note_size = "au VimResized * call writefile([&columns, &lines], '/tmp/size')";
    terminal.enter(&format!("paddock exec -- vim -u NONE -c \"{note_size}\" file"));
    terminal.shows("[New");
    terminal.keys("i hello Escape");
    terminal.shows("hello");
    terminal.keys("C-z");
    terminal.shows("Stopped");
    terminal.enter("echo $((6 * 7)); fg");
    terminal.shows("hello");
    terminal.tmux("resize-window -x 77 -y 21");
    world.until("xargs < /tmp/size | grep -x '77 21'");
    terminal.enter(":wq");
    assert!(terminal.shows("1 file changed").contains("\n42\n"));
    assert_eq!(world.read("ws/file").as_deref(), Some("hello\n"));
    assert_eq!(world.objections(), [""; 0]);
}

#[test]
fn ctrl_c_ends_the_command_and_nothing_survives() {
    let world = with_notes();
    let terminal = Terminal::open(&world);
    terminal.enter("paddock exec -- bash -c 'sleep 99 & wait'");
    world.until("pgrep -x sleep");
    terminal.keys("C-c");
    world.until("! pgrep -x paddock");
    terminal.enter("echo status=$?");
    terminal.shows("status=130");
    assert_eq!(world.run("pgrep -x sleep").status, 1);
}

#[test]
fn a_question_survives_a_resize_and_ctrl_c_denies_it() {
    let world = with_notes();
    let terminal = Terminal::exec(&world, "", "trap 'stty size' EXIT; cat ~/notes/a");
    terminal.armed();
    terminal.tmux("resize-window -x 60 -y 20");
    terminal.wait("a narrower frame", || {
        terminal
            .screen()
            .lines()
            .find(|line| line.ends_with('╮') && line.chars().count() == 60)
            .map(drop)
    });
    terminal.keys("C-c");
    assert!(!terminal.shows("20 60").contains("note-a"));
    world.until("! pgrep -x paddock");
    assert!(!endings(&world).contains(&"approved".into()));
}

#[test]
fn a_background_job_asks_once_it_is_in_the_foreground() {
    let world = with_notes();
    let terminal = Terminal::open(&world);
    terminal.enter("paddock exec -- cat ~/notes/a &");
    question(&world, "notes/a");
    terminal.enter("echo $((6 * 7))");
    assert!(!terminal.shows("42").contains("wants to"));
    terminal.enter("fg");
    terminal.answer('a');
    terminal.shows("note-a");
}

#[test]
fn pipes_stay_pipes_and_the_terminal_still_asks() {
    let world = with_notes();
    let script = "echo in | paddock exec -- sh -c 'test -p /dev/stdin -a -p /dev/stdout && cat - ~/notes/a' | cat >out";
    let terminal = Terminal::run(&world, script);

    terminal.shows("wants to");
    terminal.press_when_still("a");
    terminal.shows("status=0");
    assert_eq!(world.read("ws/out").as_deref(), Some("in\nnote-a\n"));
}
