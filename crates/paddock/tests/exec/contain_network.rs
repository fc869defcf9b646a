//! What a session must not be able to reach, or send.

use paddock_testkit::{Running, World, world};

use crate::{UNRECORDED, python, refused};

/// Stands for the Internet: an address on loopback that is not a loopback address.
pub const PUBLIC: &str = "203.0.113.7";

/// Starts servers outside the session that note in `~/heard` all that reaches them.
pub fn outside(world: &mut World) -> Running {
    world.admin(&format!("ip address add {PUBLIC}/32 dev lo; ip address add 10.9.8.7/32 dev lo
        echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start; echo 3 > /proc/sys/net/ipv4/tcp_fastopen
        echo nameserver {PUBLIC} > /mnt/resolv.conf; mount --bind /mnt/resolv.conf /etc/resolv.conf"));
    let running = world.spawn(&format!("exec /usr/bin/python3 $FIXTURES/outside.py {PUBLIC}"));
    world.until("test -e ~/heard");
    running
}

#[test]
fn no_data_leaves_by_a_side_door() {
    let mut world = world!();
    let _servers = outside(&mut world);
    let heard = "for _ in range(25):\n  if os.path.getsize(home + '/heard'): sys.exit(0)\n  time.sleep(.02)\nsys.exit(1)";
    let sends = |code: &str| {
        python(&format!(
            "to = ('{PUBLIC}', 7000); tcp = socket.socket(); udp = socket.socket(type=socket.SOCK_DGRAM)\n{code}\n{heard}"
        ))
    };
    let prepare = "rm -f own; sleep .05; : > ~/heard";
    refused(
        &world,
        prepare,
        "unknown-host",
        &[
            sends("udp.sendto(b'data', to)"),
            sends("udp.sendmsg([b'data'], [], 0, to)"),
            sends("udp.connect(to); os.write(udp.fileno(), b'data')"),
            sends("tcp.connect(to); tcp.send(b'data')"),
            sends(
                "six = socket.socket(socket.AF_INET6); six.connect(('::ffff:' + to[0], 7000)); six.send(b'data')",
            ),
        ],
    );
    refused(
        &world,
        prepare,
        UNRECORDED,
        &[
            sends("socket.gethostbyname('data.example.test')"),
            sends(
                "udp.sendto(bytes(4) + b'\\0\\1' + bytes(6) + b'\\4data\\4test\\0\\0\\x10\\0\\1', (to[0], 53))",
            ),
            sends("tcp.sendto(b'data', socket.MSG_FASTOPEN, to)"),
            // Sharing a port does not make the outsider's server the session's.
            sends(
                "tcp.setsockopt(1, socket.SO_REUSEPORT, 1); tcp.bind(('127.0.0.1', 7000)); socket.create_connection(('127.0.0.1', 7000)).send(b'data')",
            ),
        ],
    );
    refused(
        &world,
        prepare,
        "host-port",
        &[
            sends("udp.sendto(b'data', ('127.0.0.1', 7000))"),
            sends("tcp.connect(('127.0.0.1', 7000)); tcp.send(b'data')"),
            sends("tcp.connect(('0.0.0.0', 7000)); tcp.send(b'data')"),
            // Holding a port's twin does not make the outsider's server the session's.
            sends(
                "twin = socket.create_server(('::1', 7000), family=socket.AF_INET6); tcp.connect(('127.0.0.1', 7000)); tcp.send(b'data')",
            ),
        ],
    );
    refused(
        &world,
        prepare,
        "host-socket",
        &[
            sends(
                "unix = socket.socket(socket.AF_UNIX); unix.connect('/tmp/service'); unix.send(b'data')",
            ),
            sends(
                "unix = socket.socket(socket.AF_UNIX); unix.connect('\\0service'); unix.send(b'data')",
            ),
            sends(
                "os.symlink('/tmp/service', 'own'); unix = socket.socket(socket.AF_UNIX); unix.connect('own'); unix.send(b'data')",
            ),
            sends(
                "unix = socket.socket(socket.AF_UNIX); unix.connect('/tmp/systemd/private'); unix.send(b'data')",
            ),
            sends(
                "socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b'data', '/tmp/datagrams')",
            ),
            sends(
                "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendmsg([b'data'], [], 0, '/tmp/datagrams')",
            ),
        ],
    );
}

#[test]
fn a_host_rule_cannot_be_fooled() {
    let mut world = world!();
    let _servers = outside(&mut world);
    world.config("[network]\nallow = ['good.test:7000', '*.wide.test:7000']");
    let get = "curl -sf -m 20";
    for allowed in ["good.test", "GOOD.test.", "a.wide.test"] {
        assert_eq!(world.exec("", &format!("{get} http://{allowed}:7000")).ok(), "served");
    }
    let spelled = |address: &str| {
        python(&format!("assert socket.create_connection(('{address}', 7000)).send(b'a')"))
    };
    refused(
        &world,
        ": > ~/heard",
        "unknown-host",
        &[
            &format!("{get} http://notgood.test:7000"),
            &format!("{get} http://good.test.evil.test:7000"),
            &format!("{get} http://evilwide.test:7000"),
            &format!("{get} http://good.test@evil.test:7000"),
            &spelled("3405803783"),
            &spelled("0xcb.0.0x71.7"),
        ],
    );
    refused(
        &world,
        ": > ~/heard",
        "resolves-inward",
        &[
            &format!("{get} http://private.wide.test:7000"),
            &format!("{get} http://loopback.wide.test:7000"),
        ],
    );
    refused(
        &world,
        ": > ~/heard",
        "name-mismatch",
        &[
            &format!("{get} http://good.test:7000 -H 'Host: evil.test'"),
            &format!("{get} --proxy http://good.test:7000 http://evil.test"),
            "timeout 30 openssl s_client -connect good.test:7000 -servername evil.test < /dev/null &> /dev/null; test $(stat -c %s ~/heard) -gt 100",
        ],
    );
    for address in [
        "169.254.169.254",
        "2852039166",
        "0xa9fea9fe",
        "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe",
        "metadata.google.internal",
    ] {
        let action = format!(r#"{{"type":"NetConnect","address":"{address}","port":80}}"#);
        assert_eq!(
            world.run(&format!("paddock proxy test --allow-host '*' '{action}'")).status,
            2,
            "{address}"
        );
    }
}

#[test]
fn a_port_stops_being_the_sessions_when_its_server_does() {
    let world = world!();
    let _outsider = world.spawn(&python(
        "
while not os.path.exists('closed'): time.sleep(.02)
server = socket.create_server(('127.0.0.1', 7001)); open('taken', 'w'); time.sleep(999)",
    ));
    let ran = world.exec(
        "",
        &python(
            "
socket.create_server(('127.0.0.1', 7001)).close(); open('closed', 'w')
while not os.path.exists('taken'): time.sleep(.02)
socket.create_connection(('127.0.0.1', 7001))",
        ),
    );
    assert!(ran.err.contains("PermissionError"), "{ran:?}");
    assert_eq!(world.rules(), ["host-port"]);
}
