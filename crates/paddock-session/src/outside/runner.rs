//! Running the programs that hand out the user's credentials. They must see the real caches, and
//! the supervisor sees the session's private ones. So a child that was forked before runs them.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use paddock_base::Trace;
use paddock_base::text::{from_path, shorten};
use paddock_policy::pattern::normalize;
use paddock_policy::places::{Places, Zone};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{command, in_memory, search_path, text_of, trusted, wait_for};

/// Such a program may wait for a fingerprint or a password.
const TIMEOUT: Duration = Duration::from_secs(90);
const MAX_OUTPUT: u64 = 1 << 20;

/// Without a child, it runs programs from this process.
#[derive(Default)]
pub struct Runner(Option<Mutex<BufReader<UnixStream>>>);

#[derive(Serialize, Deserialize)]
struct Job {
    program: PathBuf,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
}

impl Runner {
    /// The process must not have a second thread. The child ends when this process does.
    pub fn fork() -> io::Result<Self> {
        let (near, far) = UnixStream::pair()?;
        let mut near = Some(near);
        paddock_sys::process::fork(|| {
            drop(near.take());
            // A prompt on the terminal would take the agent's keys, and be drawn over.
            rustix::process::setsid().or_trace("leaving the terminal");
            rustix::thread::set_name(c"runner").or_trace("naming a process");
            for line in BufReader::new(&far).lines().map_while(Result::ok) {
                let job = serde_json::from_str(&line).map_err(|error| error.to_string());
                let outcome = job.and_then(|job: Job| job.run());
                writeln!(&far, "{}", serde_json::json!(outcome)).or_trace("reporting on a helper");
            }
            0
        })?;
        Ok(Self(near.map(|near| Mutex::new(BufReader::new(near)))))
    }

    /// What a shell prints for `line`, or why that failed.
    pub fn run_line(&self, line: &str, places: &Places) -> Result<String, String> {
        self.run("/bin/sh", &["-c", line], &[], places)
    }

    /// What `program` prints, or why it failed.
    pub fn run(
        &self,
        program: &str,
        arguments: &[&str],
        variables: &[(&str, &str)],
        places: &Places,
    ) -> Result<String, String> {
        let values = variables.iter().map(|(_, value)| value);
        [&program]
            .into_iter()
            .chain(arguments)
            .chain(values)
            .try_for_each(|text| check(text, places))?;
        let found =
            if program.contains('/') { Some(program.into()) } else { trusted(places, program) };
        let path = ("PATH".into(), search_path(places).display().to_string());
        let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
        let job = Job {
            program: found.ok_or_else(|| format!("it needs `{program}`, which is not on PATH"))?,
            arguments: arguments.iter().map(|&argument| argument.into()).collect(),
            variables: [path].into_iter().chain(variables).collect(),
        };
        let child = match &self.0 {
            Some(child) => child,
            None if places.site().private.overlaid.is_empty() => return job.run(),
            None => return Err("it is newer than this session, so start another".into()),
        };
        let mut child = child.lock();
        let mut reply = String::new();
        let asked = writeln!(child.get_ref(), "{}", serde_json::json!(job));
        asked.and_then(|()| child.read_line(&mut reply)).map_err(|error| error.to_string())?;
        serde_json::from_str(&reply)
            .map_err(|_| "the process that runs its helper has ended".to_owned())?
    }
}

/// Fails if a command names a file that a session can change, which would then run outside it.
pub fn check(text: &str, places: &Places) -> Result<(), String> {
    let site = places.site();
    let mut text = text.replace(['"', '\'', '\\'], "").replace("> ", ">");
    for (name, value) in site.variables.iter().filter(|(_, value)| value.starts_with('/')) {
        text = text
            .replace(&format!("${{{name}}}"), value)
            .replace(&format!("${name}/"), &format!("{value}/"));
    }
    let text = text.replace("~/", &format!("{}/", site.home.display()));
    let words = text.split(|c: char| c.is_whitespace() || "`=:;|&<()".contains(c));
    // A command may first go to the home folder.
    let named =
        words.filter(|word| word.contains('/')).map(|word| normalize(&site.home, word.as_ref()));
    // A name with a space in it has been cut there.
    let is_named = |folder: &&PathBuf| text.contains(&format!("{}/", folder.display()));
    let named = named.chain(site.workspace.iter().filter(is_named).cloned());
    // What a session writes to a private folder is not seen outside.
    let is_open = |path: &Path| {
        places.is_writable(path) && !matches!(places.zone(path), Zone::Layered | Zone::Cache)
    };
    for path in named {
        if is_open(&path) || path.canonicalize().is_ok_and(|real| is_open(&real)) {
            return Err(format!(
                "its helper names {}, which a session can change",
                from_path(&path)
            ));
        }
    }
    Ok(())
}

impl Job {
    fn run(&self) -> Result<String, String> {
        let name = self.program.file_name().unwrap_or_default().display();
        match self.output() {
            Ok((true, output, _)) => Ok(output),
            Ok((false, _, errors)) => Err(format!("its helper failed: {}", cause_in(&errors))),
            Err(error) => Err(format!("`{name}` could not be run: {error}")),
        }
    }

    /// Whether it succeeded, what it printed, and its errors.
    fn output(&self) -> io::Result<(bool, String, String)> {
        let [output, errors] = [in_memory()?, in_memory()?];
        let mut helper = command(&self.program, "".as_ref());
        helper.args(&self.arguments).envs(self.variables.iter().cloned());
        let child = helper.stdout(output.try_clone()?).stderr(errors.try_clone()?).spawn()?;
        let status = wait_for(child, TIMEOUT)?;
        Ok((status.success(), text_of(output, MAX_OUTPUT)?, text_of(errors, MAX_OUTPUT)?))
    }
}

/// The last line of a helper's errors, without any word that could be a secret.
pub(super) fn cause_in(errors: &str) -> String {
    let last = errors.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no reason");
    let is_secret =
        |word: &str| word.split(['"', '\'', '=']).any(paddock_secrets::is_worth_watching);
    let words: Vec<_> =
        last.split_whitespace().map(|word| if is_secret(word) { "…" } else { word }).collect();
    shorten(paddock_secrets::redact(&words.join(" ")).trim_end_matches('.'), 300).into_owned()
}
