#!/usr/bin/env python3
"""Times the same jobs natively, under Paddock, and under each peer that is on PATH.

Runs are interleaved, unprivileged and offline, and each is checked to have done its work.
"""

import argparse
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import threading
import time
from pathlib import Path

from jobs import PORT, REAL, REPOSITORY, SMALL, Job, prepare_real, prepare_small

USER = 47002
MODEL_PORT = PORT + 1
CACHES = [".npm", ".claude", ".cargo", ".cache", ".local/share/pnpm"]


def wrappers(home: Path, job: Job) -> dict[str, list[str]]:
    """Each peer may write the job's folder and the caches, and is refused one file."""
    denied, ports = str(home / job.folder / ".denied"), [str(PORT), str(MODEL_PORT)]
    write = [str(home / name) for name in [job.folder, "tmp", *CACHES]]
    read = ["/usr", "/etc", "/proc", "/sys", "/lib", "/lib64", "/bin", str(home / "rust")]
    read = [path for path in read if os.path.exists(path)]

    def each(flag: str, values: list[str]) -> list[str]:
        return [word for value in values for word in (flag, value)]

    settings = home / "srt.json"
    files = {"denyRead": [denied], "allowWrite": write, "denyWrite": []}
    network = {"allowedDomains": ["localhost"], "deniedDomains": [], "allowAllUnixSockets": True}
    settings.write_text(json.dumps({"filesystem": files, "network": network}))
    known = {
        "paddock": ["exec", "-q", "--fail-on-block", "--allow-host", f"localhost:{PORT}"]
        + (["--profile", "claude-code"] if job.folder == "agent" else []),
        "bare": [],
        "sandlock": ["run", *each("-r", read), *each("-w", [*write, "/dev"]), "--fs-deny", denied]
        + each("--net-allow", [f"127.0.0.1:{port}" for port in ports]),
        "nono": ["run", "--silent", "--capability-elevation", "--allow-cwd", "--allow-command", "npm"]
        + [*each("--read", ["/usr", "/etc", read[-1]]), *each("--allow", write)],
        "srt": ["--settings", str(settings)],
        "bwrap": ["--ro-bind", "/", "/", "--dev", "/dev"]
        + [word for path in write for word in ("--bind", path, path)],
    }
    known["paddock-other"] = known["paddock"]
    found = {name: [path, *flags, "--"] for name, flags in known.items() if (path := shutil.which(name))}
    # As in Paddock, the job is in another terminal session than its broker, and so is scheduled apart.
    found["bare-apart"] = [*found["bare"], "setsid", "--wait"]
    return {"native": [], **found}


def timed(home: Path, job: Job, wrapper: list[str]) -> float | None:
    """Seconds, or None if the job did not do its work."""
    os.chdir(home / job.folder)
    subprocess.run(["bash", "-c", job.reset], check=False, stdout=subprocess.DEVNULL)
    command, times = wrapper + job.command, []
    unread = {"PADDOCK_NETWORK_PASSTHROUGH": f"localhost:{PORT}"} if "passthrough" in job.name else {}
    write = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    opened = [os.open(os.devnull, os.O_RDONLY), *(os.open(home / name, write, 0o600) for name in ["out", "err"])]
    actions = [(os.POSIX_SPAWN_DUP2, fd, number) for number, fd in enumerate(opened)]
    environment, failed = dict(os.environ) | unread, False
    for _ in range(job.repeats):
        start = time.perf_counter()
        pid = os.posix_spawnp(command[0], command, environment, file_actions=actions)
        failed |= os.waitpid(pid, 0)[1] != 0
        times.append(time.perf_counter() - start)
    for fd in opened:
        os.close(fd)
    failed |= subprocess.call(["bash", "-c", job.check], stdout=subprocess.DEVNULL) != 0
    if failed:
        print(f"{job.name}: {command[0]}: {(home / 'err').read_text()[-300:]}", file=sys.stderr)
    return None if failed else statistics.median(times)


def greet() -> None:
    server = socket.create_server(("127.0.0.1", PORT), backlog=1024)
    while True:
        with server.accept()[0] as client:
            client.send(b"!")


def measure(home: Path, jobs: list[Job], rounds: int, only: list[str] | None) -> None:
    threading.Thread(target=greet, daemon=True).start()
    for index, job in enumerate(jobs):
        (home / job.folder / ".denied").touch()
        tools = {k: v for k, v in wrappers(home, job).items() if not only or k in ["native", *only]}
        if index == 0:
            print(f"| Job | {' | '.join(tools)} |\n|---|{'--:|' * len(tools)}")
        # The first round warms the caches, and shows who cannot do the job.
        able = {name: wrapper for name, wrapper in tools.items() if timed(home, job, wrapper)}
        runs = [{name: timed(home, job, able[name]) for name in able} for _ in range(rounds)]
        cells = []
        for name in tools:
            pairs = [(own, native) for r in runs if (own := r.get(name)) and (native := r["native"])]
            ratios = sorted(own / native for own, native in pairs)
            if len(pairs) < rounds:
                cells.append("fails")
            elif name == "native":
                cells.append(f"{statistics.median(own for own, _ in pairs) * 1000:.1f} ms")
            else:
                spread = f"{ratios[0]:.2f}–{ratios[-1]:.2f}"
                cells.append(f"{statistics.median(ratios):.2f}x ({spread})")
        print(f"| {job.name} | {' | '.join(cells)} |", flush=True)


def isolate(home: Path, binary: Path, other: Path | None) -> None:
    """Starts this script again as an unprivileged user, with only loopback."""
    (home / "bin").mkdir(exist_ok=True)
    shutil.copy(binary, home / "bin" / "paddock")
    (home / "bin" / "paddock-other").unlink(missing_ok=True)
    if other:
        shutil.copy(other, home / "bin" / "paddock-other")
    subprocess.run(["gcc", "-O2", Path(__file__).with_name("bare.c"), "-o", home / "bin" / "bare"], check=True)
    for name in ["sessions.py", "jobs.py"]:
        shutil.copy(Path(__file__).with_name(name), home / "bin")
    for name in ["tmp", *CACHES]:
        (home / name).mkdir(parents=True, exist_ok=True)
    shutil.rmtree(home / ".local/state", ignore_errors=True)
    tools = [shutil.which(name) for name in ["sandlock", "nono", "srt", "node", "git"]]
    folders = [home / "bin", home / "rust/bin", *(Path(tool).parent for tool in tools if tool)]
    variables = {
        "HOME": home,
        "TMPDIR": home / "tmp",
        "PATH": ":".join(map(str, dict.fromkeys([*folders, Path("/usr/bin"), Path("/bin")]))),
        "NONO_NO_UPDATE_CHECK": 1,
        "npm_config_update_notifier": "false",
        "npm_config_audit": "false",
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": 1,
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": 1,
        "ANTHROPIC_API_KEY": "made-up-key",
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{MODEL_PORT}",
    }
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", f"{USER}:{USER}", home], check=True)
        enter, drop = ["unshare", "--net"], f"--reuid {USER} --regid {USER} --clear-groups"
    else:
        enter, drop = ["unshare", "--net", "--map-current-user", "--keep-caps"], "--ambient-caps -all"
    inside = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
    inside += ["/usr/bin/python3", "-B", str(home / "bin" / "sessions.py"), "--inside", *sys.argv[1:]]
    start = f'PATH=$PATH:/usr/sbin; ip link set lo up && exec setpriv {drop} "$@"'
    os.execvp(enter[0], [*enter, "sh", "-c", start, "sh", *inside])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="a built paddock [default: build one]")
    parser.add_argument("--other", type=Path, help="a second build, to time beside the first")
    parser.add_argument("--real", action="store_true", help="also fetch and time real projects")
    parser.add_argument("--job", action="append", help="only jobs whose name holds this text")
    parser.add_argument("--tool", action="append", help="only these tools")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path, default=Path("/var/tmp/paddock-bench"))
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    home = options.folder.resolve()
    if not options.inside:
        if not options.binary:
            subprocess.run(["cargo", "build", "--release"], cwd=REPOSITORY, check=True)
        home.mkdir(exist_ok=True)
        if not (home / "git").exists():
            prepare_small(home)
        if options.real and not (home / "script.json").exists():
            prepare_real(home)
        isolate(home, options.binary or REPOSITORY / "target/release/paddock", options.other)

    jobs = SMALL + REAL * options.real
    jobs = [job for job in jobs if not options.job or any(text in job.name for text in options.job)]
    mock = [sys.executable, "mock_model.py", str(MODEL_PORT), "script.json", "model.log"]
    model = subprocess.Popen(mock, cwd=home, stderr=subprocess.DEVNULL) if options.real else None
    try:
        measure(home, jobs, options.rounds, options.tool)
    finally:
        if model:
            model.kill()


if __name__ == "__main__":
    main()
