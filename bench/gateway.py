#!/usr/bin/env python3
"""Measures the gateway beside a direct connection, nginx as a reverse proxy and, if installed, nono.

Usage: bench/gateway.py target/release/paddock

Each proxy adds a credential, which the server checks. Everything runs on loopback, in a scratch
home folder. Needs wrk and nginx; the rows for TLS also need openssl.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median

KEY = "kQ7vX2mZ9pL4wR8tN3bY6cH1jF5sD0aG"
PATH = os.environ["PATH"] + ":/usr/sbin"
EVENTS = 300

REPORT = """
done = function(all, latency)
  print(string.format("%f %f %f %d", all.requests / all.duration * 1e6, latency:percentile(50) / 1e3,
    all.bytes / all.duration, all.errors.status + all.errors.connect))
end
"""
# The audit log counts repeats of one request in one row, so repeats alone would flatter Paddock.
DISTINCT = """
n = 0
request = function() n = n + 1; return wrk.format(nil, wrk.path .. "?n=" .. n) end
"""
LISTENER = """
import os, statistics, time, urllib.request as web
request = web.Request(os.environ["URL"] + "/events", headers={"Authorization": "Bearer " + os.environ["TOKEN"]})
lines = web.build_opener(web.ProxyHandler({})).open(request)
print(statistics.median(time.monotonic() - float(l[5:]) for l in lines if l.strip()) * 1e3)
"""


class Events(BaseHTTPRequestHandler):
    """Streams events that each hold the time at which they were sent."""

    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for _ in range(EVENTS):
            time.sleep(0.002)
            self.wfile.write(f"data: {time.monotonic()}\n\n".encode())


@dataclass
class Way:
    """One way from a client to the server."""

    name: str
    launcher: list[str]
    url: str
    tls_url: str | None = None
    peak_kib: int = 0


class Bench:
    def __init__(self, home: Path, seconds: int) -> None:
        self.home, self.seconds, self.workspace = home, seconds, home / "ws"
        self.workspace.mkdir()
        self.environment = {"HOME": str(home), "PATH": PATH, "TOKEN": KEY, "BENCH_KEY": KEY}
        (self.workspace / "same.lua").write_text(REPORT)
        (self.workspace / "distinct.lua").write_text(REPORT + DISTINCT)
        (self.workspace / "listen.py").write_text(LISTENER)
        with (home / "large").open("wb") as large:
            large.writelines([os.urandom(1 << 20)] * 128)

    def run(self, way: Way, url: str, command: str) -> list[float]:
        """Runs a client, and returns the numbers on its last line."""
        script = f'cd {self.workspace}; export URL="{url}"; exec {command}'
        with tempfile.TemporaryFile("w+") as output:
            client = subprocess.Popen(
                [*way.launcher, "sh", "-c", script],
                cwd=self.workspace,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            limit = threading.Timer(self.seconds + 60, client.kill)
            limit.start()
            _, status, usage = os.wait4(client.pid, 0)
            limit.cancel()
            client.returncode, way.peak_kib = status, max(way.peak_kib, usage.ru_maxrss)
            output.seek(0)
            text = output.read()
        for line in reversed(text.splitlines()):
            with suppress(ValueError):
                if status == 0 and (numbers := [float(word) for word in line.split()]):
                    return numbers
        raise RuntimeError(f"{way.name}: the client failed:\n{text}")

    def wrk(self, way: Way, url: str, connections: int, script: str) -> list[float]:
        """Requests a second, median milliseconds, and MB/s."""
        load = f"wrk -t1 -c{connections} -d{self.seconds}s --timeout 30s -s {script}.lua"
        token = "${TLS_TOKEN:-$TOKEN}" if url.startswith("https") else "$TOKEN"
        *figures, failures = self.run(way, url, f'{load} -H "Authorization: Bearer {token}" "$URL"')
        if failures:
            raise RuntimeError(f"{way.name}: {failures:.0f} requests failed")
        return figures

    def rows(self) -> dict[str, Callable[[Way], float | None]]:
        def load(
            path: str, connections: int, figure: int, script: str = "same", tls: bool = False
        ) -> Callable[[Way], float | None]:
            def measure(way: Way) -> float | None:
                url = way.tls_url if tls else way.url
                return self.wrk(way, url + path, connections, script)[figure] if url else None

            return measure

        return {
            "requests/s": load("/small", 8, 0),
            "requests/s, distinct URLs": load("/small", 8, 0, "distinct"),
            "requests/s, TLS": load("/small", 8, 0, tls=True),
            "request, ms": load("/small", 1, 1),
            "event, ms": lambda way: self.run(way, way.url, "/usr/bin/python3 listen.py")[0],
            "download, MB/s": load("/large", 1, 2),
            "download, MB/s, TLS": load("/large", 1, 2, tls=True),
        }


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def nginx(home: Path, port: int, http: str) -> Iterator[None]:
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    temp = "".join(f"{kind}_temp_path {home}/{port}-{kind};" for kind in kinds)
    config = home / f"{port}.conf"
    config.write_text(
        f"daemon off; master_process off; pid {home}/{port}.pid; events {{}}\n"
        f"http {{ {temp} access_log off; keepalive_requests 100000000; {http} }}"
    )
    server = subprocess.Popen(["nginx", "-e", "/dev/null", "-c", config], env={"PATH": PATH})
    try:
        for _ in range(200):
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield
    finally:
        server.terminate()
        server.wait()


def make_certificate(home: Path) -> bool:
    if not shutil.which("openssl"):
        return False
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
        " -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run(command.split(), cwd=home, check=True, capture_output=True)
    return True


def through_paddock(bench: Bench, binary: Path, url: str, tls_url: str | None) -> Way:
    settings = "[server]\nport = 0\n[listen]\nport = 0\n"
    settings += "[network]\nextra_ca = ['~/certificate.pem']\n" if tls_url else ""
    for variable, own in [("TOKEN", url), ("TLS_TOKEN", tls_url)]:
        if own:
            settings += f"[services.{variable.lower()}]\nurl = '{own}'\nenv = '{variable}'\n"
            settings += "credential = 'key'\nallow = ['GET *']\n"
    config = bench.home / ".config/paddock/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text(settings)
    store = [str(binary), "vault", "set", "key"]
    subprocess.run(store, input=KEY.encode(), env=bench.environment, check=True)
    return Way("paddock", [str(binary), "exec", "--quiet", "--"], url, tls_url)


@contextmanager
def through_daemon(bench: Bench, binary: Path) -> Iterator[Way]:
    """The stand-alone proxy, for the service that `through_paddock` has set up."""

    def paddock(*arguments: str) -> str:
        return subprocess.check_output([binary, *arguments], env=bench.environment, text=True).strip()

    token = paddock("token", "create", "token")
    paddock("daemon", "start")
    try:
        port = (bench.home / ".local/state/paddock/daemon.ports").read_text().split()[1]
        yield Way("daemon", ["env", f"TOKEN={token}"], f"http://127.0.0.1:{port}/u/token")
    finally:
        paddock("daemon", "stop")


def through_nono(bench: Bench, url: str) -> Way:
    credential = {"upstream": url, "credential_key": "env://BENCH_KEY", "env_var": "TOKEN"}
    network = {"credentials": ["bench"], "custom_credentials": {"bench": credential}}
    profile = bench.home / "nono.json"
    profile.write_text(json.dumps({"meta": {"name": "bench"}, "network": network}))
    launcher = ["nono", "run", "--silent", "--allow", str(bench.workspace), "--profile", str(profile), "--"]
    return Way("nono", launcher, "$BENCH_BASE_URL")


def compare(bench: Bench, ways: list[Way], rounds: int) -> None:
    print(f"{'median':26}" + "".join(f"{way.name:>12}" for way in ways))
    for row, measure in bench.rows().items():
        samples: dict[str, list[float]] = {way.name: [] for way in ways}
        for _ in range(rounds):
            for way in ways:
                try:
                    figure = measure(way)
                except RuntimeError as error:
                    if way.name != "nono":
                        raise
                    print(str(error)[:300])
                    continue
                samples[way.name].extend([] if figure is None else [figure])
        got = {name: median(own) for name, own in samples.items() if own}
        if not got:
            continue
        own, is_time = got["paddock"], row.endswith("ms")
        cells = [f"{got[w.name]:,.{3 * is_time}f}" if w.name in got else "-" for w in ways]
        ratios = [f"{own / got[name]:.2f}x {name}" for name in got if name != "paddock"]
        remark = f"adds {own - got['direct']:.3f} ms" if is_time else ", ".join(ratios)
        print(f"{row:26}" + "".join(f"{cell:>12}" for cell in cells) + f"   {remark}", flush=True)
    peak = next(way.peak_kib for way in ways if way.name == "paddock")
    print(f"Paddock's peak memory: {peak / 1024:.0f} MiB")
    print("Goals: 4x nono and 0.6x nginx in requests, under 0.3 ms added, 500 MB/s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddock", type=Path, help="a built binary")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="for each measurement")
    arguments = parser.parse_args()
    for tool in ["wrk", "nginx"]:
        if not shutil.which(tool, path=PATH):
            parser.error(f"{tool} is not installed")

    events = ThreadingHTTPServer(("127.0.0.1", 0), Events)
    threading.Thread(target=events.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="paddock-bench-", dir="/var/tmp") as folder:
        home = Path(folder)
        bench = Bench(home, arguments.seconds)
        port, tls_port, proxy_port = free_port(), free_port(), free_port()
        url = f"http://127.0.0.1:{port}"
        tls_url = f"https://127.0.0.1:{tls_port}" if make_certificate(home) else None
        tls = f"""listen 127.0.0.1:{tls_port} ssl;
            ssl_certificate {home}/certificate.pem; ssl_certificate_key {home}/key.pem;"""
        server = f"""server {{
            listen 127.0.0.1:{port}; {tls if tls_url else ""} root {home}; sendfile on;
            if ($http_authorization != "Bearer {KEY}") {{ return 401; }}
            location /small {{ return 200 '{{"ok": true}}'; }}
            location /events {{ proxy_pass http://127.0.0.1:{events.server_port}; proxy_buffering off; }}
        }}"""
        proxy = f"""upstream origin {{ server 127.0.0.1:{port}; keepalive 16; keepalive_requests 100000000; }}
        server {{
            listen 127.0.0.1:{proxy_port}; proxy_http_version 1.1; proxy_buffering off; proxy_buffer_size 32k;
            proxy_buffers 8 32k; proxy_set_header Connection ""; proxy_set_header Authorization "Bearer {KEY}";
            location / {{ proxy_pass http://origin; }}
        }}"""
        ways = [
            Way("direct", [], url, tls_url),
            Way("nginx", [], f"http://127.0.0.1:{proxy_port}"),
            *([through_nono(bench, url)] if shutil.which("nono") else []),
            through_paddock(bench, arguments.paddock.resolve(), url, tls_url),
        ]
        with (
            nginx(home, port, server),
            nginx(home, proxy_port, proxy),
            through_daemon(bench, arguments.paddock.resolve()) as daemon,
        ):
            compare(bench, [*ways, daemon], arguments.rounds)


if __name__ == "__main__":
    main()
