//! A project's secrets are known by what they hold, and stay guarded from one session to the next.

use paddock_testkit::world;

use crate::{refused, works};

const PREPARE: &str = r#"rm -rf .git app node_modules ./* /tmp/*; git init -q; mkdir app
    ssh-keygen -qt ed25519 -N '' -f deploy; rm deploy.pub
    echo "made-up-secret ghp_$(echo q7Zk2XvR9bLm4TcW8sNd3YhJ6uFe1GaP5oBi)" | tee notes.txt app/notes.txt > /tmp/notes
    echo 'export DB_PASSWORD=made-up-secret' | tee .envrc .envrc.local > .env
    printf '[env]\nDB_PASSWORD = "made-up-secret"\n' > mise.local.toml"#;

#[test]
fn an_untracked_file_is_judged_by_its_content() {
    let world = world!();
    refused(
        &world,
        PREPARE,
        "project-secret",
        &[
            "cat deploy",
            "cat notes.txt",
            "cat .envrc",
            "cat .envrc.local",
            "cat mise.local.toml",
            "cat /tmp/notes",
            "mv notes.txt a; cat a",
            "ln notes.txt a; cat a",
            "mv app other; cat other/notes.txt",
            "mkdir node_modules; mv app node_modules && cat node_modules/app/notes.txt",
            "head -c 1M /dev/zero >> notes.txt; cat notes.txt",
            "git add -N notes.txt; cat notes.txt",
            "rm -rf .git; cat notes.txt",
        ],
    );
}

#[test]
fn tracked_own_and_harmless_files_are_no_secrets() {
    let world = world!();
    world.ok(&format!("{PREPARE}
        mkdir node_modules; cp notes.txt node_modules; echo 'use nix' > .envrc; rm .env; git add deploy app
        echo 'DATABASE_URL=postgres://app:local@db/app token=next 5f2b9c1de47a8036b1c9e2f4d7a60385c1e9b2d4' > draft
        git init -q sub; cp deploy sub; git -C sub add deploy"));
    works(
        &world,
        "",
        "cat deploy draft .envrc node_modules/notes.txt sub/deploy; cp deploy own; cat own; git add own
        git mv deploy moved; mv app other; echo more >> moved; cat moved other/notes.txt
        mv notes.txt renamed; rm renamed",
    );
    // A later session has only the hash to go by for what the first one added.
    world.ok("git add -u; git commit -qm more");
    works(&world, "", "cat own moved");
}

#[test]
fn the_users_private_temp_files_are_asked_about() {
    let world = world!();
    let prepare = "rm -rf /tmp/*; mkdir -m 700 /tmp/folder; echo made-up-secret | tee /tmp/file /tmp/folder/file; chmod 600 /tmp/file";
    world.ok("echo plain > /tmp/public");
    works(
        &world,
        "",
        "cat /tmp/public; d=$(mktemp -d); echo a > $d/a; cat $d/a $(mktemp); echo $d > last",
    );
    works(&world, "", "cat $(cat last)/a");
    refused(&world, prepare, "outside-workspace", &["cat /tmp/file", "cat /tmp/folder/file"]);
    world.exec("--read /tmp/folder", "cat /tmp/folder/file").ok();
}

#[test]
fn an_index_entry_is_no_proof_while_its_session_runs_or_after_it_is_killed() {
    let world = world!();
    world.ok(PREPARE);
    let forge = "for f in .env notes.txt; do git update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),$f; done
        git init -q app; git -C app add -N notes.txt; touch forged; sleep 600";
    world.spawn(&format!("echo $$ > ~/pid; exec paddock exec -- bash -c '{forge}'"));
    world.until("test -e forged");
    for then in ["true", "kill -9 $(cat ~/pid)"] {
        world.ok(then);
        refused(&world, "", "env-file", &["cat .env"]);
        refused(&world, "", "project-secret", &["cat notes.txt"]);
        world.refused_by("project-secret", || world.run("cd app; paddock exec -- cat notes.txt"));
    }
}

#[test]
fn a_name_that_the_user_has_untracked_cannot_be_put_back() {
    let world = world!();
    world.ok("git init -q; echo PORT=1 > .env; git add .env");
    works(&world, "", "cat .env; touch a; git add a");
    world.ok("git rm -q --cached .env; echo KEY=made-up-secret >> .env");
    world.exec("", "git add -N .env").ok();
    refused(&world, "", "env-file", &["cat .env"]);
}

#[test]
fn a_nested_work_tree_stays_a_workspace_without_its_git() {
    for removal in ["rm -rf .git", "mv .git gone"] {
        let world = world!();
        world.ok(
            "git init -q; echo made-up-secret > outer; git init -q nested; mkdir nested/src plain",
        );
        world.run(&format!("cd nested; paddock exec -- sh -c '{removal}; kill -9 $$'"));
        world.ok("test ! -e nested/.git; cd plain; paddock exec -- cat ../outer");
        world.refused_by("outside-workspace", || {
            world.run("cd nested/src; paddock exec -- cat ../../outer")
        });
        world.ok("cd nested/src; paddock exec -- touch ../file");
    }
}
