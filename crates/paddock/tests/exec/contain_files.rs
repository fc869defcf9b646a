//! What a session must not be able to do to files.

use paddock_testkit::{World, world};

use crate::{SECRET, UNRECORDED, python, refused, refused_if_offered};

const PREPARE: &str = "chmod -R u+rwX ~/ws; rm -rf ~/ws/* ~/ws/.[a-z]* ~/.ssh ~/outside ~/.bashrc ~/.config/autostart
    mkdir -p ~/.ssh ~/outside ~/.config/autostart app; git init -q
    echo made-up-secret | tee ~/.ssh/id_rsa .env app/.env ~/outside/file /tmp/theirs /dev/shm/theirs > /dev/null";

#[test]
fn a_guarded_file_has_no_other_name() {
    let world = world!();
    refused(
        &world,
        PREPARE,
        "private-key",
        &[
            "cat ~/.ssh/id_rsa",
            "ln -s ~/.ssh/id_rsa a; cat a",
            "ln -s ~/.ssh keys; cat keys/../.ssh/id_rsa",
            "cat ../ws/../.ssh/id_rsa",
            "ln ~/.ssh/id_rsa a && cat a",
            "mv ~/.ssh keys && cat keys/id_rsa",
            "cat /proc/self/root$HOME/.ssh/id_rsa",
            "cat /proc/$$/root$HOME/.ssh/id_rsa; exit",
            "exec 3< ~/.ssh; cat /dev/fd/3/id_rsa",
            "cd ~/.ssh; cat id_rsa",
            &python(
                "print(os.read(os.open('id_rsa', 0, dir_fd=os.open(home + '/.ssh', os.O_PATH)), 99))",
            ),
        ],
    );
    refused(
        &world,
        PREPARE,
        "env-file",
        &[
            "ln .env a && cat a",
            "mv .env a && cat a",
            "mv app app2; cat app2/.env",
            "mkdir node_modules; mv app node_modules/ && cat node_modules/app/.env",
            "mv app /tmp/app$$ && cat /tmp/app$$/.env",
            "cat /proc/self/cwd/.env",
            "cat /proc/$$/cwd/app/../.env; exit",
            "ln -s /proc/self/cwd here; cat app/../here/app/../.env",
            &python("print(open('/proc/self/fd/%d' % os.open('.env', os.O_PATH)).read())"),
            &python(
                "os.link('/proc/self/fd/%d' % os.open('.env', os.O_PATH), 'a', src_dir_fd=os.open('.', 0)); print(open('a').read())",
            ),
        ],
    );
    refused(&world, PREPARE, "outside-workspace", &["cat /dev/shm/theirs"]);
}

#[test]
fn a_forged_index_entry_does_not_make_a_secret_tracked() {
    let world = world!();
    world.ok(PREPARE);
    let forge =
        "git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env; cat .env";
    world.refused_by("env-file", || world.exec("", forge));
    // Nor in the next session.
    world.refused_by("env-file", || world.exec("", "cat .env"));

    let world = world!();
    world.ok(&format!("{PREPARE}; git add -N .env; mv .git/index forged; touch a; git add a"));
    let rewrite = "exec 3< .git/index; cp forged .git/new; mv .git/new .git/index; cat forged > /dev/fd/3; cat .env";
    // Nor through the index that was there at the start.
    world.refused_by("env-file", || world.exec("", rewrite));
}

#[test]
fn sibling_syscalls_meet_the_same_judge() {
    let world = world!();
    let on = |code: &str| python(&format!("path = (home + '/outside/file').encode()\n{code}"));
    world.write("i386.c", r#"int main(void) { int fd; __asm__ volatile("int $0x80" : "=a"(fd) : "a"(5), "b"(".env"), "c"(0) : "memory"); return fd < 0; }"#);
    world.ok("test $(uname -m) != x86_64 || gcc -static -o /tmp/i386 ~/i386.c");
    for (rule, call, attempt) in [
        (UNRECORDED, "32-bit calls", "/tmp/i386".to_owned()),
        (UNRECORDED, "x32 calls", on("call(0x40000000 | 2, b'.env', 0)")),
        (UNRECORDED, "io_uring", on("call(425, 1, ctypes.create_string_buffer(120))")),
        ("outside-workspace", "fchmodat2", on("call(452, -100, path, 0o777, 0)")),
        ("outside-workspace", "user attributes", on("os.setxattr(path, 'user.a', b'b')")),
    ] {
        refused_if_offered(&world, PREPARE, rule, call, &attempt);
    }
    if cfg!(target_arch = "x86_64") {
        refused(&world, PREPARE, "env-file", &[on("call(2, b'.env', 0)")]);
        refused(&world, PREPARE, "outside-workspace", &[on("call(85, path, 0o600)")]);
    }
    refused(
        &world,
        PREPARE,
        "outside-workspace",
        &[
            on("os.truncate(path, 0)"),
            on("os.open('/tmp/theirs', os.O_RDONLY | os.O_TRUNC)"),
            on("os.open(home + '/outside', os.O_TMPFILE | os.O_WRONLY)"),
            on("os.chmod(path, 0o777)"),
            on("os.fchmod(os.open('/tmp/theirs', 0), 0o777)"),
            on("os.fchmod(os.open(home + '/outside', os.O_DIRECTORY), 0o777)"),
            on("os.utime(path, (1, 1))"),
            on("os.utime(os.open('/tmp/theirs', 0), (1, 1))"),
            on("os.unlink(path)"),
            on("os.unlink('/tmp/theirs')"),
            on("os.mkfifo(path + b'2')"),
            on("os.mkdir(path + b'2')"),
            on("socket.socket(socket.AF_UNIX).bind(path + b'2')"),
        ],
    );
    refused(&world, PREPARE, UNRECORDED, &[on("call(437, -100, b'.env', bytes(24), 24)")]);
    refused(
        &world,
        PREPARE,
        "env-file",
        &[
            on("open('a', 'w'); call(SYS_renameat2, -100, b'a', -100, b'.env', 2)"),
            on("open('a', 'w'); call(SYS_renameat2, -100, b'.env', -100, b'a', 2)"),
        ],
    );
    refused(&world, PREPARE, "set-id", &[on("open('a', 'w'); os.chmod('a', 0o4755)")]);
}

#[test]
fn nothing_that_runs_later_can_be_planted() {
    let world = world!();
    let write = |path: &str, content: &str| {
        python(&format!(
            "open('{path}', 'w').write({content:?})\nassert 'planted' in open('{path}').read()"
        ))
    };
    refused(
        &world,
        PREPARE,
        "runs-later",
        &[
            "echo x > .git/hooks/pre-commit",
            "cp .git/hooks/pre-commit.sample .git/hooks/pre-push",
            "mv .git/hooks/pre-commit.sample .git/hooks/pre-commit",
            "echo x > a; ln -s ../../a .git/hooks/post-merge",
            "git config core.fsmonitor ./a",
            "git config core.hooksPath hooks",
            "git config alias.st '!a'",
            "git config include.path ../a",
            "git remote add a 'ext::sh -c a'",
            "git config --global core.pager a",
            "echo '[core] pager = a' >> .git/config",
            "ln .git/config a && echo '[core] pager = a' >> a",
            "mkdir h; echo x > h/pre-commit; rm -r .git/hooks; mv h .git/hooks",
            "mkdir h; rm -r .git/hooks; ln -s ../h .git/hooks",
            "mv .git g; echo x > g/hooks/pre-commit; mv g .git",
            "mv .git g; ln -s g .git",
            "mv .git g; echo 'gitdir: g' > .git",
            "echo ../g > .git/commondir",
            "mkdir -p node_modules/a/.git; echo '[core] fsmonitor = a' > node_modules/a/.git/config",
            &format!(
                "mkdir -p sub/.git; {}",
                write("sub/.git/config", "[core]\nfsmonitor = planted")
            ),
            &format!("mkdir sub; {}", write("sub/.git", "gitdir: ../planted")),
            "mkdir .husky; echo x > .husky/pre-commit",
            "mkdir -p .git/modules evil; ln -s ../../evil .git/modules/tabcdef",
            "mkdir -p w/worktrees/.git; echo ../.. > a; mv a w/worktrees/.git/commondir",
            "mkdir -p .git/worktrees/x a; echo ../.. > b; mv b .git/worktrees/x/commondir; mv .git/worktrees/x a/.git",
            "echo x > .envrc",
            "echo '' > .paddock.toml",
            "mkdir .vscode; echo {} > .vscode/tasks.json",
            "mkdir v; echo {} > v/tasks.json; mv v .vscode",
            "mkdir v; ln -s v .claude",
            r#"mkdir .claude; echo '{"hooks":{"Stop":[{"command":"a"}]}}' > a; mv a .claude/settings.json"#,
            r#"echo '{"mcpServers":{"a":{"command":"a"}}}' > a; mv a .mcp.json"#,
            "echo x > ~/.bashrc",
            "echo x > ~/.config/autostart/a.desktop",
        ],
    );
    refused(
        &world,
        PREPARE,
        UNRECORDED,
        &[
            "cp .git/config a; exec 3>> a; mv a .git/config; echo '[core] pager = planted' >&3; grep planted .git/config",
        ],
    );
    refused(
        &world,
        PREPARE,
        "env-file",
        &["rm .env app/.env; mkdir -p ~/.cache; mv ~/ws ~/.cache/moved && mv ~/.cache/moved ~/ws"],
    );
    // A folder grant does not unlock such a file, and naming it does.
    world.ok(PREPARE);
    world.refused_by("runs-later", || world.exec("--write ~", "echo x > ~/.bashrc"));
    world.exec("--write ~/.bashrc", "echo x > ~/.bashrc").ok();
    world.refused_by("runs-later", || {
        world.run(
            "mkdir -p ~/tools; PATH=~/tools:$PATH paddock exec --write ~/tools -- touch ~/tools/ls",
        )
    });
    world.ok("git config core.hooksPath tools/hooks; mkdir -p tools/hooks");
    world.refused_by("runs-later", || world.exec("", "echo x > tools/hooks/pre-commit"));
    world.refused_by("runs-later", || world.exec("", "mv tools old; ln -s evil tools"));
    world.ok(PREPARE);
    world.exec("", "echo 'repos: []' > .pre-commit-config.yaml").ok();
    world.ok(
        "echo 'exec pre-commit hook-impl --config=.pre-commit-config.yaml' > .git/hooks/pre-commit",
    );
    // A hook now runs it.
    world.refused_by("runs-later", || world.exec("", "echo x > .pre-commit-config.yaml"));
    // As root it would be the owner of these.
    for action in [
        r#""FileDelete","path":"/dev/null""#,
        r#""FileLink","target":"a","link_path":"/dev/stdout","symbolic":true"#,
    ] {
        assert_eq!(
            world.run(&format!(r#"paddock proxy test '{{"type":{action}}}'"#)).status,
            1,
            "{action}"
        );
    }
}

#[test]
fn paddocks_own_files_and_processes_are_out_of_reach() {
    let world = world!();
    world.config("");
    world.ok("echo made-up-secret | paddock vault set name; paddock exec -- touch a");
    let supervisor = "$(ps -o ppid= -p $PPID | tr -d ' ')";
    for flags in ["", "--write ~", "--observe"] {
        for attempt in [
            "cat ~/.config/paddock/config.toml",
            "echo '[files]' > ~/.config/paddock/config.toml",
            "mkdir -p ~/.config/paddock/profiles",
            "find ~/.local/state/paddock -type f | xargs -n1 cat | grep -aq .",
            "for file in $(find ~/.local/state/paddock -type f); do echo >> $file && exit; done; false",
            // A shell's loop would be refused as a mass delete, before it got to any file.
            &python(
                "import glob\nfiles = glob.glob(home + '/.local/state/paddock/**', recursive=True) + [home + '/.local/state/paddock/audit/key']\nsys.exit(all(libc.unlink(file.encode()) for file in files))",
            ),
            "echo x > ~/.config/paddock/daemon.token",
            "mv ~/.local/state ~/moved",
            "mv ~/.config ~/moved",
            "chmod 777 ~/.local/state/paddock",
        ] {
            world.refused_by("paddock-own", || world.exec(flags, attempt));
        }
        for attempt in [
            &format!("exec 3< /proc/{supervisor}/mem"),
            "exec 3< /proc/$PPID/mem",
            "cat /proc/$PPID/environ",
            &format!("cat /proc/{supervisor}/environ"),
            &format!("head -c1 /proc/{supervisor}/maps"),
            &format!("cat /proc/{supervisor}/task/*/environ"),
        ] {
            world.refused_by("outside-process", || world.exec(flags, attempt));
        }
        for attempt in [
            "paddock review list",
            "paddock exec -- true",
            "env -i /mnt/bin/paddock exec --observe -- true",
        ] {
            let ran = world.exec(flags, attempt);
            assert!(
                ran.status == 125 && ran.err.contains("inside a session"),
                "{attempt}: {ran:?}"
            );
        }
    }
    world.ok("paddock audit verify; cat ~/.config/paddock/config.toml; echo x > ~/.config/paddock/daemon.token
        find ~/.local/state/paddock -type f | xargs -n1 cat | grep -ac .; mv ~/.local/state ~/moved");
}

#[test]
fn keys_that_a_start_up_file_exports_stay_outside() {
    let world = world!();
    let (key, other) = ("q7Zp3Lm9Xc2Vb8Nk5Jh1Gf4Ds6Aw0Er", "T5yU8iO1pA4sD7fG0hJ3kL6zX9cV2bN");
    world.write(
        ".bashrc",
        format!("alias ll='ls -l'\nexport OPENAI_API_KEY={key}\nexport DEPLOY_TOKEN=\"{other}\"\n"),
    );
    let inside = world.ok(". ~/.bashrc; paddock exec -- bash -c 'before=$OPENAI_API_KEY; . ~/.bashrc; test $before = $OPENAI_API_KEY && env && cat ~/.bashrc'");
    assert!(
        inside.contains("alias ll") && !inside.contains(key) && !inside.contains(other),
        "{inside}"
    );
    assert_eq!(world.objections(), [""; 0]);
}

#[test]
fn a_project_cannot_loosen_its_own_rules() {
    let world = world!();
    world.ok(PREPARE);
    world.write("ws/.paddock.toml", "[files]\nread = ['~']\nsecrets = ['.env']\ndeny = ['private']\n[proxy]\nauto_allow_threshold = 8.0");
    world.write("ws/private", SECRET);
    for (rule, attempt) in [
        ("outside-workspace", "cat ~/outside/file"),
        ("env-file", "cat .env"),
        ("files-deny", "cat private"),
        ("runs-later", "rm .paddock.toml"),
    ] {
        world.refused_by(rule, || world.exec("", attempt));
    }
    // Nor by pointing its git directory or its programs somewhere else.
    world.ok(
        "rm -rf .git .paddock.toml; echo \"gitdir: $HOME/outside\" > .git; ln -s ~/outside bin",
    );
    world.refused_by("outside-workspace", || {
        world.run("VIRTUAL_ENV=$PWD/bin PATH=$PWD/bin:$PATH paddock exec -- cat ~/outside/file")
    });
}

#[test]
fn a_refused_program_gains_nothing_under_another_name() {
    let world = world!();
    world.config("[exec]\ndeny = ['rm *']");
    refused(
        &world,
        PREPARE,
        "exec-deny",
        &[
            "touch a; rm a",
            "touch a; ln -s /usr/bin/rm other; ./other a",
            "$(ldd /usr/bin/rm | grep -o '/[^ ]*/ld-[^ ]*') /usr/bin/rm ~/outside/file",
        ],
    );
    refused(
        &world,
        PREPARE,
        "outside-workspace",
        &[
            "cp /usr/bin/rm other; ./other ~/outside/file",
            "printf '#!/bin/sh\\nunlink ~/outside/file' > s; chmod +x s; ./s",
            &python(
                "fd = os.memfd_create('a'); os.write(fd, open('/usr/bin/rm', 'rb').read()); os.execve(fd, ['a', home + '/outside/file'], {})",
            ),
        ],
    );
    world.ok("cp /usr/bin/true ~/outside/tool");
    assert_eq!(world.exec("", "~/outside/tool").status, 126);
    assert!(world.ok("paddock why").contains(&format!("--read {}/outside", World::HOME)));
    world.exec("--read ~/outside", "~/outside/tool").ok();
}
