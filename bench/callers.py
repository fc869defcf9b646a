#!/usr/bin/env python3
"""How long a change waits beside others: bench/callers.py target/release/paddock

Each caller makes and removes files in a folder of its own. It prints a Markdown table.
"""

import argparse
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CHANGES = 24_000
LARGE_MEGABYTES = 1024


def change(path: str) -> float:
    """Makes a file and removes it. Gives the seconds that it took."""
    started = time.perf_counter()
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT))
    os.unlink(path)
    return time.perf_counter() - started


def churn(caller: int, files: int) -> None:
    os.makedirs(f"d{caller}", exist_ok=True)
    for n in range(files):
        change(f"d{caller}/f{n}")


def among_many(callers: int) -> float:
    """Microseconds for each change."""
    workers = [multiprocessing.Process(target=churn, args=(n, CHANGES // 2 // callers)) for n in range(callers)]
    started = time.perf_counter()
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    return (time.perf_counter() - started) / CHANGES * 1e6


def append_to_large() -> None:
    with open("large", "ab") as large:
        large.write(b"more")


def beside_large() -> float:
    """The longest wait in milliseconds, while another process writes to a large file."""
    writer = multiprocessing.Process(target=append_to_large)
    writer.start()
    longest = change("small")
    while writer.is_alive():
        longest = max(longest, change("small"))
    return longest * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paddock", type=Path, help="a built binary")
    parser.add_argument("--callers", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.callers is not None:
        print(among_many(options.callers) if options.callers else beside_large())
        return

    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        workspace = Path(home, "work")
        workspace.mkdir()
        (workspace / "callers.py").write_bytes(Path(__file__).read_bytes())
        with (workspace / "large").open("wb") as large:
            large.writelines([os.urandom(1 << 20)] * LARGE_MEGABYTES)
            os.fsync(large)

        def median(wrapper: list[str], callers: int) -> float:
            command = [*wrapper, "/usr/bin/python3", "callers.py", "-", f"--callers={callers}"]
            environment = {"HOME": home, "PATH": os.defpath}
            runs = (subprocess.check_output(command, cwd=workspace, env=environment) for _ in range(3))
            return statistics.median(map(float, runs))

        inside = [str(options.paddock.resolve()), "exec", "-q", "--fail-on-block", "--"]
        print("| | native | Paddock |\n|---|--:|--:|")
        rows = [(f"Each change among {n} callers, µs", n) for n in [1, 2, 8, 32]]
        for name, callers in [*rows, ("The longest change while 1 GiB is saved, ms", 0)]:
            print(f"| {name} | {median([], callers):.1f} | {median(inside, callers):.1f} |")
            sys.stdout.flush()


if __name__ == "__main__":
    main()
