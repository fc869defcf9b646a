//! Which command a process works for, and what that command says.

use std::path::{Path, PathBuf};

use paddock_base::text::{from_bytes, quote};
use paddock_policy::places::{Places, Zone};
use paddock_policy::{Command, shell, shell_at};
use paddock_sandbox::procfs;

use super::processes::Processes;
use crate::files::read_file;
use crate::learn::is_program;
use crate::setup::profiles;

const MAX_SCRIPT: usize = 256 << 10;
const MAX_WRITERS: usize = 16;
const INTERPRETERS: [&str; 7] = ["python", "node", "perl", "ruby", "php", "bun", "deno"];

pub struct Commands<'a> {
    pub processes: &'a Processes,
    pub places: &'a Places,
    /// The names that the profile's agent is started by.
    pub agents: &'a [String],
}

/// Whom a process works for.
pub struct Lineage {
    /// The process at or above it that is known to be an agent, beneath its launchers.
    pub agent: Option<i32>,
    /// Those beneath that, from the top down to the process itself.
    pub below: Vec<i32>,
    pub begins_with_shell: bool,
}

struct Running {
    pid: i32,
    program: PathBuf,
    arguments: Vec<String>,
}

impl Commands<'_> {
    pub fn command_of(&self, tid: i32) -> Option<Command> {
        self.running_command(tid).or_else(|| {
            let writers = self.processes.writers.lock();
            writers.iter().find(|(writer, _)| *writer == tid).map(|(_, command)| command.clone())
        })
    }

    /// What a process writes is judged once it closes the file, and by then it may have ended.
    pub fn remember_writer(&self, tid: i32) {
        let Some(command) = self.running_command(tid) else { return };
        let mut writers = self.processes.writers.lock();
        writers.push_front((tid, command));
        writers.truncate(MAX_WRITERS);
    }

    fn running_command(&self, tid: i32) -> Option<Command> {
        let top = self.chain(tid).into_iter().next()?;
        let id = procfs::stat(top.pid).ok()?.started << 22 | top.pid as u64;
        Some(Command { id, line: self.line(&top) })
    }

    /// What the process `pid` runs, as it would be typed.
    pub fn line_of(&self, pid: i32) -> String {
        self.line(&Running::at(pid))
    }

    fn line(&self, top: &Running) -> String {
        if let Some(line) = top.line() {
            return line;
        }
        // A program that is a script has its interpreter put before it.
        let is_script = top.arguments.get(1).is_some_and(|word| {
            is_program(word.as_ref()) && is_installed(self.places, word.as_ref())
        }) && INTERPRETERS.iter().any(|known| top.arguments[0].contains(known));
        let words = top.arguments.iter().skip(is_script.into()).enumerate();
        let words = words.map(|(at, word)| match at {
            0 if word.starts_with('/') => word.rsplit('/').next().unwrap_or(word).into(),
            _ => quote(word),
        });
        words.collect::<Vec<_>>().join(" ")
    }

    /// Whether the process is an agent, or a shell that `is_agents` and waits for its commands.
    pub fn starts_commands(&self, pid: i32, is_agents: bool) -> bool {
        let process = Running::at(pid);
        self.is_known_agent(&process) || is_agents && process.takes_commands() && !process.is_copy()
    }

    fn is_known_agent(&self, process: &Running) -> bool {
        (self.is_agent(process) || process.names().any(profiles::is_agent)) && !process.is_copy()
    }

    /// Whether nothing that was written for this command leads to the tool's `folder`.
    pub fn goes_unprompted(&self, tid: i32, folder: &Path) -> bool {
        let chain = self.chain(tid);
        let is_near = |path: &Path| path.starts_with(folder) || Some(path) == folder.parent();
        let is_inside = std::fs::read_link(format!("/proc/{tid}/cwd"))
            .is_ok_and(|cwd| is_near(&cwd) && cwd != self.places.site().home);
        let is_prompted = |process: &Running| {
            let operands = process
                .arguments
                .iter()
                .skip(1)
                .filter(|word| !is_installed(self.places, word.as_ref()));
            let scripts =
                operands.clone().take(3).filter_map(|word| self.script(process.pid, word));
            process.reads_program_from_input()
                || operands.clone().any(|word| is_near(word.as_ref()))
                || operands
                    .cloned()
                    .chain(scripts)
                    .any(|text| names(&text, folder, &self.places.site().home))
        };
        !chain.is_empty() && !is_inside && !chain.iter().any(is_prompted)
    }

    /// The processes from the command down to that of `tid`. None if that is no part of a command.
    fn chain(&self, tid: i32) -> Vec<Running> {
        let running = self.upwards(tid).into_iter();
        let is_first_shell =
            |process: &Running| self.processes.is_agent(process.pid) && process.runs_a_line();
        let mut chain: Vec<_> = running
            .take_while(|process| !self.is_agent(process) && !is_first_shell(process))
            .collect();
        while chain.pop_if(|top| top.takes_commands()).is_some() {}
        chain.reverse();
        chain
    }

    /// The processes from the agent, or else the session's first, down to that of `tid`.
    pub fn lineage(&self, tid: i32) -> Lineage {
        let mut running = self.upwards(tid);
        running.reverse();
        let is_known_agent = |process: &Running| self.is_known_agent(process);
        let first = running.iter().position(is_known_agent);
        let end = first.map_or(0, |first| {
            first + running[first..].iter().take_while(|process| is_known_agent(process)).count()
        });
        Lineage {
            agent: running[..end].last().map(|agent| agent.pid),
            begins_with_shell: running.first().is_some_and(|top| shell_at(&top.program)),
            below: running[end..].iter().map(|process| process.pid).collect(),
        }
    }

    fn upwards(&self, tid: i32) -> Vec<Running> {
        let Ok(pid) = procfs::process_of(tid) else { return Vec::new() };
        let process = self.processes.describe(pid);
        let upwards = [&process].into_iter().chain(process.parents.iter().flatten());
        let running = upwards.map(|process| Running {
            pid: process.pid,
            program: process.program.as_str().into(),
            arguments: arguments(process.pid),
        });
        running.collect()
    }

    /// Agents run under launchers, and start themselves again.
    fn is_agent(&self, process: &Running) -> bool {
        let mut names = process.names();
        // Its interpreter shares a `bin` with many other programs.
        let is_its_file = || {
            !process.program.parent().is_some_and(|folder| folder.ends_with("bin"))
                && self.places.site().command.iter().any(|file| process.program.starts_with(file))
        };
        !self.agents.is_empty()
            && (self.processes.is_agent(process.pid)
                || is_its_file()
                || names.any(|name| self.agents.iter().any(|agent| agent == name)))
    }

    /// The text of the file that `word` names, if it may have been written for this command.
    fn script(&self, pid: i32, word: &str) -> Option<String> {
        let path = Path::new(&format!("/proc/{pid}/cwd")).join(word).canonicalize().ok()?;
        let content =
            read_file(&path, MAX_SCRIPT).ok().filter(|_| !is_installed(self.places, &path))?;
        Some(from_bytes(&content).into_owned())
    }
}

impl Running {
    fn at(pid: i32) -> Self {
        Self { pid, program: procfs::program(pid).unwrap_or_default(), arguments: arguments(pid) }
    }

    /// Until its `execve` a new command is a copy of the agent.
    fn is_copy(&self) -> bool {
        procfs::stat(self.pid).is_ok_and(|stat| !stat.has_executed)
    }

    /// What it was started as, and the script that an interpreter is given.
    fn names(&self) -> impl Iterator<Item = &str> {
        let is_interpreted = self.arguments.first().is_some_and(|first| {
            INTERPRETERS
                .iter()
                .any(|known| first.rsplit('/').next().unwrap_or(first).starts_with(known))
        });
        let words = self.arguments.iter().filter(|word| !word.starts_with('-'));
        words.take(1 + usize::from(is_interpreted)).filter_map(|word| word.rsplit('/').next())
    }

    fn line(&self) -> Option<String> {
        let (program, arguments) = self.arguments.split_first()?;
        shell::as_written(program, arguments)
    }

    fn has_no_operand(&self) -> bool {
        self.arguments.iter().skip(1).all(|word| word.starts_with('-'))
    }

    fn takes_commands(&self) -> bool {
        shell_at(&self.program) && self.has_no_operand()
    }

    fn runs_a_line(&self) -> bool {
        let is_c =
            |word: &String| word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
        shell_at(&self.program) && self.arguments.iter().any(is_c)
    }

    fn reads_program_from_input(&self) -> bool {
        let name = self.program.file_name().unwrap_or_default().to_string_lossy();
        let is_as_started = self.arguments.first().is_some_and(|first| {
            !first.contains(' ') && INTERPRETERS.iter().any(|known| first.contains(known))
        });
        let has_dash = self.arguments.get(1).is_some_and(|word| word == "-");
        INTERPRETERS.iter().any(|known| name.starts_with(known))
            && is_as_started
            && (self.has_no_operand() || has_dash)
    }
}

/// Whether the thread opens `path` as the authorities to trust: an option or a variable says so, or
/// an interpreter opens it as only its library for TLS does.
pub fn loads_roots(tid: i32, path: &Path, is_inheritable: bool) -> bool {
    let program = procfs::program(tid).unwrap_or_default();
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let is_it = |word: &str| {
        Path::new(&format!("/proc/{tid}/cwd"))
            .join(word)
            .canonicalize()
            .is_ok_and(|real| real == path)
    };
    let is_for_roots = |key: &str| {
        let key = key.to_ascii_lowercase().replace(['-', '_'], "");
        [
            "cacert",
            "cafile",
            "cainfo",
            "cabundle",
            "rootcert",
            "sslcertfile",
            "certificateauthority",
        ]
        .iter()
        .any(|word| key.contains(word))
    };
    let arguments = arguments(tid);
    let pairs = arguments
        .windows(2)
        .filter(|pair| pair[0].starts_with('-'))
        .map(|pair| format!("{}={}", pair[0], pair[1]));
    let mut settings = words_of(tid, "environ").into_iter().chain(arguments.clone()).chain(pairs);
    let mut has_option = || {
        settings.any(|setting| {
            setting.split_once('=').is_some_and(|(key, value)| is_for_roots(key) && is_it(value))
        })
    };
    // The others of OpenSSL's commands work on the certificates themselves.
    let is_client =
        name != "openssl" || arguments.get(1).is_some_and(|command| command == "s_client");
    let is_library = is_inheritable && INTERPRETERS.iter().any(|known| name.starts_with(known))
        || name.starts_with("git-remote-http");
    is_library || is_client && !is_file_utility(&name) && has_option()
}

/// These inherit the same variables, and must copy a file as it is.
fn is_file_utility(name: &str) -> bool {
    "git cp cat tar rsync zip diff cmp install sha256sum md5sum rg grep sed docker"
        .split(' ')
        .any(|known| known == name)
}

/// Whether the thread belongs to git's side of a push that takes it.
pub fn receives_push(processes: &Processes, tid: i32) -> bool {
    let process = processes.describe(tid);
    let mut upwards = [&process].into_iter().chain(process.parents.iter().flatten()).take(2);
    upwards.any(|process| {
        arguments(process.pid).iter().take(2).any(|word| word.ends_with("receive-pack"))
    })
}

pub fn arguments(pid: i32) -> Vec<String> {
    words_of(pid, "cmdline")
}

fn words_of(pid: i32, file: &str) -> Vec<String> {
    let line = std::fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let words = line.split(|&byte| byte == 0).filter(|word| !word.is_empty());
    words.map(|word| from_bytes(word).into_owned()).collect()
}

/// Whether `path` is a program or a script that somebody has installed.
fn is_installed(places: &Places, path: &Path) -> bool {
    let is_dependency = || places.zone(path) == Zone::Workspace && !places.is_source(path);
    let is_program = || places.is_installed(path) && path.is_file();
    path.is_absolute() && (is_dependency() || is_program())
}

/// Whether `text` spells out the name of `folder`, as `~/.foo` and `".config", "foo"` do.
fn names(text: &str, folder: &Path, home: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    if folder.parent() == Some(home) {
        return words.contains(&&*name);
    }
    let is_base =
        |word: &str| matches!(word, ".config" | "share" | "XDG_CONFIG_HOME" | "XDG_DATA_HOME");
    words.windows(2).any(|pair| is_base(pair[0]) && pair[1] == name)
}
