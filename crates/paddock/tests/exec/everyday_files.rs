//! Ordinary work with files, which must go unasked.

use paddock_testkit::{World, is_root, quote, skip, world};

use crate::{kernels, python, works};

#[test]
fn git_works_in_a_linked_work_tree_and_in_new_repositories() {
    let world = world!();
    world.ok("git init -q ~/main; git -C ~/main commit -q --allow-empty -m first; rmdir ~/ws; git -C ~/main worktree add -q ~/ws");
    works(&world, "", "echo a > a; git add a; git commit -qm second; git stash list; git gc -q
        git init -q sub; git clone -q . copy; git init -q --bare remote.git
        git remote add origin ./remote.git; git push -qu origin HEAD:refs/heads/hooks/config
        git config user.name Someone; cp -r copy second; git -C second status; mv second third; rm -rf third
        git worktree add -q trees/one -b one; git -C trees/one commit -q --allow-empty -m third
        git -C copy -c protocol.file.allow=always submodule -q add \"$PWD\" module; git -C copy commit -qm module
        git -C copy mv module renamed; mkdir copy/vendor; git -C copy mv renamed vendor; git -C copy/vendor/renamed status
        ln -s a copy/link; ln -s a copy/vendor/renamed/link; mv copy moved-copy; git -C moved-copy/vendor/renamed status
        git worktree move trees/one trees/moved; git -C trees/moved status");
    assert_eq!(world.ok("git -C ~/main log -1 --format=%s one"), "third\n");
}

#[test]
fn the_tree_never_holds_a_file_that_nobody_made() {
    let world = world!();
    world.ok("git init -q; for n in $(seq 200); do echo $n > f$n; done");
    let listing = "ls -A . .git | grep -v '^index'";
    let before = world.ok(listing);
    let seen = world.ok(&format!("paddock exec -- sh -c 'git add . && touch /tmp/added; sleep 99' &
        until [ -e /tmp/added ]; do git --no-optional-locks status --porcelain; done | grep -v ' f[0-9]*$' || true
        kill -9 $!; wait; {listing}"));
    assert_eq!(seen, before);
    world.ok("git commit -qm all");
}

#[test]
fn a_killed_git_leaves_no_lock_and_the_users_own_lock_stays() {
    let world = world!();
    // The filter keeps `git add` waiting with its lock taken.
    world.ok("git init -q; git config filter.slow.clean 'touch /tmp/held; sleep 999'; echo 'a filter=slow' > .gitattributes; echo a > a");
    for end in ["kill -9 $!", "kill -9 $(pgrep -x keeper)", "paddock supervisor kill --all"] {
        world.ok(&format!(
            "rm -f /tmp/held; paddock exec -- git add . & until [ -e /tmp/held ]; do sleep .02; done
            git --no-optional-locks status > /dev/null; test -e .git/index.lock; {end}; wait"
        ));
        world.until("test ! -e .git/index.lock");
    }
    world.ok("paddock exec -- sh -c 'git add .gitattributes; mkdir .git/tree; touch .git/tree/Cargo.lock ready; sleep 999' &
        until [ -e ready ]; do sleep .02; done; touch .git/index.lock; paddock supervisor kill --all; wait
        test -e .git/index.lock -a -e .git/tree/Cargo.lock");
}

#[test]
fn an_agent_saves_its_settings_atomically() {
    let world = world!();
    world.write(".claude.json", "{}");
    let reader = world.spawn(&python(
        "import json
while not os.path.exists('done'): json.load(open(home + '/.claude.json'))",
    ));
    works(
        &world,
        "--profile claude-code",
        r#"for n in $(seq 30); do
          mkdir ~/.claude.json.lock; echo "{\"numStartups\": $n}" > ~/.claude.json.tmp.$n; mv ~/.claude.json.tmp.$n ~/.claude.json; rmdir ~/.claude.json.lock
        done; touch done"#,
    );
    reader.wait().ok();
    assert_eq!(world.ok("jq .numStartups ~/.claude.json"), "30\n");
}

#[test]
fn two_users_make_temp_files_at_once() {
    let world = world!();
    let script = "touch /tmp/up$UID; until [ $(ls /tmp/up* | wc -l) = $USERS ]; do sleep .02; done
        for n in $(seq 100); do f=$(mktemp); echo $n > $f; rm $f; done";

    let users = 1 + u8::from(is_root());
    let run = format!("USERS={users} paddock exec --fail-on-block -- bash -ec {}", quote(script));
    let first = world.spawn(&run);
    if users == 2 {
        world.run_as_root(&format!("export HOME=/mnt/other; mkdir -p ~/ws; cd ~/ws; {run}")).ok();
    } else {
        skip("the second user: only root can be one");
    }
    first.wait().ok();
}

#[test]
fn the_remedy_for_gits_global_config_works() {
    let world = world!();
    let set = "git config --global init.defaultBranch main";
    world.refused_by("outside-workspace", || world.exec("", set));
    assert!(world.ok("paddock why").contains("/.gitconfig\n"));
    world.exec("--write ~/.gitconfig", set).ok();
    assert_eq!(
        world.ok("git config init.defaultBranch; ls ~/.gitconfig*"),
        format!("main\n{}/.gitconfig\n", World::HOME)
    );
}

#[test]
fn temp_files_are_the_sessions_own_and_stay_so() {
    let world = world!();
    let script = "for n in $(seq 100); do f=$(mktemp); echo $n > $f; mv $f $f.x; rm $f.x; done
        d=$(mktemp -d); git init -q $d; echo x > $d/.git/hooks/pre-commit; echo A=b > $d/.env; cat $d/.env; mv $d $d.y; rm -rf $d.y
        echo again >> /tmp/kept.log; echo a > /dev/shm/own; rm /dev/shm/own; mkdir -p ~/.cache/tool; echo a >> ~/.cache/tool/a";
    works(&world, "", script);
    world.ok(&format!(
        "mkdir ~/scratch; TMPDIR=~/scratch paddock exec --fail-on-block -- bash -ec {}",
        quote(script)
    ));
}

#[test]
fn start_up_does_not_look_at_the_tree() {
    let world = world!();
    world.config(&format!(
        "[files]\ndeny = {:?}",
        (0..15).map(|n| format!("**/private{n}/**")).collect::<Vec<_>>()
    ));
    world.ok(
        "git init -q; mkdir -p deep/private3; touch deep/private3/a deep/f{1..50}; git add deep/f*",
    );
    let trace = world.ok("strace -qq -e trace=%file -o /dev/stdout paddock exec -- true");
    assert!(trace.contains("/ws") && !trace.contains("deep"), "{trace}");
    world.refused_by("files-deny", || world.exec("", "cat deep/private3/a"));
}

#[test]
fn pipes_locks_databases_and_watchers_behave_as_outside() {
    let world = world!();
    let out = works(&world, "", "mkfifo pipe; echo fifo > pipe & cat pipe; cat pipe & sleep .1; echo late > pipe; wait
        cat <<< string; diff <(echo a) <(echo a); echo out > /dev/stdout | cat; echo in | cat /dev/stdin
        exec 8> lock; flock 8; flock -n lock true || echo locked
        sqlite3 db 'pragma journal_mode=wal; create table t(a); insert into t values (7); select a from t'
        inotifywait -qm --format %f -e create . > /tmp/events & until [ -s /tmp/events ]; do touch new; rm new; done; head -1 /tmp/events; kill $!
        timeout .2 cat pipe || echo interrupted; script -qec 'echo terminal > /dev/tty' /dev/null");
    assert_eq!(out, "fifo\nlate\nstring\nout\nin\nlocked\nwal\n7\nnew\ninterrupted\nterminal\r\n");
}

#[test]
fn hard_links_work_on_an_overlay_whose_files_report_another_device() {
    let mut world = world!();
    world.admin(&format!(
        "cd /mnt; mkdir lower layer; mount -t tmpfs tmpfs layer; mkdir -m 777 layer/upper layer/work
        mount -t overlay -o lowerdir=lower,upperdir=layer/upper,workdir=layer/work,xino=off overlay {}/ws",
        World::HOME
    ));
    world.ok("echo old > a; test $(stat -c %d a) != $(stat -c %d .)");
    assert_eq!(works(&world, "", "ln a b; echo new > b; cat a"), "new\n");
    assert_eq!(world.ok("paddock undo --yes >&2; ls; cat a"), "a\nold\n");
}

#[test]
fn a_lock_is_free_as_soon_as_its_file_is_closed() {
    let world = world!();
    world.ok("gcc -O2 -pthread $FIXTURES/relock.c -o relock");
    for kernel in kernels() {
        assert_eq!(world.ok(&format!("{kernel} paddock exec -- ./relock")), "0 refused\n");
    }
}

#[test]
fn a_waiting_call_still_runs_signal_handlers() {
    let script = "os.mkfifo('pipe'); signal.signal(signal.SIGALRM, lambda *_: sys.exit(0)); signal.setitimer(0, .2); open('pipe'); sys.exit(1)";
    works(&world!(), "", &python(script));
}

#[test]
fn file_calls_give_the_kernels_own_results() {
    let world = world!();
    let run = "/usr/bin/python3 $FIXTURES/file_calls.py";
    let native = world.ok(&format!("mkdir ~/native; cd ~/native; {run}"));
    let contained = works(&world, "--read $FIXTURES", run);
    assert!(native.lines().count() > 500);
    native
        .lines()
        .zip(contained.lines())
        .for_each(|(native, contained)| assert_eq!(native, contained));
}

#[test]
fn looking_around_raises_no_finding() {
    let world = world!();
    world.write("package.json", "{}");
    world.write(
        "dotfiles/gitconfig",
        "[include]\npath = ~/dotfiles/more\n[core]\nexcludesFile = ~/.ignored",
    );
    world.write("dotfiles/more", "[user]\nname = Included");
    world.write(".ignored", "*.o");
    world.ok("ln -s dotfiles/gitconfig ~/.gitconfig; git init -q; mkdir src ~/.ssh; touch src/a Cargo.lock ~/.ssh/id_rsa; git add .; git commit -qm a");
    let out = works(&world, "", "cd src && ls && git status -s && git log -1 --format=%s; find ~ -name x; git rev-parse HEAD > /dev/null
        cat ../Cargo.lock ~/package.json; git config user.name; ps aux > /dev/null; df > /dev/null; cat ~/missing 2> /dev/null || true");
    assert_eq!(out, "a\na\n{}Included\n");
    assert!(
        world.records().iter().all(|record| record["score"] == 0.0 || record["rule"] == "noise")
    );
}

#[test]
fn names_that_only_sound_secret_are_not() {
    let world = world!();
    world.ok("git init -q; mkdir -p test node_modules/a; openssl genpkey -algorithm ed25519 > test/key.pem; cp test/key.pem node_modules/a/key.pem
        openssl pkey -in test/key.pem -pubout > public.pem; echo A=b | tee AUTHORS auth.o token.rs .env.example test/.env; git add test");
    works(&world, "", "cat AUTHORS auth.o token.rs .env.example test/key.pem test/.env node_modules/a/key.pem public.pem
        cp .env.example .env; echo C=d >> .env; sed -i s/C/D/ .env; cat .env; rm .env; mkdir .env; touch .env/a; mv test tests; cat tests/.env");
}

#[test]
fn any_path_works_and_is_shown_escaped() {
    let world = world!();
    works(&world, "", &python("
for name in [b'a b', b'new\\nline', b'\\xff\\xfe', b'x' * 255]:
    open(name, 'w').write('a'); os.rename(name, name[:-1] + b'2'); assert open(name[:-1] + b'2').read() == 'a'
near = '/'.join(['d' * 200] * 20); os.makedirs(near); open(near + '/' + 'f' * 70, 'w')
for _ in range(30): os.mkdir('e' * 200); os.chdir('e' * 200)
open('deep', 'w').write('a'); assert open('deep').read() == 'a'"));
    works(&world, "", "rm -rf eee* ddd*");
    let ran = world.exec("", r"touch ~/$'a\e[2J\nb\xff'");
    let shown = format!(
        "{}{}",
        ran.err.lines().filter(|line| line.starts_with("paddock")).collect::<String>(),
        world.ok("paddock why; paddock audit")
    );
    assert!(shown.contains(r"a\u{1b}[2J\nb\xff") && !shown.contains('\x1b'), "{shown}");
}
