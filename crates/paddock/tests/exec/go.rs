//! Go's own tests of the system's interfaces, natively and inside.

use std::collections::HashSet;

use paddock_testkit::world;

const PACKAGES: &str = "os os/exec syscall net";
/// Each is on the page of limits.
const DELIBERATE: &[&str] = &[];

#[test]
fn gos_tests_end_the_same_inside() {
    let world = world!();
    world.ok(&format!(
        "for package in {PACKAGES}; do
            mkdir -p $package; cp -rL $(go env GOROOT)/src/$package/. $package
            CGO_ENABLED=0 go test -c -vet=off -o $package/tests $package
        done"
    ));
    let run = format!(
        "for package in {PACKAGES}; do
            (cd $package; ./tests -test.short -test.v -test.timeout 60s 2>&1 | grep -o -- '--- PASS: [^ ]*' | sed \"s|^|$package |\")
        done"
    );
    world.write("ws/run.sh", run);
    let native = world.ok("bash run.sh");
    assert!(native.lines().count() > 400, "{native}");
    let inside = world.exec("", "bash run.sh");
    let same: HashSet<_> = inside.out.lines().collect();
    let is_expected = |line: &&str| DELIBERATE.iter().any(|name| line.contains(name));
    let lost: Vec<_> =
        native.lines().filter(|line| !same.contains(line) && !is_expected(line)).collect();
    assert!(lost.is_empty(), "{}\nThese differ inside: {lost:#?}", inside.err);
}
