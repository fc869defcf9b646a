//! The screen of `paddock review`: the open questions of all sessions, and one of them in full.

use std::io;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::termios::OutputModes;

use crate::input::{Ending, Guard, Key, Motion, Note, Token, Tokenizer};
use crate::question::Choice;
use crate::tty::{Size, Tty, write_some};
use crate::view::text::{clip, elide, escape, fit, pad};
use crate::view::{Line, MIN_SIZE, Painter, Panel, Style};
use crate::{Answer, Question};

const REFRESH_INTERVAL: Duration = Duration::from_millis(250);
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h";
const LEAVE: &str = "\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l";

/// Shows what `list` returns, a few times a second, and passes each answer on with its question's
/// id and its message. Returns on `q`, Ctrl-C, a closed terminal, or the first error of either callback.
pub fn review_queue(
    list: impl FnMut() -> io::Result<Vec<Question>>,
    answer: impl FnMut(&str, Answer, &str) -> io::Result<()>,
) -> io::Result<()> {
    let tty = Tty::controlling()?.filter(Tty::is_foreground).ok_or_else(|| {
        io::Error::other("reviewing needs a terminal in the foreground; try `paddock review list`")
    })?;
    review_on(tty, list, answer)
}

pub(crate) fn review_on(
    mut tty: Tty,
    list: impl FnMut() -> io::Result<Vec<Question>>,
    answer: impl FnMut(&str, Answer, &str) -> io::Result<()>,
) -> io::Result<()> {
    tty.enter_raw(OutputModes::empty())?;
    write_all(&tty, ENTER.into())?;
    let outcome = run(&tty, list, answer);
    // A terminal that has closed needs no restoring.
    write_all(&tty, LEAVE.into()).or_trace("leaving the review screen");
    outcome
}

fn run(
    tty: &Tty,
    mut list: impl FnMut() -> io::Result<Vec<Question>>,
    mut answer: impl FnMut(&str, Answer, &str) -> io::Result<()>,
) -> io::Result<()> {
    let mut review = Review::default();
    let mut tokenizer = Tokenizer::default();
    let mut painter = Painter::new();
    while !review.quit {
        let size = tty.size();
        write_all(tty, painter.paint(size, review.lines(size, Instant::now())))?;
        let now = Instant::now();
        review.guard.visible(now);
        let patience = review
            .guard
            .deadline(now)
            .map_or(REFRESH_INTERVAL, |at| (at - now).min(REFRESH_INTERVAL));
        let patience = if review.listed { patience } else { Duration::ZERO };
        tty.wait(PollFlags::IN, patience)?;
        // The list comes first, so that a key which it has overtaken counts for nothing.
        review.update(list()?);
        let mut buffer = [0; 4096];
        let length = match rustix::io::read(tty, &mut buffer) {
            Ok(0) | Err(Errno::IO) => break,
            Err(Errno::AGAIN | Errno::INTR) => 0,
            other => other?,
        };
        let now = Instant::now();
        tokenizer.feed(&buffer[..length], now, &mut |token, bytes| match &mut review.note {
            Some(note) => note.feed(token, bytes),
            None => review.input(token, now),
        });
        if let Some((id, given)) = review.settle(size, now) {
            answer(&id, given, &review.note.take().unwrap_or_default().text)?;
            review.update(list()?);
        }
    }
    Ok(())
}

#[derive(Default)]
struct Review {
    questions: Vec<Question>,
    listed: bool,
    selected: usize,
    details: bool,
    guard: Guard,
    note: Option<Note>,
    quit: bool,
}

impl Review {
    /// The selection follows its question. If that has gone or changed, the guard starts again.
    fn update(&mut self, questions: Vec<Question>) {
        let before = self.questions.get(self.selected);
        match before.and_then(|old| Some((old, questions.iter().position(|q| q.id == old.id)?))) {
            Some((old, index)) => {
                if !old.reads_like(&questions[index]) {
                    self.guard.changed();
                }
                self.selected = index;
            }
            None => {
                self.guard.gone();
                self.note = None;
                self.selected = self.selected.min(questions.len().saturating_sub(1));
            }
        }
        (self.questions, self.listed) = (questions, true);
    }

    fn input(&mut self, token: Token, now: Instant) {
        let question = self.questions.get(self.selected);
        let choice = match token {
            Token::Reply | Token::Mouse | Token::Key(_, Motion::Release) => return,
            Token::Key(Key::Plain(key), Motion::Press) => question.and_then(|q| q.choice(key)),
            _ => None,
        };
        // Looking at the details risks nothing, so it need not wait.
        self.details ^= choice == Some(Choice::Details);
        self.guard.typed(choice.filter(|&choice| choice != Choice::Details), now);
        let last = self.questions.len().saturating_sub(1);
        match token {
            Token::Key(Key::Up | Key::Plain('k'), _) => self.selected -= self.selected.min(1),
            Token::Key(Key::Down | Key::Plain('j'), _) => {
                self.selected = last.min(self.selected + 1);
            }
            Token::Key(Key::CtrlC | Key::Plain('q'), _) => self.quit = true,
            _ => {}
        }
    }

    fn settle(&mut self, size: Size, now: Instant) -> Option<(String, Answer)> {
        let choice = match self.note.as_ref().and_then(|note| note.ending) {
            Some(Ending::Sent) => Choice::Answer(Answer::Deny),
            Some(Ending::Dropped) => {
                self.note = None;
                self.guard.typed(None, now);
                return None;
            }
            None => self.guard.settled(now).filter(|key| key.valid)?.choice,
        };
        if choice == Choice::Explain {
            self.note = Some(Note::default());
        }
        let Choice::Answer(answer) = choice else { return None };
        let question = self.questions.get(self.selected)?;
        self.guard.gone();
        (!choice.grants() || size.holds(MIN_SIZE)).then(|| (question.id.clone(), answer))
    }

    fn lines(&self, size: Size, now: Instant) -> Vec<Line> {
        let count = self.questions.len();
        let Some(question) = self.questions.get(self.selected) else {
            return if self.listed { empty(size) } else { Vec::new() };
        };
        // In a small window the question gets all the room.
        let list_rows = count.min(size.rows.saturating_sub(12) / 2);
        let mut lines = Vec::new();
        if list_rows > 0 {
            let place = format!("{} of {count}   ↑↓ or j k select   q quit", self.selected + 1);
            lines.push(heading(&place, size.cols));
            let first = self.selected.saturating_sub(list_rows / 2).min(count - list_rows);
            lines.extend((first..first + list_rows).map(|index| self.row(index, size.cols)));
        }
        let panel = Panel {
            details: self.details,
            note: self.note.as_ref().map(|note| &*note.text),
            more_waiting: if list_rows == 0 { count - 1 } else { 0 },
            ..Panel::new(question, &self.guard, now)
        };
        lines.extend(panel.lines(Size { rows: size.rows - lines.len(), ..size }));
        lines
    }

    fn row(&self, index: usize, width: usize) -> Line {
        let question = &self.questions[index];
        let column = |text: &str, width: usize| pad(&clip(&escape(text), width), width + 1);
        let priority = (width / 8).min(8);
        let who = (width / 4).min(28);
        let wants = elide(&escape(&question.wants), width.saturating_sub(priority + who + 4));
        let text = column(&question.priority, priority) + &column(&question.who, who) + &wants;
        match index == self.selected {
            true => Line::new(Style::Key, "> ").and(Style::Strong, text),
            false => Line::new(Style::Plain, format!("  {text}")),
        }
    }
}

fn empty(size: Size) -> Vec<Line> {
    let advice = "A session's questions appear here as they come. One without a terminal waits \
        for an answer only if it was started with --wait-for-review.";
    let advice = fit(advice, size.cols.min(72), usize::MAX).into_iter();
    let nothing = Line::new(Style::Strong, "Nothing is waiting.");
    let start = [heading("q quit", size.cols), Line::default(), nothing].into_iter();
    start.chain(advice.map(|line| Line::new(Style::Faint, line))).collect()
}

fn heading(help: &str, width: usize) -> Line {
    let name = Line::new(Style::Selected, if width < 30 { " Review " } else { " Paddock review " });
    let help = clip(help, width.saturating_sub(name.width() + 1));
    name.and(Style::Faint, format!(" {help}"))
}

fn write_all(tty: &Tty, text: String) -> io::Result<()> {
    let mut bytes = text.into_bytes();
    while !bytes.is_empty() {
        tty.wait(PollFlags::OUT, REFRESH_INTERVAL)?;
        write_some(tty, &mut bytes)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::question::example;

    const SIZE: Size = Size { rows: 24, cols: 80 };

    /// Shows `before`, presses `keys` a second apart, lists `after` and waits.
    fn outcome(before: &[&str], keys: &str, after: Vec<Question>) -> Option<(String, Answer)> {
        let mut review = Review::default();
        let mut now = Instant::now();
        review.update(before.iter().map(|id| example(id)).collect());
        review.guard.visible(now);
        for key in keys.chars() {
            now += Duration::from_secs(1);
            review.input(Token::Key(Key::Plain(key), Motion::Press), now);
        }
        review.update(after);
        review.guard.visible(now);
        review.settle(SIZE, now + Duration::from_secs(1))
    }

    #[test]
    fn the_selection_follows_its_question_through_a_shifting_list() {
        let shifted = vec![example("new"), example("newer"), example("two")];
        assert_eq!(outcome(&["one", "two"], "ja", shifted), Some(("two".into(), Answer::Allow)));
    }

    #[test]
    fn a_key_never_answers_the_question_that_took_anothers_place() {
        assert_eq!(outcome(&["one", "two"], "a", vec![example("two")]), None);
        assert_eq!(outcome(&["one", "two"], "d", vec![example("two")]), None);
    }

    #[test]
    fn a_key_does_not_grant_what_was_added_under_it() {
        let grown = Question { wants: "read everything".into(), ..example("one") };
        assert_eq!(outcome(&["one"], "a", vec![grown]), None);
    }

    #[test]
    fn only_offered_keys_count() {
        assert_eq!(outcome(&["one"], "l", vec![example("one")]), None);
    }

    #[test]
    fn the_selection_stays_in_view_in_a_long_list() {
        let mut review = Review::default();
        review.update((0..50).map(|n| example(&format!("key{n}"))).collect());
        for selected in 0..50 {
            review.selected = selected;
            let lines = review.lines(SIZE, Instant::now());
            assert!(lines.len() <= SIZE.rows && lines.contains(&review.row(selected, SIZE.cols)));
        }
    }
}
