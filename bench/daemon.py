#!/usr/bin/env python3
"""Measures the daemon: bench/daemon.py target/release/paddock

It needs `wrk`, works in a scratch home on loopback, and ends within a few minutes. Pages are timed
by the requests that they make, one after another, without a browser's drawing.
"""

import argparse
import http.client
import http.server
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = tuple[str, str, str]
Json = Any

ACTION = {"type": "FileRead", "path": "/usr/share/dict/words"}
EVALUATE = json.dumps({"context": {"call_type": ACTION, "session_id": "bench"}})
DOWNLOAD_MEGABYTES = 500
ANY_PORTS = "[server]\nport = 0\n[listen]\nport = 0\n"
RECORD_ALL = """
[audit]
completeness = "all"
[supervisor.noise_reduction]
batch_rapid_reads = false
"""
# What every page asks for, and what each adds.
FRAME = ["/api/server/status", "/api/ipc/sessions?processes=true", "/api/reviews"]
PAGES = {
    "overview": ["/api/audit/counts?minutes=30&stretches=48", "/api/audit/records?enforcement=blocked&limit=6"],
    "reviews": [],
    "sessions": ["/api/audit/sessions?limit=50"],
    "session": ["/api/audit/sessions/ID", "/api/sessions/ID/output", "/api/changes/ID"],
    "timeline": ["/api/audit/counts?minutes=720&stretches=60", "/api/audit/records?limit=50"],
    "search with no match": ["/api/audit/records?limit=50&text=absent"],
    "services": ["/api/services", "/api/tokens"],
}
REPORT = """
function done(summary, latency)
  local errors = summary.errors
  print(string.format("RESULT %d %d %d %d %d %d", summary.duration, summary.requests, errors.status,
    errors.connect + errors.read + errors.write + errors.timeout, latency:percentile(50), latency:percentile(99)))
end
"""


class Home:
    """A scratch home folder with a workspace, and a daemon in it."""

    def __init__(self, binary: Path, path: Path) -> None:
        self.binary, self.path = binary, path
        self.port = self.proxy_port = 0
        self.token = ""
        (path / ".config/paddock").mkdir(parents=True)
        (path / "work").mkdir()

    def configure(self, text: str) -> None:
        (self.path / ".config/paddock/config.toml").write_text(ANY_PORTS + text)

    def paddock(self, *arguments: str, given: str = "", seconds: int = 60) -> str:
        return subprocess.run(
            [self.binary, *arguments],
            cwd=self.path / "work",
            env={"HOME": str(self.path), "PATH": os.defpath},
            input=given,
            stdout=subprocess.PIPE,
            text=True,
            timeout=seconds,
            check=True,
        ).stdout.strip()

    def serve(self, name: str, origin: str) -> str:
        """Sets up a service with a credential, and gives a token for it."""
        self.configure(f'[services.{name}]\nurl = "{origin}"\ncredential = "key"\nallow = ["GET /*"]\n')
        self.paddock("vault", "set", "key", given=os.urandom(20).hex())
        return self.paddock("token", "create", name)

    @contextmanager
    def daemon(self) -> Iterator[None]:
        self.paddock("daemon", "start")
        try:
            self.port, self.proxy_port = map(int, (self.path / ".local/state/paddock/daemon.ports").read_text().split())
            self.token = (self.path / ".config/paddock/daemon.token").read_text()
            yield
        finally:
            self.paddock("daemon", "stop")

    def fetch(self, path: str, body: str | None = None) -> bytes:
        client = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        client.request("POST" if body else "GET", path, body, {"Authorization": f"Bearer {self.token}"})
        reply = client.getresponse()
        content = reply.read()
        client.close()
        if reply.status != 200:
            sys.exit(f"{path} answered {reply.status}: {content!r}")
        return content

    def get(self, path: str) -> Json:
        return json.loads(self.fetch(path))

    def memory(self) -> str:
        status = Path(f"/proc/{self.get('/api/server/status')['pid']}/status").read_text()
        sizes = {name: int(size) * 1024 / 1e6 for name, size in re.findall(r"(\w+):\s+(\d+) kB", status)}
        return f"{sizes['VmRSS']:.1f} MB resident, {sizes['RssAnon']:.1f} MB of it not from files"


@dataclass
class Load:
    """What `wrk` saw. Rates are per second, and times in milliseconds."""

    answered: float
    refused: float
    broken: int
    median: float
    p99: float

    def __str__(self) -> str:
        refused = f", {self.refused:,.0f}/s refused" if self.refused else ""
        broken = f", {self.broken} socket errors" if self.broken else ""
        return f"{self.answered:,.0f}/s{refused}{broken}, p50 {self.median:.2f} ms, p99 {self.p99:.2f} ms"


def wrk(url: str, token: str, connections: int, seconds: int, script: str = "") -> Load:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(f'wrk.headers["Authorization"] = "Bearer {token}"\n{script}\n{REPORT}')
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "-s", file.name, url]
        printed = subprocess.check_output(command, text=True, timeout=seconds + 30)
    micros, requests, refused, broken, median, p99 = map(int, printed.split("RESULT")[1].split())
    return Load((requests - refused) * 1e6 / micros, refused * 1e6 / micros, broken, median / 1e3, p99 / 1e3)


def idle_and_evaluate(home: Home, seconds: int) -> Iterator[Row]:
    home.configure("")
    with home.daemon():
        time.sleep(2)
        yield "idle, just started", home.memory(), "under 20 MB"
        home.fetch("/api/proxy/evaluate", EVALUATE)
        url = f"http://127.0.0.1:{home.port}/api/proxy/evaluate"
        post = f'wrk.method = "POST"\nwrk.body = [[{EVALUATE}]]\n'
        # Twelve clients that each pause for a millisecond offer about the permitted rate.
        paced = wrk(url, home.token, 12, seconds, post + "function delay() return 1 end")
        yield "evaluate, paced", str(paced), "10,000/s, p99 under 2 ms"
        # This empties the bucket, so that the next run shows the steady rate.
        wrk(url, home.token, 8, 2, post)
        yield "evaluate, unpaced", str(wrk(url, home.token, 8, seconds, post)), "10,000/s, the rest refused (429)"
        time.sleep(2)
        yield "idle, after that load", home.memory(), "under 20 MB"


def proxy(home: Home, upstream: Home, seconds: int) -> Iterator[Row]:
    """A second daemon's icon stands in for a fast service with small replies."""
    upstream.configure("")
    with upstream.daemon():
        origin = f"http://127.0.0.1:{upstream.port}"
        token = home.serve("fast", origin)
        with home.daemon():
            through = f"http://127.0.0.1:{home.proxy_port}/u/fast"
            for connections, goal in [(1, "under 0.3 ms added"), (8, "0.6 times the rate of nginx")]:
                for name, base in [("direct", origin), ("proxy", through)]:
                    load = wrk(f"{base}/icon.svg", token, connections, seconds)
                    yield f"{name}, {connections} at a time", str(load), goal if base == through else ""


class Download(http.server.BaseHTTPRequestHandler):
    """Answers anything with `DOWNLOAD_MEGABYTES` of text."""

    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Length", str(DOWNLOAD_MEGABYTES * 1_000_000))
        self.end_headers()
        megabyte = os.urandom(500_000).hex().encode()
        for _ in range(DOWNLOAD_MEGABYTES):
            self.wfile.write(megabyte)


def download(home: Home) -> Iterator[Row]:
    with http.server.HTTPServer(("127.0.0.1", 0), Download) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        token = home.serve("large", f"http://127.0.0.1:{server.server_port}")
        with home.daemon():
            client = http.client.HTTPConnection("127.0.0.1", home.proxy_port, timeout=30)
            began, buffer = time.perf_counter(), bytearray(1 << 20)
            client.request("GET", "/u/large/file", headers={"Authorization": f"Bearer {token}"})
            reply, received = client.getresponse(), 0
            while time.perf_counter() - began < 30 and (count := reply.readinto(buffer)):
                received += count
            yield "proxy, download", f"{received / 1e6 / (time.perf_counter() - began):,.0f} MB/s", "500 MB/s"
            yield "after that download", home.memory(), "flat"


def dashboard(home: Home, records: int) -> Iterator[Row]:
    home.configure(RECORD_ALL)
    # One refusal at the very start is the worst case for the overview's list of them.
    script = f"""{{ : >~/outside; }} 2>/dev/null; echo text >file
        for ((n = 0; n < {records} && SECONDS < 150; n++)); do : <file; done"""
    home.paddock("exec", "--quiet", "--no-ask", "--", "bash", "-c", script, seconds=240)
    with home.daemon():
        session = home.get("/api/audit/sessions")[0]["id"]
        yield "records in the log", f"{home.get('/api/audit/records?limit=1')['last']:,}", "1,000,000"
        yield "first count of the log", f"{timed(home, ['/api/audit/counts']):.0f} ms", "once, while the browser starts"
        files = page_files(home)
        for name, own in PAGES.items():
            paths = files + FRAME + [path.replace("ID", session) for path in own]
            times = [timed(home, paths) for _ in range(7)]
            yield f"page: {name}", f"{statistics.median(times):.0f} ms, at worst {max(times):.0f}", "under 200 ms"
        yield "idle, after those pages", home.memory(), "under 20 MB"


def page_files(home: Home) -> list[str]:
    """The page, and all that it links to and imports."""
    found = ["/"]
    for path in found:
        for name in re.findall(r'(?:href=|src=|from )"([./][\w./]+)"', home.fetch(path).decode()):
            if (full := os.path.normpath(Path(path).parent / name)) not in found:
                found.append(full)
    return found


def timed(home: Home, paths: list[str]) -> float:
    began = time.perf_counter()
    for path in paths:
        home.fetch(path)
    return (time.perf_counter() - began) * 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seconds", type=int, default=5, help="the length of each run of wrk")
    parser.add_argument("--records", type=int, default=1_000_000, help="the size of the audit log")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("wrk is not installed")
    with tempfile.TemporaryDirectory(prefix="paddock-bench-") as scratch:
        one, two, three = (Home(options.binary.resolve(strict=True), Path(scratch, name)) for name in "abc")
        print(f"| {'Check':26} | {'Measured':62} | Goal\n|{'-' * 28}|{'-' * 64}|---")
        parts = [
            idle_and_evaluate(one, options.seconds),
            proxy(one, two, options.seconds),
            download(one),
            dashboard(three, options.records),
        ]
        for part in parts:
            for name, measured, goal in part:
                print(f"| {name:26} | {measured:62} | {goal}", flush=True)


if __name__ == "__main__":
    main()
