//! Printing for a reader who may have gone. A closed pipe changes no outcome and no status.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};

use anyhow::{Result, bail};
pub use paddock_base::notice;

/// Where commands print.
pub type Out<'a> = &'a mut dyn Write;

/// Standard output that discards what nobody reads, so that the command goes on to its end.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match io::stdout().write(bytes) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(bytes.len()),
            written => written,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match io::stdout().flush() {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
            flushed => flushed,
        }
    }
}

/// Prints a long or endless listing, which ends quietly when its reader does.
pub fn stream(sink: impl Write, list: impl FnOnce(Out) -> Result<()>) -> Result<()> {
    let mut out = BufWriter::new(sink);
    match list(&mut out).and_then(|()| Ok(out.flush()?)) {
        Err(error) if is_closed_pipe(&error) => Ok(()),
        listed => listed,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(paddock_store::Error::Output(cause)), _)
        | (_, Some(paddock_undo::Error::Output(cause))) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == ErrorKind::BrokenPipe)
}

/// Like `eprint!`, which would panic on a closed pipe.
pub fn prompt(text: impl Display) {
    let _ = write!(io::stderr(), "{text}");
}

/// Asks a question that `flag` would have answered with yes.
pub fn confirm(question: &str, flag: &str) -> Result<bool> {
    if !io::stdin().is_terminal() {
        bail!("nothing was changed, because there is no terminal to ask at; add {flag}");
    }
    prompt(format_args!("{question} [y/N] "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
