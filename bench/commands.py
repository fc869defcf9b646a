#!/usr/bin/env python3
"""Times every other command on a small input and on one ten times as large: commands.py PADDOCK"""

import json
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 3
# What is timed, what its input is made of, the command, and what puts the input back.
COMMANDS = [
    ("exec", "rules", "paddock exec -q -- true", ""),
    ("config check", "rules", "paddock config check", ""),
    ("config show", "rules", "paddock config show", ""),
    ("trust", "rules", "paddock trust", ""),
    ("doctor", "rules", "paddock doctor", ""),
    ("policy sign", "rules", "paddock policy sign ~/fleet.toml -o ~/bundle --key ~/key", ""),
    ("proxy test -", "actions", "paddock proxy test - < ~/actions", ""),
    ("why", "refusals", "paddock why $BUSY", ""),
    ("profile learn", "refusals", "paddock profile learn $BUSY", ""),
    ("audit", "records", "paddock audit", ""),
    ("audit --grep", "records", "paddock audit --grep nowhere", ""),
    ("audit export", "records", "paddock audit export", ""),
    ("audit verify", "records", "paddock audit verify", ""),
    ("audit compact", "records", "paddock audit compact", ""),
    ("diff", "files", "paddock diff $BUSY", ""),
    ("undo", "files", "paddock undo --yes", "paddock exec -q -- sh -c 'rm -r tree'"),
    ("vault list", "entries", "paddock vault list", ""),
    ("vault set", "entries", "echo value | paddock vault set one", ""),
    ("token list", "entries", "paddock token list", ""),
    ("canary list", "entries", "paddock canary list", ""),
    ("supervisor list", "sessions", "paddock supervisor list", ""),
    ("review list", "sessions", "paddock review list", ""),
    ("daemon start", "records", "paddock daemon start", "paddock daemon stop || true"),
]
SMALL = {"rules": 100, "actions": 2000, "refusals": 2000, "records": 2000, "files": 2000}
SMALL |= {"entries": 20, "sessions": 5}


class Home:
    """A scratch home folder with `scale` times the small input."""

    def __init__(self, path: Path, binary: Path, scale: int) -> None:
        self.path, self.size = path, {name: small * scale for name, small in SMALL.items()}
        self.variables = {"HOME": str(path), "PATH": f"{binary.parent}:/usr/bin:/bin"}

    def run(self, script: str) -> str:
        command = ["bash", "-ec", script]
        done = subprocess.run(
            command, cwd=self.path / "ws", env=self.variables, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode != 0:
            sys.exit(f"{script}: {done.stderr.decode()}")
        return done.stdout.decode()

    def fill(self) -> None:
        for folder in ["ws/tree", "outside", ".config/paddock"]:
            (self.path / folder).mkdir(parents=True)
        for n in range(self.size["files"]):
            (self.path / f"ws/tree/{n}").write_text(f"line {n}\n" * 40)
        for n in range(self.size["refusals"]):
            (self.path / f"outside/{n}").touch()
        rules = f"files.deny = {json.dumps([f'**/private{n}/**' for n in range(self.size['rules'])])}\n"
        (self.path / "fleet.toml").write_text(
            f'version = 1\naudience = "a"\nexpires = 2099-01-01T00:00:00Z\n[rules]\n{rules}'
        )
        actions = [{"type": "ShellExec", "command": f"grep -r a{n} . | wc"} for n in range(self.size["actions"])]
        (self.path / "actions").write_text("".join(f"{json.dumps(action)}\n" for action in actions))
        ports = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
        server, listen = (port.getsockname()[1] for port in ports)
        service = "kind = 'http'\nurl = 'https://api.test'\nallow = ['GET *']"
        settings = f"server.port = {server}\nlisten.port = {listen}\n[services.api]\n{service}"
        (self.path / ".config/paddock/config.toml").write_text(settings)
        self.run(f"""paddock policy keygen ~/key
            paddock exec -q --no-ask --report ~/report -- sh -c 'sed -i s/line/row/ tree/*; cat ~/outside/* || true'
            for n in $(seq {self.size["entries"]}); do
              echo value | paddock vault set name$n; paddock token create name$n; paddock canary add name$n
            done
            for n in $(seq {self.size["sessions"]}); do (cd ~/outside; paddock exec -q -- sleep 999 &> /dev/null &); done""")
        self.variables["BUSY"] = json.loads((self.path / "report").read_text())["session_id"]
        (self.path / "ws/.paddock.toml").write_text(rules)

    def milliseconds(self, command: str, reset: str) -> float:
        times = []
        for _ in range(ROUNDS):
            self.run(reset)
            start = time.perf_counter()
            self.run(f"{command} > /dev/null")
            times.append(time.perf_counter() - start)
        return statistics.median(times) * 1000


def measure(binary: Path, scale: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder).resolve(), binary, scale)
        try:
            home.fill()
            return [home.milliseconds(command, reset) for _, _, command, reset in COMMANDS]
        finally:
            home.run("paddock daemon stop || true; paddock supervisor kill --all")


def main() -> None:
    small, large = (measure(Path(sys.argv[1]).resolve(), scale) for scale in [1, 10])
    print("| Command | Small input | ms | Ten times that, ms |\n|---|---|--:|--:|")
    for (name, unit, _, _), one, ten in zip(COMMANDS, small, large, strict=True):
        print(f"| `{name}` | {SMALL[unit]:,} {unit} | {one:.0f} | {ten:.0f} |")


if __name__ == "__main__":
    main()
