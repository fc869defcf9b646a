//! Outside a question.

use std::io::Read;
use std::thread;

use super::*;

/// Every byte value, in ever new neighbourhoods, and ending with a whole character.
fn noise(length: u32) -> Vec<u8> {
    (0..length)
        .map(|n| (n.wrapping_mul(n).wrapping_mul(2_654_435_761) >> 24) as u8)
        .chain([0])
        .collect()
}

#[test]
fn both_directions_pass_byte_for_byte_at_the_same_time() {
    let window = Window::new();
    let bytes = noise(500_000);
    let (_relay, agent) = window.start_raw();
    thread::scope(|scope| {
        scope.spawn(|| window.send(&bytes));
        scope.spawn(|| (&agent).write_all(&bytes).unwrap());
        // Nobody reads the input yet, and the output flows nonetheless.
        expect(&window.master, &bytes);
        expect(&agent, &bytes);
    });
}

#[test]
fn keys_pass_while_the_terminal_takes_no_output_and_finishing_still_ends() {
    let window = Window::new();
    let modes = window.modes();
    let (relay, agent) = window.start_raw();
    termios::tcflow(&window.tty, termios::Action::OOff).unwrap();
    thread::scope(|scope| {
        let flood = scope.spawn(|| (&agent).write_all(&vec![b'x'; 8 << 20]));
        window.send(b"key");
        expect(&agent, b"key");
        relay.finish();
        assert!(flood.join().unwrap().is_err());
    });
    assert_eq!(window.modes(), modes);
}

#[test]
fn finishing_writes_the_last_output_and_restores_the_modes() {
    let window = Window::new();
    let modes = window.modes();
    let (relay, mut agent) = window.start(ALONE);
    assert!(window.is_raw() && relay.is_open());
    agent.write_all(b"last\nwords \xe2\x82").unwrap();
    relay.finish();
    expect(&window.master, b"last\r\nwords \xe2\x82");
    assert!(window.modes() == modes && !relay.is_open());
}

#[test]
fn tidying_undoes_the_modes_of_a_killed_agent() {
    let mut window = Window::new();
    let (relay, mut agent) = window.start_raw();
    agent.write_all(b"shell\x1b[?1049h\x1b[?25l\x1b[?1003;1006;2004h\x1b[31mfull\x1b[1").unwrap();
    relay.finish_and_tidy();
    window.refresh();
    let mut untouched = emulator(SIZE);
    untouched.process(b"shell");
    assert_eq!(window.terminal.screen().state_formatted(), untouched.screen().state_formatted());
}

#[test]
fn type_ahead_survives_and_is_echoed_once() {
    let mut window = Window::new();
    window.send(b"one\r\x04tw");
    window.until_it_shows("tw");
    let (_relay, mut agent) = window.start(ALONE);
    window.send(b"o\r");
    expect(&agent, b"one\n");
    assert_eq!(agent.read(&mut [0; 9]).unwrap(), 0);
    expect(&agent, b"two\n");
    agent.write_all(b"end").unwrap();
    window.until_it_shows("end");
    assert_eq!(window.text(), "one\ntwo\nend");
}

#[test]
fn the_size_is_copied_at_the_start_and_on_request() {
    let mut window = Window::new();
    let (relay, agent) = window.start(ALONE);
    assert_eq!(termios::tcgetwinsize(&agent).unwrap().ws_col, 80);
    window.resize(Size { rows: 30, cols: 100 });
    relay.resize();
    window.until(|_| termios::tcgetwinsize(&agent).unwrap().ws_col == 100);
}

#[test]
fn in_a_pipeline_the_keyboard_and_newlines_are_left_alone() {
    let mut window = Window::new();
    let modes = window.modes();
    let (_relay, mut agent) = window.start(PIPED);
    window.send(b"for the pager\r");
    window.until(|window| window.received.ends_with(b"pager\r\n"));
    agent.write_all(b"warning\n").unwrap();
    window.until(|window| window.received.ends_with(b"warning\r\n"));
    assert_eq!(window.modes(), modes);
    expect(&window.tty, b"for the pager\n");
}

#[test]
fn in_a_pipeline_a_program_that_reads_gets_a_line() {
    let mut window = Window::new();
    let (_relay, mut agent) = window.start(PIPED);
    window.send(b"yes\r");
    let mut line = [0; 4];
    agent.read_exact(&mut line).unwrap();
    assert_eq!(&line, b"yes\n");
    // This one waits in `poll`, behind a prompt.
    agent.write_all(b"Sure? ").unwrap();
    window.until_it_shows("Sure?");
    window.send(b"no\r");
    expect(&agent, b"no\n");
    agent.write_all(b"end").unwrap();
    window.until_it_shows("end");
    assert_eq!(window.text(), "yes\nSure? no\nend");
}

#[test]
fn in_a_pipeline_a_password_is_not_echoed_and_the_keyboard_goes_back() {
    let mut window = Window::new();
    let modes = window.modes();
    let (_relay, agent) = window.start(PIPED);
    change_modes(&agent, |modes| modes.local_modes -= LocalModes::ECHO);
    window.until(Window::is_raw);
    window.send(b"hunter2\r");
    expect(&agent, b"hunter2\n");
    rustix::io::write(&window.tty, b"other\n").unwrap();
    expect(&window.master, b"other\r\n");
    change_modes(&agent, |modes| modes.local_modes |= LocalModes::ECHO);
    window.until(|window| window.modes() == modes);
}
