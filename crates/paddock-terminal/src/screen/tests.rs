//! Compares, in an independent emulator, a terminal that showed a question with one that did not.

use std::num::NonZeroU16;
use std::time::Instant;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::{Canvas, Screen};
use crate::input::Guard;
use crate::question::example;
use crate::tty::Size;
use crate::view::{Overlay, Panel};

const SIZE: Size = Size { rows: 12, cols: 40 };

pub fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

pub fn dimension(n: usize) -> NonZeroU16 {
    NonZeroU16::new(n as u16).unwrap()
}

pub fn emulator(size: Size) -> vt100::Parser {
    vt100::Parser::new(dimension(size.rows), dimension(size.cols), 1000)
}

/// Cells, cursor, attributes, input modes and the length of the scrollback.
pub fn state(terminal: &vt100::Parser) -> String {
    let screen = terminal.screen();
    let (rows, cols) = screen.size();
    let mut state = String::new();
    for (row, col) in (0..rows.get()).flat_map(|row| (0..cols.get()).map(move |col| (row, col))) {
        let cell = screen.cell(row, col).unwrap();
        // Emulators differ in what an erased cell keeps besides its background.
        let ink = (cell.fgcolor(), cell.bold(), cell.italic(), cell.underline(), cell.inverse());
        if !cell.contents().trim().is_empty() {
            state += &format!("{row},{col} {} {ink:?}\n", cell.contents());
        }
        if cell.bgcolor() != vt100::Color::Default && !cell.is_wide_continuation() {
            state += &format!("{row},{col} on {:?}\n", cell.bgcolor());
        }
    }
    let cursor = (screen.cursor_position(), screen.hide_cursor(), screen.attributes_formatted());
    let modes = (screen.alternate_screen(), screen.input_mode_formatted());
    state + &format!("{cursor:?} {modes:?} {}", screen.scrollback_len())
}

fn screen_after(output: &str) -> Screen {
    let mut screen = Screen::new(SIZE);
    screen.feed(output.as_bytes());
    screen
}

fn brought_back(output: &str) -> String {
    String::from_utf8(screen_after(output).bring_back(Canvas::Whole)).unwrap()
}

fn assert_no_trace(before: &str, after: &str) {
    let mut with = emulator(SIZE);
    let mut without = emulator(SIZE);
    let screen = screen_after(before);
    let question = example("key");
    let mut out = before.into();
    let mut overlay = Overlay::open(&screen, false, &mut out);
    overlay.draw(Panel::new(&question, &Guard::default(), Instant::now()), &screen, &mut out);
    with.process(&std::mem::take(&mut out));
    assert!(with.screen().contents().contains("key.pem"), "{}", with.screen().contents());
    overlay.close(&screen, &mut out);
    with.process(&[&out, after.as_bytes()].concat());
    without.process([before, after].concat().as_bytes());
    assert_eq!(state(&with), state(&without), "{before:?} then {after:?}");
}

fn output() -> impl Strategy<Value = String> {
    let fixed = select(vec![
        "\r\n",
        "\x1b[m",
        "\x1b[1;31m",
        "\x1b[3;4;7m",
        "\x1b[38;5;99m",
        "\x1b[38;2;1;2;3m",
        "\r\x1b[K",
        "\x1b[?25l",
        "\x1b[?2004h",
        "\x1b[?1002;1006h",
        "\x1b[?1h",
        "\r\x1bM",
        "\r\t",
        "\re\u{301}",
        "\x1b[2J",
        "\x1b]0;title\x07",
        "\x1b[>1u",
        "\r\x1b[2L",
        "\r\x1b[M",
        "\x1b[2S",
        "\x1b[T",
        "\r\x1b[3@",
        "\r\x1b[2P",
        "\r\x1b[5X",
        "\r\x1b[J",
        "\r\x1b[44m\x1b[K\x1b[m",
    ]);
    let piece = prop_oneof![
        3 => "[a-zé]{1,50}",
        5 => fixed.prop_map(String::from),
        2 => (1..14, 1..44).prop_map(|(row, col)| format!("\x1b[{row};{col}H")),
    ];
    prop::collection::vec(piece, 0..30).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_question_at_any_point_leaves_no_trace(alt: bool, output in output(), cut: Index) {
        let cut = output.floor_char_boundary(cut.index(output.len() + 1));
        let start = if alt { "shell\r\n\x1b[?1049h\x1b[H" } else { "" };
        assert_no_trace(&[start, &output[..cut]].concat(), &output[cut..]);
    }

    #[test]
    fn no_output_breaks_the_copy_or_gets_a_control_into_its_text(
        steps in prop::collection::vec((hostile(), 1..9usize, 1..9usize), 1..6),
    ) {
        let mut screen = Screen::new(SIZE);
        for (output, rows, cols) in steps {
            screen.resize(Size { rows, cols });
            screen.feed(output.as_bytes());
            screen.bring_back(Canvas::Whole);
            let text = screen.text();
            assert!(text.len() == rows && !text.concat().contains(char::is_control));
        }
    }
}

fn hostile() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        "\x1b\\[([0-9]|99999)?(;[0-9])?[@-~]",
        "\x1b\\[(4|\\?(6|7|47|69|1048|1049))[hl]",
        "\x1b([78DEMcno]|\\(0|\\]8;;x\x07)",
        "[\0-\x1fq漢\u{301}\u{9b}]{1,9}",
    ];
    prop::collection::vec(piece, 0..80).prop_map(|pieces| pieces.concat())
}

#[test]
fn regions_origin_saved_cursors_and_wide_characters_survive() {
    let full_row = "x".repeat(SIZE.cols);
    for start in ["", "\x1b[?1049h"] {
        for (before, after) in [
            ("top\x1b[3;6r\x1b[6Hone", "\r\ntwo\r\nthree"),
            ("\x1b[3;6r\x1b[?6h\x1b[2;5Hone", "two\x1b[Hthree"),
            ("ab\x1b[32m\x1b7\x1b[m\r\n\r\nlonger", "!\x1b8saved"),
            ("漢字漢字\x1b[4Gx", "y"),
            (&full_row, "wrapped"),
            ("\x1b[1;3", "1mred"),
        ] {
            assert_no_trace(&[start, before].concat(), after);
        }
    }
}

#[test]
fn a_wrapped_line_is_still_one_line() {
    let line = "word ".repeat(20) + "end";
    let mut terminal = emulator(SIZE);
    terminal.process(b"\x1b[?1049h");
    terminal.process(brought_back(&format!("\x1b[?1049h{line}")).as_bytes());
    assert_eq!(terminal.screen().contents().trim_end(), line);
}

#[test]
fn what_the_emulator_does_not_know_is_restored_too() {
    let modes = brought_back("\x1b[4h\x1b[?7l\x1b[?2026h\x1b(0\x0e\x1b[8;9;4:3;58:2::1:2:3m");
    let pen = "\x1b[0;8;9;4:3;58;2;1;2;3m\x1b(0\x0e";
    assert!(modes.ends_with(&format!("{pen}\x1b[4h\x1b[?7l\x1b[?25h\x1b[?2004l\x1b[?2026h")));
    let cells = brought_back("\x1b[?1049h\x1b(0lqk\x1b(B\x1b]8;id=1;file:///a\x07link\x1b]8;;\x07");
    assert!(cells.contains("┌─┐\x1b[0m\x1b]8;id=1;file:///a\x1b\\link\x1b[0m\x1b]8;;\x1b\\"));
}

#[test]
fn skimming_a_flood_ends_in_the_same_state_as_following_it() {
    let lines = (0..100).map(|n| format!("\x1b[3{}mline {n} ✓\r\n", n % 8));
    let flood: Vec<String> = ["\x1b[?25l\x0e\u{9d}".into()].into_iter().chain(lines).collect();
    let mut followed = Screen::new(SIZE);
    flood.iter().for_each(|line| followed.feed(line.as_bytes()));
    let both_ways = |s: Screen| (s.set_aside(Canvas::Whole), s.bring_back(Canvas::Whole));
    assert_eq!(both_ways(screen_after(&flood.concat())), both_ways(followed));
}

#[test]
fn a_scroll_region_cannot_crop_a_question_in_a_pipeline() {
    let screen = screen_after("\x1b[1;2r");
    let question = example("key");
    let mut out = b"\x1b[1;2r".to_vec();
    let panel = Panel::new(&question, &Guard::default(), Instant::now());
    Overlay::open(&screen, true, &mut out).draw(panel, &screen, &mut out);
    let mut terminal = emulator(SIZE);
    terminal.process(&out);
    assert!(terminal.screen().contents().contains("key.pem"));
}

#[test]
fn side_margins_confine_scrolling() {
    let screen = screen_after("ab\r\ncd\x1b[?69h\x1b[2;40s\x1b[S");
    assert_eq!(screen.text()[..2], ["ad", "c"]);
}

#[test]
fn a_changed_palette_is_reset_for_the_question_and_an_untouched_one_is_not() {
    let resets = |output: &str| screen_after(output).set_aside(Canvas::Whole).contains("]104");
    let padded = format!("\x1b]{}10;black\x07", "0".repeat(5000));
    for change in ["\x1b]10;#000\x07", "\x1b]4;1;?;2;#000\x1b\\", "\u{9d}11;red\u{9c}", &padded] {
        assert!(resets(change), "{change:?}");
    }
    assert!(!resets("\x1b]11;?\x07\x1b]4;1;?\x07\x1b]0;title\x07ĝ"));
    assert!(brought_back("\x1b]10;#000\x07").contains("\x1b]10;#000\x1b\\"));
}

#[test]
fn redrawing_in_place_is_not_taken_for_a_flood() {
    let mut screen = Screen::new(Size { rows: 6, cols: 20 });
    screen.feed(b"title\r\n\r\nframe\r\n\r\n");
    let frames: String = (0..20).map(|n| format!("\x1b[2Aframe {n}\r\n\r\n")).collect();
    screen.feed(frames.as_bytes());
    assert_eq!(screen.text(), ["title", "", "frame 19", "", "", ""]);
}
