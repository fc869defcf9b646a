//! One trapped call: copying from its caller, having it decided, and replying.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use paddock_policy::{Action, Attempt, Details, Permit};
use paddock_sys::seccomp::Notification;
use paddock_sys::{Errno, Result, memory};

use super::{Broker, Outcome, Reply};

/// No page is smaller, so a read within one such unit is either whole or fails.
const PAGE: u64 = 4096;
pub const PATH_MAX: usize = 4096;

pub struct Call<'a> {
    pub(super) broker: &'a Arc<Broker>,
    pub(super) notification: Notification,
}

impl<'a> Call<'a> {
    pub(super) fn new(broker: &'a Arc<Broker>, notification: Notification) -> Self {
        Self { broker, notification }
    }

    pub fn arg(&self, index: usize) -> u64 {
        self.notification.args[index]
    }

    /// An argument that the kernel reads as an `int`.
    pub fn int(&self, index: usize) -> i32 {
        self.arg(index) as i32
    }

    pub fn tid(&self) -> i32 {
        self.notification.tid
    }

    pub fn read(&self, address: u64, length: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read_into(address, &mut bytes).map(|()| bytes)
    }

    pub fn read_into(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let whole = bytes.is_empty() || memory::read(self.tid(), address, bytes)? == bytes.len();
        if whole { Ok(()) } else { Err(Errno::FAULT) }
    }

    /// Reads a structure made of 64-bit fields.
    pub fn words<const N: usize>(&self, address: u64) -> Result<[u64; N]> {
        let mut words = [[0; 8]; N];
        self.read_into(address, words.as_flattened_mut())?;
        Ok(words.map(u64::from_ne_bytes))
    }

    /// Reads a path, without its final zero.
    pub fn path(&self, address: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        // Most paths are short, and copying costs by the byte.
        let mut step = 256;
        while bytes.len() < PATH_MAX {
            let known = bytes.len();
            let at = address.wrapping_add(bytes.len() as u64);
            bytes.resize(PATH_MAX.min(known + (PAGE - at % PAGE).min(step) as usize), 0);
            self.read_into(at, &mut bytes[known..])?;
            if let Some(end) = bytes[known..].iter().position(|&byte| byte == 0) {
                bytes.truncate(known + end);
                return Ok(bytes);
            }
            step = PAGE;
        }
        Err(Errno::NAMETOOLONG)
    }

    /// Writes a result. The check comes first, so that no other process is written to.
    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.confirm()?;
        let whole = bytes.is_empty() || memory::write(self.tid(), address, bytes)? == bytes.len();
        if whole { Ok(()) } else { Err(Errno::FAULT) }
    }

    /// Our own copy of one of the caller's descriptors.
    pub fn descriptor(&self, fd: i32) -> Result<OwnedFd> {
        let copy = super::callers::descriptor(self.tid(), fd)?;
        self.confirm().map(|()| copy)
    }

    /// Fails if the caller is gone, since what was read may then be of a process that took its id.
    pub fn confirm(&self) -> Result<()> {
        self.broker.listener.is_waiting(self.notification.id).then_some(()).ok_or(Errno::SRCH)
    }

    /// Whether no other thread could change the caller's descriptors during the call.
    pub fn is_alone(&self) -> bool {
        // A task folder has two links, and one more per thread.
        rustix::fs::stat(format!("/proc/{}/task", self.tid())).is_ok_and(|task| task.st_nlink == 3)
            && !self.broker.shares_descriptors.load(Ordering::SeqCst)
    }

    pub fn attempt<'b>(&self, action: &'b Action, details: Details<'b>) -> Attempt<'b> {
        Attempt { action, caller: Some(self.tid()), details }
    }

    /// Goes on only if the action is allowed.
    pub fn permit(&self, action: &Action, details: Details) -> Outcome<Permit> {
        self.permit_all(&[self.attempt(action, details)])
    }

    pub fn permit_all(&self, attempts: &[Attempt]) -> Outcome<Permit> {
        Ok(self.broker.hooks.decider.decide(attempts)?)
    }

    /// Records an action that is refused in every mode, and fails with `errno`.
    pub fn refuse<T>(&self, action: &Action, errno: Errno) -> Outcome<T> {
        self.refuse_with(action, Details::None, errno)
    }

    pub fn refuse_with<T>(&self, action: &Action, details: Details, errno: Errno) -> Outcome<T> {
        drop(self.permit(action, details));
        Err(errno.into())
    }

    pub(super) fn reply(&self, outcome: Result<Reply>) {
        let listener = &self.broker.listener;
        let id = self.notification.id;
        // Replying fails only when the caller is gone.
        let _ = match outcome {
            Ok(Reply::Value(value)) => listener.reply(id, Ok(value)),
            Ok(Reply::Continue) => listener.resume(id),
            Ok(Reply::Sent) => Ok(()),
            Ok(Reply::File { fd, cloexec }) => {
                let _handoff = self.broker.fd_handoff.read();
                let given = listener.give(id, fd.as_fd(), cloexec, None);
                drop(fd);
                given.or_else(|errno| listener.reply(id, Err(errno)))
            }
            Err(errno) => listener.reply(id, Err(errno)),
        };
    }
}

/// Reads many small things that lie close together, with one copy per page.
pub struct Pages<'a> {
    call: &'a Call<'a>,
    pages: HashMap<u64, Vec<u8>>,
    /// How much more may be read.
    budget: usize,
}

impl<'a> Pages<'a> {
    pub fn new(call: &'a Call<'a>, budget: usize) -> Self {
        Self { call, pages: HashMap::new(), budget }
    }

    /// Reads a null-terminated array of strings, as `execve` takes them.
    pub fn strings(&mut self, mut array: u64) -> Result<Vec<Vec<u8>>> {
        let mut strings = Vec::new();
        while array != 0 {
            let mut pointer = [0; 8];
            for (offset, byte) in (0..).zip(&mut pointer) {
                *byte = self.rest_of_page(array.wrapping_add(offset))?[0];
            }
            match u64::from_ne_bytes(pointer) {
                0 => break,
                address => strings.push(self.string(address)?),
            }
            array = array.wrapping_add(8);
        }
        Ok(strings)
    }

    fn string(&mut self, address: u64) -> Result<Vec<u8>> {
        let mut string = Vec::new();
        loop {
            let rest = self.rest_of_page(address.wrapping_add(string.len() as u64))?;
            let end = rest.iter().position(|&byte| byte == 0);
            let taken = end.unwrap_or(rest.len());
            string.extend_from_slice(&rest[..taken]);
            self.budget = self.budget.checked_sub(taken + 8).ok_or(Errno::TOOBIG)?;
            if end.is_some() {
                return Ok(string);
            }
        }
    }

    fn rest_of_page(&mut self, address: u64) -> Result<&[u8]> {
        if self.pages.len() > 256 {
            self.pages.clear();
        }
        let page = match self.pages.entry(address / PAGE) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(self.call.read(address / PAGE * PAGE, PAGE as usize)?),
        };
        Ok(&page[(address % PAGE) as usize..])
    }
}
