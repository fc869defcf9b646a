//! Files that are partly code or hold secrets, when a program writes them in place instead of renaming
//! a new one over them. The program writes to a stand-in, which is judged and installed once closed.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use paddock_policy::code::{CodeFile, MAX_BYTES};
use paddock_policy::{Action, Circumstances, Ruling, shell};
use paddock_sys::{Errno, Result};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, MemfdFlags, Mode, OFlags, RenameFlags};

use super::reopen;
use super::resolve::Entry;
use crate::broker::{Broker, Call, Outcome, parking};
use crate::{Change, procfs};

const MAX_OPEN: usize = 16;

#[derive(Default)]
pub struct Staged {
    any: AtomicBool,
    open: Mutex<Vec<StandIn>>,
}

struct StandIn {
    path: PathBuf,
    content: OwnedFd,
    /// The real file is new, and still empty.
    created: bool,
    caller: i32,
}

/// Whether what is written to `path` is judged as a whole, and then installed as a copy.
pub fn is_judged_by_content(call: &Call, path: &Path) -> bool {
    let overseer = &call.broker.overseer;
    overseer.code_file(path).is_some() || overseer.is_substituted(path)
}

/// Opens a stand-in for `entry` if it needs one.
pub fn open(call: &Call, entry: &Entry, flags: OFlags, mode: Mode) -> Outcome<Option<OwnedFd>> {
    // Bun cuts a file to its new length only after writing it.
    let rewrites = entry.stat.is_none()
        || flags.contains(OFlags::TRUNC)
        || flags & OFlags::RWMODE == OFlags::WRONLY;
    let kind = call.broker.overseer.code_file(&entry.path);
    let is_deferred =
        kind.is_some_and(|kind| kind.is_everyday() || rewrites && is_usual(call, entry, kind));
    let is_substituted = call.broker.overseer.is_substituted(&entry.path);
    if !(is_deferred || is_substituted) || call.broker.staged.open.lock().len() >= MAX_OPEN {
        return Ok(None);
    }
    if entry.stat.is_some()
        && !flags.contains(OFlags::TRUNC)
        && flags & OFlags::RWMODE != OFlags::WRONLY
    {
        call.judge(&Action::FileRead { path: entry.path.clone() }, Circumstances::default())?;
    }
    let circumstances = Circumstances {
        content: is_deferred.then_some(b""),
        is_provisional: true,
        ..Default::default()
    };
    begin(call, entry, flags, mode, circumstances, is_substituted).map(Some)
}

/// A refusal can only come after the writer has been told of success. So only the files that ordinary
/// tools write this way go unasked until then, and a shell's redirection is asked about at once.
fn is_usual(call: &Call, entry: &Entry, kind: CodeFile) -> bool {
    let usual = match kind {
        // What is not known to be harmless is kept for sessions, so nothing is refused.
        CodeFile::AgentJson | CodeFile::AgentToml
            if call.broker.overseer.is_agent_state(&entry.path) =>
        {
            return true;
        }
        CodeFile::AgentJson | CodeFile::AgentToml | CodeFile::GitPointer | CodeFile::GitPlan => {
            true
        }
        _ => entry.stat.is_none(),
    };
    let is_shell = || {
        procfs::program(call.tid())
            .is_none_or(|p| p.file_name().and_then(|n| n.to_str()).is_none_or(shell::is_shell))
    };
    usual && !is_shell()
}

fn begin(
    call: &Call,
    entry: &Entry,
    flags: OFlags,
    mode: Mode,
    circumstances: Circumstances,
    is_substituted: bool,
) -> Outcome<OwnedFd> {
    let (action, created) = (Action::FileWrite { path: entry.path.clone() }, entry.stat.is_none());
    if created {
        let create = || entry.open(OFlags::CREATE | OFlags::EXCL, mode);
        call.alter(&action, circumstances, Change::Create(&entry.path), create)?;
    } else {
        call.alter(&action, circumstances, Change::Write(&entry.path), || Ok(()))?;
    }
    let memory = rustix::fs::memfd_create("paddock", MemfdFlags::CLOEXEC)?;
    if !created && !flags.contains(OFlags::TRUNC) {
        // Whoever can write to the stand-in can also open it anew to read.
        let old = if is_substituted {
            call.broker.overseer.as_seen(&entry.path)?
        } else {
            read(entry.open(OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())?)
                .ok_or(Errno::FBIG)?
        };
        File::from(reopen(&memory, OFlags::WRONLY)?).write_all(&old)?;
    }
    let (content, writer) = (reopen(&memory, OFlags::RDONLY)?, reopen(&memory, flags)?);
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
        open.extract_if(.., |own| !paddock_sys::process::has_writer(own.content.as_fd()))
    {
        judge(broker, stand_in);
    }
    broker.staged.any.store(!open.is_empty(), SeqCst);
}

fn judge(broker: &Arc<Broker>, stand_in: StandIn) {
    let content = reopen(&stand_in.content, OFlags::RDONLY).ok().and_then(read);
    let action = Action::FileWrite { path: stand_in.path.clone() };
    let circumstances = Circumstances {
        caller: Some(stand_in.caller),
        content: content.as_deref(),
        ..Default::default()
    };
    let ruling = broker.overseer.judge(&action, &circumstances);
    let installed = |content: &[u8]| {
        let mode = Mode::from_raw_mode(rustix::fs::fstat(&stand_in.content)?.st_mode);
        let (entry, mut outcome) = (Entry::at(stand_in.path.clone())?, Err(Errno::NOSPC));
        let _unsaved = broker.overseer.change(Change::Write(&stand_in.path), false, &mut || {
            outcome = install(&entry, content, mode, RenameFlags::empty());
            outcome.is_ok()
        });
        outcome
    };
    match (ruling, &content) {
        (Ruling::Allow, Some(content)) if installed(content).is_ok() => {}
        (Ruling::Substitute(restored), _) if installed(&restored).is_ok() => {}
        (Ruling::Wait(ticket), _) => {
            let broker = Arc::clone(broker);
            ticket(Box::new(move |allowed| {
                parking::later(&broker, move |broker| {
                    let _names = broker.names.write();
                    if allowed { judge(broker, stand_in) } else { abandon(broker, &stand_in) }
                });
            }));
        }
        _ => abandon(broker, &stand_in),
    }
}

/// A file that was removed only to be written anew gets its old content back.
fn abandon(broker: &Broker, stand_in: &StandIn) {
    let Ok(entry) = Entry::at(stand_in.path.clone()) else { return };
    let Some(stat) = entry.stat.filter(|stat| stand_in.created && stat.st_size == 0) else {
        return;
    };
    let _ = match broker.overseer.removed_content(&entry.path) {
        Some(old) => install(&entry, &old, Mode::from_raw_mode(stat.st_mode), RenameFlags::empty()),
        None => rustix::fs::unlinkat(&entry.folder, entry.name(), AtFlags::empty()),
    };
}

/// The whole of a file, unless it is too long to judge.
pub fn read(file: OwnedFd) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    File::from(file).take(MAX_BYTES as u64 + 1).read_to_end(&mut content).ok()?;
    (content.len() <= MAX_BYTES).then_some(content)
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
