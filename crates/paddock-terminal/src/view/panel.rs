//! Lays one question out for the room there is.

use std::time::{Duration, Instant};

use unicode_width::UnicodeWidthStr;

use super::text::{clip, escape, fit, pad, wrap};
use super::{Line, Style};
use crate::input::Guard;
use crate::question::{Choice, Question};
use crate::tty::Size;

/// Below this a question cannot be read, so it can only be refused.
pub const MIN_SIZE: Size = Size { rows: 6, cols: 20 };
const MAX_WIDTH: usize = 110;
const FRAMED_FROM: Size = Size { rows: 10, cols: 40 };

#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub question: &'a Question,
    pub more_waiting: usize,
    pub details: bool,
    /// Whether a key would count now. Until then the keys are faint.
    pub armed: bool,
    pub pressed: Option<Choice>,
    /// Whether typed keys wait for the agent.
    pub holding: bool,
    pub time_left: Option<Duration>,
    /// The message that is being typed, which takes the place of the keys.
    pub note: Option<&'a str>,
}

impl<'a> Panel<'a> {
    pub fn new(question: &'a Question, guard: &Guard, now: Instant) -> Self {
        let pressed = guard.candidate().filter(|key| key.valid).map(|key| key.choice);
        Self {
            question,
            more_waiting: 0,
            details: false,
            armed: guard.is_armed(now) || pressed.is_some(),
            pressed,
            holding: false,
            note: None,
            time_left: question.expires.map(|at| at.saturating_duration_since(now)),
        }
    }

    /// No more rows than `room` has, and none wider.
    pub fn lines(&self, room: Size) -> Vec<Line> {
        if !room.holds(MIN_SIZE) {
            let text = "Paddock has a question. Enlarge the window.";
            let lines = fit(text, room.cols, room.rows).into_iter();
            return lines.map(|line| Line::new(Style::Strong, line)).collect();
        }
        let width = room.cols.min(MAX_WIDTH);
        if !room.holds(FRAMED_FROM) {
            let title = self.rule(["", ""], self.title(width), width);
            return [title].into_iter().chain(self.body(width, room.rows - 1)).collect();
        }
        let frame = self.frame();
        let framed = self.body(width - 4, room.rows - 2).into_iter().map(|line| {
            let gap = " ".repeat((width - 4).saturating_sub(line.width()));
            Line::new(frame, "│ ").join(line).and(frame, gap + " │")
        });
        let top = self.rule(["╭─", "─╮"], self.title(width - 4), width);
        let bottom = self.rule(["╰─", "─╯"], self.footer(width - 4), width);
        [top].into_iter().chain(framed).chain([bottom]).collect()
    }

    /// Gives each part one row, and hands the spare rows out in order of importance.
    fn body(&self, width: usize, rows: usize) -> Vec<Line> {
        let wants = escape(&self.question.wants);
        let why = self.why(width);
        let details = self.details(width);
        let [bare, labelled, explained] = match self.note {
            Some(note) => [1, 2, 4].map(|rows| typed(note, width, rows)),
            None => [self.bare_keys(width), self.labelled_keys(width), self.explained_keys(width)],
        };
        let mut wants_rows = 1;
        let mut why_rows = why.len().min(1);
        let mut detail_rows = 0;
        let mut key_rows = 1;
        let mut gaps = 0;
        let mut spare = rows - 3 - why_rows;
        let mut grow = |rows: &mut usize, to: usize, all_or_nothing: bool| {
            let more = to.saturating_sub(*rows);
            let more = if all_or_nothing && more > spare { 0 } else { more.min(spare) };
            *rows += more;
            spare -= more;
        };
        let all_wants = wrap(&wants, width).len();
        grow(&mut wants_rows, all_wants.min(2), false);
        grow(&mut detail_rows, details.len(), false);
        grow(&mut key_rows, labelled.len(), true);
        grow(&mut key_rows, explained.len(), true);
        grow(&mut wants_rows, all_wants.min(4), false);
        grow(&mut why_rows, why.len().min(4), false);
        grow(&mut wants_rows, all_wants, false);
        grow(&mut why_rows, why.len(), false);
        grow(&mut gaps, 3, false);

        let wants = fit(&wants, width, wants_rows).into_iter();
        let keys = [explained, labelled].into_iter().find(|keys| keys.len() <= key_rows);
        let mut lines = vec![self.who(width)];
        lines.extend(wants.map(|line| Line::new(Style::Strong, line)));
        for (part, gaps_needed) in [
            (shorten(why, why_rows, width), 2),
            (shorten(details, detail_rows, width), 3),
            (keys.unwrap_or(bare), 1),
        ] {
            lines.extend((gaps >= gaps_needed && !part.is_empty()).then(Line::default));
            lines.extend(part);
        }
        lines
    }

    fn who(&self, width: usize) -> Line {
        let verb = if width < 30 { ":" } else { " wants to" };
        let who = clip(&escape(&self.question.who), width - verb.len());
        Line::new(Style::Plain, who).and(Style::Faint, verb)
    }

    fn why(&self, width: usize) -> Vec<Line> {
        let reasons = self.question.why.iter();
        reasons.flat_map(|why| hang(Line::new(self.frame(), "! "), &escape(why), width)).collect()
    }

    fn details(&self, width: usize) -> Vec<Line> {
        let details = self.question.details.iter().filter(|_| self.details);
        let longest = details.clone().map(|(name, _)| escape(name).width()).max();
        let column = longest.unwrap_or(0).min(width / 3);
        let detail = |(name, value): &(String, String)| {
            let name = pad(&clip(&escape(name), column), column + 1);
            hang(Line::new(Style::Faint, name), &escape(value), width)
        };
        details.flat_map(detail).collect()
    }

    /// One row for each key, with what it would grant.
    fn explained_keys(&self, width: usize) -> Vec<Line> {
        let labels = self.question.offered().map(|choice| choice.key_and_label().1.len());
        let column = labels.max().unwrap_or(0);
        let grants = self.question.choices.iter().map(|(_, grant)| grant.as_str());
        let grants =
            grants.chain(self.question.takes_note.then_some("deny, and tell it why")).chain([""]);
        let row = |(choice, grant): (Choice, &str)| {
            let key = self.labelled_key(choice);
            let grant = escape(grant);
            let beside = width.saturating_sub(column + 6);
            if grant.width() <= beside || beside >= 40 {
                let gap = " ".repeat((column + 6).min(width) - key.width());
                let indent = Line::new(Style::Plain, " ".repeat(column + 6));
                let mut rows = fit(&grant, beside.max(1), 2).into_iter();
                let first = key.and(Style::Plain, gap + &rows.next().unwrap_or_default());
                return [first]
                    .into_iter()
                    .chain(rows.map(|row| indent.clone().and(Style::Plain, row)))
                    .collect::<Vec<_>>();
            }
            let below = fit(&grant, width - 4, 2).into_iter();
            let below = below.map(|text| Line::new(Style::Plain, format!("    {text}")));
            [key].into_iter().chain(below).collect()
        };
        self.question.offered().zip(grants).flat_map(row).collect()
    }

    fn labelled_keys(&self, width: usize) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        for key in self.question.offered().map(|choice| self.labelled_key(choice)) {
            match lines.pop_if(|line| line.width() + 2 + key.width() <= width) {
                Some(line) => lines.push(line.and(Style::Plain, "  ").join(key)),
                None => lines.push(key),
            }
        }
        lines
    }

    fn bare_keys(&self, width: usize) -> Vec<Line> {
        let add = |line: Line, choice: Choice| {
            let line = if line.width() > 1 { line.and(Style::Faint, "/") } else { line };
            line.and(self.key_style(choice), choice.key())
        };
        let keys = self.question.offered().take(width / 2 - 1);
        vec![keys.fold(Line::new(Style::Faint, "["), add).and(Style::Faint, "]")]
    }

    fn labelled_key(&self, choice: Choice) -> Line {
        let (key, label) = choice.key_and_label();
        let style = if self.pressed == Some(choice) { Style::Selected } else { Style::Strong };
        Line::new(self.key_style(choice), format!("[{key}]")).and(style, format!(" {label}"))
    }

    fn key_style(&self, choice: Choice) -> Style {
        match self.pressed {
            Some(pressed) if pressed == choice => Style::Selected,
            _ if self.armed => Style::Key,
            _ => Style::Faint,
        }
    }

    fn title(&self, width: usize) -> [Line; 2] {
        let waiting = match self.more_waiting {
            0 => String::new(),
            n if width < 50 => format!(" +{n} "),
            n => format!(" {n} more waiting "),
        };
        let name = Line::new(Style::Selected, " Paddock ");
        let room = width.saturating_sub(name.width() + waiting.len() + 2).min(20);
        let priority = clip(&escape(&self.question.priority), room);
        let priority = if priority.is_empty() { priority } else { format!(" {priority} ") };
        [name.and(self.frame(), priority), Line::new(Style::Strong, waiting)]
    }

    fn footer(&self, width: usize) -> [Line; 2] {
        let seconds = self.time_left.map(|left| left.as_millis().div_ceil(1000));
        let left = seconds.map(|s| format!(" {}:{:02} left ", s / 60, s % 60)).unwrap_or_default();
        let hints: &[&str] = match self.holding {
            _ if self.note.is_some() => {
                &[" Enter denies and sends this, Esc goes back ", " Enter or Esc "]
            }
            true => &[" Your typing is kept for the agent. Pause, then press one key ", PAUSE_HINT],
            false => &[" Press one key, without Enter ", " Press one key "],
        };
        let hint = hints.iter().find(|hint| hint.len() + left.len() <= width).unwrap_or(&"");
        [Line::new(Style::Faint, *hint), Line::new(Style::Faint, left)]
    }

    fn rule(&self, [start, end]: [&str; 2], [left, right]: [Line; 2], width: usize) -> Line {
        let used = start.width() + left.width() + right.width() + end.width();
        let frame = self.frame();
        let dashes = "─".repeat(width.saturating_sub(used));
        Line::new(frame, start).join(left).and(frame, dashes).join(right).and(frame, end)
    }

    fn frame(&self) -> Style {
        let is = |word| self.question.priority.eq_ignore_ascii_case(word);
        if is("high") || is("critical") { Style::Danger } else { Style::Notice }
    }
}

const PAUSE_HINT: &str = " Pause, then one key ";

/// The last `rows` of a message that is being typed.
fn typed(note: &str, width: usize, rows: usize) -> Vec<Line> {
    let text = format!("Tell it why: {}█", escape(note));
    let all = wrap(&text, width);
    let last = &all[all.len().saturating_sub(rows)..];
    last.iter().map(|row| Line::new(Style::Key, row.to_string())).collect()
}

/// Wraps `text` to the right of `lead`. Its last column stays free for [`shorten`].
fn hang(lead: Line, text: &str, width: usize) -> Vec<Line> {
    let indent = Line::new(Style::Plain, " ".repeat(lead.width()));
    let rows = fit(text, width - lead.width() - 1, 8);
    let leads = [lead].into_iter().chain(std::iter::repeat(indent));
    leads.zip(rows).map(|(lead, row)| lead.and(Style::Plain, row)).collect()
}

/// Keeps `rows` of the lines, and marks that there were more.
fn shorten(mut lines: Vec<Line>, rows: usize, width: usize) -> Vec<Line> {
    if lines.len() > rows {
        lines.truncate(rows);
        let last = lines.pop_if(|line| line.width() < width);
        lines.extend(last.map(|line| line.and(Style::Faint, "…")));
    }
    lines
}
