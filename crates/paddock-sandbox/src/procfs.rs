//! What `/proc` says about a process.

use std::fs;
use std::path::PathBuf;

use paddock_sys::{Errno, Result};
use rustix::fs::{Mode, OFlags};

/// No real tree is deeper, and a walk through reused ids must end.
const MAX_DEPTH: usize = 4096;

/// Fields of `/proc/PID/stat`.
#[derive(Clone, Debug)]
pub struct Stat {
    /// The name that the process gives itself.
    pub name: String,
    /// `R`, `S`, `T`, `Z` and so on.
    pub state: char,
    /// The parent process.
    pub parent: i32,
    /// The process group.
    pub group: i32,
    /// The device number of the controlling terminal, or 0.
    pub terminal: u64,
    /// Whether it has run a program since it was forked.
    pub has_executed: bool,
    /// When it started, in clock ticks since boot.
    pub started: u64,
}

/// Reads the `stat` of a process or thread.
pub fn stat(pid: i32) -> Result<Stat> {
    const FORKED_WITHOUT_EXEC: u64 = 0x40;
    // The thread's own file, since the process's sums up all its threads.
    let text = read(&format!("/proc/{pid}/task/{pid}/stat"))?;
    let (front, back) = text.rsplit_once(") ").ok_or(Errno::SRCH)?;
    let fields: Vec<_> = back.split(' ').take(20).collect();
    let number = |at: usize| fields.get(at).and_then(|f| f.parse::<i64>().ok()).ok_or(Errno::SRCH);
    Ok(Stat {
        name: front.split_once('(').map_or("", |(_, name)| name).to_owned(),
        state: back.chars().next().ok_or(Errno::SRCH)?,
        parent: number(1)? as i32,
        group: number(2)? as i32,
        terminal: u64::from(number(4)? as u32),
        has_executed: number(6)? as u64 & FORKED_WITHOUT_EXEC == 0,
        started: number(19)? as u64,
    })
}

/// A file of `Name:\tvalue` lines.
pub struct Fields(String);

impl Fields {
    /// `/proc/PID/status`
    pub fn status(pid: i32) -> Result<Self> {
        Self::read(&format!("/proc/{pid}/status"))
    }

    pub(crate) fn read(path: &str) -> Result<Self> {
        read(path).map(Self)
    }

    /// The first word of a field.
    pub fn word(&self, name: &str) -> Option<&str> {
        let value = self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
        value.split_ascii_whitespace().next()
    }

    /// A field in `kB` as bytes, or 0 if there is none.
    pub(crate) fn bytes(&self, name: &str) -> u64 {
        self.number(name, 10).unwrap_or(0) << 10
    }

    /// A field as a number.
    pub fn number(&self, name: &str, radix: u32) -> Result<u64> {
        self.word(name).and_then(|word| u64::from_str_radix(word, radix).ok()).ok_or(Errno::SRCH)
    }
}

/// The process that thread `tid` belongs to.
pub fn process_of(tid: i32) -> Result<i32> {
    Fields::status(tid)?.number("Tgid", 10).map(|pid| pid as i32)
}

/// The program that a process really runs now.
pub fn program(pid: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// Whether a process or thread descends from `ancestor`.
pub fn descends_from(pid: i32, ancestor: i32) -> Result<bool> {
    let first = stat(pid)?.parent;
    let mut parent = first;
    for _ in 0..MAX_DEPTH {
        if parent == ancestor || parent <= 1 {
            break;
        }
        // When a process on the way up has just ended, its children have a new parent.
        parent = stat(parent).or_else(|_| stat(pid))?.parent;
    }
    Ok(parent == ancestor)
}

/// The threads of a process.
pub fn threads(pid: i32) -> Vec<i32> {
    let tasks = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    tasks.filter_map(|task| task.file_name().to_str()?.parse().ok()).collect()
}

/// The children of all threads of a process.
pub fn children(pid: i32) -> Vec<i32> {
    let list = |tid| fs::read_to_string(format!("/proc/{pid}/task/{tid}/children")).ok();
    let lists = threads(pid).into_iter().filter_map(list);
    lists
        .flat_map(|list| list.split(' ').filter_map(|pid| pid.parse().ok()).collect::<Vec<_>>())
        .collect()
}

/// All descendants of a process, parents before their children.
pub fn descendants(pid: i32) -> Vec<i32> {
    let mut found = children(pid);
    let mut next = 0;
    while let Some(&pid) = found.get(next) {
        found.extend(children(pid));
        next += 1;
    }
    found
}

/// Reads a small file with one call.
pub(crate) fn read(path: &str) -> Result<String> {
    let file = rustix::fs::open(path, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty());
    let mut bytes = Vec::with_capacity(16 << 10);
    rustix::io::read(file.map_err(|_| Errno::SRCH)?, rustix::buffer::spare_capacity(&mut bytes))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
