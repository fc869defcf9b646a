#!/usr/bin/env python3
"""What the journal costs beside large files, and after many sessions. It prints a Markdown table."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


class Home:
    """A scratch home folder with one workspace."""

    def __init__(self, folder: Path, binary: Path) -> None:
        self.workspace = folder / "work"
        self.workspace.mkdir(parents=True)
        self.journals = folder / ".local/state/paddock/undo"
        self.environment = {"HOME": str(folder), "PATH": f"{binary.parent}:/usr/bin:/bin"}

    def run(self, script: str) -> float:
        """Gives the milliseconds that it took."""
        started = time.perf_counter()
        subprocess.run(
            ["bash", "-ec", script], cwd=self.workspace, env=self.environment, check=True, stdout=subprocess.DEVNULL
        )
        return (time.perf_counter() - started) * 1000

    def median(self, script: str, rounds: int, before: str = ":") -> float:
        return statistics.median((self.run(before), self.run(script))[1] for _ in range(rounds))

    def megabytes(self) -> float:
        return sum(path.stat().st_size for path in self.journals.rglob("*") if path.is_file()) / 1e6


def open_log(home: Home, rounds: int) -> None:
    session = "paddock exec -q -- bash -c 'exec 3>> log; for n in {1..60}; do /bin/echo $n >&3; done'"
    empty = home.median(session, rounds, ": > log")
    large = home.median(session, rounds, "paddock clean --journals; seq 9999999 | head -c 20000000 > log")
    print(f"| 60 commands that append to an open log, empty and of 20 MB | {empty:.0f} and {large:.0f} ms |")
    print(f"| The journal of that | {home.megabytes():.0f} MB |")


def database(home: Home, writes: int) -> None:
    home.run("sqlite3 app.db 'create table big(a); create table t(a); insert into big values (randomblob(3e8))'")
    home.run("cp app.db ~")
    insert = 'sqlite3 app.db "insert into t values ($n)"'
    taken = home.run(f"paddock exec -q -- bash -c 'for n in {{1..{writes}}}; do {insert}; done'")
    print(f"| {writes:,} inserts into a 300 MB database, each a step | {taken / writes:.0f} ms each |")
    print(f"| The journal of that | {home.megabytes():.0f} MB |")
    print(f"| Undoing them | {home.run('paddock undo --yes'):.0f} ms |")
    home.run("cmp app.db ~/app.db")


def many_sessions(home: Home, sessions: int, rounds: int) -> None:
    session = "paddock exec -q -- sh -c 'echo $$ > a'"

    def times() -> list[float]:
        commands = ["paddock diff", "paddock undo --yes", "paddock sessions"]
        return [home.median(session, rounds)] + [home.median(command, rounds, session) for command in commands]

    first = times()
    home.run(f"for n in $(seq {sessions}); do {session}; done")
    for name, early, late in zip(["A small session", "`diff`", "`undo`", "`sessions`"], first, times(), strict=True):
        print(f"| {name}, at first and after {sessions:,} sessions | {early:.1f} and {late:.1f} ms |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/paddock"))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--writes", type=int, default=1000)
    parser.add_argument("--sessions", type=int, default=2000)
    arguments = parser.parse_args()
    binary = arguments.binary.resolve()
    print("| Job | Cost |\n|---|--:|")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        open_log(Home(Path(scratch, "log"), binary), arguments.rounds)
        database(Home(Path(scratch, "database"), binary), arguments.writes)
        many_sessions(Home(Path(scratch, "many"), binary), arguments.sessions, arguments.rounds)


if __name__ == "__main__":
    main()
