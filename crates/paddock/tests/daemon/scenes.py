"""One behaviour of the dashboard in each function: scenes.py NAME"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from chromium import Page

HOME = Path.home()
WS = HOME / "ws"
GIT = "git init -q; git add -A; git commit -qm start --allow-empty"


def sh(command: str, folder: Path = WS) -> str:
    folder.mkdir(exist_ok=True)
    return subprocess.check_output(["bash", "-ec", command], text=True, cwd=folder).strip()


def until(holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, page.text()
        time.sleep(0.05)


def start(script: str, folder: Path = WS, flags: str = "") -> str:
    """Starts a session that waits for answers, and gives its id."""
    folder.mkdir(exist_ok=True)
    command = ["paddock", "exec", "--wait-for-review", *flags.split(), "--", "bash", "-c", script]
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def seat() -> list[str]:
        return [seat["id"] for seat in json.loads(sh("paddock supervisor list --json")) if seat["pid"] == child.pid]

    until(seat)
    return seat()[0]


def finished(script: str, flags: str = "") -> str:
    report = HOME / "report.json"
    subprocess.run(["paddock", "exec", "--report", report, *flags.split(), "--", "bash", "-c", script], check=False, cwd=WS)
    return str(json.loads(report.read_text())["session_id"])


def questions(count: int) -> list[dict[str, str]]:
    until(lambda: len(json.loads(sh("paddock review list --json"))) == count)
    return list(json.loads(sh("paddock review list --json")))


def go(address: str, text: str) -> None:
    page.run(f"location.hash = '#/{address}'")
    page.shows(text)


def choose(answer: str) -> None:
    time.sleep(0.7)
    page.click(".choice", answer)


def untick(name: str) -> None:
    page.type("dialog [type=search]", name)
    page.until("document.querySelectorAll('dialog .plan label').length == 1")
    page.click("dialog .plan input")
    page.shows("stays 1")


def confirm(label: str) -> None:
    page.click("dialog footer button", label)


def many_files() -> None:
    sh("mkdir many; cd many; seq 5000 | xargs touch; echo old > $'odd\\nname\\t'")
    session = finished("cd many; for name in *; do echo new > \"$name\"; done")
    go(f"sessions/{session}", "Files 1 to 100 of 5,001")
    page.click("button", "Undo all")
    page.shows("restore 5,001")
    untick("4711")
    confirm("Undo")
    page.shows("The chosen files are undone")
    assert sh("grep -rl new many") == "many/4711"
    assert (WS / "many/odd\nname\t").read_text() == "old\n"


def odd_name() -> None:
    sh("echo old | tee plain $'odd\\nname\\t'")
    session = finished("for name in *; do echo new > \"$name\"; done")
    go(f"sessions/{session}", "Undo all")
    page.click("button", "Undo all")
    page.click("dialog button", "None")
    page.shows("stays 2")
    page.click("dialog label", "odd")
    page.shows("restore 1")
    confirm("Undo")
    page.shows("The chosen files are undone")
    assert sh("cat odd* plain") == "old\nnew"


def changed_after_the_preview() -> None:
    sh(f"echo old | tee a b; {GIT}")
    session = finished("echo new | tee a b; git commit -qam agent")
    sh("echo mine > c; git add c; git commit -qm later")
    go(f"sessions/{session}", "Undo all")
    page.click("button", "Undo all")
    page.shows("restore 2")
    sh("echo mine > b")
    confirm("Undo")
    page.shows("Files have changed since the preview, so nothing was done")
    assert sh("cat a b") == "new\nmine"
    previewed = sorted(page.text("dialog .plan").split())
    confirm("Undo")
    page.shows("Partly undone")
    page.until("document.querySelectorAll('dialog').length == 1")
    assert sorted(page.text("dialog .plan").split()) == previewed and "keep" in previewed
    assert sh("cat a b c; git log -1 --format=%s") == "old\nmine\nmine\nlater"


def undo_while_running_and_back() -> None:
    session = start("echo agent > made; sleep 600; true")
    go(f"sessions/{session}", "+agent")
    page.click("button", "Undo all")
    confirm("Undo")
    page.shows("Take it back")
    assert not (WS / "made").exists()
    page.reload()
    go("sessions", "Latest undos")
    page.click("a", "take it back")
    page.shows("An undo")
    page.click("button", "Undo all")
    confirm("Undo")
    until((WS / "made").exists)


def steps_and_long_patches() -> None:
    session = finished("for step in $(seq 520); do touch file$step; done; seq 300000 > long; touch zebra")
    finished("echo other > file7")
    go(f"sessions/{session}", "522 steps")
    page.click(".step", "touch file7")
    page.until("document.querySelectorAll('.file').length == 1")
    assert "file7" in page.text(".files") and "other" not in page.text(".files")
    page.click(".step", "All steps")
    while "zebra" not in page.text(".files"):
        shown = page.text(".pager")
        page.click("button", "Next files")
        until(lambda: "Files" in page.text(".files") and page.text(".pager") != shown)  # noqa: B023
        if "+300000" in page.text(".files"):
            page.click("summary", "long")
            page.shows("298,001 lines left")


def code_is_not_masked() -> None:
    code = 'password = eval(atob("ZXZpbCgp"))\nconst token = await f()\napi_key = "Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce"\n'
    (WS / "source").write_text(code)
    go(f"sessions/{finished('cp source app.js')}", '+password = eval(atob("ZXZpbCgp"))')
    assert "+const token = await f()" in page.text() and "Vb8Kq2" not in page.text()


def answers_go_where_they_are_meant() -> None:
    sessions = []
    for name in ["first", "second", "third"]:
        sh("echo TOKEN=Vb8Kq2Zx7Lm4Np9Rt6Wy3Hd5Gf1Js0Ce > .env", HOME / name)
        sessions.append(start("cat .env > seen; sleep 600; true", HOME / name))
        questions(len(sessions))
    go("overview", "~/third")
    page.click(f"a[href$='session={sessions[1]}']")
    page.shows("read ~/second/.env")
    assert "first" not in page.text("main")
    go("reviews", "read ~/first/.env")
    page.shows("Always in this project")
    sh(f"paddock review deny {sessions[0]}-1")
    page.shows("That question is gone")
    time.sleep(0.7)
    page.press("a")
    assert page.run("document.querySelectorAll('.choice').length") == 0
    page.press("j")
    page.press("a")
    page.shows("Allowed: read ~/second/.env")
    time.sleep(0.7)
    page.press("a")
    assert [question["session_id"] for question in questions(1)] == [sessions[2]]


def ending_and_revoking() -> None:
    start("sleep 600; true", HOME / "first")
    second = start("sleep 600; true", HOME / "second")
    go("overview", "~/second")
    page.click(f"[data-key='{second}'] button", "End")
    assert "~/second" in page.text("dialog")
    confirm("End")
    go("sessions", "Ended by you")
    (seat,) = json.loads(sh("paddock supervisor list --json"))
    os.kill(seat["pid"], signal.SIGTSTP)
    page.shows("Stopped")
    assert "stopped" in sh("paddock sessions --all")

    for name in ["one", "other"]:
        parent = sh(f"paddock token create {name}")
        sh(f"""curl -sf -H 'Authorization: Bearer {parent}' 127.0.0.1:8787/delegate -d '{{"name": "twin"}}'""")
    go("services", "twin")
    page.until("document.querySelectorAll('.token').length == 4")
    page.click(".token:last-child button")
    confirm("Revoke")
    page.shows("Revoked 1 token.")
    assert sh("paddock token list | grep -c twin") == "1"


def messages_are_true() -> None:
    sh("mkdir -p ~/notes ~/.config/paddock/rules; touch ~/diary ~/notes/{a,b,c}; chmod 500 ~/.config/paddock/rules")
    start("cat ~/diary; for name in a b c; do cat ~/notes/$name & done; wait; sleep 600; true")
    go("reviews", "read ~/diary")
    choose("Always allow")
    page.shows("It holds for this session only: ")
    questions(3)
    page.shows("read ~/notes/")
    choose("Deny")
    page.shows("This also denied 2 more")

    os.environ["PADDOCK_PROXY_REVIEW_TIMEOUT_SECONDS"] = "12"
    sh("touch ~/late")
    start("cat ~/late; sleep 600; true")
    page.shows("read ~/late")
    page.click(".queue button", "late")
    page.click(".choice", "Explain")
    page.type("dialog input", "No.")
    questions(0)
    confirm("Deny and send")
    page.shows("That question is no longer open, so your answer was not used")


def updates_keep_the_users_place() -> None:
    session = start("echo first > a; for round in $(seq 3000); do touch b$round; sleep 0.1; done")
    start("while sleep 0.1; do /bin/true; done", HOME / "other")
    go(f"sessions/{session}", "+first")
    page.until("document.querySelectorAll('.step').length > 40")
    page.mouse("mousePressed", "button", "Undo all")
    page.run(f"window.steps = document.querySelectorAll('.step').length; window.focused = {page.element('.step')}")
    page.run("focused.focus()")
    page.run(f"getSelection().selectAllChildren({page.element('.diff span', '+first')})")
    page.run("document.querySelector('.steps').scrollTop = 300")
    page.until("document.querySelectorAll('.step').length > steps + 5")
    kept = "[document.activeElement == focused, String(getSelection()), document.querySelector('.steps').scrollTop]"
    assert page.run(kept) == [True, "+first", 300], page.run(kept)
    page.mouse("mouseReleased", "button", "Undo all")
    page.shows("Undo these changes?")


def the_timeline_keeps_its_place() -> None:
    finished("for round in $(seq 2300); do /bin/true $round; done")
    go("timeline", "true 2300")
    while page.run("document.querySelectorAll('.record').length") < 2100:
        page.click("footer button", "Older")
    page.run("scrollTo(0, 60000); window.row = document.elementFromPoint(700, 400)")
    finished("/bin/true newest")
    page.shows("Show newer records")
    assert page.run("document.elementFromPoint(700, 400) == row")
    page.click("button", "Show newer records")
    page.shows("true newest")


def searching() -> None:
    sh("mkdir ~/notes; touch ~/notes/plan ~/diary")
    first = finished("cat ~/notes/plan; touch made")
    finished("cat ~/diary")
    go("timeline", "diary")
    for words in ["~/notes/plan", "plan read", first]:
        page.type("[type=search]", "no such text")
        page.shows("No records match")
        page.type("[type=search]", words)
        page.shows("notes/plan")
        assert "diary" not in page.text("main")
    pick = "{const input = document.querySelector('[aria-label=%s]'); input.value = '%s'; input.onchange()}"
    page.run(pick % ("To", time.strftime("%Y-%m-%dT23:59", time.localtime(time.time() - 86400))))
    page.shows("No records match")
    page.click("button", "Any time")
    page.shows("notes/plan")

    go("sessions", "diary")
    page.type("[type=search]", "~/ws cat plan")
    until(lambda: "diary" not in page.text("main") and first in page.text("main"))
    go("sessions?only=failed", "diary")
    until(lambda: first not in page.text("main"))


def the_daemon_hangs_and_the_browser_restarts() -> None:
    global page
    go("services", "No service is set up")
    (HOME / ".config/paddock/config.toml").write_text("[services.new]\nurl = 'https://api.test'\nallow = ['GET *']\n")
    page.shows("New token")
    daemon = int((HOME / ".local/state/paddock/daemon.pid").read_text())
    os.kill(daemon, signal.SIGSTOP)
    page.shows("The daemon does not answer")
    finished("touch sessions-go-on")
    os.kill(daemon, signal.SIGCONT)
    until(lambda: "does not answer" not in page.text())
    page.quit()
    page = Page()
    page.open("http://127.0.0.1:3141")
    page.shows("No session is running")


def crowded_and_narrow() -> None:
    name = "a-long-folder-name/" * 4 + "and-the-file-at-its-end.txt"
    sh("for n in $(seq 16); do mkdir ~/f$n; touch ~/f$n/x; done")
    script = f"mkdir -p $(dirname {name}); echo text > {name}; for n in $(seq 60); do touch s$n; done"
    session = start(script + "; for n in $(seq 16); do cat ~/f$n/x & done; wait")
    questions(16)
    is_in_sight = "(box => box.top >= 0 && box.top < innerHeight && box.width > 200)(%s.getBoundingClientRect())"
    for width in [1280, 390]:
        page.resize(width, 800)
        go("reviews", "wants to")
        page.click(".queue button:last-child")
        page.until(is_in_sight % page.element(".wants"))
        go(f"sessions/{session}", "and-the-file-at-its-end.txt")
        page.until(is_in_sight % page.element(".path", "its-end"))
        assert page.run("document.documentElement.scrollWidth") <= width

    go("sessions", "Start a session")
    page.click("button", "Start a session")
    page.type("[name=command]", "cladue -p 'a long prompt'")
    page.type("[name=folder]", "~/ws")
    confirm("Start")
    page.shows("finds no program `cladue`")
    assert page.run("document.querySelector('[name=command]').value") == "cladue -p 'a long prompt'"


def forks() -> None:
    sh(f"echo old > a; {GIT}")
    finished("echo fork > a; git commit -qam work", "--fork one")
    go("forks", "Idle")
    page.click("a.session", "one")
    page.shows("+fork")
    page.click("button", "Drop")
    page.shows("which would be lost")
    confirm("Cancel")
    page.click("button", "Apply")
    page.shows("modify 1")
    finished("echo more > b", "--fork one")
    confirm("Apply")
    page.shows("changed since the preview, so nothing was done")
    confirm("Cancel")
    page.click("button", "Apply")
    page.shows("create 1")
    confirm("Apply")
    page.shows("Applied.")
    assert sh("cat a b; git log -1 --format=%s") == "fork\nmore\nwork"
    page.click("button", "Drop")
    page.shows("has all its work")
    confirm("Drop")
    page.shows("There is no fork")


def saved_answers() -> None:
    sh("touch ~/diary")
    start("cat ~/diary")
    go("reviews", "read ~/diary")
    choose("Always in this project")
    page.shows("That is saved for the project")
    go("answers", "In the project ~/ws")
    page.click("button", "Forget")
    confirm("Forget")
    page.shows("No answer is saved")
    assert sh("paddock rules") == "No answer is saved."


page = Page()
page.resize(1280, 800)
page.open(sh("paddock dashboard"))
page.shows("No session is running")
globals()[sys.argv[1]]()
assert not page.errors, page.errors
page.browser.terminate()
