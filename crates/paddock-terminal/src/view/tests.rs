use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::text::{escape, fit};
use super::{Line, Panel, Style};
use crate::input::Guard;
use crate::question::example;
use crate::screen::tests::seeded;
use crate::tty::Size;
use crate::{Answer, Question};

fn rows(question: &Question, details: bool, size: Size) -> Vec<String> {
    let panel = Panel::new(question, &Guard::default(), Instant::now());
    let panel =
        Panel { details, more_waiting: 2, time_left: Some(Duration::from_secs(95)), ..panel };
    let lines = panel.lines(size);
    assert!(lines.len() <= size.rows && lines.iter().all(|line| line.width() <= size.cols));
    lines.into_iter().map(|line| line.0.into_iter().map(|(_, text)| text).collect()).collect()
}

#[test]
fn a_roomy_window_shows_everything() {
    let expected = [
        "╭─ Paddock  high ───────────────────────── 2 more waiting ─╮",
        "│ cat ← bash ← claude wants to                             │",
        "│ read /home/ada/projects/shop/deploy/key.pem              │",
        "│                                                          │",
        "│ ! It is a private key                                    │",
        "│                                                          │",
        "│ rule secrets.keys                                        │",
        "│                                                          │",
        "│ [a] Allow    this file, for this session                 │",
        "│ [d] Deny                                                 │",
        "│ [i] Details                                              │",
        "╰─ Press one key, without Enter ─────────────── 1:35 left ─╯",
    ];
    assert_eq!(rows(&example("key"), true, Size { rows: 24, cols: 60 }), expected);
}

#[test]
fn the_smallest_window_shows_who_what_why_and_the_keys() {
    let expected = [
        " Paddock  high ─ +2 ",
        "cat ← bash ← claude:",
        "read /home/ada/",
        "…shop/deploy/key.pem",
        "! It is a private …",
        "[a/d/i]",
    ];
    assert_eq!(rows(&example("key"), false, Size { rows: 6, cols: 20 }), expected);
}

#[test]
fn what_cannot_be_seen_is_spelled_out() {
    assert_eq!(escape("a\x1b[8m\n\x7f\u{9b}"), r"a\u{1b}[8m\n\u{7f}\u{9b}");
    for c in "\u{202e}\u{2066}\u{200b}\u{feff}\u{a0}\u{2028}\u{3164}\u{e0041}\u{fe0f}\u{ad}".chars()
    {
        assert_eq!(escape(&c.to_string()), c.escape_unicode().to_string());
    }
    assert_eq!(escape("café 漢字 'x' \\"), "café 漢字 'x' \\");
}

#[test]
fn padding_cannot_push_the_end_out_of_sight() {
    let text = escape(&format!("read README{}/../.ssh/id_rsa", " ".repeat(100_000)));
    for rows in 1..5 {
        let lines = fit(&text, 30, rows);
        assert!(lines[0].starts_with("read") && lines[rows - 1].ends_with(".ssh/id_rsa"));
    }
}

#[test]
fn without_colour_only_attributes_remain() {
    let line = Line::new(Style::Danger, "!").and(Style::Key, "a");
    assert_eq!(line.encode(true), "\x1b[0;31m!\x1b[0;1;36ma\x1b[0m");
    assert_eq!(line.encode(false), "\x1b[0m!\x1b[0;1ma\x1b[0m");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_question_fits_any_window_and_holds_no_control(
        text in prop::collection::vec("[a-c /漢\x1b\n\u{202e}]{0,150}", 7),
        (height, cols) in (1..40usize, 1..130usize),
        (offered, details) in (0..8usize, any::<bool>()),
    ) {
        use Answer::*;
        let answers = [Allow, Remember, Widen, Mask, AnyPublicHost, Deny, Terminate];
        let question = Question {
            priority: text[0].clone(),
            who: text[1].clone(),
            wants: text[2].clone() + "Z",
            why: vec![text[3].clone(); offered],
            details: vec![(text[4].clone(), text[5].clone())],
            choices: answers[..offered].iter().map(|&answer| (answer, text[6].clone())).collect(),
            ..Question::default()
        };
        let shown = rows(&question, details, Size { rows: height, cols }).concat();
        assert!(!shown.contains(['\x1b', '\n', '\u{202e}']));
        assert!(height < 6 || cols < 20 || shown.contains('Z'));
    }
}
