#!/usr/bin/env python3
"""Times the dashboard in Chromium: bench/dashboard.py target/release/paddock

A question is timed from the call that raises it until the page holds it. A patch is timed from the
change of address until the frame that shows its first files.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from daemon import Home

sys.path.append(str(Path(__file__).parent.parent / "crates/paddock/tests/daemon"))
from chromium import Page

ROUNDS = 15
ASKER = """
import pathlib, sys, time
for number in range(int(sys.argv[1])):
    time.sleep(0.5)
    pathlib.Path("began").write_text(str(time.time()))
    (pathlib.Path.home() / f"folder{number}/note").read_text()
"""
WHEN_SHOWN = """new Promise(done => {
    const look = () => document.querySelector(%r)?.textContent.includes(%r) && done(%s);
    new MutationObserver(look).observe(document.body, {childList: true, subtree: true, characterData: true});
    %s })"""


def time_questions(home: Home, page: Page) -> list[float]:
    for number in range(ROUNDS):
        (home.path / f"folder{number}").mkdir()
        (home.path / f"folder{number}/note").touch()
    page.run("location.hash = '#/reviews'")
    command = [str(home.binary), "exec", "--wait-for-review", "--", "/usr/bin/python3", "-c", ASKER, str(ROUNDS)]
    session = subprocess.Popen(command, cwd=home.path / "work", env={"HOME": str(home.path)}, stderr=subprocess.DEVNULL)
    times = []
    for number in range(ROUNDS):
        shown = page.run(WHEN_SHOWN % (".queue", f"folder{number}/", "Date.now()", ""))
        times.append(shown - 1000 * float((home.path / "work/began").read_text()))
        home.paddock("review", "approve", home.get("/api/reviews")[0]["id"])
    session.wait()
    return times


def time_patch(home: Home, page: Page, files: int) -> list[float]:
    for number in range(files):
        (home.path / f"work/{files}-{number}.txt").write_text("a line of text\n" * 40)
    home.paddock("exec", "--", "find", "-name", f"{files}-*", "-exec", "sed", "-i", "20s/^/new /", "{}", "+")
    session = home.get("/api/audit/sessions?limit=1")[0]["id"]
    drawn = "new Promise(next => requestAnimationFrame(() => setTimeout(() => next(performance.now() - began))))"
    times = []
    for _ in range(5):
        page.run("location.hash = '#/answers'")
        time.sleep(0.5)
        start = f"window.began = performance.now(); location.hash = '#/sessions/{session}'"
        times.append(float(page.run(WHEN_SHOWN % (".files", "+new", drawn, start))))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        home = Home(binary, Path(folder))
        home.configure("")
        with home.daemon():
            page = Page(home.path / "chromium")
            page.resize(1280, 800)
            page.open(home.paddock("dashboard"))
            page.shows("No session is running")
            rows = [("a question", time_questions(home, page))]
            rows += [(f"a patch of {files:,} files", time_patch(home, page, files)) for files in [500, 5000]]
            page.quit()
    for name, times in rows:
        print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
