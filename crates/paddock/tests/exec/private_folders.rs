//! What a session writes to the user's caches is seen only by that workspace's sessions.

use paddock_testkit::{World, is_root, quote, skip, world};

use crate::works;

const NOBODY: u32 = 65534;
const BUILD_SCRIPT: &str = ".cargo/registry/src/any/tiny-1.0.0/build.rs";
const CODE: [&str; 6] = [
    BUILD_SCRIPT,
    ".npm/_npx/0a1b/node_modules/tool/index.js",
    ".cache/ms-playwright/chromium-1/chrome",
    ".cache/never-heard-of/plugin.py",
    ".local/state/never-heard-of/init.sh",
    "go/pkg/mod/example.test/tiny@v1.0.0/tiny.go",
];

fn lived_in() -> World {
    let world = world!();
    for path in CODE {
        world.write(path, "real\n");
    }
    world.ok("mkdir ~/other");
    world
}

fn session(world: &World, before: &str, script: &str) -> String {
    world.ok(&format!("{before} paddock exec -- bash -ec {}", quote(script)))
}

#[test]
fn caches_are_warm_and_writable_and_the_real_ones_stay() {
    let world = lived_in();
    let all = format!("cd; cat {}", CODE.join(" "));
    works(&world, "", &format!("cd; echo planted | tee -a {}; touch .cache/new", CODE.join(" ")));
    assert_eq!(works(&world, "", &all), "real\nplanted\n".repeat(CODE.len()));
    assert_eq!(world.ok(&all), "real\n".repeat(CODE.len()));
    assert_eq!(session(&world, "cd ~/other;", &all), "real\n".repeat(CODE.len()));
    works(&world, "", "rm -r ~/.cache/never-heard-of; cp /bin/true ~/.cache/tool; ~/.cache/tool");
    assert_eq!(world.ok("ls ~/.cache"), "ms-playwright\nnever-heard-of\n");
    assert!(world.ok("paddock doctor").contains("overlays, which show"));
}

#[test]
fn without_user_namespaces_variables_lead_elsewhere_and_the_real_ones_are_read_only() {
    let world = lived_in();
    let refusing = "strace -f -b execve -qq -o /dev/null -e trace=unshare -e signal=none -e inject=unshare:error=EPERM";
    let script =
        "mkdir -p $XDG_CACHE_HOME/tool $CARGO_HOME/registry; echo own > $XDG_CACHE_HOME/tool/a
        cp /bin/true $CARGO_HOME/registry/tool; $CARGO_HOME/registry/tool
        cat $XDG_CACHE_HOME/ms-playwright/chromium-1/chrome";
    assert_eq!(session(&world, refusing, script), "real\n");
    assert_eq!(session(&world, refusing, "cat $XDG_CACHE_HOME/tool/a"), "own\n");
    assert_eq!(world.objections(), [""; 0]);
    for path in CODE.into_iter().chain([".cache/new"]) {
        let append = format!("{refusing} paddock exec -- tee -a ~/{path} <<< planted");
        world.refused_by("outside-workspace", || world.run(&append));
    }
    let through_link = "echo planted >> $XDG_CACHE_HOME/ms-playwright/chromium-1/chrome || true";
    session(&world, refusing, through_link);
    assert_eq!(world.ok(&format!("cd; cat {}", CODE.join(" "))), "real\n".repeat(CODE.len()));
    let report = world.ok(&format!("{refusing} paddock doctor"));
    assert!(
        report.contains("by the tools' variables") && report.contains("user namespaces"),
        "{report}"
    );
}

/// Runs `script` under these ids, in a home folder that belongs to them and has a cache.
fn as_ids(world: &World, user: u32, group: u32, script: &str) -> String {
    let prepared = format!(
        "export HOME=/mnt/other; mkdir -p ~/ws ~/.cache; chown -R {user}:{group} ~; cd ~/ws
        setpriv --reuid {user} --regid {group} --clear-groups bash -ec {}",
        quote(script)
    );
    world.run_as_root(&prepared).ok()
}

#[test]
fn the_user_nobody_gets_no_namespace_in_which_all_files_would_be_its_own() {
    if !is_root() {
        return skip("only root can become another user");
    }
    let world = world!();
    let script = "paddock exec -- sh -ec 'stat -c %u /usr; touch $XDG_CACHE_HOME/a'
        paddock exec --fork one -- stat -c %u /usr; ls ~/.cache";
    assert_eq!(as_ids(&world, NOBODY, NOBODY, script), "0\n0\n");
    let report = as_ids(&world, NOBODY, NOBODY, "paddock doctor");
    assert!(report.contains("by the tools' variables") && report.contains("nobody"), "{report}");
}

#[test]
fn a_user_whose_group_is_nogroup_has_overlays() {
    if !is_root() {
        return skip("only root can become another user");
    }
    let script =
        "paddock exec -- touch ~/.cache/a; paddock exec -- ls ~/.cache; test ! -e ~/.cache/a";
    assert_eq!(as_ids(&world!(), 47_002, NOBODY, script), "a\n");
}

#[test]
fn secrets_in_a_cache_stay_outside_and_what_a_session_stores_there_comes_back() {
    let world = world!();
    world.write(".cache/tool/token.json", r#"{"access_token": "made-up-Zq7vN2xK9mB4tR8w"}"#);
    world.write(".local/state/tool/session.yml", "password: made-up-two\n");
    world.write(".cache/tool/creds.toml", "oauth_token = 'made-up-three'\n");
    let script = "cat ~/.cache/tool/{token.json,creds.toml} ~/.local/state/tool/session.yml
        echo 'password: own-value' > ~/.local/state/tool/own.yml; cat ~/.local/state/tool/own.yml
        head -c 9 /dev/zero > ~/.local/state/tool/own.db";
    let seen = works(&world, "", script);
    assert!(!seen.contains("made-up") && seen.contains("own-value"), "{seen}");
    works(&world, "", "cat ~/.local/state/tool/own.db");
    world.refused_by("config-secret", || {
        world.exec("", "mv ~/.cache/tool/token.json ~/.cache/tool/plain")
    });
}

#[test]
fn sessions_in_one_workspace_share_a_layer_and_outlive_each_other() {
    let world = lived_in();
    let waiting = |name: &str| {
        let script = format!(
            "echo {name} >> ~/.cache/log; touch {name}; until [ -e end-{name} ]; do sleep .02; done; cat ~/.cache/log"
        );
        let running = world.spawn(&format!("paddock exec -- bash -c {}", quote(&script)));
        world.until(&format!("test -e {name}"));
        running
    };
    let first = waiting("a");
    let second = waiting("b");
    assert_eq!(world.run("paddock clean").status, 1);
    world.ok("touch end-a");
    assert_eq!(first.wait().ok(), "a\nb\n");
    world.ok("for n in 1 2 3 4; do paddock exec -- sh -c 'echo c >> ~/.cache/log' & done; wait; touch end-b");
    assert_eq!(second.wait().ok(), "a\nb\nc\nc\nc\nc\n");
    assert_eq!(world.read(".cache/log"), None);
}

#[test]
fn a_killed_session_leaves_nothing_mounted_and_a_whole_layer() {
    let world = lived_in();
    let mounts = world.ok("cat /proc/self/mounts");
    world.ok("paddock exec -- sh -c 'echo kept > ~/.cache/a; touch ready; sleep 99' &
        until [ -e ready ]; do sleep .02; done; kill -9 $!");
    assert_eq!(works(&world, "", "cat ~/.cache/a"), "kept\n");
    world.until("! pgrep -x 'holder|keeper'");
    assert_eq!(world.ok("cat /proc/self/mounts"), mounts);
    world.ok("cp -a ~/.local/state ~/backup; rm -r ~/backup");

    // As if the machine had gone down during a session.
    world.ok("for gate in ~/.local/state/paddock/private/*/layers/gate; do echo another-boot > $gate; done");
    works(&world, "", "test ! -e ~/.cache/a");
}

#[test]
fn what_is_meant_to_be_real_stays_so_within_a_private_folder() {
    let world = lived_in();
    world.ok("mkdir -p ~/.cache/build/project ~/.cache/granted");
    session(&world, "cd ~/.cache/build/project;", "echo work > file");
    assert_eq!(world.read(".cache/build/project/file").as_deref(), Some("work\n"));
    works(
        &world,
        "--write ~/.cache/granted --write ~/.npm",
        "touch ~/.cache/granted/a ~/.npm/b ~/.cache/c",
    );
    works(&world, "--write ~/.cache/absent", "touch ~/.cache/absent");
    world.ok("cd; ls .cache/granted/a .npm/b .cache/absent; test ! -e .cache/c");
    world.refused_by("paddock-own", || {
        world.exec(
            "",
            "ls -l ~/.local/state/paddock/audit/key && cat ~/.local/state/paddock/audit/key",
        )
    });
}

#[test]
fn a_cache_on_another_file_system_or_behind_a_link_is_private_too() {
    let mut world = lived_in();
    world.admin("cd /mnt/world/home; mkdir disk; mount -t tmpfs -o mode=1777 tmpfs disk");
    world.ok("mv ~/.cache ~/disk/cache; ln -s disk/cache ~/.cache; mkdir ~/elsewhere; echo cache=~/elsewhere > ~/.npmrc");
    let script = format!(
        "cd; echo planted | tee -a {} elsewhere/a > /dev/null; cat {}",
        CODE[2..].join(" "),
        CODE[3]
    );
    assert_eq!(works(&world, "", &script), "real\nplanted\n");
    assert_eq!(
        world.ok(&format!("cd; cat {}; ls elsewhere", CODE.join(" "))),
        "real\n".repeat(CODE.len())
    );
}

#[test]
fn code_caches_in_the_temp_folder_are_the_workspaces_own() {
    let world = lived_in();
    let own =
        works(&world, "", "mkdir $TMPDIR/jest_rs; echo a > $TMPDIR/jest_rs/a; echo -n $TMPDIR");
    assert_eq!(works(&world, "", "cat $TMPDIR/jest_rs/a"), "a\n");
    for attempt in ["mkdir /tmp/jest_rs".into(), format!("touch {own}/jest_rs/b")] {
        world.refused_by("runs-later", || {
            world.run(&format!("cd ~/other; paddock exec -- {attempt}"))
        });
    }
}

#[test]
fn clean_shows_and_frees_them_and_the_limit_frees_the_oldest() {
    let world = lived_in();
    let fill =
        "mkdir -p ~/.cache/big; head -c 3M /dev/zero > ~/.cache/big/a; chmod 500 ~/.cache/big";
    let is_filled = |folder: &str| {
        world.run(&format!("cd ~/{folder}; paddock exec -- test -e ~/.cache/big/a")).status == 0
    };
    session(&world, "", fill);
    assert!(world.ok("paddock clean --dry-run").contains("3.0 MiB  /mnt/world/home/ws"));
    assert!(is_filled("ws"));
    assert!(world.ok("paddock clean").contains("freed"));
    assert!(!is_filled("ws"));

    world.config("private.max_size = '5 MiB'");
    session(&world, "", fill);
    let ran = world.run(&format!("cd ~/other; paddock exec -- bash -c {}", quote(fill)));
    assert!(ran.err.contains("freed the private caches of /mnt/world/home/ws"), "{ran:?}");
    assert!(is_filled("other") && !is_filled("ws"));
    world.config("private.max_size = '1 MiB'");
    assert!(!is_filled("other"));
    assert_eq!(world.read(BUILD_SCRIPT).as_deref(), Some("real\n"));
}

#[test]
fn ssh_takes_its_system_config() {
    let mut world = lived_in();
    // For an ordinary user, the world's own namespace has made root nobody already.
    if !is_root() {
        return skip("all of it: only root can make a file that is root's");
    }
    world.admin(
        "mount -t tmpfs -o mode=755 tmpfs /etc/ssh/ssh_config.d; echo 'Port 2222' > /etc/ssh/ssh_config.d/own.conf",
    );
    assert_eq!(
        works(&world, "", "ssh -G example.test 2> /dev/null | grep '^port '"),
        "port 2222\n"
    );
}

#[test]
fn packages_are_linked_out_of_a_store_and_no_write_goes_back_through_the_link() {
    for flags in ["", "--fork other"] {
        let world = lived_in();
        world.write(".cache/uv/archive/old.py", "real\n");
        let real = "cd ~/.cache/uv/archive; stat -c '%n %a %y' *; cat *";
        let before = world.ok(real);
        let at_once = "ln ~/.cache/uv/archive/old.py linked; echo planted >> linked; rm linked";
        works(&world, flags, at_once);
        let install = "store=~/.cache/uv/archive; echo fetched > $store/new.py
            mkdir .venv; ln $store/{old,new}.py .venv; stat -c %h .venv/*; cat .venv/*";
        assert_eq!(works(&world, flags, install), "2\n2\nfetched\nreal\n");

        let edit = "store=~/.cache/uv/archive; ln $store/old.py .venv/mode; chmod 755 .venv/mode
            echo edited >> .venv/old.py; echo planted >> $store/new.py; cat .venv/*.py $store/old.py";
        assert_eq!(works(&world, flags, edit), "fetched\nreal\nedited\nreal\n");
        assert_eq!(world.ok(real), before);
        assert_ne!(world.exec(flags, "ln ~/.cache/never-heard-of/plugin.py .").status, 0);
    }
}

#[test]
fn a_cache_can_be_cleared_and_undo_still_saves_by_link() {
    let world = lived_in();
    let inode = world.ok("head -c 1M /dev/zero > large; stat -c %i large");
    works(
        &world,
        "",
        "cd; python3 -c 'import shutil, sys; vars(shutil)[sys.argv[1]](\".npm\")' rmtree; unlink ws/large",
    );
    assert_eq!(world.ok("find ~/.local/state/paddock/undo -size 1024k -printf '%i\\n'"), inode);
    assert_eq!(works(&world, "", "ls -A ~/.npm"), "");
}
