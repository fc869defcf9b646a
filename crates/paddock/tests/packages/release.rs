//! `packaging/release`, and what its packages hold.

use std::process::Command;

use paddock_testkit::{World, world};

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Where GitHub would serve the release, beneath `~/site`.
pub const RELEASE: &str = concat!("owner/paddock/releases/download/v", env!("CARGO_PKG_VERSION"));

/// A world with a release in `~/site`. Its binary runs the one that `REAL_PADDOCK` names.
pub fn released() -> World {
    let world = world!();
    world.ok("gcc -o ~/launcher $FIXTURES/launcher.c");
    let mut command = release();
    command.arg("--binary").arg(world.path("launcher"));
    command.arg("--out").arg(world.path("site").join(RELEASE));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    world
}

/// It runs outside the world, which sees neither the repository nor Cargo's registry.
fn release() -> Command {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../packaging/release"));
    command.envs([
        ("REAL_PADDOCK", env!("CARGO_BIN_EXE_paddock")),
        ("CARGO_NET_OFFLINE", "true"),
        ("GITHUB_SERVER_URL", "http://127.0.0.1:8000"),
        ("GITHUB_REPOSITORY", "owner/paddock"),
    ]);
    command
}

#[test]
fn every_package_holds_the_binary_and_what_goes_with_it() {
    let world = released();
    world.ok(&format!(
        "cp ~/site/{RELEASE}/* .
         diff <(sha256sum --check SHA256SUMS | cut -d: -f1 | sort) <(ls | grep -v SHA256SUMS | sort)
         tar -xf paddock-linux-$(uname -m).tar.gz
         dpkg-deb --raw-extract *.deb deb
         mkdir rpm && rpm2cpio *.rpm > payload && cpio -id -D rpm < payload"
    ));
    for prefix in ["paddock", "deb/usr", "rpm/usr"] {
        world.ok(&format!(
            "cd {prefix}
             test -x bin/paddock
             cmp bin/paddock ~/launcher
             cd share
             ls man/man1/paddock-exec.1.gz paddock/{{apparmor,seccomp.json,config.schema.json}}
             ls bash-completion/completions/paddock zsh/*/_paddock fish/*/paddock.fish
             ls doc/paddock/{{copyright,DEPENDENCIES.txt,docs/commands.md}}"
        ));
    }
    for root in ["deb", "rpm"] {
        let unit = world.read(&format!("ws/{root}/usr/lib/systemd/user/paddock.service")).unwrap();
        assert!(unit.contains("\nExecStart=/usr/bin/paddock daemon start"), "{unit}");
    }
    world.ok("test -x deb/DEBIAN/postinst; test -x deb/DEBIAN/prerm");

    let version = VERSION.replace('-', "~");
    let deb = world.ok("dpkg-deb --field *.deb Version Depends");
    assert!(deb.starts_with(&format!("Version: {version}\nDepends: libc6 (>= 2.")), "{deb}");
    let rpm = world.ok("rpm --dbpath ~/rpmdb -qp --qf '%{VERSION} [%{REQUIRES} ]' *.rpm");
    assert!(rpm.starts_with(&format!("{version} libc.so.6(GLIBC_2.")), "{rpm}");
    let owners = world.ok("rpm --dbpath ~/rpmdb -qp --qf '[%{FILEUSERNAME}\\n]' *.rpm | sort -u");
    assert_eq!(owners, "root\n");

    let dependencies = world.read("ws/DEPENDENCIES.txt").unwrap();
    assert!(dependencies.contains("\nrustix\t1.") && !dependencies.contains("paddock"));
    for line in dependencies.lines() {
        assert_eq!(line.split('\t').filter(|field| !field.is_empty()).count(), 3, "{line}");
    }
}

#[test]
fn bad_options_are_refused() {
    for (arguments, message) in [
        (&["--binary", "/etc/passwd"][..], "is not a binary for x86-64 or arm64"),
        (&["--binary", "/bin/true", "--url", "https://example.org/a'b"], "is not a plain http"),
        (&["--out"], "needs a value"),
        (&["--fast"], "unknown option"),
    ] {
        let output = release().args(arguments).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && errors.contains(message), "{arguments:?}: {errors}");
    }
}
