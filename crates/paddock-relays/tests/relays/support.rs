//! What the tests of all relays share.

use std::io::{self, BufRead, BufReader};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;

pub type Relay<T> = fn(UnixStream, UnixStream, &dyn Fn(&T) -> Result<(), String>) -> io::Result<()>;

/// The requests that reached a judge.
pub struct Judged<T>(Arc<Mutex<Vec<T>>>);

impl<T> Judged<T> {
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// Relays every connection to `socket` on to `service`, as the supervisor does.
pub fn serve<T: Clone + Send + 'static>(
    relay: Relay<T>,
    socket: &Path,
    service: &Path,
    judge: impl Fn(&T) -> Result<(), String> + Send + Sync + 'static,
) -> Judged<T> {
    let listener = UnixListener::bind(socket).unwrap();
    let service = service.to_owned();
    let judged = Arc::new(Mutex::new(Vec::new()));
    let log = judged.clone();
    let judge = Arc::new(move |request: &T| {
        log.lock().unwrap().push(request.clone());
        judge(request)
    });
    thread::spawn(move || {
        for client in listener.incoming() {
            let (service, judge) = (UnixStream::connect(&service).unwrap(), judge.clone());
            thread::spawn(move || relay(client.unwrap(), service, &*judge));
        }
    });
    Judged(judged)
}

pub fn allow<T>(_: &T) -> Result<(), String> {
    Ok(())
}

pub fn deny<T>(_: &T) -> Result<(), String> {
    Err("not today".into())
}

/// A service that ends with the test.
pub struct Service(Child);

impl Service {
    /// Returns once the service has printed a line, which it does when it listens.
    pub fn start(command: &mut Command) -> Self {
        let mut service = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        let mut output = BufReader::new(service.0.stdout.as_mut().unwrap());
        assert_ne!(output.read_line(&mut String::new()).unwrap(), 0, "{command:?} did not start");
        service
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A command that runs in `home` and knows nothing of the user's own buses, agents and keys.
/// `line` is split at spaces.
pub fn command(home: &Path, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(home).stdin(Stdio::null());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home);
    command
}

pub fn run(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

/// Returns the standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = run(command);
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into()
}

/// Returns the standard error.
#[track_caller]
pub fn fails(command: &mut Command) -> String {
    let output = run(command);
    assert!(!output.status.success(), "{command:?} succeeded");
    String::from_utf8_lossy(&output.stderr).into()
}
