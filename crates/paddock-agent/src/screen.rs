//! The only way to the user's terminal. Everything is escaped on its way out.

use std::io::{self, Write};

use paddock_base::Trace;
use paddock_base::text::{escape, escape_multiline};

pub struct Screen<'a> {
    out: &'a mut dyn Write,
    log: &'a mut dyn Write,
    mid_line: bool,
}

impl<'a> Screen<'a> {
    pub fn new(out: &'a mut dyn Write, log: &'a mut dyn Write) -> Self {
        Self { out, log, mid_line: false }
    }

    /// Shows a piece of the model's text at once.
    pub fn say(&mut self, text: &str) -> io::Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        self.mid_line = !text.ends_with('\n');
        self.out.write_all(escape_multiline(text).as_bytes())?;
        self.out.flush()
    }

    /// Ends the model's line, as the log often shares its terminal.
    pub fn end_line(&mut self) -> io::Result<()> {
        if self.mid_line { self.say("\n") } else { Ok(()) }
    }

    /// Logs one line. A closed log is no reason to leave a task half done.
    pub fn note(&mut self, line: &str) {
        let line = escape(line) + "\n";
        self.log
            .write_all(line.as_bytes())
            .and_then(|()| self.log.flush())
            .or_trace("writing the log");
    }
}
