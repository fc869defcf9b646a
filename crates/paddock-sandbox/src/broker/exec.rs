//! `execve`. The kernel must perform it, so its arguments can still change after the verdict.
//! No guarantee rests on it: whatever runs stays behind the same walls.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use paddock_base::text::{from_bytes, from_path};
use paddock_policy::{Action, Details, Format, Signing, Spawn, Target, pattern};
use paddock_sys::Errno;
use rustix::fs::{Access, FileType, OFlags};

use super::call::Pages;
use super::files::open::open_regular;
use super::files::resolve::Held;
use super::files::{kind, link_to, reopen};
use super::{Call, Outcome, Reply};
use crate::procfs;

/// More than the kernel accepts for arguments and environment together.
const MAX_BYTES: usize = 8 << 20;
const SYSTEM: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/opt", "/nix", "/snap"];
/// Variables that make a loader or interpreter run other code.
const EVIDENCE: [&str; 10] = [
    "LD_PRELOAD=",
    "LD_AUDIT=",
    "LD_LIBRARY_PATH=",
    "GCONV_PATH=",
    "BASH_ENV=",
    "NODE_OPTIONS=",
    "PYTHONSTARTUP=",
    "PERL5OPT=",
    "RUBYOPT=",
    "JAVA_TOOL_OPTIONS=",
];

/// Root, who in a user namespace appears under another id.
static SYSTEMS_OWNER: std::sync::LazyLock<Option<u32>> =
    std::sync::LazyLock::new(|| rustix::fs::stat("/usr").ok().map(|stat| stat.st_uid));

pub fn exec(call: &Call, dirfd: i32, path: u64, argv: u64, envp: u64, flags: i32) -> Outcome {
    let requested = call.path(path)?;
    let (program, file) = open_program(call, dirfd, &requested, flags)?;
    match kind(&program.stat) {
        FileType::RegularFile if program.stat.st_mode & 0o111 == 0o111 => {}
        FileType::RegularFile => rustix::fs::access(link_to(&program.fd), Access::EXEC_OK)?,
        FileType::Symlink => return Err(Errno::LOOP.into()),
        _ => return Err(Errno::ACCESS.into()),
    }
    let mut memory = Pages::new(call, MAX_BYTES);
    let text = |bytes: &Vec<u8>| from_bytes(bytes).into_owned();
    let arguments: Vec<_> = memory.strings(argv)?.iter().map(text).collect();
    let mut environment = memory.strings(envp)?;
    environment.retain(|entry| EVIDENCE.iter().any(|name| entry.starts_with(name.as_bytes())));

    let requested = text(&requested);
    let caller = procfs::stat(call.tid())?;
    let base =
        if requested.starts_with('/') { Vec::new() } else { call.base(dirfd).unwrap_or_default() };
    let stat = program.stat;
    let in_system =
        program.path.as_ref().is_some_and(|path| SYSTEM.iter().any(|root| path.starts_with(root)));
    let mut target = Target {
        resolved_path: from_path(&pattern::normalize(
            Path::new(&text(&base)),
            Path::new(&requested),
        ))
        .into_owned(),
        format: if program.path.is_some() { Format::Other } else { Format::Memory },
        canonical_path: program.path.unwrap_or_else(|| PathBuf::from("(memory)")),
        device: stat.st_dev,
        inode: stat.st_ino,
        size: stat.st_size as u64,
        changed_ns: stat
            .st_ctime
            .saturating_mul(1_000_000_000)
            .saturating_add(stat.st_ctime_nsec as i64),
        signing: if Some(stat.st_uid) == *SYSTEMS_OWNER && stat.st_mode & 0o022 == 0 && in_system {
            Signing::System
        } else {
            Signing::Unsigned
        },
        mode: stat.st_mode & 0o7777,
        environment: environment.iter().map(text).collect(),
        requested,
        arguments,
        parent: caller.parent,
        ..Target::default()
    };
    if let Some(file) = &file {
        let mut head = [0; 256];
        let length = file.read_at(&mut head, 0)?;
        let resolve = |path: &[u8]| call.resolve(libc::AT_FDCWD, path, 0).ok()?.pin().ok()?.path;
        target.identify(&head[..length], caller.has_executed, resolve);
    }

    let command = if target.requested.is_empty() {
        from_path(&target.canonical_path).into_owned()
    } else {
        target.requested.clone()
    };
    let action =
        Action::ProcessSpawn { command, args: target.arguments.iter().skip(1).cloned().collect() };
    let spawn = Spawn { target: &target, file: file.as_ref(), real_name: None };
    // Our copies of descriptors would make a program busy, and the step that begins here would take
    // a file for one that is still being written.
    drop(call.broker.writers.write());
    call.permit(&action, Details::Spawn(spawn))?;
    Ok(Reply::Continue)
}

/// The program, and its content. One that cannot be read would not be dumpable, and so could not
/// be served.
fn open_program(call: &Call, dirfd: i32, path: &[u8], flags: i32) -> Outcome<(Held, Option<File>)> {
    let readable = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    if let Some(path) = call.as_it_stands(dirfd, path) {
        match open_regular(&path, readable) {
            Ok(fd) => {
                let stat = rustix::fs::fstat(&fd)?;
                let file = fd.try_clone()?.into();
                return Ok((Held { fd, stat, path: Some(path) }, Some(file)));
            }
            Err(Errno::NOENT) => return Err(Errno::NOENT.into()),
            Err(_) => {}
        }
    }
    let held = call.resolve(dirfd, path, flags)?.pin()?;
    let is_file = kind(&held.stat) == FileType::RegularFile;
    let file = is_file.then(|| reopen(&held.fd, readable).ok()).flatten();
    Ok((held, file.map(File::from)))
}
