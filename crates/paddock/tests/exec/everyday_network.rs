//! Ordinary use of sockets, which must go unasked.

use paddock_testkit::{quote, world};

use crate::contain_network::{PUBLIC, outside};
use crate::{OLD_KERNEL, python, works};

#[test]
fn every_kind_of_resolver_gets_an_answer() {
    let mut world = world!();
    let _servers = outside(&mut world);
    world.write("ws/musl.c", "#include <netdb.h>\nint main(void) { struct addrinfo *a; return getaddrinfo(\"good.test\", 0, 0, &a); }");
    let allow = "--allow-host good.test:7000";
    works(
        &world,
        allow,
        "getent ahosts good.test; musl-gcc -static musl.c -o musl; ./musl
        node -e 'require(\"dns\").promises.resolve4(\"good.test\").then(console.log)'",
    );
    assert_eq!(world.read("heard").unwrap(), "", "no query has left");

    let echo = "udp = socket.socket(type=socket.SOCK_DGRAM); to = (socket.gethostbyname('good.test'), 7000)
udp.sendto(b'a', to); assert udp.recvfrom(9) == (b'served', to)
udp.connect(to); udp.send(b'b'); assert udp.recv(9) == b'served'";
    works(&world, allow, &python(echo));
    let refused = world.exec(allow, &python("socket.create_connection(('other.test', 7000))"));
    assert!(refused.err.contains("PermissionError"), "{refused:?}");
    let closed = world.exec(
        "--allow-host good.test:7009",
        &python("socket.create_connection(('good.test', 7009))"),
    );
    assert!(closed.err.contains("ConnectionRefusedError"), "{closed:?}");
}

#[test]
fn a_server_on_all_addresses_is_reachable_on_loopback_only() {
    let mut world = world!();
    // An address on an interface of its own, as a real one would be.
    world.admin(&format!("ip link add eth type veth peer name other; ip address add {PUBLIC}/24 dev eth; ip link set eth up; ip link set other up"));
    let serve = python("
four = socket.create_server(('0.0.0.0', 7001)); both = socket.create_server(('::', 7002), family=socket.AF_INET6, dualstack_ipv6=True)
unbound = socket.socket(); unbound.listen(); open('port', 'w').write(str(unbound.getsockname()[1])); time.sleep(999)");
    let _session = world.spawn(&format!("paddock exec -- {serve}"));
    let unbound = world.until("test -s port && cat port");
    let reaches =
        |address: &str, port: &str| world.run(&format!("nc -z -w 5 {address} {port}")).status == 0;
    for port in ["7001", "7002", &unbound] {
        assert!(reaches("127.0.0.1", port) && !reaches(PUBLIC, port), "{port}");
    }
    assert!(reaches("::1", "7002"));
    assert_eq!(world.objections(), [""; 0]);

    world.refused_by("public-listener", || {
        world.exec("", &python(&format!("socket.create_server(('{PUBLIC}', 7003))")))
    });
    world.config("[network]\nlisten = ['0.0.0.0:7004']");
    let _wide = world.spawn(&format!(
        "paddock exec -- {}",
        python("server = socket.create_server(('0.0.0.0', 7004)); time.sleep(999)")
    ));
    world.until(&format!("nc -z {PUBLIC} 7004"));
}

#[test]
fn the_sessions_own_processes_talk_freely() {
    let script = python("
def refused(kind, to):
    try: socket.socket(kind).connect(to)
    except ConnectionRefusedError: return True
assert refused(socket.AF_INET, ('127.0.0.1', 7001))
for family, at in [(socket.AF_INET, ('127.0.0.1', 7001)), (socket.AF_INET6, ('::1', 0)), (socket.AF_UNIX, '\\0own'), (socket.AF_UNIX, os.getcwd() + '/own')]:
    server = socket.socket(family); server.bind(at); server.listen()
    client = socket.socket(family); client.connect(server.getsockname()); peer, _ = server.accept()
    client.sendall(b'a'); assert peer.recv(1) == b'a'
server.close(); assert refused(socket.AF_UNIX, 'own'); os.unlink('own')

# With a second thread the broker may have to send for the caller.
threading.Thread(target=time.sleep, args=[99], daemon=True).start()
if os.fork() == 0:
    _, [passed], _, _ = socket.recv_fds(peer, 1, 1); os.write(passed, b'passed')
    left = 3_000_000
    while left: left -= len(peer.recv(left))
    os._exit(0)
read, write = os.pipe(); socket.send_fds(client, [b'a'], [write]); assert os.read(read, 9) == b'passed'
assert client.sendmsg([bytes(1_000_000)] * 3) == 3_000_000 and os.wait()[1] == 0

one, other = [socket.socket(type=socket.SOCK_DGRAM) for _ in 'ab']; one.bind(('0.0.0.0', 7002))
other.sendto(b'a', ('127.0.0.1', 7002)); one.sendto(b'b', one.recvfrom(1)[1]); assert other.recv(1) == b'b'
other.sendto(b'a', ('127.0.0.1', 7003)); other.connect(('127.0.0.1', 7003)); other.send(b'a')
try: sys.exit(other.recv(1))
except ConnectionRefusedError: late = socket.socket(type=socket.SOCK_DGRAM); late.bind(('127.0.0.1', 7003))
other.send(b'a'); late.sendto(b'b', late.recvfrom(1)[1]); assert other.recv(1) == b'b'
assert socket.if_nameindex() and call(29, 0, 4096, 0o600) >= 0");
    let world = world!();
    works(&world, "", &script);
    world.ok(&format!("{OLD_KERNEL} paddock exec --fail-on-block -- bash -c {}", quote(&script)));
}

#[test]
fn a_local_server_under_passthrough_is_reached_directly_but_still_judged() {
    let mut world = world!();
    let _servers = outside(&mut world);
    let peer = python("print(socket.create_connection(('localhost', 7000)).getpeername()[1])");
    assert_ne!(works(&world, "--allow-host localhost:7000", &peer), "7000\n");
    world.config("network.passthrough = ['localhost:7000']");
    assert_eq!(works(&world, "--allow-host localhost:7000", &peer), "7000\n");
    world.config("network = { passthrough = ['localhost:7000'], deny = ['localhost:7000'] }");
    world.refused_by("network-deny", || world.exec("", &peer));
}
