//! Exit statuses, streams, signals and bad input.

use paddock_testkit::world;

#[test]
fn the_status_is_the_commands_own() {
    let world = world!();
    world.write("ws/plain", "no program");
    for (command, status) in [
        ("true", 0),
        ("sh -c 'exit 7'", 7),
        ("sh -c 'kill -9 $$'", 137),
        ("./plain", 126),
        ("no-such-command", 127),
    ] {
        assert_eq!(world.run(&format!("paddock exec -- {command}")).status, status, "{command}");
    }
}
