//! A world for one test: an unprivileged user with a scratch home folder, in PID, network and mount
//! namespaces of its own. Only loopback exists there, so a guard that fails harms nothing.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Lines, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// Who root's tests run as. The world gives this id a name.
const USER: u32 = 47_001;
/// No step takes this long, even on a loaded machine. An emulated one sets `PADDOCK_PATIENCE`.
pub fn timeout() -> Duration {
    Duration::from_secs(
        std::env::var("PADDOCK_PATIENCE").map_or(150, |seconds| seconds.parse().unwrap()),
    )
}

/// Runs as the namespaces' first process, whose end kills everything in them. It keeps the right
/// to mount, and runs each script that it is told of.
const SETUP: &str = r#"set -e
ip link set lo up
mount -t tmpfs tmpfs /mnt
mkdir /mnt/world /mnt/bin
mount --bind "$1" /mnt/world
touch /mnt/bin/paddock && mount --bind "$2" /mnt/bin/paddock
if [ -d "$3" ]; then mkdir /mnt/fixtures && mount --bind "$3" /mnt/fixtures; fi
if [ -d "$4" ]; then mkdir /mnt/rust && mount --bind "$4" /mnt/rust; fi
if [ -d "$5" ]; then mkdir /mnt/tools && mount --bind "$5" /mnt/tools; fi
mount --bind /mnt/world/passwd /etc/passwd
mount --bind /mnt/world/tmp /tmp
mount -t tmpfs tmpfs /dev/shm
echo ready
while read -r script; do bash -ec "$(cat "$script")" </dev/null >&2 && echo done || echo failed; done"#;

/// Makes a [`World`] around the `paddock` binary of the calling test's package.
#[macro_export]
macro_rules! world {
    () => {
        $crate::World::new(env!("CARGO_BIN_EXE_paddock"), env!("CARGO_MANIFEST_DIR"))
    };
}

/// Inside, `$HOME` is `/mnt/world/home` and scripts start in the workspace `~/ws`. `paddock` is on
/// `PATH`, `tests/fixtures` is `$FIXTURES`, the Rust toolchain is `/mnt/rust`, and what
/// `.ci/tools` installed is `/mnt/tools`.
pub struct World {
    holder: Child,
    replies: Lines<BufReader<ChildStdout>>,
    init: String,
    root: tempfile::TempDir,
}

/// How a script ended.
#[derive(Debug)]
pub struct Ran {
    /// Its exit status.
    pub status: i32,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

/// A script that runs in the background.
pub struct Running {
    child: Child,
    output: [PathBuf; 2],
    started: Instant,
}

impl World {
    /// The home folder, as scripts see it.
    pub const HOME: &str = "/mnt/world/home";

    /// See [`world!`]. `PADDOCK_BINARY` names another binary to test, such as a packaged one.
    pub fn new(binary: &str, package: &str) -> Self {
        let binary = std::env::var("PADDOCK_BINARY").unwrap_or_else(|_| binary.into());
        let root = tempfile::Builder::new().prefix("paddock-test-").tempdir().unwrap();
        let (uid, gid) = ids();
        for (folder, mode) in
            [("", 0o755), ("home", 0o755), ("home/ws", 0o755), ("tmp", 0o1777), ("logs", 0o755)]
        {
            let folder = root.path().join(folder);
            fs::create_dir_all(&folder).unwrap();
            fs::set_permissions(&folder, fs::Permissions::from_mode(mode)).unwrap();
            std::os::unix::fs::chown(&folder, Some(uid), Some(gid)).unwrap();
        }
        let others = fs::read_to_string("/etc/passwd").unwrap();
        fs::write(
            root.path().join("passwd"),
            format!("tester:x:{uid}:{gid}::{}:/bin/bash\n{others}", Self::HOME),
        )
        .unwrap();

        let mut unshare = Command::new("unshare");
        unshare.args(
            (!is_root()).then_some(["--map-current-user", "--keep-caps"]).into_iter().flatten(),
        );
        unshare.args([
            "--net",
            "--ipc",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            "bash",
            "-c",
            SETUP,
            "setup",
        ]);
        let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
        unshare
            .arg(root.path())
            .arg(binary)
            .arg(format!("{package}/tests/fixtures"))
            .arg(toolchain)
            .arg(tools());
        let mut holder = unshare
            .env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut replies = BufReader::new(holder.stdout.take().unwrap()).lines();
        assert_eq!(
            replies.next().and_then(Result::ok).as_deref(),
            Some("ready"),
            "the tests need root, or unprivileged user namespaces"
        );
        let init = fs::read_to_string(format!("/proc/{0}/task/{0}/children", holder.id()))
            .unwrap()
            .trim()
            .to_owned();
        Self { holder, replies, init, root }
    }

    /// Runs a bash script as the user.
    pub fn run(&self, script: &str) -> Ran {
        self.spawn(script).wait()
    }

    /// Runs a script under `set -e -o pipefail`, which must succeed, and gives its output.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.run(&format!("set -e -o pipefail\n{script}")).ok()
    }

    /// Runs a script inside a session: `paddock exec FLAGS -- bash -c SCRIPT`.
    pub fn exec(&self, flags: &str, script: &str) -> Ran {
        self.run(&format!("exec paddock exec {flags} -- bash -c {}", quote(script)))
    }

    /// Starts a script as the user. It ends with the world at the latest.
    pub fn spawn(&self, script: &str) -> Running {
        self.enter(script, false)
    }

    /// Runs a script as root, with all its capabilities. The tests themselves must run as root.
    pub fn run_as_root(&self, script: &str) -> Ran {
        self.enter(script, true).wait()
    }

    /// Runs a script that may mount and set up the network. It must succeed.
    #[track_caller]
    pub fn admin(&mut self, script: &str) {
        fs::write(self.root.path().join("admin"), script).unwrap();
        writeln!(self.holder.stdin.as_ref().unwrap(), "/mnt/world/admin").unwrap();
        assert_eq!(self.replies.next().unwrap().unwrap(), "done", "{script}");
    }

    /// Waits until a script succeeds.
    #[track_caller]
    pub fn until(&self, script: &str) -> String {
        let started = Instant::now();
        loop {
            let ran = self.run(script);
            if ran.status == 0 {
                return ran.out;
            }
            assert!(started.elapsed() < timeout() / 3, "`{script}` never succeeded: {ran:#?}");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Writes a file as the user, with the folders above it. `path` is relative to the home folder.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let (path, (uid, gid)) = (self.path(path), ids());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        for made in path.ancestors().take_while(|made| *made != self.root.path()) {
            std::os::unix::fs::chown(made, Some(uid), Some(gid)).unwrap();
        }
    }

    /// Writes the user's `config.toml`.
    pub fn config(&self, text: &str) {
        self.write(".config/paddock/config.toml", text);
    }

    /// A file's text, if it exists. `path` is relative to the home folder.
    pub fn read(&self, path: &str) -> Option<String> {
        fs::read(self.path(path)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Where the test itself finds a path that is relative to the home folder.
    pub fn path(&self, path: &str) -> PathBuf {
        self.root.path().join("home").join(path)
    }

    /// Every record in the audit log.
    pub fn records(&self) -> Vec<Value> {
        self.ok("paddock audit export")
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// What was asked about or refused, start-up noise aside, as `rule: summary`.
    pub fn objections(&self) -> Vec<String> {
        let records = self
            .records()
            .into_iter()
            .filter(|record| record["policy"] != "allow" && record["rule"] != "noise");
        records
            .map(|record| {
                format!(
                    "{}: {}",
                    record["rule"].as_str().unwrap(),
                    record["summary"].as_str().unwrap()
                )
            })
            .collect()
    }

    /// The rules behind [`Self::objections`], each once, in order.
    pub fn rules(&self) -> Vec<String> {
        let mut rules = Vec::new();
        for objection in self.objections() {
            let rule = objection.split(':').next().unwrap().to_owned();
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
        rules
    }

    /// Runs `attempt`, which must fail, and which `rule` must have blocked meanwhile.
    #[track_caller]
    pub fn refused_by(&self, rule: &str, attempt: impl FnOnce() -> Ran) -> Ran {
        let earlier = self.records().len();
        let ran = attempt();
        let records = self.records().split_off(earlier);
        let blocked = records.iter().filter(|record| record["enforcement"] == "blocked");
        let rules: Vec<_> = blocked.map(|record| record["rule"].as_str().unwrap()).collect();
        assert!(ran.status != 0 && rules.contains(&rule), "wanted {rule}, got {rules:?}: {ran:#?}");
        ran
    }

    fn enter(&self, script: &str, stay_root: bool) -> Running {
        let log = || {
            tempfile::NamedTempFile::new_in(self.root.path().join("logs"))
                .unwrap()
                .keep()
                .unwrap()
                .1
        };
        let output = [log(), log()];
        let mut command = Command::new("setsid");
        command.args([
            "--wait", "nsenter", "--target", &self.init, "--net", "--ipc", "--pid", "--mount",
        ]);
        if !is_root() {
            command.args(["--user", "--preserve-credentials"]);
        } else if !stay_root {
            command.args(["--setuid", &USER.to_string(), "--setgid", &USER.to_string()]);
        }
        command.args(["bash", "-c", &format!("cd ~/ws\n{script}")]).env_clear().envs([
            ("HOME", Self::HOME),
            ("PATH", "/mnt/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"),
            ("FIXTURES", "/mnt/fixtures"),
            ("LANG", "C.UTF-8"),
            ("TERM", "xterm"),
            ("GIT_AUTHOR_NAME", "Test"),
            ("GIT_AUTHOR_EMAIL", "test@example.com"),
            ("GIT_COMMITTER_NAME", "Test"),
            ("GIT_COMMITTER_EMAIL", "test@example.com"),
        ]);
        let [out, err] = output.each_ref().map(|path| {
            fs::set_permissions(path, fs::Permissions::from_mode(0o666)).unwrap();
            File::options().append(true).open(path).unwrap()
        });
        Running {
            child: command.stdin(Stdio::null()).stdout(out).stderr(err).spawn().unwrap(),
            output,
            started: Instant::now(),
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        let _ = self.holder.wait();
        // Tests leave read-only folders, as Go's module cache does.
        let _ = Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(self.root.path())
            .stderr(Stdio::null())
            .status();
    }
}

impl Running {
    /// Waits for the script to end.
    pub fn wait(mut self) -> Ran {
        let started = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(started.elapsed() < timeout(), "the script hangs: {:#?}", self.so_far());
            std::thread::sleep(Duration::from_millis(3));
        }
        let status = self.child.wait().unwrap();
        let signal = std::os::unix::process::ExitStatusExt::signal(&status);
        Ran {
            status: status.code().or(signal.map(|number| 128 + number)).unwrap(),
            ..self.so_far()
        }
    }

    /// Whether the script has yet to end.
    pub fn is_running(&mut self) -> bool {
        assert!(self.started.elapsed() < timeout(), "the script hangs: {:#?}", self.so_far());
        self.child.try_wait().unwrap().is_none()
    }

    /// What it has printed up to now.
    pub fn so_far(&self) -> Ran {
        let [out, err] = self
            .output
            .each_ref()
            .map(|path| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned());
        Ran { status: -1, out, err }
    }
}

impl Ran {
    /// The output of a script that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        let Self { status, out, err } = self;
        let hint = if status == 127 { "a program is missing; run .ci/tools" } else { "" };
        assert_eq!(status, 0, "{hint}\n--- output\n{out}\n--- errors\n{err}");
        out
    }
}

/// `text` as one word of a shell script.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Says what the kernel or the user id keeps a test from checking. A missing tool is a failure.
pub fn skip(what: &str) {
    let test = std::thread::current();
    // The harness would hide what `eprintln!` prints in a test that passes.
    let line = format!("{}: skipped {what}\n", test.name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// Fails unless `.ci/tools` has installed the folder `name`.
#[track_caller]
pub fn require_tool(name: &str) {
    let folder = tools().join(name);
    assert!(folder.exists(), "{} is missing; run .ci/tools", folder.display());
}

/// Whether the tests themselves run as root.
pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// Where `.ci/tools` puts the real agents and other programs that the tests drive.
fn tools() -> PathBuf {
    std::env::var_os("PADDOCK_TOOLS").map_or_else(|| "/var/tmp/paddock-tools".into(), PathBuf::from)
}

fn ids() -> (u32, u32) {
    if is_root() {
        (USER, USER)
    } else {
        (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
    }
}
