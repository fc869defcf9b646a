//! What `diff` and the closing lines tell.

use paddock_testkit::world;

use crate::support::{assert_tree, repository, tree};

const TAG: &str = "echo 'Signature: 8a477f597d28d172789f06886806bc55' >";

#[test]
fn nothing_in_the_workspace_is_invisible() {
    let world = world!();
    world.ok("mkdir -p node_modules/x .venv/bin; touch .venv/pyvenv.cfg
        echo old | tee node_modules/x/{i,a,b,c}.js > .venv/bin/activate");
    let before = tree(&world);
    for (script, shown) in [
        (
            "sed -i s/old/new/ node_modules/x/i.js",
            "b/node_modules/x/i.js\n@@ -1 +1 @@\n-old\n+new\n",
        ),
        ("echo new >> .venv/bin/activate", "b/.venv/bin/activate\n@@ -1 +1,2 @@\n old\n+new\n"),
        (
            &format!("sh -c \"mkdir gen; {TAG} gen/CACHEDIR.TAG; echo x > gen/a.py\"; :"),
            "a.py created",
        ),
        ("rm -rf node_modules", "  deleted   node_modules/ (4 deleted)\n"),
    ] {
        let ran = world.exec("", script);
        assert!(ran.status == 0 && ran.err.contains("changed"), "{ran:?}");
        let diff = world.ok("paddock diff");
        assert!(diff.contains(shown), "{diff}");
        let said = world.ok("paddock undo --yes");
        assert_tree(&world, &before, &said);
    }
}

#[test]
fn only_undo_skip_skips_and_both_commands_say_so() {
    let world = world!();
    world.config("undo.skip = ['data', 'new/data']");
    world.ok("mkdir data; echo old > data/a");
    world.exec("", "echo new > data/a; mkdir -p new/data").ok();
    for command in ["diff", "undo --yes || true"] {
        let said = world.ok(&format!("paddock {command}"));
        for name in ["data", "new/data"] {
            let line = format!("skipped   {name}/ (changed, but not journaled)");
            assert!(said.contains(&line), "{said}");
        }
    }
}

#[test]
fn source_comes_first_and_each_build_folder_is_one_line() {
    let world = world!();
    world.ok("git init -q; mkdir -p src build .odd; echo .odd > .gitignore; echo old | tee src/z > build/script; git add .");
    world
        .exec(
            "",
            "mkdir dist; for n in {1..50}; do seq 50 | tee dist/$n > .odd/$n; done
        seq 99 > a.lock; sed -i s/old/new/ src/z build/script",
        )
        .ok();
    let diff = world.ok("paddock diff | grep '^diff'");
    assert_eq!(
        diff,
        ["build/script", "src/z", "a.lock"]
            .map(|name| format!("diff --git a/{name} b/{name}\n"))
            .concat()
    );
    assert!(world.ok("paddock diff --path dist/7").contains("+++ b/dist/7"));
    let preview = world.ok("paddock undo --yes");
    assert!(
        preview.contains("remove    dist/ (50 files)") && preview.contains(".odd/ (50 files)"),
        "{preview}"
    );
}

#[test]
fn each_step_has_its_own_patch_whatever_happened_since() {
    let world = world!();
    world.ok("echo zero > a");
    world.exec("", "sed -i s/zero/one/ a; sed -i s/one/two/ a; mv a b").ok();
    world.ok("echo user > b");
    let patch =
        |flags: &str| world.ok(&format!("paddock diff {flags} | grep '^[-+][^-+]\\|^rename'"));
    assert_eq!(patch("--step 1"), "-zero\n+one\n");
    assert_eq!(patch("--step 2"), "-one\n+two\n");
    assert_eq!(patch("--step 3"), "rename from a\nrename to b\n");
    assert_eq!(patch(""), "-zero\n+two\n");
}

#[test]
fn a_redirection_belongs_to_its_command() {
    for shell in ["bash", "dash"] {
        let world = world!();
        world.ok("printf '2\\n1\\n' > a; echo old > c");
        world.ok(&format!(
            "paddock exec -- {shell} -c 'cp a b; sort a > c; cp a d; sort a > d; sort a >> e; :'"
        ));
        world.ok("paddock undo --yes --to 4; cmp a d; test ! -e e");
        world.ok("paddock undo --yes --to 2");
        assert_eq!(world.ok("ls; cat c"), "a\nb\nc\nold\n", "{shell}");
    }
}

#[test]
fn gits_changes_are_told_in_its_own_terms() {
    let world = world!();
    repository(&world);
    world
        .ok("git branch -m main; git branch old; git tag v1; git pack-refs --all; git branch loose
        git remote add origin https://example.com/a; git stash -q; git stash apply -q --index");
    let before = tree(&world);
    for (script, told, is_closing_line) in [
        ("git commit -qam three", "on the branch main: three", false),
        ("git checkout -qb new", "switched to the branch new", false),
        ("git add a", "changed what is staged", false),
        ("git reset -q --hard HEAD~", "moved the branch main from", true),
        ("git branch -qD old", "deleted the branch old, which was at", true),
        ("git branch -qD loose", "deleted the branch loose, which was at", true),
        ("git tag -d v1", "deleted the tag v1", true),
        ("git stash drop", "dropped the stash", true),
        ("git remote set-url origin https://example.com/b", "settings: remote.origin.url", true),
        ("echo 'echo hi' > .git/hooks/pre-push", "created the git hook pre-push", true),
        ("rm -rf .git", "deleted the repository", true),
    ] {
        let ran = world.exec("--write .git/hooks/pre-push --write .git/config", script);
        let diff = world.ok("paddock diff");
        assert!(diff.contains(told) && ran.err.contains(told) == is_closing_line, "{diff}{ran:?}");
        assert_eq!(diff.contains("+echo hi"), script.contains("hooks"), "{diff}");
        let said = world.ok("paddock undo --yes");
        assert_tree(&world, &before, &said);
    }
}

#[test]
fn a_terminal_gets_colour_and_a_pipe_does_not() {
    let world = world!();
    world.exec("", "echo new > a").ok();
    let at_terminal = |variables: &str| {
        world.ok(&format!("{variables} PAGER=cat script -qec 'paddock diff' /dev/null"))
    };
    assert!(at_terminal("").contains("\x1b[32m+new"));
    assert!(
        !at_terminal("NO_COLOR=1").contains('\x1b') && !world.ok("paddock diff").contains('\x1b')
    );
}

#[test]
fn characters_that_cannot_be_seen_are_spelled_out() {
    let world = world!();
    world.exec("", r"printf 'a\u200bb\U000e0041c\n' > hidden").ok();
    let diff = world.ok("paddock diff");
    assert!(diff.contains(r"a\u{200b}b\u{e0041}c"), "{diff}");
}
