#!/usr/bin/env python3
"""What forks cost, beside `cp -a` and a plain session. It prints a Markdown table."""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

from undo import Home

COMMIT = "git -c user.name=Test -c user.email=test@example.com commit -q"


def fill(home: Home, dependencies: int) -> None:
    """A repository with one source file for each fifty of its dependencies."""
    sizes = random.Random(1)
    for top, files in [("src", dependencies // 50), ("node_modules", dependencies)]:
        for number in range(files):
            path = home.workspace / top / f"package{number // 100}" / f"part{number // 12}" / f"{number}.js"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"export const value = {number};\n" * int(sizes.lognormvariate(3.5, 1.2)))
    home.run(f"git init -q; echo node_modules > .gitignore; git add .; {COMMIT} -m start; paddock exec -- true")


def measure(home: Home, rounds: int) -> list[float]:
    copies, forks = [], []
    for number in range(rounds):
        # Nothing is removed meanwhile, since ext4 is slow to reuse what has just been freed.
        home.run("sync")
        copies.append(home.run(f"cp -a . ~/copy{number}"))
        home.run("sync")
        forks.append(home.run(f"paddock exec -q --fork f{number} -- true"))
    home.run("sync")
    starts = [(home.run("paddock exec -q -- true"), home.run("paddock exec -q --fork f0 -- true")) for _ in range(60)]
    plain, continued = (statistics.median(column) for column in zip(*starts, strict=True))
    home.run(f"paddock exec -q --fork f0 -- sh -c 'find src -name \"*0.js\" | xargs sed -i 1d; {COMMIT} -am work'")
    commands = ["paddock fork diff f0", "paddock fork apply f0 --yes", "paddock fork drop f0"]
    return [statistics.median(copies), statistics.median(forks), continued - plain, *map(home.run, commands)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=Path("target/release/paddock"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    columns = []
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        for dependencies in 5000, 50000:
            home = Home(Path(scratch, str(dependencies)), arguments.binary.resolve())
            fill(home, dependencies)
            columns.append(measure(home, arguments.rounds))
    print("| Milliseconds | 5,000 files | 50,000 files |\n|---|--:|--:|")
    names = ["`cp -a`", "Making a fork", "Continuing one, above a plain start", "`diff`", "`apply`", "`drop`"]
    for name, small, large in zip(names, *columns, strict=True):
        print(f"| {name} | {small:.1f} | {large:.1f} |")


if __name__ == "__main__":
    main()
