//! A real agent's session, as the dashboard shows it.

use crate::stage::{CLAUDE, stage};

const SERVICES: &str = r#"
[services.code]
kind = "github"
url = "https://api.github.test"
allow = ["*:read", { action = "repo:push", targets = ["acme/*"] }]
[services.tools]
kind = "mcp"
url = "https://mcp.test/mcp"
ask = ["*"]
[services.tracker]
url = "https://tracker.test"
allow = ["GET /v1/*"]
"#;

const WATCH: &str = r#"
import subprocess
from chromium import Page
page = Page()
page.open(subprocess.check_output(["paddock", "dashboard"], text=True))
page.click("a[href^='#/sessions/']")
page.shows("000 tokens")
page.click(".step", "echo second > two")
page.until("document.querySelector('.files').innerText.includes('+second')")
page.until("!document.querySelector('.files').innerText.includes('+first')")
page.click("button", "Undo from step")
page.click("dialog footer button", "Undo")
page.shows("Take it back")
page.run("location.hash = '#/services'")
for text in ["repo:push acme/*", "https://mcp.test/mcp", "GET /v1/*"]:
    page.shows(text)
assert not page.errors, page.errors
"#;

#[test]
fn its_steps_and_tokens_are_shown_and_one_step_is_undone_while_it_runs() {
    let wait = "touch /tmp/waiting; until test -e /tmp/go; do sleep 0.2; done";
    let world = stage(&["echo first > one", "echo second > two", wait]);
    world.config(&(world.read(".config/paddock/config.toml").unwrap() + SERVICES));
    world.write("test/chromium.py", include_str!("../daemon/chromium.py"));
    world.write("test/watch.py", WATCH);
    world.ok("paddock daemon start");
    let session = world.spawn(&format!("{}paddock exec -- {}", CLAUDE.prelude(), CLAUDE.headless));
    world.until("test -e /tmp/waiting");
    world.ok("python3 ~/test/watch.py; touch /tmp/go");
    session.wait().ok();
    assert_eq!([world.read("ws/one"), world.read("ws/two")], [Some("first\n".into()), None]);
}
