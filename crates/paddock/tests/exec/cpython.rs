//! CPython's own tests of the system's interfaces, natively and inside. `PADDOCK_CPYTHON` names the
//! modules, since some take minutes.

use std::collections::HashSet;

use paddock_testkit::world;

const QUICK: &str = "test_os test_posix test_shutil test_tempfile test_pty";
/// Each is on the page of limits.
const DELIBERATE: &[&str] = &["StressTest.test_stress_delivery_simultaneous"];

#[test]
fn cpythons_tests_end_the_same_inside() {
    let modules = std::env::var("PADDOCK_CPYTHON").unwrap_or_else(|_| QUICK.into());
    let run = format!("/usr/bin/python3 $FIXTURES/cpython.py {modules}");
    let (outside, inside) = (world!(), world!());
    let (native, inside) = (outside.spawn(&run), inside.exec("--read $FIXTURES", &run));
    let native = native.wait().ok();
    assert!(native.lines().filter(|line| line.ends_with(" passed")).count() > 10, "{native}");
    let same: HashSet<_> = inside.out.lines().collect();
    let is_expected = |line: &&str| DELIBERATE.iter().any(|name| line.contains(name));
    let passed = native.lines().filter(|line| line.ends_with(" passed"));
    let lost: Vec<_> = passed.filter(|line| !same.contains(line) && !is_expected(line)).collect();
    assert!(lost.is_empty(), "{}\nThese differ inside: {lost:#?}", inside.err);
}
