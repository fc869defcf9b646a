//! A question on the agent's terminal, from its appearance to its removal.

use super::{Line, Painter, Panel, Style};
use crate::screen::{Canvas, Screen};

pub struct Overlay {
    canvas: Canvas,
    painter: Painter,
}

impl Overlay {
    /// `piped` says that the agent's output goes to another program, which may write to the
    /// terminal at any time. What it wrote to a screen of ours would be lost with that screen.
    pub fn open(screen: &Screen, piped: bool, out: &mut Vec<u8>) -> Self {
        let canvas = if piped && !screen.is_alternate() { Canvas::Lines } else { Canvas::Whole };
        out.extend(screen.set_aside(canvas).bytes());
        Self { canvas, painter: Painter::new() }
    }

    pub fn draw(&mut self, panel: Panel, screen: &Screen, out: &mut Vec<u8>) {
        let size = screen.size();
        if self.canvas == Canvas::Lines {
            // Each change prints the question again, so leave out all that changes by itself.
            // A key that came too early still shows, as typing that is kept.
            let still =
                Panel { armed: true, pressed: None, time_left: None, more_waiting: 0, ..panel };
            return out.extend(self.painter.print(size, still.lines(size)).bytes());
        }
        let panel = panel.lines(size);
        let above = size.rows - panel.len();
        let mut text = screen.text();
        if !screen.is_alternate() {
            // The latest lines of an inline agent are what the question is about.
            let used = text.iter().rposition(|row| !row.is_empty()).map_or(0, |last| last + 1);
            text.drain(..used.saturating_sub(above));
        }
        text.resize(above, String::new());
        // Faint and colourless, so that nothing the agent drew passes for part of the question.
        let backdrop = text.into_iter().map(|row| Line::new(Style::Faint, row));
        out.extend(self.painter.paint(size, backdrop.chain(panel).collect()).bytes());
    }

    /// The terminal may have cropped or rewrapped what we drew.
    pub fn resized(&mut self) {
        if self.canvas == Canvas::Whole {
            self.painter.forget();
        }
    }

    pub fn close(self, screen: &Screen, out: &mut Vec<u8>) {
        if self.canvas == Canvas::Lines {
            out.extend(b"Paddock: the question is closed.\r\n");
        }
        out.extend(screen.bring_back(self.canvas));
    }
}
