//! Plays input to the gate on a clock of our own.

use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::Gate;
use crate::question::{Choice, example};
use crate::screen::tests::seeded;
use crate::{Answer, Question};

const ALLOW: Choice = Choice::Answer(Answer::Allow);
const DENY: Choice = Choice::Answer(Answer::Deny);

/// Input that holds an offered letter, or its code, and is not a press of that key.
const NOT_KEYS: &[&[u8]] = &[
    b"\x1b[200~a\x1b[201~",
    b"\x1b[200~\x1b\x1b[201a\x1b\x1b[201~",
    b"\x1b[M aa",
    b"\x1b[M \xc2\xa0a",
    b"\x1b[<0;97;1m",
    b"\x1b[8;24;80t",
    b"\x1b[?97u",
    b"\x1b]la\x1b\\",
    b"\x1b]11;rgb:a/a/a\x07",
    b"\x1bP1$r\x07a\x1b\\",
    b"\x1b_Ga\x1b\\",
    b"\x9b4;1;1t",
    b"\xc2\x9b4;1;1t",
    b"\x1ba",
    b"\x1bOt",
    b"\x1b[a",
    b"\x1b[97;3u",
    b"\x1b[97:65;2u",
    b"\x1b[97;1:2u",
    b"\x1b[97;1:3u",
    b"\x1b[27;5;97~",
];

struct Desk {
    gate: Gate,
    question: Option<Question>,
    now: Instant,
    choices: Vec<Choice>,
}

impl Desk {
    /// A question has just appeared.
    fn new() -> Self {
        let mut question = example("key");
        question.choices.extend([Answer::Mask, Answer::Terminate].map(|a| (a, String::new())));
        let mut gate = Gate::default();
        let now = Instant::now();
        gate.guard.visible(now);
        Self { gate, question: Some(question), now, choices: Vec::new() }
    }

    fn wait(mut self, millis: u64) -> Self {
        self.now += Duration::from_millis(millis);
        self.gate.feed(&[], self.question.as_ref(), self.now);
        self.choices.extend(self.gate.take_choice(self.now));
        self
    }

    fn send(mut self, bytes: &[u8]) -> Self {
        self.gate.feed(bytes, self.question.as_ref(), self.now);
        self
    }

    fn close(mut self) -> Self {
        self.question = None;
        self.gate.guard.gone();
        self.wait(0)
    }

    /// The choices made, and all that the agent got in the end.
    fn outcome(self) -> (Vec<Choice>, Vec<u8>) {
        let end = self.wait(5000).close().wait(5000);
        (end.choices, end.gate.passed)
    }
}

fn ready() -> Desk {
    Desk::new().wait(1000)
}

#[test]
fn a_lone_key_answers_in_every_encoding_and_is_kept_from_the_agent() {
    for key in ["a", "\x1b[97u", "\x1b[97;129:1;97u\x1b[97;129:3u", "\x1b[27;1;97~"] {
        assert_eq!(ready().send(key.as_bytes()).outcome(), (vec![ALLOW], vec![]), "{key:?}");
    }
}

#[test]
fn a_late_release_of_the_answering_key_is_kept_back_once() {
    let answered = ready().send(b"\x1b[97u").wait(500).close();
    let desk = answered.send(b"\x1b[97;1:2u\x1b[97;").send(b"1:3u").send(b"\x1b[97u\x1b[97;1:3u");
    assert_eq!(desk.outcome(), (vec![ALLOW], b"\x1b[97u\x1b[97;1:3u".to_vec()));
}

#[test]
fn a_key_that_is_not_alone_is_typing() {
    let typing = |text: &str| (vec![], text.as_bytes().to_vec());
    assert_eq!(Desk::new().wait(300).send(b"a").outcome(), typing("a"));
    assert_eq!(ready().send(b"x").wait(300).send(b"a").outcome(), typing("xa"));
    assert_eq!(ready().send(b"a").wait(300).send(b"d").outcome(), typing("ad"));
    assert_eq!(ready().send(b"a\x1b[1;").wait(500).send(b"5C").outcome(), typing("a\x1b[1;5C"));
    assert_eq!(ready().send(b"l").outcome(), typing("l"));
}

#[test]
fn earlier_typing_reaches_the_agent_after_the_answer_and_replies_at_once() {
    let desk = ready().send(b"fix \x1b[5;1Rit").wait(1000).send(b"d\x1b[I\x1b[<35;1;1M");
    assert_eq!(desk.gate.passed, b"\x1b[5;1R\x1b[I");
    assert_eq!(desk.outcome(), (vec![DENY], b"\x1b[5;1R\x1b[Ifix it\x1b[<35;1;1M".to_vec()));
}

#[test]
fn nothing_but_a_key_answers_wherever_it_is_split() {
    for input in NOT_KEYS {
        for (cut, delay) in (0..input.len()).flat_map(|cut| [(cut, 0), (cut, 700)]) {
            // After a long silence, Escape and then a letter are two keys.
            let delay = if *input == b"\x1ba" { delay.min(90) } else { delay };
            let desk = ready().send(&input[..cut]).wait(delay).send(&input[cut..]);
            assert_eq!(desk.outcome(), (vec![], input.to_vec()), "{input:?} cut at {cut}");
        }
    }
}

#[test]
fn a_paste_that_began_before_the_question_is_still_a_paste() {
    let mut desk = Desk::new().close().send(b"\x1b[200~");
    desk.question = Some(example("key"));
    desk.gate.guard.visible(desk.now);
    let desk = desk.wait(1000).send(b"a").wait(1000).send(b"\x03\x1b[201~");
    assert_eq!(desk.outcome(), (vec![], b"\x1b[200~a\x03\x1b[201~".to_vec()));
}

#[test]
fn an_agent_without_bracketed_paste_gets_no_brackets() {
    let mut desk = ready();
    desk.gate.unwrap_pastes = true;
    assert_eq!(desk.send(b"\x1b[200~a\x1b[201~").outcome(), (vec![], b"a".to_vec()));
}

#[test]
fn a_changed_question_can_be_refused_but_not_granted_at_once() {
    for (key, expected) in [(b"a", vec![]), (b"d", vec![DENY])] {
        let mut desk = ready().send(key);
        desk.gate.guard.changed();
        desk.gate.guard.visible(desk.now);
        assert_eq!(desk.outcome(), (expected, vec![]));
    }
}

#[test]
fn a_key_pressed_as_the_question_goes_is_kept_back_unless_a_word_follows() {
    assert_eq!(ready().send(b"a").close().outcome(), (vec![], vec![]));
    assert_eq!(ready().send(b"a").close().send(b"nd").outcome(), (vec![], b"and".to_vec()));
}

#[test]
fn ctrl_c_interrupts_in_every_encoding_and_then_passes() {
    for key in ["\x03", "\x1b[99;5u", "\x1b[27;5;99~", "\x1b]\x03"] {
        let mut desk = Desk::new().send(b"x").send(key.as_bytes());
        assert!(desk.gate.take_interrupt());
        assert_eq!(desk.gate.passed, format!("x{key}").as_bytes());
    }
}

#[test]
fn alt_with_a_bracket_does_not_block_the_answer() {
    for key in [b"\x1b]", b"\x1b[", b"\x1bP", b"\x1bO"] {
        let desk = ready().send(key).wait(1000).wait(1000).send(b"a");
        assert_eq!(desk.outcome(), (vec![ALLOW], key.to_vec()));
    }
}

fn chunks() -> impl Strategy<Value = Vec<(Vec<u8>, u64)>> {
    let tricky = prop::sample::select(b"\x1b\x1b[[]M~201;u\\a\x9b\xc2\x07".to_vec());
    let chunk = prop::collection::vec(prop_oneof![4 => tricky, 1 => any::<u8>()], 1..12);
    prop::collection::vec((chunk, 0..1500u64), 1..12)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn without_a_question_every_byte_passes_at_once(chunks in chunks()) {
        let mut desk = Desk::new().close();
let mut sent = Vec::new();
        for (chunk, delay) in chunks {
            desk = desk.wait(delay).send(&chunk);
            sent.extend(chunk);
            assert_eq!(desk.gate.passed, sent);
        }
    }

    #[test]
    fn at_a_question_only_answers_go_missing(chunks in chunks()) {
        let sent: usize = chunks.iter().map(|(chunk, _)| chunk.len()).sum();
        let desk = chunks.iter().fold(ready(), |desk, (chunk, delay)| desk.wait(*delay).send(chunk));
        let (choices, passed) = desk.outcome();
        assert_eq!(passed.len() + choices.len(), sent);
    }
}
