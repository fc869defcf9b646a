//! Sessions in a fork, with a mount namespace and without.

use serde_json::Value;

use crate::{BOTH_WAYS, NO_NAMESPACES, assert_has, in_fork, project, state, try_in};

#[test]
fn a_fork_has_everything_and_neither_side_reaches_the_other() {
    for launcher in BOTH_WAYS {
        let world = project();
        world.ok("ln -s a src/link; chmod 750 draft; touch -d 2020-01-01 src/a; truncate -s 1G sparse.log; ln src/a twin");
        let before = state(&world);
        let look = "git status --short; cat node_modules/dep/index.js; stat -c '%N %a %Y %s %b' src/* draft sparse.log";
        assert_eq!(try_in(&world, launcher, "one", look).ok(), world.ok(look));
        let work = "echo fork | tee -a src/a node_modules/dep/index.js; git rm -q gone; git commit -qam forked";
        assert_has(&try_in(&world, launcher, "one", work).err, "paddock fork diff one");
        assert_eq!(state(&world), before);

        world.ok("echo later | tee -a src/c > new");
        let seen = try_in(
            &world,
            launcher,
            "one",
            "git log -1 --format=%s; tail -qn1 src/a src/c; ls new || true",
        );
        assert_eq!(seen.ok(), "forked\nfork\nunstaged\n");
        assert_eq!(try_in(&world, launcher, "two", "tail -qn1 src/a new").ok(), "20\nlater\n");
        assert_eq!(world.objections(), [""; 0]);
    }
}

#[test]
fn it_appears_at_the_workspaces_path_also_without_overlays() {
    let world = project();
    for (name, variables) in [("one", ""), ("two", "PADDOCK_PRIVATE_OVERLAY=false")] {
        let ran = try_in(&world, &format!("cd src; {variables}"), name, "pwd -P; touch made");
        assert_eq!(ran.ok(), "/mnt/world/home/ws/src\n");
    }
    assert_eq!(world.read("ws/src/made"), None);
}

#[test]
fn a_virtual_environment_runs_the_forks_code_and_never_the_originals() {
    for launcher in BOTH_WAYS {
        let world = project();
        world.ok(r#"python3 -m venv --without-pip .venv; echo 'print("original")' > src/app.py
            echo $PWD/src > $(echo .venv/lib/*/site-packages)/__editable__.app.pth
            printf '#!%s\nimport app\n' $PWD/.venv/bin/python > .venv/bin/app; chmod +x .venv/bin/app
            ln -s $PWD/src node_modules/linked"#);
        let script = "sed -i s/original/fork/ src/app.py; app; python -m app; python node_modules/linked/app.py
            PATH=/usr/bin:/bin; . .venv/bin/activate; app";
        let ran = try_in(&world, &format!(". .venv/bin/activate; {launcher}"), "one", script);
        assert_eq!(ran.ok(), "fork\n".repeat(4));
        assert_eq!(world.ok(".venv/bin/app"), "original\n");
        assert_eq!(world.objections(), [""; 0]);
    }
}

#[test]
fn at_its_own_path_the_original_is_out_of_reach() {
    let world = project();
    world.ok("cp /bin/true tool");
    for attempt in
        ["cat ~/ws/src/a", "echo x > ~/ws/src/a", "~/ws/tool", "cp draft ~/ws/new", "mv ~/ws ~/old"]
    {
        let ran =
            world.refused_by("forks-original", || try_in(&world, NO_NAMESPACES, "one", attempt));
        assert_has(&ran.err, "This session works in a fork");
    }
    let beside = "cat ../../base/src/a";
    world.refused_by("paddock-own", || try_in(&world, NO_NAMESPACES, "one", beside));
}

#[test]
fn secrets_stay_guarded_and_the_projects_rules_hold() {
    for launcher in BOTH_WAYS {
        let world = project();
        world.config("files.deny = ['~/w*/src/b']");
        world.write("ws/.paddock.toml", "files.deny = ['src/c']");
        // A name in the index proves nothing, in the original or in its copy.
        world
            .exec("", "git update-index --add --cacheinfo 100644,$(git hash-object -w draft),.env")
            .ok();
        for (rule, attempt) in [
            ("env-file", "cat .env"),
            ("files-deny", "cat src/b"),
            ("files-deny", "cat src/c"),
            ("runs-later", "echo true > .git/hooks/pre-commit"),
        ] {
            world.refused_by(rule, || try_in(&world, launcher, "one", attempt));
        }
        assert_has(&world.ok("paddock why"), "pre-commit");

        let asking = world.spawn("paddock exec --wait-for-review -- cat .env");
        let id = world.until("paddock review list --json | jq -er '.[0].id'");
        world.ok(&format!("paddock review approve --project {id}"));
        asking.wait().ok();
        assert_has(&try_in(&world, launcher, "one", "cat .env").ok(), "API_TOKEN");
    }
}

#[test]
fn a_forks_session_is_undone_in_the_fork() {
    for launcher in BOTH_WAYS {
        let world = project();
        let ran = try_in(
            &world,
            launcher,
            "one",
            "rm -r src node_modules; echo new > gone; git commit -qam broken",
        );
        world.ok("echo mine > gone");
        let before = state(&world);
        let id = ran.err.split("paddock undo ").nth(1).unwrap().split('`').next().unwrap();
        assert_has(&world.ok("paddock sessions"), "in fork one");
        assert_has(&world.ok(&format!("paddock diff {id}")), "+new");
        world.ok(&format!("paddock undo {id} --yes"));
        assert_eq!(state(&world), before);
        let seen = try_in(
            &world,
            launcher,
            "one",
            "cat gone node_modules/dep/index.js; git log --format=%s",
        );
        assert_eq!(seen.ok(), "old\nmodule\nstart\n");
    }
}

#[test]
fn two_forks_each_have_their_own_port_3000() {
    let world = project();
    let serve = |name: &str, launcher: &str| {
        let script = format!(
            r#"echo {name} > index.html; node -e '
            const server = http.createServer((_, reply) => reply.end(fs.readFileSync("index.html")));
            server.listen(3000, () => console.log(server.address().port))' > told &
            until test -s told; do sleep 0.05; done
            cat told; curl -s localhost:3000 127.0.0.1:3000; python3 -m http.server 3000 2>&1 | grep -c 'in use'
            until test -e ~/stop; do sleep 0.05; done"#
        );
        world.write(&format!("scripts/{name}"), script);
        world.spawn(&format!(
            "{launcher} paddock exec --fork {name} --read ~/scripts -- bash ~/scripts/{name}"
        ))
    };
    world.ok("echo original > index.html; python3 -m http.server 3000 &");
    world.until("curl -sf localhost:3000");
    let mut sessions = [
        ("one", serve("one", "")),
        ("two", serve("two", &format!("PADDOCK_PRIVATE_OVERLAY=false {NO_NAMESPACES}"))),
    ];
    for (name, session) in &mut sessions {
        while session.so_far().out.lines().count() < 4 {
            assert!(session.is_running(), "{:#?}", session.so_far());
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        let listed =
            world.ok(&format!("paddock fork list --json | jq '.[] | select(.name == \"{name}\")'"));
        let real = serde_json::from_str::<Value>(&listed).unwrap()["ports"]["3000"].take();
        assert_eq!(world.ok(&format!("curl -s localhost:{real}")), format!("{name}\n"));
        assert_has(
            &session.so_far().err,
            &format!("port 3000 of the fork `{name}` is localhost:{real}"),
        );
        assert_has(
            &world.run(&format!("paddock fork drop {name} --yes")).err,
            "a session is running",
        );
    }
    assert_eq!(world.ok("curl -s localhost:3000; touch ~/stop"), "original\n");
    for (name, session) in sessions {
        assert_eq!(session.wait().ok(), format!("3000\n{name}\n{name}\n1\n"));
    }
    assert_eq!(world.objections(), [""; 0]);
}

#[test]
fn a_second_session_on_the_same_files_is_told_of_forks() {
    let world = project();
    assert_eq!(world.exec("", "true").err, "");
    let _first = world.spawn("paddock exec -- sleep 600");
    world.until("paddock supervisor list | grep sleep");
    assert_has(
        &world.exec("", "true").err,
        "(sleep 600) is working on these files too; `--fork NAME`",
    );
    assert_eq!(try_in(&world, "", "one", "true").err, "paddock: made the fork `one`\n");
}

#[test]
fn a_linked_work_tree_gets_a_repository_of_its_own() {
    let world = project();
    world.ok("mv ~/ws ~/main; cd ~/main; git worktree add -q ~/ws -b side");
    let before = state(&world);
    assert_eq!(
        in_fork(&world, "echo x > src/a; git commit -qam forked; git branch --show-current"),
        "side\n"
    );
    assert_eq!(state(&world), before);
    world.ok("paddock fork apply one --yes");
    assert_eq!(
        world.ok("git status --short; git log -1 --format=%s side; git log -1 --format=%s main"),
        "forked\nstart\n"
    );
    world.ok("paddock undo --yes");
    assert_eq!(state(&world), before);
    assert_eq!(world.objections(), [""; 0]);
}
