//! Running the user's own programs outside the session.

pub mod clipboard;
pub mod desktop;
pub mod helper;
pub mod reviewer;
pub mod runner;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use paddock_policy::places::Places;

/// The folders on `PATH` that no session can write to unasked.
fn trusted_path(places: &Places) -> impl Iterator<Item = &Path> {
    let folders =
        places.site().variables.get("PATH").map_or("", String::as_str).split(':').map(Path::new);
    folders.filter(|folder| folder.is_absolute() && !places.is_writable(folder))
}

/// The `PATH` for a command that runs outside the session.
pub fn search_path(places: &Places) -> std::ffi::OsString {
    std::env::join_paths(trusted_path(places)).unwrap_or_default()
}

/// Finds one of the user's own programs.
pub fn trusted(places: &Places, name: &str) -> Option<PathBuf> {
    let is_safe = |path: &PathBuf| path.canonicalize().is_ok_and(|real| !places.is_writable(&real));
    trusted_path(places)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file() && is_safe(path))
}

/// Variables that could lead a program to code in the workspace or in a shared cache.
const LOADS_CODE: &str = "PYTHONPATH NODE_OPTIONS NODE_PATH RUBYLIB RUBYOPT LD_LIBRARY_PATH
    LD_PRELOAD JAVA_HOME JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS CLASSPATH MAVEN_OPTS
    MAVEN_ARGS MAVEN_DEBUG_OPTS MAVEN_BASEDIR NODE_COMPILE_CACHE";

/// A command that runs outside the session, and so loads nothing from the workspace.
pub fn command(program: &Path, search_path: &std::ffi::OsStr) -> Command {
    let mut command = Command::new(program);
    command.env("PATH", search_path).current_dir("/");
    for name in LOADS_CODE.split_whitespace() {
        command.env_remove(name);
    }
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    paddock_sys::process::start_ordinarily(&mut command);
    command
}

/// Runs `command`, which writes to `output`, and gives that. It is ended if it takes too long.
pub fn output_of(mut command: Command, output: File, limit: u64) -> io::Result<Vec<u8>> {
    wait_for(command.stdout(output.try_clone()?).spawn()?, Duration::from_secs(10))?;
    if output.metadata()?.len() > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    start_of(output, limit)
}

/// A file for a helper's input or output. Unlike a pipe, it never makes anybody wait.
pub fn in_memory() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("paddock", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

fn start_of(mut file: File, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
}

fn text_of(file: File, limit: u64) -> io::Result<String> {
    Ok(paddock_base::text::from_bytes(&start_of(file, limit)?).into_owned())
}

/// Ends `child` if it takes longer than `timeout`.
fn wait_for(mut child: Child, timeout: Duration) -> io::Result<ExitStatus> {
    let started = Instant::now();
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        if started.elapsed() > timeout {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
