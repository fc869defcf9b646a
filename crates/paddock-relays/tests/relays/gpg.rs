use std::fs::{self, DirBuilder, Permissions};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;

use paddock_relays::gpg::{self, KeyUse, Operation};
use tempfile::TempDir;

use crate::support::{self, Judged, allow, deny, fails, run, succeeds};

/// Gives the passphrase, and notes its arguments, its environment and all that it is told.
const PINENTRY: &str = r#"#!/bin/sh
{ echo "$@"; env; } >>"$0.log"
echo OK
while read -r line; do
    printf '%s\n' "$line" >>"$0.log"
    case $line in GETPIN) echo 'D sesame';; esac
    echo OK
done
"#;

#[test]
fn keys_are_listed_unjudged_and_a_judged_signature_verifies() {
    let agent = Agent::start(allow);
    let keygrips = agent.keygrips();
    assert_eq!((keygrips.len(), agent.judged.take()), (2, vec![]));

    succeeds(&mut agent.inside("--detach-sign message"));
    let signing = KeyUse { operation: Operation::Sign, keygrip: keygrips[0].clone() };
    assert_eq!(agent.judged.take(), [signing]);
    succeeds(&mut agent.outside("--verify message.sig message"));
}

#[test]
fn decryption_is_judged() {
    let agent = Agent::start(allow);
    succeeds(&mut agent.outside("--encrypt -r me@example.test message"));
    assert_eq!(succeeds(&mut agent.inside("--decrypt message.gpg")), "hello");
    let keygrip = agent.keygrips().remove(1);
    assert_eq!(agent.judged.take(), [KeyUse { operation: Operation::Decrypt, keygrip }]);
}

#[test]
fn a_refusal_stops_signing_and_decrypting_before_pinentry() {
    let agent = Agent::start(deny);
    succeeds(&mut agent.outside("--encrypt -r me@example.test message"));
    assert!(fails(&mut agent.inside("--detach-sign message")).contains("Forbidden"));
    fails(&mut agent.inside("--decrypt message.gpg"));
    assert_eq!(agent.judged.take().len(), 2);
    assert!(!agent.path("pinentry.log").exists());
}

#[test]
fn secret_keys_cannot_be_exported_or_deleted() {
    let agent = Agent::start(allow);
    assert_eq!(run(&mut agent.inside("--export-secret-keys")).stdout, b"");
    let delete = format!("--yes --delete-secret-keys {}", agent.listed("fpr")[0]);
    fails(&mut agent.inside(&delete));

    assert!(succeeds(&mut agent.outside("--armor --export-secret-keys")).contains("PRIVATE KEY"));
    succeeds(&mut agent.outside(&delete));
}

#[test]
fn the_client_cannot_steer_pinentry() {
    let agent = Agent::start(allow);
    let steered = |mut command: Command| {
        command.env("GTK_IM_MODULE", "steered").env("PINENTRY_USER_DATA", "steered");
        command.args(["--display=steered", "--ttyname=steered", "--xauthority=steered"]);
        succeeds(command.args(["--yes", "--detach-sign", "message"]));
        fs::read_to_string(agent.path("pinentry.log")).unwrap()
    };
    let log = steered(agent.inside("--pinentry-mode=loopback --passphrase=wrong"));
    assert!(log.contains("SETDESC A program contained by Paddock wants to sign"), "{log}");
    assert!(log.contains(&agent.keygrips()[0]));
    assert!(!log.contains("steered") && !log.contains("me@example.test"), "{log}");

    let log = steered(agent.outside("--pinentry-mode=ask"));
    assert!(log.contains("ttyname=steered") && log.contains("me@example.test"), "{log}");
}

#[test]
fn other_commands_are_refused_and_the_connection_lives_on() {
    let agent = Agent::start(allow);
    let (keygrip, mut client) = (agent.keygrips().remove(0), agent.connect());
    for command in [
        "KEYWRAP_KEY --export",
        "export_key GRIP",
        "IMPORT_KEY",
        "DELETE_KEY --force GRIP",
        "PASSWD GRIP",
        "GET_PASSPHRASE GRIP X X X",
        "PRESET_PASSPHRASE GRIP -1 00",
        "GET_CONFIRMATION Really",
        "GENKEY",
        "KILLAGENT",
        "RELOADAGENT",
        "UPDATESTARTUPTTY",
        "SCD SERIALNO",
        "GETINFO getenv HOME",
        "READKEY --card OPENPGP.1",
        "OPTION putenv=DISPLAY=:9",
        "OPTION --display=:9",
        "OPTION pretend-request-origin=local",
        "SIGKEY GRIP\0",
        "SIGKEY --another GRIP",
        "NOP\rKILLAGENT",
        "PKSIGN",
    ] {
        let answer = client.ask(&command.replace("GRIP", &keygrip));
        assert!(answer.starts_with("ERR "), "{command}: {answer}");
        assert!(answer.contains("Paddock refuses") || command == "PKSIGN", "{command}: {answer}");
    }
    assert_eq!(client.ask(&format!("# comment\n\nhavekey {keygrip}")), "OK");
    assert_eq!(agent.judged.take(), []);
}

#[test]
fn the_key_that_is_judged_is_the_one_selected_last() {
    let agent = Agent::start(|_| Err("no\nOK".into()));
    let (keygrips, mut client) = (agent.keygrips(), agent.connect());
    assert_eq!(client.ask(&format!("SIGKEY {}", keygrips[0])), "OK");
    assert_eq!(client.ask(&format!("setkey {}", keygrips[1].to_lowercase())), "OK");
    assert_eq!(client.ask("pksign"), r"ERR 67109115 no\nOK");
    let signing = KeyUse { operation: Operation::Sign, keygrip: keygrips[1].clone() };
    assert_eq!(agent.judged.take(), [signing]);

    assert_eq!(client.ask("RESET"), "OK");
    assert!(client.ask("PKSIGN").contains("No key is selected"));
}

#[test]
fn overlong_lines_and_commands_in_place_of_data_end_the_connection() {
    let agent = Agent::start(allow);
    let keygrip = agent.keygrips().remove(1);
    let longest = format!("HAVEKEY {}", "A".repeat(992));
    let mut client = agent.connect();
    assert!(!client.ask(&longest).contains("too long"));
    assert_eq!(client.ask("NOP"), "OK");
    assert_eq!(client.ask(&format!("{longest}A")), "");

    for answer in ["KILLAGENT".into(), format!("D {}\n", "x".repeat(900)).repeat(80) + "END"] {
        let mut client = agent.connect();
        assert_eq!(client.ask(&format!("SETKEY {keygrip}")), "OK");
        assert_eq!(client.ask("PKDECRYPT"), "INQUIRE CIPHERTEXT");
        assert_eq!(client.ask(&answer), "");
    }
    assert_eq!(agent.connect().ask("NOP"), "OK");
}

struct Client(BufReader<UnixStream>);

impl Client {
    /// Returns the first line of the answer that is no status; nothing once disconnected.
    fn ask(&mut self, command: &str) -> String {
        let _ = self.0.get_mut().write_all(format!("{command}\n").as_bytes());
        self.answer()
    }

    fn answer(&mut self) -> String {
        let mut lines = (&mut self.0).lines().map_while(Result::ok);
        lines.find(|line| !line.starts_with("S ")).unwrap_or_default()
    }
}

/// Two GnuPG homes: `outside` has a key and an agent, `inside` the public key and the relay.
struct Agent {
    judged: Judged<KeyUse>,
    relay: PathBuf,
    homes: Homes,
}

impl Agent {
    fn start(judge: fn(&KeyUse) -> Result<(), String>) -> Self {
        let homes = Homes(TempDir::new().unwrap());
        let folder = homes.0.path();
        let [outside, relay] = ["outside", "inside"].map(|home| {
            DirBuilder::new().mode(0o700).create(folder.join(home)).unwrap();
            let socket = succeeds(&mut homes.command(home, "gpgconf --list-dirs agent-socket"));
            PathBuf::from(socket.trim())
        });
        let pinentry = folder.join("pinentry");
        fs::write(&pinentry, PINENTRY).unwrap();
        fs::set_permissions(&pinentry, Permissions::from_mode(0o700)).unwrap();
        let config = format!(
            "pinentry-program {}\ns2k-count 65536\nmax-cache-ttl 0\ndefault-cache-ttl 0\n\
             disable-scdaemon\n",
            pinentry.display()
        );
        fs::write(folder.join("outside/gpg-agent.conf"), config).unwrap();
        fs::write(folder.join("message"), "hello").unwrap();

        let generate = "gpg --batch --pinentry-mode=loopback --passphrase=sesame \
                        --quick-generate-key me@example.test future-default";
        succeeds(&mut homes.command("outside", generate));
        fs::copy(folder.join("outside/pubring.kbx"), folder.join("inside/pubring.kbx")).unwrap();
        Self { judged: support::serve(gpg::relay, &relay, &outside, judge), relay, homes }
    }

    fn inside(&self, arguments: &str) -> Command {
        self.homes.command("inside", &format!("gpg --batch --no-autostart {arguments}"))
    }

    fn outside(&self, arguments: &str) -> Command {
        self.homes.command("outside", &format!("gpg --batch {arguments}"))
    }

    /// Of the signing key and the encryption key.
    fn keygrips(&self) -> Vec<String> {
        self.listed("grp")
    }

    fn listed(&self, record: &str) -> Vec<String> {
        let listing = succeeds(&mut self.inside("--with-colons --with-keygrip --list-secret-keys"));
        let records = listing.lines().filter(|line| line.starts_with(record));
        records.map(|line| line.split(':').nth(9).unwrap().into()).collect()
    }

    fn connect(&self) -> Client {
        let mut client = Client(BufReader::new(UnixStream::connect(&self.relay).unwrap()));
        assert!(client.answer().starts_with("OK"));
        client
    }

    fn path(&self, name: &str) -> PathBuf {
        self.homes.0.path().join(name)
    }
}

struct Homes(TempDir);

impl Homes {
    fn command(&self, home: &str, line: &str) -> Command {
        let mut command = support::command(self.0.path(), line);
        command.env("GNUPGHOME", self.0.path().join(home));
        command
    }
}

impl Drop for Homes {
    /// The agent detaches, and in a login session its sockets lie outside the home.
    fn drop(&mut self) {
        let _ = self.command("outside", "gpgconf --kill gpg-agent").output();
        for home in ["outside", "inside"] {
            let _ = self.command(home, "gpgconf --remove-socketdir").output();
        }
    }
}
