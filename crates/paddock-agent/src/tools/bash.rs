//! `bash`: one command, bounded in time and in output.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionread};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;

use super::{Answer, OUTPUT_LIMIT, Tool, Tools, parse};
use crate::text::gap;

pub const BASH: Tool = Tool {
    name: "bash",
    description: "Run a command in a new shell, with no input. Returns its output and errors. \
                  Jobs started with & keep running, but their later output is lost.",
    required: &[("command", "string", "The command")],
    optional: &[("timeout", "integer", "Seconds until it is killed: 300 by default, 3600 at most")],
    run: bash,
};

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout: Option<u64>,
}

fn bash(tools: &Tools, arguments: &str) -> Answer {
    let Arguments { command, timeout } = parse(arguments)?;
    let seconds = timeout.unwrap_or(300).clamp(1, 3600);
    let (mut shell, mut pipe) =
        start(tools, &command).map_err(|error| format!("Cannot start bash: {error}"))?;

    let mut output = Output::default();
    let status = watch(&mut shell, &mut pipe, &mut output, Duration::from_secs(seconds));
    if !matches!(status, Ok(Some(_))) {
        // The shell is not reaped yet, so its id still names our group. It may have left the
        // group, though. Either kill fails only when there is nothing to kill.
        kill_process_group(Pid::from_child(&shell), Signal::KILL)
            .or_trace("killing the command's group");
        shell.kill().and_then(|()| shell.wait()).or_trace("killing the shell");
    }
    // A background job would die of SIGPIPE at its next line if nobody listened.
    thread::Builder::new()
        .spawn(move || io::copy(&mut pipe, &mut io::sink()))
        .or_trace("draining a background job");

    let output = output.into_text();
    match status {
        Ok(Some(status)) if status.success() => Ok(output),
        Ok(Some(status)) => Err(format!("{status}\n{output}")),
        Ok(None) => Err(format!("timed out after {seconds} s and was killed\n{output}")),
        Err(error) => Err(format!("lost track of the command: {error}\n{output}")),
    }
}

fn start(tools: &Tools, command: &str) -> io::Result<(Child, PipeReader)> {
    // One pipe for both streams keeps their order.
    let (reader, writer) = io::pipe()?;
    let mut shell = Command::new("bash");
    shell.args(["-c", "--", command]).current_dir(&tools.directory).process_group(0);
    shell.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    if let Some(variable) = tools.key_variable {
        shell.env_remove(variable);
    }
    Ok((shell.spawn()?, reader))
}

/// Collects output until the shell exits, or returns `None` when the time is up.
///
/// The end of the pipe is no guide: a background job may hold it open for ever.
fn watch(
    shell: &mut Child,
    pipe: &mut PipeReader,
    output: &mut Output,
    timeout: Duration,
) -> io::Result<Option<ExitStatus>> {
    let deadline = Instant::now() + timeout;
    loop {
        let status = shell.try_wait()?;
        // Measured after the exit, this covers all that the shell wrote.
        let waiting = ioctl_fionread(&*pipe)?;
        io::copy(&mut pipe.take(waiting), output)?;
        if status.is_some() || Instant::now() >= deadline {
            return Ok(status);
        }
        let mut ready = [PollFd::new(pipe, PollFlags::IN)];
        match poll(&mut ready, Some(&Timespec { tv_sec: 0, tv_nsec: 20_000_000 })) {
            // A closed pipe is always ready, and must not make us spin.
            Ok(_) if ready[0].revents() == PollFlags::HUP => {
                thread::sleep(Duration::from_millis(2))
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// The start and the end of an output of any length.
#[derive(Default)]
struct Output {
    head: Vec<u8>,
    left_out: usize,
    tail: VecDeque<u8>,
}

impl Output {
    fn into_text(mut self) -> String {
        if self.head.is_empty() {
            return "[no output]".into();
        }
        if self.left_out > 0 {
            self.head.extend(gap(self.left_out).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into_owned()
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (head, tail) = bytes.split_at(bytes.len().min(OUTPUT_LIMIT / 2 - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(OUTPUT_LIMIT / 2);
        self.tail.drain(..excess);
        self.left_out += excess;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
