//! Files that are partly code or hold secrets, when a program writes them in place instead of renaming
//! a new one over them. The program writes to a stand-in, which is judged and installed once closed.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use paddock_base::Trace;
use paddock_policy::code::MAX_BYTES;
use paddock_policy::{
    Action, Attempt, Details, FileUse, OnAnswer, Permit, Refusal, Rule, Ticket, Version,
};
use paddock_sys::{Errno, Result};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, MemfdFlags, Mode, OFlags, RenameFlags};

use super::reopen;
use super::resolve::Entry;
use crate::broker::{Broker, Call, Outcome, Stop, parking};
use crate::{Change, Staging, procfs};

const MAX_OPEN: usize = 16;

#[derive(Default)]
pub struct Staged {
    any: AtomicBool,
    open: Mutex<Vec<StandIn>>,
    /// How many stand-ins a person is being asked about.
    asked: AtomicUsize,
    /// The processes that wrote them, each with its calls that wait for the answer.
    writers: Mutex<Vec<(i32, Vec<OnAnswer>)>>,
}

impl Staged {
    pub fn is_asking(&self) -> bool {
        self.asked.load(SeqCst) > 0
    }

    /// A program goes on only once the file that it has written is settled.
    pub fn awaited_by(self: &Arc<Self>, tid: i32) -> Option<Ticket> {
        let process = self.is_asking().then(|| procfs::process_of(tid).ok())??;
        self.writers.lock().iter().find(|(writer, _)| *writer == process)?;
        let staged = Arc::clone(self);
        Some(Box::new(move |resume| {
            let mut writers = staged.writers.lock();
            match writers.iter_mut().find(|(writer, _)| *writer == process) {
                Some((_, waiting)) => waiting.push(resume),
                None => resume(true),
            }
        }))
    }

    fn begin_asking(&self, writer: i32) {
        self.writers.lock().push((writer, Vec::new()));
        self.asked.fetch_add(1, SeqCst);
    }

    fn end_asking(&self, writer: i32) {
        let ended = self.writers.lock().extract_if(.., |(known, _)| *known == writer).next();
        for resume in ended.into_iter().flat_map(|(_, waiting)| waiting) {
            resume(true);
        }
        self.asked.fetch_sub(1, SeqCst);
    }
}

struct StandIn {
    path: PathBuf,
    content: OwnedFd,
    /// The real file is new, and still empty.
    created: bool,
    caller: i32,
}

/// Opens a stand-in for `entry` if it needs one.
pub fn open(call: &Call, entry: &Entry, flags: OFlags, mode: Mode) -> Outcome<Option<OwnedFd>> {
    // Bun cuts a file to its new length only after writing it.
    let rewrites = entry.stat.is_none()
        || flags.contains(OFlags::TRUNC)
        || flags & OFlags::RWMODE == OFlags::WRONLY;
    let exists = entry.stat.is_some();
    let staging = call.broker.hooks.files.staging(&entry.path, call.tid(), exists, rewrites);
    let is_needed = staging.is_deferred || staging.is_substituted;
    if !is_needed || call.broker.staged.open.lock().len() >= MAX_OPEN {
        return Ok(None);
    }
    if !rewrites {
        call.permit(&Action::FileRead { path: entry.path.clone() }, Details::None)?;
    }
    begin(call, entry, flags, mode, staging).map(Some)
}

fn begin(
    call: &Call,
    entry: &Entry,
    flags: OFlags,
    mode: Mode,
    Staging { is_deferred, is_substituted }: Staging,
) -> Outcome<OwnedFd> {
    let action = Action::FileWrite { path: entry.path.clone() };
    let created = entry.stat.is_none();
    let content = is_deferred.then_some(&[][..]);
    let file = FileUse { content, is_provisional: true, ..FileUse::default() };
    if created {
        let create = || entry.open(OFlags::CREATE | OFlags::EXCL, mode);
        call.alter(&action, file, Change::Create(&entry.path), create)?;
    } else {
        call.alter(&action, file, Change::Write(&entry.path), || Ok(()))?;
    }
    let memory = rustix::fs::memfd_create("paddock", MemfdFlags::CLOEXEC)?;
    if !created && !flags.contains(OFlags::TRUNC) {
        // Whoever can write to the stand-in can also open it anew to read.
        let old = if is_substituted {
            call.broker.hooks.files.as_seen(&entry.path)?
        } else {
            read(entry.open(OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())?)
                .ok_or(Errno::FBIG)?
        };
        File::from(reopen(&memory, OFlags::WRONLY)?).write_all(&old)?;
    }
    let content = reopen(&memory, OFlags::RDONLY)?;
    let writer = reopen(&memory, flags)?;
    rustix::fs::fchmod(memory, mode | Mode::RUSR)?;
    let staged = &call.broker.staged;
    let mut open = staged.open.lock();
    open.push(StandIn { path: entry.path.clone(), content, created, caller: call.tid() });
    staged.any.store(true, SeqCst);
    Ok(writer)
}

/// Installs the stand-ins that have been closed. Runs before each call, so none sees a stale file.
pub fn settle(broker: &Arc<Broker>) {
    if !broker.staged.any.load(SeqCst) {
        return;
    }
    // The thread that handed a stand-in over may not have closed its own descriptor yet.
    drop(broker.writers.write());
    let _names = broker.names.write();
    let mut open = broker.staged.open.lock();
    for stand_in in
        open.extract_if(.., |file| !paddock_sys::process::has_writer(file.content.as_fd()))
    {
        judge(broker, stand_in);
    }
    broker.staged.any.store(!open.is_empty(), SeqCst);
}

fn judge(broker: &Arc<Broker>, stand_in: StandIn) {
    match install_judged(broker, &stand_in) {
        Ok(()) => {}
        Err(Stop::Ask(ticket)) => {
            let writer = procfs::process_of(stand_in.caller).unwrap_or_default();
            broker.staged.begin_asking(writer);
            let broker = Arc::clone(broker);
            ticket(Box::new(move |allowed| {
                parking::later(&broker, move |broker| {
                    let _names = broker.names.write();
                    if allowed {
                        judge(broker, stand_in)
                    } else {
                        abandon(broker, &stand_in)
                    }
                    broker.staged.end_asking(writer);
                });
            }));
        }
        Err(Stop::After(work)) => {
            work();
            judge(broker, stand_in);
        }
        Err(_) => abandon(broker, &stand_in),
    }
}

fn install_judged(broker: &Broker, stand_in: &StandIn) -> Outcome<()> {
    let action = Action::FileWrite { path: stand_in.path.clone() };
    let caller = Some(stand_in.caller);
    let Some(content) = reopen(&stand_in.content, OFlags::RDONLY).ok().and_then(read) else {
        let refusal = Refusal::new(Rule::TooLarge, "What was written is too long to be judged.");
        broker.hooks.decider.record_refusal(&action, caller, &refusal);
        return Err(Errno::FBIG.into());
    };
    let mode = Mode::from_raw_mode(rustix::fs::fstat(&stand_in.content)?.st_mode);
    let entry = Entry::at(stand_in.path.clone())?;
    let details = Details::File(FileUse::holding(&content, mode.bits()));
    let attempt = Attempt { action: &action, caller, details };
    super::alter(broker, &[attempt], Change::Write(&stand_in.path), |permit| {
        install_permitted(&entry, permit, &content, mode, RenameFlags::empty())
    })
}

fn abandon(broker: &Broker, stand_in: &StandIn) {
    let Ok(entry) = Entry::at(stand_in.path.clone()) else { return };
    if entry.stat.is_some_and(|stat| stand_in.created && stat.st_size == 0) {
        rustix::fs::unlinkat(&entry.folder, entry.name(), AtFlags::empty())
            .or_trace("taking back a refused file");
        put_back(broker, &stand_in.path);
    }
}

/// Passes on how making `path` went. If it is refused, now or by a person, what the session removed
/// to make room for it comes back.
pub fn or_put_back<T>(call: &Call, path: &Path, made: Outcome<T>) -> Outcome<T> {
    if !matches!(made, Err(Stop::Fail(Errno::ACCESS) | Stop::Ask(_))) {
        return made;
    }
    let Err(Stop::Ask(ticket)) = made else {
        put_back(call.broker, path);
        return made;
    };
    let broker = Arc::clone(call.broker);
    let path = path.to_owned();
    Err(Stop::Ask(Box::new(move |resume| {
        ticket(Box::new(move |allowed| {
            if !allowed {
                put_back(&broker, &path);
            }
            resume(allowed);
        }));
    })))
}

fn put_back(broker: &Broker, path: &Path) {
    let Some(old) = broker.hooks.files.removed(path) else { return };
    let restore = |entry: Entry| -> std::io::Result<()> {
        if old.mode == Version::LINK {
            return Ok(rustix::fs::symlinkat(&old.content[..], &entry.folder, entry.name())?);
        }
        let create = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        File::from(entry.open(create, Mode::from_raw_mode(old.mode & 0o777))?)
            .write_all(&old.content)
    };
    Entry::at(path.to_owned())
        .map_err(Into::into)
        .and_then(restore)
        .or_trace("putting a file back");
}

/// The whole of a file, unless it is too long to judge.
pub fn read(file: OwnedFd) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    File::from(file).take(MAX_BYTES as u64 + 1).read_to_end(&mut content).ok()?;
    (content.len() <= MAX_BYTES).then_some(content)
}

/// Installs `content`, or what `permit` has in its place.
pub fn install_permitted(
    entry: &Entry,
    permit: Permit,
    content: &[u8],
    mode: Mode,
    flags: RenameFlags,
) -> Result<()> {
    install(entry, permit.substitute.as_deref().unwrap_or(content), mode, flags)
}

/// Atomically puts a new file with `content` at `entry`. The caller holds the names exclusively.
pub fn install(entry: &Entry, content: &[u8], mode: Mode, flags: RenameFlags) -> Result<()> {
    let draft = format!(".paddock-{}.tmp", std::process::id());
    let create = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(rustix::fs::openat(
        &entry.folder,
        &draft,
        create,
        mode & Mode::from_raw_mode(0o777),
    )?);
    let written = file.write_all(content).map_err(|error| paddock_sys::errno(&error));
    let installed = written.and_then(|()| {
        rustix::fs::renameat_with(&entry.folder, &draft, &entry.folder, entry.name(), flags)
    });
    installed.inspect_err(|_| {
        rustix::fs::unlinkat(&entry.folder, &draft, AtFlags::empty()).unwrap_or_default()
    })
}
