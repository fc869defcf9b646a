"""A person's way through the dashboard. The agent's text is hostile throughout."""

import shlex
import subprocess
import time
from pathlib import Path

from chromium import Page

API = "http://127.0.0.1:3141"
MARKUP = "<img src=x onerror=alert(1)>"
HOME = Path.home()


def output(command: str) -> str:
    return subprocess.check_output(command, shell=True, text=True).strip()


def visit(section: str, text: str) -> None:
    page.click("nav a", section)
    page.shows(text)
    assert page.run("document.querySelectorAll('main img').length") == 0, section
    page.resize(360, 700)
    assert page.run("document.documentElement.scrollWidth") <= 360, section
    page.resize(1280, 800)


page = Page()
page.resize(1280, 800)
page.open(API)
page.shows("You are not signed in")
page.open(output("paddock dashboard"))
page.shows("No session is running")
assert "csrf" not in page.run("location.href")
visit("Reviews", "Nothing is waiting")
visit("Sessions", "No sessions yet")

(HOME / "ws/notes.txt").write_text("before\n")
(HOME / f"{MARKUP}\u202e").write_text("from outside\n")
(HOME / "diary").write_text("from outside\n")
script = f"echo '{MARKUP}' >notes.txt; cat ~/diary; cat ~/'{MARKUP}'*; sleep 600; true"
page.click("button", "Start a session")
page.type("[name=command]", shlex.join(["sh", "-c", script]))
page.type("[name=folder]", "~/ws")
page.click("dialog button", "Start")
page.shows("1 waiting")
visit("Reviews", "deny, and tell it why")
page.click("button", "Explain")
page.type("dialog input", "Not my diary.")
time.sleep(0.7)
page.click("dialog button", "Deny and send")
page.shows("Denied: read ~/diary")
assert "Not my diary." in output("paddock audit")
visit("Overview", MARKUP)
visit("Reviews", f"{MARKUP}\\u{{202e}}")
# A key counts only once the question could have been read.
while output("paddock review list --json") != "[]":
    page.press("a")
    time.sleep(0.2)

visit("Timeline", "Approved")
page.type("[type=search]", "no such text")
page.shows("No records match")
page.type("[type=search]", "onerror")
page.click("summary", "Approved")
page.shows("queue, score")

visit("Services", "0 of 2")
page.click("button", "New token")
page.type("[name=name]", "ci")
page.click("dialog input[value=tracker]")
page.click("dialog button", "Create")
token = page.until("document.querySelector('.secret').textContent")
page.click("dialog button", "Close")
call = f"curl -s -o /dev/null -w '%{{http_code}}' -H 'Authorization: Bearer {token}' 127.0.0.1:8787/u/tracker/x"
assert output(call) == "200"

visit("Sessions", "Running")
page.click("a.session", "Running")
page.shows("from outside")
page.shows(f"+{MARKUP}")
page.click("button", "Kill switch")
page.click("dialog button", "Stop everything")
page.shows("Ended 1 session and revoked 1 token")
assert output(call) == "401"
page.click("button", "Undo all")
page.click("dialog footer button", "Undo")
page.shows("Take it back")
assert (HOME / "ws/notes.txt").read_text() == "before\n"
assert page.run("document.querySelectorAll('main img').length") == 0
assert not page.errors, page.errors
assert all(url.startswith((f"{API}/", "data:")) for url in page.requests), page.requests

# Another port of the same host is the nearest that a foreign page can be: it shares the cookie.
output("paddock token create kept")
page.open("http://127.0.0.1:9000/")
page.shows("digest")
page.until(f"fetch('{API}/api/kill-switch', {{method: 'POST', mode: 'no-cors', credentials: 'include'}}).then(() => 1)")
stream = f"new WebSocket('{API.replace('http', 'ws')}/ws/live')"
opened = f"new Promise(done => Object.assign({stream}, {{onopen: () => done('open'), onerror: () => done('refused')}}))"
assert page.run(opened) == "refused"
assert "kept" in output("paddock token list")

page.open(API)
page.shows("No session is running")
output("paddock daemon stop")
page.shows("The daemon does not answer")
page.browser.terminate()
