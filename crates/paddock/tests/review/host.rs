//! The host's own services act for a session only with consent.

use paddock_testkit::{World, quote};

use crate::support::*;
use crate::terminal::Terminal;

#[test]
fn postgres_asks_once_and_other_ports_stay_shut() {
    let world = with_notes();
    serve_notes(&world, 8000);
    world.ok("PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH
        initdb --no-sync ~/database; pg_ctl -D ~/database -o '-k /tmp' -l ~/database/log start");
    let query = "psql -h localhost -d postgres -Atc 'select 6 * 7'";
    let session = waiting(&world, &format!("{query} && {query} && ! curl -sf localhost:8000/a"));
    answer(&world, "5432", "approve");
    answer(&world, "8000", "deny");
    assert_eq!(session.wait().ok(), "42\n42\n");
    assert_eq!(endings(&world).iter().filter(|ending| *ending == "approved").count(), 1);
}

/// Starts a session bus, and gives the shell line that names it.
fn bus(world: &World, address: &str) -> String {
    let named =
        world.ok(&format!("dbus-daemon --session --fork --print-address --address={address}"));
    format!("export DBUS_SESSION_BUS_ADDRESS={}", named.trim())
}

#[test]
fn dbus_is_judged_call_by_call() {
    let send =
        "dbus-send --session --print-reply --dest=org.freedesktop.DBus /org/freedesktop/DBus";
    let (query, change) = (
        format!("{send} org.freedesktop.DBus.ListNames"),
        format!("{send} org.freedesktop.DBus.UpdateActivationEnvironment dict:string:string:A,b"),
    );
    for address in ["unix:path=$HOME/bus", "unix:abstract=bus"] {
        let world = with_notes();
        let bus = bus(&world, address);
        let inside = |script: &str| world.run(&format!("{bus}; paddock exec -- {script}"));
        assert!(inside(&query).ok().contains("org.freedesktop.DBus"));
        assert_eq!(world.objections(), [""; 0]);
        assert!(world.refused_by("dbus-call", || inside(&change)).err.contains("AccessDenied"));
        world.ok(&format!("{bus}; {change}"));

        let keyring = "dbus-send --print-reply --dest=org.freedesktop.secrets / a.b.GetSecrets";
        let session = waiting_after(&world, &bus, &format!("{change} && {change} && ! {keyring}"));
        answer(&world, "UpdateActivationEnvironment", "approve");
        let ran = session.wait();
        assert!(ran.status == 0 && ran.err.contains("keyring stays outside"), "{ran:?}");
        assert_eq!(endings(&world), ["unattended", "approved"]);
    }
}

#[test]
fn tmux_starts_nothing_unasked_whatever_its_client_is_called() {
    let world = with_notes();
    let terminal = Terminal::open(&world);
    let socket = terminal.tmux("display -p '#{socket_path}'");
    world.ok("cp /usr/bin/tmux copy; cp copy altered; echo >>altered");
    let escape =
        |client: &str| format!("{client} -S {} run-shell 'touch ~/escaped'", socket.trim());
    for (client, rule) in
        [("tmux", "runs-outside"), ("./copy", "runs-outside"), ("./altered", "control-socket")]
    {
        world.refused_by(rule, || world.exec("", &escape(client)));
        assert_eq!(world.read("escaped"), None);
        world.ok(&format!("{}; rm ~/escaped", escape(client)));
    }

    // A profile that refuses the agent's own probing of tmux still asks about a command.
    let session = world
        .spawn(&format!("paddock exec --wait-for-review --profile codex -- {}", escape("tmux")));
    let item = answer(&world, "tmux", "approve");
    assert!(item.to_string().contains("outside") && !offers(&item).contains(&"remember"), "{item}");
    session.wait().ok();
    assert!(world.read("escaped").is_some());
}

#[test]
fn other_host_sockets_are_asked_about_by_path_or_abstract_name() {
    let world = with_notes();
    let unix = "import socket, sys; s = socket.socket(socket.AF_UNIX); n = sys.argv[1].replace('@', chr(0))";
    let serve =
        quote(&format!("{unix}; s.bind(n); s.listen()\nwhile True: s.accept()[0].send(b'served')"));
    let client = quote(&format!("{unix}; s.connect(n); print(s.recv(9).decode())"));
    world.ok("mkdir /tmp/.X11-unix");
    for name in ["/tmp/.X11-unix/X9", "@/tmp/.X11-unix/X9", "/tmp/service", "@service"] {
        let connect = format!("python3 -c {client} {name}");
        world.ok(&format!("python3 -c {serve} {name} &"));
        assert_eq!(world.until(&connect), "served\n");
        let rule = if name.contains("X11") { "control-socket" } else { "host-socket" };
        assert!(
            world.refused_by(rule, || world.exec("", &connect)).err.contains("PermissionError")
        );
        let session = waiting(&world, &connect);
        let item = answer(&world, &format!("unix:{name}"), "approve");
        assert!(item["reason"].as_str().unwrap().contains("runs outside the session"));
        assert_eq!(session.wait().ok(), "served\n");
    }
}
