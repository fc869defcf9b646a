"""The jobs that sessions.py times, and the files that they work on."""

import json
import random
import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PORT = 7411


@dataclass(frozen=True)
class Job:
    """`check` is a shell command that must succeed afterwards. Output is in ../out."""

    name: str
    folder: str
    command: list[str]
    check: str
    reset: str = "true"
    repeats: int = 1


def shell(command: str, cwd: Path) -> None:
    subprocess.run(["bash", "-ec", command], cwd=cwd, check=True, stdout=subprocess.DEVNULL)


def tree(folder: Path, files: int) -> None:
    """Files of a few kilobytes, fifty to a folder, of which each hundredth holds `needle`."""
    chance = random.Random(files)
    words = [f"word{n}" for n in range(2000)]
    for n in range(files):
        path = folder / f"d{n // 1000}" / f"e{n // 50}" / f"f{n}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        text = " ".join(chance.choices(words, k=chance.randint(50, 900)))
        path.write_text(text + ("\nneedle\n" if n % 100 == 0 else "\n"))


def c_project(folder: Path) -> None:
    headers = "".join(f"#include <{name}.h>\n" for name in ["stdio", "stdlib", "string"])
    for n in range(24):
        (folder / f"f{n}.c").write_text(f'{headers}int f{n}(void) {{ return puts("{n}"); }}\n')
    (folder / "main.c").write_text("int f0(void);\nint main(void) { return f0() < 0; }\n")
    (folder / "Makefile").write_text("main: $(patsubst %.c,%.o,$(wildcard *.c))\n")


def many(folder: Path) -> None:
    (folder / "many.c").write_text(f"""#include <arpa/inet.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {{
    struct sockaddr_in to = {{AF_INET, htons({PORT}), {{htonl(INADDR_LOOPBACK)}}}};
    for (int n = 0, it; n < 1000; n++) {{
        char byte, *command[] = {{"/usr/bin/true", 0}};
        if (count == 1) {{
            if (posix_spawn(&it, *command, 0, 0, command, command + 1) || wait(&it) < 0 || it)
                return 1;
            continue;
        }}
        it = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(it, (void *)&to, sizeof to) || read(it, &byte, 1) != 1 || close(it)) return 1;
    }}
}}""")
    shell("gcc -O2 many.c -o many", folder)


def prepare_small(home: Path) -> None:
    for name in ["empty", "search", "make", "unpack", "git", "many", "delete", "huge"]:
        (home / name).mkdir()
    shell("for n in {1..300}; do mkdir $n; touch $n/{1..1000}; done", home / "huge")
    tree(home / "search", 10_000)
    shell("cp -r search untracked; git init -q untracked", home)
    c_project(home / "make")
    many(home / "many")
    tree(home / "unpack" / "tree", 8000)
    with tarfile.open(home / "unpack" / "tree.tar", "w") as archive:
        archive.add(home / "unpack" / "tree", "tree")
    tree(home / "git", 20_000)
    commit = "git add -A; git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm a"
    change = "git checkout -qb other; sed -i 1s/^/x/ d1/*/*"
    shell(f"git init -qb main; {commit}; {change}; {commit}; git gc -q", home / "git")


def prepare_real(home: Path) -> None:
    """Real projects, fetched once with the user's package managers."""
    for name in ["cargo", "pytest", "npm", "agent"]:
        (home / name).mkdir()
    sysroot = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    shell(f"mkdir rust; cp -a {sysroot}/bin {sysroot}/lib rust", home)
    shell(
        "cargo init -q --name job; cargo add -q regex@=1.11.1; mkdir .cargo\n"
        "cargo vendor 2> /dev/null > config; mv config .cargo/config.toml",
        home / "cargo",
    )
    shell("/usr/bin/python3 -m venv env; env/bin/pip -q install pytest toolz==1.0.0", home / "pytest")
    packages = "typescript@5.6.3 eslint@9.13.0 rxjs@7.8.1"
    shell(f"npm init -y; npm install --no-omit-lockfile-registry-resolved --cache {home}/.npm {packages}", home / "npm")
    shell("npm init -y; npm install @anthropic-ai/claude-code@2.1.358", home / "agent")
    c_project(home / "agent")
    prepare_more(home)
    prepare_git_tests(home)
    script = ["ls", "sed -i s/puts/printf/ f1.c", "make -j2", "./main", "touch done"]
    (home / "script.json").write_text(json.dumps(script))
    shutil.copy(REPOSITORY / "crates/paddock/tests/fixtures/mock_model.py", home)


def prepare_more(home: Path) -> None:
    """Go's and Java's compilers, and the package managers that link out of a store."""
    for name in ["golang", "java", "uv", "pnpm"]:
        (home / name).mkdir()
    imports = "".join(f'import _ "{name}"\n' for name in ["encoding/json", "regexp", "text/template"])
    (home / "golang/main.go").write_text(f"package main\n{imports}func main() {{}}\n")
    (home / "golang/go.mod").write_text("module job\n")
    for n in range(300):
        (home / f"java/C{n}.java").write_text(f"class C{n} {{ java.util.List<C{n // 2}> parents; }}\n")
    shell(
        "/usr/bin/python3 -m venv tool; tool/bin/pip -q install uv==0.8.17\n"
        "tool/bin/pip -q download -d wheels django==5.2.20 tzdata\n"
        "tool/bin/uv init -q --bare --name job --python /usr/bin/python3\n"
        "echo '[tool.uv]' >> pyproject.toml; echo 'find-links = [\"wheels\"]' >> pyproject.toml\n"
        "tool/bin/uv add -q --no-index --no-cache --python /usr/bin/python3 django",
        home / "uv",
    )
    shell(
        f"npm install --prefix tool pnpm@10.18.0; cp ../npm/package.json .\n"
        f"tool/node_modules/.bin/pnpm install --store-dir {home}/.local/share/pnpm/store",
        home / "pnpm",
    )


def prepare_git_tests(home: Path) -> None:
    """Builds git from the source that Debian ships, without changing the machine's list of packages."""
    shell(
        "mkdir -p source/parts source/lists/partial; cd source\n"
        "sed 's/^Types: deb$/Types: deb-src/' /etc/apt/sources.list.d/debian.sources > parts/debian.sources\n"
        'apt="apt-get -qq -o Dir::Etc::sourceparts=$PWD/parts -o Dir::State::lists=$PWD/lists"\n'
        "$apt update; $apt source git; mv git-*/ ../git-tests; cd ../git-tests\n"
        "make -j2 NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_OPENSSL=1 NO_TCLTK=1",
        home,
    )


SMALL = [
    Job("start and end", "empty", ["/usr/bin/true"], "true", repeats=11),
    Job("start and end, in 300,000 files", "huge", ["/usr/bin/true"], "true", repeats=11),
    Job("rg, 10,000 files", "search", ["rg", "-l", "needle", "."], "test $(wc -l < ../out) = 100"),
    Job("rg, 20,000 tracked files", "git", ["rg", "-l", "needle", "."], "test $(wc -l < ../out) = 200"),
    Job("rg, 10,000 untracked files", "untracked", ["rg", "-l", "needle", "."], "test $(wc -l < ../out) = 100"),
    Job("make -j2, 25 C files", "make", ["make", "-j2"], "./main", "rm -f *.o main"),
    Job(
        "unpack 8,000 files",
        "unpack",
        ["tar", "xf", "tree.tar"],
        "test $(find tree -type f | wc -l) = 8000",
        "rm -rf tree",
    ),
    Job(
        "delete 10,000 files",
        "delete",
        ["find", ".", "-mindepth", "1", "-delete"],
        "test -z $(ls)",
        "cp -r ../search/* .",
    ),
    Job("git status, 20,000 files", "git", ["git", "status", "-sb"], "grep -q '^##' ../out"),
    Job(
        "git checkout, 1,000 differ",
        "git",
        ["git", "checkout", "-q", "other"],
        "grep -q other .git/HEAD",
        "git checkout -q main; git status",
    ),
    Job("1,000 spawns", "many", ["./many"], "true"),
    Job("1,000 connects", "many", ["./many", "connect"], "true"),
    Job("1,000 connects, under passthrough", "many", ["./many", "connect"], "true"),
]
REAL = [
    Job("cargo build, regex", "cargo", ["cargo", "build", "--offline"], "target/debug/job", "rm -rf target"),
    Job(
        "pytest, toolz",
        "pytest",
        ["env/bin/python", "-m", "pytest", "-q", "--pyargs", "toolz", "-k", "not test_has_version"],
        "grep -q ' passed' ../out",
    ),
    Job(
        "tsc, rxjs",
        "npm",
        ["node_modules/.bin/tsc", "--noCheck", "--outDir", "built", "node_modules/rxjs/src/index.ts"],
        "test -e built/index.js",
        "rm -rf built",
    ),
    Job("npm ci, warm cache", "npm", ["npm", "ci", "--offline"], "test -e node_modules/eslint", "rm -rf node_modules"),
    Job("go build, with its libraries", "golang", ["go", "build", "-a"], "./job", "rm -f job"),
    Job("javac, 300 files", "java", ["sh", "-c", "javac -d built *.java"], "test -e built/C299.class", "rm -rf built"),
    Job(
        "uv sync, Django",
        "uv",
        ["tool/bin/uv", "sync", "--frozen", "--offline", "--python", "/usr/bin/python3"],
        "test -e .venv/bin/django-admin",
        "rm -rf .venv",
    ),
    Job(
        "pnpm install, warm store",
        "pnpm",
        ["tool/node_modules/.bin/pnpm", "install", "--offline", "--frozen-lockfile"],
        "test -e node_modules/eslint",
        "rm -rf node_modules",
    ),
    Job(
        "git's test scripts, three",
        "git-tests",
        ["sh", "-ec", "cd t; ./t3210-pack-refs.sh; ./t4124-apply-ws-rule.sh; ./t6430-merge-recursive.sh"],
        "test $(grep -c '^# passed all' ../out) = 3",
    ),
    Job(
        "Claude Code, 5 commands",
        "agent",
        ["node_modules/.bin/claude", "-p", "go", "--dangerously-skip-permissions"],
        "test -e done -a -e main",
        "rm -f *.o main done",
    ),
]
