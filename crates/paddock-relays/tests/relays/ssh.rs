use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use data_encoding::BASE64;
use paddock_relays::ssh::{self, Purpose, Signing};
use tempfile::TempDir;

use crate::support::{self, Judged, Service, allow, deny, fails, run, succeeds};

const FAILURE: u8 = 5;
const SUCCESS: u8 = 6;

#[test]
fn keys_can_be_listed_but_not_changed() {
    let agent = Agent::start(allow);
    agent.generate("other", "ed25519");
    let before = succeeds(&mut agent.command("ssh-add -l"));
    assert!(before.contains("user@test"));
    for change in ["ssh-add other", "ssh-add -d user.pub", "ssh-add -D"] {
        fails(&mut agent.command(change));
        assert_eq!(succeeds(&mut agent.command("ssh-add -l")), before);
    }
    let mut stream = agent.connect();
    let lock = [vec![22], string(b"passphrase")].concat();
    let smartcard = [vec![20], string(b"provider"), string(b"pin")].concat();
    let extension = [vec![27], string(b"query")].concat();
    for request in [&lock, &smartcard, &extension, &vec![11, 0]] {
        assert_eq!(ask(&mut stream, request), [FAILURE]);
    }
    assert_eq!(agent.judged.take(), []);

    succeeds(&mut agent.direct("ssh-add other"));
    succeeds(&mut agent.direct("ssh-add -D"));
    assert_eq!(ask(&mut UnixStream::connect(agent.path("agent")).unwrap(), &lock), [SUCCESS]);
}

#[test]
fn a_signature_is_judged_by_its_namespace_and_verifies() {
    let agent = Agent::start(allow);
    fs::write(agent.path("commit"), "tree").unwrap();
    succeeds(&mut agent.command("ssh-keygen -Y sign -n git -f user.pub commit"));
    let key = format!("user@test {}", agent.fingerprint("user.pub"));
    let purpose = Purpose::Signature { namespace: "git".into() };
    assert_eq!(agent.judged.take(), [Signing { key, purpose }]);

    fs::write(agent.path("signers"), format!("me {}", agent.read("user.pub"))).unwrap();
    let mut verify = agent.command("ssh-keygen -Y verify -n git -f signers -I me -s commit.sig");
    succeeds(verify.stdin(File::open(agent.path("commit")).unwrap()));
}

#[test]
fn a_login_names_the_user_and_the_proven_host() {
    let agent = Agent::start(allow);
    let user = succeeds(&mut agent.command("id -un")).trim().to_owned();
    for method in ["host-bound", "unbound"] {
        assert!(agent.logs_in(method));
        let login = Purpose::Login { user: user.clone(), host_key: Some(agent.blob("host.pub")) };
        assert_eq!(agent.purposes(), [login]);
    }
}

#[test]
fn a_refusal_stops_logins_and_signatures() {
    let agent = Agent::start(deny);
    assert!(!agent.logs_in("yes"));
    fs::write(agent.path("commit"), "tree").unwrap();
    fails(&mut agent.command("ssh-keygen -Y sign -n git -f user.pub commit"));
    assert_eq!(agent.judged.take().len(), 2);
}

#[test]
fn only_a_verified_direct_bind_of_the_same_session_proves_the_host() {
    let agent = Agent::start(allow);
    agent.generate("host", "ed25519");
    succeeds(&mut agent.direct("ssh-add host"));
    let (user, host) = (agent.blob("user.pub"), agent.blob("host.pub"));
    let bind = |session: &[u8], signed: &[u8], forwarded: u8| {
        let mut direct = UnixStream::connect(agent.path("agent")).unwrap();
        let signature = ask(&mut direct, &sign(&host, signed)).split_off(1);
        let name = string(b"session-bind@openssh.com");
        [vec![27], name, string(&host), string(session), signature, vec![forwarded]].concat()
    };
    let cases = [
        (vec![(bind(b"one", b"one", 0), SUCCESS)], None, true),
        (vec![(bind(b"one", b"one", 0), SUCCESS)], Some(&host), true),
        (vec![(bind(b"one", b"one", 0), SUCCESS)], Some(&user), false),
        (vec![], Some(&host), false),
        (vec![(bind(b"one", b"forged", 0), FAILURE)], None, false),
        (vec![(bind(b"two", b"two", 0), SUCCESS)], None, false),
        (vec![(bind(b"one", b"one", 1), SUCCESS)], None, false),
        (vec![(bind(b"hop", b"hop", 1), SUCCESS), (bind(b"one", b"one", 0), SUCCESS)], None, false),
    ];
    for (number, (binds, signed_host, proven)) in cases.into_iter().enumerate() {
        let mut stream = agent.connect();
        for (request, expected) in binds {
            assert_eq!(ask(&mut stream, &request), [expected], "case {number}");
        }
        ask(&mut stream, &sign(&user, &login(b"git", &user, signed_host)));
        let login = Purpose::Login { user: "git".into(), host_key: proven.then(|| host.clone()) };
        assert_eq!(agent.purposes(), [login], "case {number}");
    }
}

#[test]
fn data_that_is_not_exactly_a_login_has_an_unknown_purpose() {
    let agent = Agent::start(deny);
    let (key, mut stream) = (agent.blob("user.pub"), agent.connect());
    let whole = login(b"git", &key, None);
    let mut cases: Vec<_> = (0..whole.len()).map(|end| whole[..end].to_vec()).collect();
    cases.extend([[&whole[..], b"\0"].concat(), login(b"git\x1b[2J", &key, None)]);
    for data in cases {
        assert_eq!(ask(&mut stream, &sign(&key, &data)), [FAILURE]);
        assert_eq!(agent.purposes(), [Purpose::Unknown]);
    }
}

#[test]
fn a_damaged_request_is_never_signed_past_the_judge() {
    let agent = Agent::start(deny);
    let (key, mut stream) = (agent.blob("user.pub"), agent.connect());
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..1000 {
        let mut request = sign(&key, &login(b"git", &key, None));
        for _ in 0..random.u8(1..4) {
            let at = random.usize(..request.len());
            request[at] = random.u8(..);
        }
        assert_eq!(ask(&mut stream, &request), [FAILURE]);
    }
    stream.write_all(&((256u32 << 10) + 1).to_be_bytes()).unwrap();
    assert_eq!(stream.read(&mut [0]).unwrap(), 0, "an oversized message ends the connection");
}

#[test]
fn fingerprints_agree_with_ssh_keygen() {
    let agent = Agent::start(deny);
    agent.generate("authority", "ed25519");
    for kind in ["ed25519", "ecdsa", "rsa"] {
        agent.generate(kind, if kind == "rsa" { "rsa -b 1024" } else { kind });
        succeeds(&mut agent.command(&format!("ssh-keygen -s authority -I id {kind}.pub")));
        for file in [format!("{kind}.pub"), format!("{kind}-cert.pub")] {
            assert_eq!(ssh::fingerprint(&agent.blob(&file)), agent.fingerprint(&file));
        }
    }
}

#[test]
fn hosts_are_named_from_plain_and_hashed_entries() {
    let agent = Agent::start(deny);
    agent.generate("host", "ed25519");
    let (key, other) = (agent.read("host.pub"), agent.read("user.pub"));
    let blob = agent.blob("host.pub");
    let plain = format!("a.test,[b.test]:2222 {key}other.test {other}a.test {key}");
    let noise = format!("#old.test {key}@cert-authority *.test {key}\nshort line\n!not.test {key}");
    assert_eq!(ssh::host_names(&(noise + &plain), &blob, &[]), ["a.test", "[b.test]:2222"]);
    assert_eq!(ssh::host_names(&format!("{plain}@revoked * {key}"), &blob, &[]), [""; 0]);

    fs::write(agent.path("hosts"), plain).unwrap();
    chown(agent.path("hosts"), stand_in(), stand_in()).unwrap();
    succeeds(&mut agent.command("ssh-keygen -H -f hosts"));
    let candidates = ["other.test", "b.test", "[B.test]:2222"].map(String::from);
    assert_eq!(ssh::host_names(&agent.read("hosts"), &blob, &candidates), ["[b.test]:2222"]);
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn sign(key: &[u8], data: &[u8]) -> Vec<u8> {
    [vec![13], string(key), string(data), vec![0; 4]].concat()
}

/// What a client signs to log in, in the session `one`.
fn login(user: &[u8], key: &[u8], host: Option<&Vec<u8>>) -> Vec<u8> {
    let method = if host.is_some() { "publickey-hostbound-v00@openssh.com" } else { "publickey" };
    let request = [string(b"one"), vec![50], string(user), string(b"ssh-connection")];
    let proof = [string(method.as_bytes()), vec![1], string(b"ssh-ed25519"), string(key)];
    [request.concat(), proof.concat(), host.map(|key| string(key)).unwrap_or_default()].concat()
}

fn ask(stream: &mut UnixStream, request: &[u8]) -> Vec<u8> {
    stream.write_all(&string(request)).unwrap();
    let mut length = [0; 4];
    stream.read_exact(&mut length).unwrap();
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut reply).unwrap();
    reply
}

/// An agent on the socket `agent` that alone holds the key `user`, and a relay to it on `relay`.
struct Agent {
    judged: Judged<Signing>,
    _agent: Service,
    folder: TempDir,
}

impl Agent {
    fn start(judge: fn(&Signing) -> Result<(), String>) -> Self {
        let folder = TempDir::new().unwrap();
        let home = folder.path();
        chown(home, stand_in(), stand_in()).unwrap();
        let (socket, relay) = (home.join("agent"), home.join("relay"));
        let _agent = Service::start(command(home, "ssh-agent -D -s -a").arg(&socket));
        let judged = support::serve(ssh::relay, &relay, &socket, judge);
        fs::set_permissions(relay, Permissions::from_mode(0o666)).unwrap();

        let agent = Self { judged, _agent, folder };
        agent.generate("user", "ed25519");
        succeeds(&mut agent.direct("ssh-add user"));
        fs::remove_file(agent.path("user")).unwrap();
        agent
    }

    /// Whether `ssh` gets into an `sshd` of its own, which it reaches through a pipe.
    fn logs_in(&self, method: &str) -> bool {
        if !self.path("host").exists() {
            self.generate("host", "ed25519");
        }
        let home = self.folder.path().display();
        let server = format!(
            "HostKey {home}/host\nAuthorizedKeysFile {home}/user.pub\nStrictModes no\n\
             PermitUserRC no\nAuthenticationMethods publickey\n"
        );
        let client = format!(
            "ProxyCommand /usr/sbin/sshd -i -e -f {home}/sshd.conf\nBatchMode yes\n\
             UserKnownHostsFile {home}/hosts\nGlobalKnownHostsFile none\nUpdateHostKeys no\n\
             IdentityFile {home}/user.pub\nPubkeyAuthentication {method}\n"
        );
        fs::write(self.path("sshd.conf"), server).unwrap();
        fs::write(self.path("ssh.conf"), client).unwrap();
        fs::write(self.path("hosts"), format!("server.test {}", self.read("host.pub"))).unwrap();
        // The account may have no shell, so the exit status tells nothing.
        let output =
            run(self.command("ssh -v -F ssh.conf server.test true").env("SHELL", "/bin/sh"));
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(log.contains("Server accepts key"), "{log}");
        log.contains("Authenticated to server.test")
    }

    fn generate(&self, name: &str, kind: &str) {
        let line = format!("ssh-keygen -q -t {kind} -f {name} -C {name}@test -N");
        succeeds(self.command(&line).arg(""));
    }

    fn command(&self, line: &str) -> Command {
        let mut command = command(self.folder.path(), line);
        command.env("SSH_AUTH_SOCK", self.path("relay"));
        command
    }

    fn direct(&self, line: &str) -> Command {
        let mut command = self.command(line);
        command.env("SSH_AUTH_SOCK", self.path("agent"));
        command
    }

    fn connect(&self) -> UnixStream {
        UnixStream::connect(self.path("relay")).unwrap()
    }

    fn purposes(&self) -> Vec<Purpose> {
        self.judged.take().into_iter().map(|signing| signing.purpose).collect()
    }

    fn fingerprint(&self, file: &str) -> String {
        let listing = succeeds(self.command("ssh-keygen -l -f").arg(file));
        listing.split(' ').nth(1).unwrap().into()
    }

    fn blob(&self, file: &str) -> Vec<u8> {
        BASE64.decode(self.read(file).split(' ').nth(1).unwrap().as_bytes()).unwrap()
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

fn command(home: &Path, line: &str) -> Command {
    let mut command = support::command(home, line);
    if let Some(id) = stand_in() {
        command.uid(id).gid(id);
    }
    command
}

/// Root's tests run OpenSSH as the first system account, since root's `sshd` needs a folder under
/// `/run`, and systemd reports `nobody` as locked.
fn stand_in() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(1)
}
