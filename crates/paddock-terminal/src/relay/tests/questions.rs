//! Before, during and after a question.

use std::sync::mpsc::TryRecvError;
use std::thread;

use super::*;
use crate::screen::tests::state;

/// Runs an agent that writes `before` and, during a question if `asked`, `after`.
fn final_state(before: &[u8], after: &[u8], resize: Option<Size>, asked: bool) -> String {
    let mut window = Window::new();
    window.terminal.process("history\r\n".repeat(30).as_bytes());
    let (relay, mut agent) = window.start_raw();
    // One write, so that the relay has all of it once the marker shows.
    agent.write_all(before).unwrap();
    window.until_it_shows("ready");
    if asked {
        ask(&relay, "key");
        window.until_it_shows("Press one key");
    }
    if let Some(size) = resize {
        window.resize(size);
        relay.resize();
        window.until(|_| usize::from(termios::tcgetwinsize(&agent).unwrap().ws_col) == size.cols);
    }
    agent.write_all(after).unwrap();
    relay.withdraw("key");
    window.until_it_shows("done");
    state(&window.terminal)
}

#[test]
fn a_question_leaves_no_trace() {
    let cases: [(&[u8], &[u8]); 5] = [
        (b"\x1b[1;32mready\r\n> ", b"more\r\n\r\n\r\ndone"),
        (b"\x1b[?1049h\x1b[?1002;1006;2004h\x1b[2;9r\x1b[9H\x1b[44mready\x1b[K", b"\r\n\r\ndone"),
        (b"ready \x1b[38;5", b";200mdone"),
        (b"ready \xe2\x82", b"\xac done"),
        (b"\x1b[?1049hready \x1b]0;never en", b"ding\x07done"),
    ];
    for (before, after) in cases {
        for resize in [None, Some(Size { rows: 30, cols: 60 })] {
            let [with, without] = [true, false].map(|ask| final_state(before, after, resize, ask));
            assert_eq!(with, without, "{} {resize:?}", before.escape_ascii());
        }
    }
}

#[test]
fn the_agent_carries_on_but_cannot_draw_over_the_question() {
    let mut window = Window::new();
    let (relay, mut agent) = window.start_raw();
    let question = ask(&relay, "key");
    window.until_it_shows("key.pem");
    agent.write_all(&b"\x1b[Hforged a".repeat(30_000)).unwrap();
    agent.write_all(b" done").unwrap();
    window.until(Window::is_armed);
    assert!(window.text().contains("key.pem") && !window.text().contains("forged"));
    window.answer(b"d");
    window.until_it_shows("forged a done");
    assert_eq!(answer_to(&question), Some(Answer::Deny));
}

#[test]
fn a_flood_inside_an_endless_string_does_not_keep_the_question_away() {
    let mut window = Window::new();
    let (relay, mut agent) = window.start_raw();
    agent.write_all(b"ready\x1b[?2026h\x1bP").unwrap();
    window.until_it_shows("ready");
    let flood = thread::spawn(move || {
        while agent.write_all(&[b'x'; 100]).is_ok() {
            thread::sleep(Duration::from_millis(1));
        }
    });
    ask(&relay, "key");
    window.until_it_shows("key.pem");
    drop(window);
    flood.join().unwrap();
}

#[test]
fn replies_pass_at_once_and_typing_afterwards_without_the_answer() {
    let mut window = Window::new();
    let (relay, agent) = window.start_raw();
    let question = ask(&relay, "key");
    window.until(Window::is_armed);
    window.send(b"add \x1b[200~a\x1b[201~\x1a\x1b[?62c");
    expect(&agent, b"\x1b[?62c");
    window.until_it_shows("Your typing is kept");
    assert_eq!(question.try_recv(), Err(TryRecvError::Empty));
    window.answer(b"\x1b[97u");
    assert_eq!(answer_to(&question), Some(Answer::Allow));
    window.send(b"\x1b[97;1:3u!");
    expect(&agent, b"add a\x1a!");
}

#[test]
fn questions_queue_and_one_id_is_one_question() {
    let mut window = Window::new();
    let (relay, _agent) = window.start_raw();
    let [first, again, second, third] = ["one", "one", "two", "three"].map(|id| ask(&relay, id));
    window.until_it_shows("2 more waiting");
    relay.withdraw("two");
    window.until_it_shows("1 more waiting");
    window.answer(b"i");
    window.until_it_shows("secrets.keys");
    thread::sleep(Duration::from_secs(1));
    window.answer(b"a");
    assert_eq!([answer_to(&first), answer_to(&again)], [Some(Answer::Allow); 2]);
    assert_eq!(second.try_recv(), Err(TryRecvError::Disconnected));
    window.until_it_shows("three.pem");
    relay.finish();
    assert_eq!(answer_to(&third), None);
    window.until(|window| window.text().is_empty());
}

#[test]
fn ctrl_c_denies_and_then_reaches_the_agent() {
    let mut window = Window::new();
    let (relay, agent) = window.start_raw();
    let question = ask(&relay, "key");
    window.answer(b"\x03");
    expect(&agent, b"\x03");
    assert_eq!(question.try_recv(), Ok(Some(Answer::Deny)));
}

#[test]
fn suspending_hands_the_terminal_back_and_the_question_returns() {
    let mut window = Window::new();
    let modes = window.modes();
    let (relay, _agent) = window.start_raw();
    let question = ask(&relay, "key");
    window.until_it_shows("key.pem");
    relay.suspend();
    window.refresh();
    assert_eq!((window.modes(), window.text()), (modes, String::new()));
    window.send(b"fg\r");
    expect(&window.tty, b"fg\n");
    relay.resume();
    window.answer(b"a");
    assert_eq!(answer_to(&question), Some(Answer::Allow));
}

#[test]
fn a_closed_terminal_answers_none_and_hangs_up() {
    let mut window = Window::new();
    let (relay, agent) = window.start_raw();
    let question = ask(&relay, "key");
    window.until_it_shows("key.pem");
    drop(window);
    assert_eq!(answer_to(&question), None);
    assert_eq!(read_within(&agent, FOREVER), Some(Vec::new()));
    assert_eq!((relay.is_open(), answer_to(&ask(&relay, "late"))), (false, None));
}

#[test]
fn in_a_pipeline_a_question_works_and_loses_nobodys_output() {
    let mut window = Window::new();
    let modes = window.modes();
    let (relay, _agent) = window.start(PIPED);
    let question = ask(&relay, "key");
    window.until_it_shows("Press one key");
    rustix::io::write(&window.tty, b"from tee\n").unwrap();
    // The keys do not light up here, so press again until the pause has been long enough.
    let answer = (0..30).find_map(|_| {
        window.send(b"a");
        question.recv_timeout(Duration::from_secs(2)).ok()
    });
    assert_eq!(answer, Some(Some(Answer::Allow)));
    window.until(|window| window.modes() == modes && window.text().contains("closed"));
    assert!(window.text().contains("from tee"));
}

#[test]
fn the_review_screen_answers_and_restores_the_terminal() {
    let mut window = Window::new();
    let modes = window.modes();
    let tty = Tty::new(window.tty.try_clone().unwrap());
    let review = thread::spawn(|| {
        let answers = std::cell::RefCell::new(Vec::new());
        let list = || Ok(answers.borrow().is_empty().then(|| example("key")).into_iter().collect());
        crate::review::review_on(tty, list, |id, answer, _| {
            answers.borrow_mut().push((id.to_owned(), answer));
            Ok(())
        })
        .map(|()| answers.take())
    });
    window.answer(b"a");
    window.until_it_shows("Nothing is waiting");
    window.send(b"q");
    assert_eq!(review.join().unwrap().unwrap(), [("key".to_owned(), Answer::Allow)]);
    window.refresh();
    assert_eq!((window.modes(), window.text()), (modes, String::new()));
}
