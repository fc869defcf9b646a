//! A child that was forked before the session began, and takes jobs. The supervisor sees the
//! session's private folders in place of the real ones, and the user's programs must not.

use std::ffi::CStr;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::thread::JoinHandle;

use paddock_base::Trace;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub struct Helper(Mutex<UnixStream>);

impl Helper {
    /// The process must not have a second thread. The child ends after this process does, once the
    /// threads that `start` has returned have.
    pub fn fork<Job: DeserializeOwned>(
        name: &CStr,
        start: fn(Job) -> Option<JoinHandle<()>>,
    ) -> io::Result<Self> {
        let (near, far) = UnixStream::pair()?;
        let mut near = Some(near);
        paddock_sys::process::fork(|| {
            drop(near.take());
            paddock_sys::signal::Mask::EXTERNAL.install().or_trace("blocking signals");
            rustix::thread::set_name(name).or_trace("naming a process");
            let mut threads = Vec::new();
            for line in BufReader::new(&far).lines().map_while(Result::ok) {
                threads.extend(serde_json::from_str(&line).ok().and_then(start));
                threads.retain(|thread| !thread.is_finished());
            }
            threads.into_iter().for_each(|thread| drop(thread.join()));
            0
        })?;
        Ok(Self(Mutex::new(near.ok_or(io::ErrorKind::BrokenPipe)?)))
    }

    pub fn send(&self, job: &impl Serialize) -> io::Result<()> {
        writeln!(self.0.lock(), "{}", serde_json::to_string(job)?)
    }
}
