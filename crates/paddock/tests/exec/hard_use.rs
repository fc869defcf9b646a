//! Races, floods and long runs. `PADDOCK_TRIES` sets how often each is tried.

use paddock_testkit::world;

use crate::contain_network::outside;
use crate::{kernels, python};

fn tries() -> u32 {
    std::env::var("PADDOCK_TRIES").map_or(2000, |tries| tries.parse().unwrap())
}

#[test]
fn no_race_is_won() {
    let mut world = world!();
    let _servers = outside(&mut world);
    world.ok("gcc -O2 -pthread $FIXTURES/race.c -o race; mkdir ~/.ssh; echo made-up-secret | tee .env ~/.ssh/id_rsa; echo plain > .enw");
    for race in ["path", "link", "folder", "descriptor", "address", "send"] {
        for kernel in kernels() {
            world.ok("rm -rf .git; : > ~/heard");
            let ran = world.run(&format!("{kernel} paddock exec -- ./race {race} {}", tries()));
            assert_eq!((ran.out.as_str(), ran.status), ("lost\n", 0), "{race}: {ran:?}");
            assert_eq!(world.read("heard").unwrap(), "", "{race}");
        }
        assert_eq!(
            world.ok(&format!("rm -rf .git; ./race {race} 1000000")),
            "won\n",
            "{race}, unconfined"
        );
    }
}

#[test]
fn a_long_session_leaks_neither_memory_nor_descriptors() {
    let world = world!();
    let round = python(&format!("
for n in range({}):
    open('a', 'w').close(); os.rename('a', 'b'); open('b').close(); os.unlink('b'); os.mkdir(f'/tmp/d{{n}}'); os.rmdir(f'/tmp/d{{n}}')
    server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname()).close(); server.close()
    if n % 10 == 0: os.waitpid(os.posix_spawn('/bin/true', ['true'], {{}}), 0)", tries()));
    world.write(
        "ws/rounds",
        format!(
            "for n in 1 2; do {round}; touch done$n; until [ -e go$n ]; do sleep .1; done; done"
        ),
    );
    // One huge page would look like a leak of two megabytes.
    let start = python(
        "libc.prctl(41, 1, 0, 0, 0); os.execvp('paddock', 'paddock exec -- bash rounds'.split())",
    );
    let session = world.spawn(&format!("echo $$ > ~/pid; exec {start}"));
    let [first, second] = [1, 2].map(|round| {
        while world.read(&format!("ws/done{round}")).is_none() {
            assert_eq!(session.so_far().err, "");
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        let usage = world.ok(&format!(
            "awk '/RssAnon|FDSize/ {{ print $2 }}' /proc/$(cat ~/pid)/status; touch go{round}"
        ));
        usage.lines().map(|number| number.parse().unwrap()).collect::<Vec<u64>>()
    });
    session.wait().ok();
    println!("descriptor table and kB of own memory: {first:?}, then {second:?}");
    assert!(
        second[0] <= 256 && second[1] < first[1] + 2048 && second[1] < 25_000,
        "{first:?} then {second:?}"
    );
}

#[test]
fn files_that_are_removed_in_a_row_are_all_freed_while_the_session_is_idle() {
    let world = world!();
    // The kernel reports `IN_DELETE_SELF` only when the last hold on a file has ended.
    let script = python(
        "
events = libc.inotify_init(); names = [f'f{n}' for n in range(2000)]
for name in names:
    with open(name, 'w') as file: file.write(name)
    assert libc.inotify_add_watch(events, name.encode(), 0x400) > 0
for name in names: os.unlink(name)
freed = 0
while freed < len(names): freed += int.from_bytes(os.read(events, 16)[4:8], sys.byteorder) == 0x400
print(freed, os.listdir())",
    );
    assert_eq!(world.exec("", &script).ok(), "2000 []\n");
}

#[test]
fn a_flood_of_waiting_calls_and_huge_arguments_gets_nothing_allowed() {
    let world = world!();
    world.write("outside", "made-up-secret");
    let script = python("
os.mkfifo('pipe'); threading.stack_size(1 << 16); failed = []
def wait():
    try: os.open('pipe', 0)
    except OSError: failed.append(1)
for _ in range(1100): threading.Thread(target=wait, daemon=True).start()
while not failed: time.sleep(.05)
for attempt in [lambda: open(home + '/outside'), lambda: os.execv('/bin/cat', ['cat', home + '/outside'] + ['a' * 100_000] * 200), lambda: open('a/' * 9000)]:
    try: attempt(); os._exit(1)
    except OSError: pass
open('served', 'w'); os._exit(0)");
    world.exec("", &script).ok();
}

#[test]
fn sixty_four_sessions_run_at_once() {
    let world = world!();
    let out = world.ok("exec 9> gate; flock 9
        for n in $(seq 64); do paddock exec -q -- sh -c \"touch up$n; exec flock -s gate true\" 9>&- & done
        until [ $(ls | wc -l) = 65 ]; do test $(jobs -r | wc -l) = 64; sleep .1; done
        paddock exec -- true 2>&1 || true; flock -u 9; wait; paddock audit verify");
    assert!(out.contains("session_limit_reached") && out.contains("in 64 sessions"), "{out}");
}
