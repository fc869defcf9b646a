//! Paddock under the seccomp profile that it ships, and under an imitation of Docker's default.

use paddock_testkit::{World, world};

/// The shipped profile, without the calls that Docker allows only with `CAP_SYS_PTRACE`.
const DOCKER_DEFAULT: &str = "python3 $FIXTURES/container.py ~/seccomp.json pidfd_getfd,kcmp";
const SHIPPED: &str = "python3 $FIXTURES/container.py ~/seccomp.json ''";

fn with_profile() -> World {
    let world = world!();
    world.write("seccomp.json", include_str!("../../../../packaging/containers/seccomp.json"));
    world
}

#[test]
fn under_dockers_default_nothing_starts_and_the_cause_is_named() {
    let world = with_profile();
    for command in ["doctor", "exec -- touch made"] {
        let ran = world.run(&format!("{DOCKER_DEFAULT} paddock {command} 2>&1"));
        assert_eq!(ran.status, 125, "{ran:#?}");
        assert!(ran.out.contains("pidfd_getfd") && ran.out.contains("Docker"), "{ran:#?}");
    }
    assert_eq!(world.read("ws/made"), None);
}

#[test]
fn under_the_profile_a_session_works_refuses_and_is_undone() {
    let world = with_profile();
    world.write(".ssh/id_ed25519", "key");
    world.write("ws/main.c", "int main(void) { return 0; }");
    world.spawn("exec python3 -m http.server --bind 127.0.0.1 8000");
    world.until("curl -fsS 127.0.0.1:8000");
    let doctor = world.ok(&format!("git init -q .; {SHIPPED} paddock doctor"));
    assert!(doctor.contains("caches start empty"), "{doctor}");

    let fetched = world.ok(&format!(
        "{SHIPPED} paddock exec --no-ask --allow-host 127.0.0.1:8000 -- sh -ec '
           gcc main.c; ./a.out; git add main.c; git commit -qm first
           curl -fsS 127.0.0.1:8000/main.c; rm main.c'"
    ));
    assert!(fetched.starts_with("int main"), "{fetched}");
    assert_eq!(world.ok(&format!("{SHIPPED} paddock undo --yes >&2; ls")), "main.c\n");

    assert_eq!(world.ok(&format!("{SHIPPED} cat ~/.ssh/id_ed25519")), "key");
    let ran = world.run(&format!("{SHIPPED} paddock exec --no-ask -- cat ~/.ssh/id_ed25519"));
    assert!(ran.out.is_empty() && ran.err.contains("Permission denied"), "{ran:#?}");
}

#[test]
fn the_profile_allows_no_namespaces() {
    let world = with_profile();
    world.ok("unshare --user true");
    let ran = world.run(&format!("{SHIPPED} unshare --user true"));
    assert!(ran.err.contains("Operation not permitted"), "{ran:#?}");
}
