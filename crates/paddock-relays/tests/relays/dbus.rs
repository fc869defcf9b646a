use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Barrier};
use std::thread;

use paddock_relays::dbus::{self, Call};
use tempfile::TempDir;

use crate::dbus_wire::{BUS, Client, Draft, HANDSHAKE, Value};
use crate::support::{self, Judged, Service, allow, fails, succeeds};

#[test]
fn real_clients_get_answers_and_refusals() {
    let bus = Bus::start(only_harmless);
    let (address, object) = (bus.address(), "/org/freedesktop/DBus");
    let clients = [
        (
            format!("dbus-send --bus={address} --print-reply --dest={BUS} {object} {BUS}."),
            "string:",
        ),
        (format!("gdbus call --address {address} -d {BUS} -o {object} -m {BUS}."), ""),
        (format!("busctl --address={address} call {BUS} {object} {BUS} "), "s "),
    ];
    for (client, string) in clients {
        // Not every system has GLib's and systemd's clients.
        let program = client.split(' ').next().unwrap();
        if program != "dbus-send" && bus.command(program).output().is_err() {
            continue;
        }
        let answer = succeeds(&mut bus.command(&format!("{client}NameHasOwner {string}{BUS}")));
        assert!(answer.contains("true"), "{client}: {answer}");
        let expected = Call {
            destination: BUS.into(),
            path: object.into(),
            interface: BUS.into(),
            member: "NameHasOwner".into(),
            first_string_argument: Some(BUS.into()),
        };
        assert!(bus.judged.take().contains(&expected), "{client}");

        let refused = format!("{client}AddMatch {string}eavesdrop=true");
        let error = fails(&mut bus.command(&refused));
        assert!(error.contains("not today") || error.contains("Access denied"), "{error}");
        succeeds(&mut bus.command(&refused.replace("/relay", "/bus")));
    }
}

#[test]
fn a_pipelined_call_is_judged_in_both_byte_orders_and_the_connection_lives_on() {
    let bus = Bus::start(only_harmless);
    let peer = Client::connect(&bus.path("bus"));
    for big_endian in [false, true] {
        let call = Draft { big_endian, ..Draft::call(2, &peer.name, "Launch").argument("hé") };
        let client = Client::connect_and_send(&bus.path("relay"), &call.bytes());
        let refusal = client.receive().unwrap().text;
        assert!(refusal.contains("Error.AccessDenied") && refusal.contains("not today"));
        assert_eq!(bus.judged.take()[1].first_string_argument.as_deref(), Some("hé"));

        client.send(&Draft { big_endian, ..Draft::call(3, BUS, "ListNames") });
        assert!(client.receive().unwrap().text.contains(&peer.name));
        bus.judged.take();
    }
    peer.send(&Draft::call(2, BUS, "GetId"));
    assert!(!peer.receive().unwrap().text.contains("Launch"));
}

#[test]
fn signals_and_calls_without_an_interface_are_judged() {
    let bus = Bus::start(|call| if call.member == "Bad" { Err(String::new()) } else { Ok(()) });
    let (client, peer) = bus.pair();
    client.send(&Draft { kind: 4, ..Draft::call(2, &peer.name, "Bad") });
    client.send(&Draft { kind: 4, ..Draft::call(3, &peer.name, "Good") });
    assert!(peer.receive().unwrap().text.contains("Good"));

    let mut call = Draft::call(4, BUS, "GetId");
    call.fields.retain(|(code, _)| *code != 2);
    client.send(&call);
    assert_eq!(client.receive().unwrap().kind, 2, "a refused signal gets no error");
    assert_eq!(bus.judged.take().pop().unwrap().interface, "");
}

#[test]
fn only_replies_that_were_asked_for_pass() {
    let bus = Bus::start(only_harmless);
    let (client, peer) = bus.pair();
    peer.send(&Draft::call(7, &client.name, "Question"));
    assert!(client.receive().unwrap().text.contains("Question"));
    client.send(&Draft::reply(2, &peer.name, 8).argument("forged"));
    client.send(&Draft::reply(3, &peer.name, 7).argument("answer"));
    assert!(peer.receive().unwrap().text.contains("answer"));

    let unconfined = Client::connect(&bus.path("bus"));
    unconfined.send(&Draft::reply(2, &peer.name, 8).argument("forged"));
    assert!(peer.receive().unwrap().text.contains("forged"));
}

#[test]
fn descriptors_and_large_messages_pass_both_ways() {
    let bus = Bus::start(allow);
    let (client, peer) = bus.pair();
    for (from, to) in [(&client, &peer), (&peer, &client)] {
        let (mut reader, writer) = io::pipe().unwrap();
        let large = "x".repeat(1 << 20);
        let call = Draft::call(2, &to.name, "Take").field(9, Value::Number(1)).argument(&large);
        from.send_with(&call, &[writer.as_fd()]);
        drop(writer);
        let mut received = to.receive().unwrap();
        assert!(received.text.contains(&large));
        assert_eq!(received.descriptors.len(), 1);
        File::from(received.descriptors.remove(0)).write_all(b"through").unwrap();
        assert_eq!(io::read_to_string(&mut reader).unwrap(), "through");
    }
}

#[test]
fn undeclared_or_too_many_descriptors_end_the_connection() {
    let bus = Bus::start(allow);
    let (_reader, writer) = io::pipe().unwrap();
    for (declared, sent) in [(0, 1), (2, 1), (17, 17)] {
        let client = Client::connect(&bus.path("relay"));
        let call = Draft::call(2, BUS, "GetId").field(9, Value::Number(declared));
        client.send_with(&call, &vec![writer.as_fd(); sent]);
        assert!(client.receive().is_none());
        assert_eq!(bus.judged.take().len(), 1, "only Hello is judged");
    }
}

#[test]
fn the_bus_is_heard_while_the_judge_waits() {
    let step = Arc::new(Barrier::new(2));
    let judge_step = step.clone();
    let bus = Bus::start(move |call| {
        if call.member == "GetId" {
            judge_step.wait();
            judge_step.wait();
        }
        Ok(())
    });
    let (client, peer) = bus.pair();
    client.send(&Draft::call(2, BUS, "GetId"));
    step.wait();
    peer.send(&Draft { kind: 4, ..Draft::call(2, &client.name, "Meanwhile") });
    assert!(client.receive().unwrap().text.contains("Meanwhile"));
    step.wait();
    assert_eq!(client.receive().unwrap().kind, 2);
}

#[test]
fn a_client_may_send_and_leave() {
    let bus = Bus::start(allow);
    let peer = Client::connect(&bus.path("bus"));
    let signal = Draft { kind: 4, ..Draft::call(2, &peer.name, "Farewell") };
    drop(Client::connect_and_send(&bus.path("relay"), &signal.bytes()));
    assert!(peer.receive().unwrap().text.contains("Farewell"));
}

#[test]
fn no_other_spelling_of_begin_starts_the_messages() {
    let bus = Bus::start(allow);
    let hello = Draft::call(1, BUS, "Hello").bytes();
    let long = format!("\0AUTH {}\r\n", "A".repeat(600));
    let endless = format!("\0{}", "AUTH\r\n".repeat(40));
    for handshake in [
        "\0BEGIN\r\n",
        "\0AUTH EXTERNAL\r\nBEGIN\r\n",
        "\0AUTH EXTERNAL\r\nDATA\r\nBEGIN now\r\n",
        "\0AUTH EXTERNAL\r\nDATA\r\nBEGIN\n",
        "\0AUTH EXTERNAL\r\nDATA\r\nCANCEL\r\nBEGIN\r\n",
        "AUTH EXTERNAL\r\nDATA\r\nBEGIN\r\n",
        &long,
        &endless,
    ] {
        let (result, judged) = bus.feed(&[handshake.as_bytes(), &hello].concat());
        assert_eq!(result.unwrap_err().kind(), io::ErrorKind::InvalidData, "{handshake:?}");
        assert_eq!(judged, []);
    }
    let (result, judged) = bus.feed(&[HANDSHAKE, &hello].concat());
    assert_eq!((result.is_ok(), judged.len()), (true, 1));
}

#[test]
fn ambiguous_and_oversized_messages_end_the_connection_unjudged() {
    let bus = Bus::start(allow);
    let call = Draft::call(1, BUS, "Hello");
    let mut oversized = call.bytes();
    oversized[4..8].copy_from_slice(&(8u32 << 20).to_le_bytes());
    for message in [
        call.clone().field(3, Value::Text(b's', "Second".into())).bytes(),
        call.clone().field(77, Value::Number(0)).bytes(),
        call.clone().field(9, Value::Text(b's', "one".into())).bytes(),
        call.clone().argument("nul\0inside").bytes(),
        Draft::call(1, BUS, "Hello\x1b[2J").bytes(),
        Draft { kind: 5, ..call.clone() }.bytes(),
        Draft { serial: 0, ..call.clone() }.bytes(),
        Draft { fields: Vec::new(), ..call }.bytes(),
        oversized,
    ] {
        let (result, judged) = bus.feed(&[HANDSHAKE, &message].concat());
        assert_eq!(result.unwrap_err().kind(), io::ErrorKind::InvalidData, "{message:?}");
        assert_eq!(judged, []);
    }
}

#[test]
fn a_damaged_call_arrives_as_judged_or_not_at_all() {
    let bus = Bus::start(allow);
    let peer = Client::connect(&bus.path("bus"));
    let mut random = fastrand::Rng::with_seed(1);
    let greeting = [HANDSHAKE, &Draft::call(1, BUS, "Hello").bytes()].concat();
    let mut judged = Vec::new();
    for round in 0..300 {
        // The number, in two places, ties what arrives to its round despite the damage.
        let call = Draft::call(2, &peer.name, &format!("Member{round}"));
        let mut bytes =
            Draft { big_endian: random.bool(), ..call.argument(&format!("round{round}")) }.bytes();
        let at = random.usize(..bytes.len());
        bytes[at] ^= 1 << random.u8(..8);
        judged.extend(bus.feed(&[&greeting[..], &bytes].concat()).1);
    }
    peer.send(&Draft { kind: 4, ..Draft::call(2, &peer.name, "TheEnd") });

    let mut arrivals = 0;
    while let Some(arrived) = peer.receive().filter(|message| !message.text.contains("TheEnd")) {
        let matches = |call: &Call| {
            let names = [&call.destination, &call.path, &call.interface, &call.member];
            let mut texts = names.into_iter().chain(&call.first_string_argument);
            texts.all(|text| arrived.text.contains(&format!("{text}\0")))
        };
        assert!(judged.iter().any(matches), "{:?}", arrived.text);
        arrivals += 1;
    }
    assert!((1..300).contains(&arrivals), "{arrivals} arrived");
}

fn only_harmless(call: &Call) -> Result<(), String> {
    let argument = call.first_string_argument.as_deref();
    match paddock_policy::dbus::is_harmless(
        &call.destination,
        &call.interface,
        &call.member,
        argument,
    ) {
        true => Ok(()),
        false => support::deny(call),
    }
}

/// A bus on the socket `bus`, and a relay to it on `relay`.
struct Bus {
    judged: Judged<Call>,
    _daemon: Service,
    folder: TempDir,
}

impl Bus {
    fn start(judge: impl Fn(&Call) -> Result<(), String> + Send + Sync + 'static) -> Self {
        let folder = TempDir::new().unwrap();
        let (home, socket) = (folder.path(), folder.path().join("bus"));
        // As open as a desktop's session bus.
        let config = format!(
            r#"<busconfig><listen>unix:path={}</listen><auth>EXTERNAL</auth>
            <policy context="default"><allow send_destination="*" eavesdrop="true"/>
            <allow eavesdrop="true"/><allow own="*"/></policy></busconfig>"#,
            socket.display()
        );
        fs::write(home.join("bus.conf"), config).unwrap();
        let line = "dbus-daemon --config-file=bus.conf --nofork --print-address";
        let _daemon = Service::start(&mut support::command(home, line));
        let judged = support::serve(dbus::relay, &home.join("relay"), &socket, judge);
        Self { judged, _daemon, folder }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn address(&self) -> String {
        format!("unix:path={}", self.path("relay").display())
    }

    fn command(&self, line: &str) -> Command {
        support::command(self.folder.path(), line)
    }

    /// A client behind the relay, and one directly on the bus.
    fn pair(&self) -> (Client, Client) {
        (Client::connect(&self.path("relay")), Client::connect(&self.path("bus")))
    }

    /// Runs a relay whose client sends `input` and nothing more.
    fn feed(&self, input: &[u8]) -> (io::Result<()>, Vec<Call>) {
        let (mut ours, theirs) = UnixStream::pair().unwrap();
        ours.write_all(input).unwrap();
        ours.shutdown(Shutdown::Write).unwrap();
        thread::spawn(move || ours.read_to_end(&mut Vec::new()));
        let judged = RefCell::new(Vec::new());
        let result = dbus::relay(theirs, UnixStream::connect(self.path("bus")).unwrap(), &|call| {
            judged.borrow_mut().push(call.clone());
            Ok(())
        });
        (result, judged.take())
    }
}
