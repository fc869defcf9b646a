//! Running `review.command` on a question. What it prints goes to the session's control socket.

use std::io::{self, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use paddock_review::Item;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};

use super::helper::Helper;
use super::runner::cause_in;
use super::{in_memory, text_of};
use crate::control::{self, Replied, Request};

const MAX_OUTPUT: u64 = 2048;
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub line: String,
    pub search_path: String,
    pub socket: PathBuf,
    pub item: Item,
}

pub fn fork() -> io::Result<Helper> {
    Helper::fork(c"reviewer", Job::start)
}

impl Job {
    pub fn start(self) -> Option<JoinHandle<()>> {
        let review = move || {
            let printed = match self.run() {
                Ok(Some(printed)) => printed,
                Ok(None) => return,
                Err(error) => Err(format!("it could not be run: {error}")),
            };
            let request = Request::Reviewed(self.item.id.clone(), printed);
            // A session that is stopped takes the answer when it goes on.
            while control::call(&self.socket, &request).is_err_and(|error| is_stopped(&error)) {
                std::thread::sleep(LOOK_INTERVAL);
            }
        };
        std::thread::Builder::new().spawn(review).or_trace("starting review.command")
    }

    /// What it printed, or how it failed. `None` if the question has ended first.
    fn run(&self) -> io::Result<Option<Result<String, String>>> {
        let [mut input, output, errors] = [in_memory()?, in_memory()?, in_memory()?];
        writeln!(input, "{}", serde_json::to_string(&self.item)?)?;
        input.rewind()?;
        let mut command = super::command("/bin/sh".as_ref(), self.search_path.as_ref());
        command.args(["-c", &self.line]).process_group(0).stdin(input);
        let mut child = command.stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;

        let mut looked = Instant::now();
        let status = loop {
            if let Some(status) = child.try_wait()? {
                break status;
            }
            if looked.elapsed() > LOOK_INTERVAL {
                if !self.is_open() {
                    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                    return child.wait().map(|_| None);
                }
                looked = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        Ok(Some(match status.success() {
            true => Ok(text_of(output, MAX_OUTPUT)?),
            false => {
                Err(format!("it failed ({status}): {}", cause_in(&text_of(errors, MAX_OUTPUT)?)))
            }
        }))
    }

    fn is_open(&self) -> bool {
        let is_it = |item: &Item| item.id == self.item.id && item.expires == self.item.expires;
        match control::call(&self.socket, &Request::List) {
            Ok(Ok(Replied::Items(items))) => items.iter().any(is_it),
            Ok(_) => false,
            Err(error) => is_stopped(&error),
        }
    }
}

fn is_stopped(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::ResourceBusy
}
