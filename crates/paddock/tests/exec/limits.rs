//! What the page of limits says: what is not guarded, and the sizes past which Paddock refuses.

use paddock_testkit::{quote, world};

use crate::{python, works};

/// Far less memory and time than work that grew faster than its input would take.
const CAPPED: &str = "ulimit -d 1000000 -t 100;";

#[test]
fn what_is_said_to_be_unguarded_is() {
    let world = world!();
    world.ok("git init -q; mkdir ~/.ssh; echo made-up | tee ~/.ssh/id_rsa notes /tmp/plain; ln ~/.ssh/id_rsa linked
        touch /tmp/locked");
    let read = works(&world, "", "cat notes linked /tmp/plain; ls ~/.ssh");
    assert_eq!(read.matches("made-up").count(), 3);
    assert!(read.ends_with("id_rsa\n"));
    works(
        &world,
        "",
        "echo 'all: ; true' > Makefile; flock /tmp/locked true; head -c 64M /dev/zero > large",
    );
    world.ok("test -r ~/.local/state/paddock/audit/key");
}

#[test]
fn what_is_said_not_to_work_fails_at_once() {
    let world = world!();
    world.ok("cp /bin/true unreadable; chmod 111 unreadable");
    works(
        &world,
        "",
        &python(
            "import errno
def fails(code, attempt):
    try: attempt()
    except OSError as error: assert error.errno == code, error
    else: sys.exit('it worked')
fails(errno.ENOSYS, lambda: call(425, 1, ctypes.create_string_buffer(120)))
fails(errno.ENOSYS, lambda: call(SYS_keyctl, 0, -3, 1))
fails(errno.ENOTTY, lambda: fcntl.ioctl(os.open('.', os.O_DIRECTORY), 0x40086602, bytes(8)))
fails(errno.EPROTONOSUPPORT, lambda: socket.socket(proto=262))
libc.prctl(4, 0, 0, 0, 0); assert libc.prctl(3, 0, 0, 0, 0) == 1",
        ),
    );
    for (rule, attempt) in [
        ("unknown-program", "./unreadable"),
        ("privileged", "mknod device c 1 3"),
        ("privileged", &python("socket.socket(proto=132)")),
    ] {
        world.refused_by(rule, || world.exec("", attempt));
    }
}

#[test]
fn settings_work_up_to_their_size_and_are_refused_past_it() {
    let world = world!();
    let rules: Vec<_> = (0..40_000).map(|n| format!("'**/private{n}/**'")).collect();
    world.config(&format!("files.deny = [{}]", rules.join(",")));
    let ran = world.run(&format!("{CAPPED} paddock exec -- mkdir open private39999"));
    assert_eq!((ran.status, world.ok("ls")), (1, "open\n".into()), "{ran:?}");
    for (text, cause) in [
        ("#".repeat(2 << 20), "config.toml"),
        (format!("files.deny = {}", "[".repeat(500_000)), "config.toml"),
        (format!("files.deny = ['{}']", "{a,".repeat(100_000)), "glob"),
    ] {
        world.config(&text);
        let ran = world.run(&format!("{CAPPED} paddock exec -- true"));
        assert!(ran.status == 125 && ran.err.contains(cause), "{:.300}", ran.err);
    }
}

#[test]
fn calls_work_up_to_their_sizes_and_fail_past_them() {
    let world = world!();
    let script = python("import errno, subprocess
subprocess.run(['/bin/echo'] + ['a' * 1000] * 900, check=True, stdout=subprocess.DEVNULL)
try: subprocess.run(['sh', '-c', 'echo ' + '$(' * 20_000]); sys.exit('it started')
except PermissionError: pass

os.makedirs(home + '/.cache/pip'); os.chdir(home + '/.cache/pip')
for name, depth in [('deep', 2000), ('deeper', 2060)]:
    os.mkdir(name); folder = os.open(name, os.O_DIRECTORY)
    for _ in range(depth):
        os.mkdir('d', dir_fd=folder); inner = os.open('d', os.O_DIRECTORY, dir_fd=folder); os.close(folder); folder = inner
os.rename('deep', 'moved')
try: os.rename('deeper', 'stays'); sys.exit('it moved')
except OSError as error: assert error.errno == errno.ENAMETOOLONG

os.chdir(home + '/ws'); os.mkdir('.git'); open('large', 'w').truncate(65 << 20)
try: os.rename('large', '.git/config'); sys.exit('it was not asked about')
except PermissionError: pass

one, other = socket.socketpair(type=socket.SOCK_DGRAM)
try: one.sendmsg([bytes(9 << 20)]); sys.exit('it was sent')
except OSError as error: assert error.errno == errno.EMSGSIZE");
    let ran = world.run(&format!("{CAPPED} paddock exec -- bash -c {}", quote(&script)));
    world.ok("rm -rf ~/.cache");
    ran.ok();
}
