//! What runs later needs no question if it is unchanged, runs nothing, or is the user's already.

use crate::home::{Home, assert_has};

#[test]
fn husky_asks_once_at_its_first_install_and_never_again() {
    let home = Home::with("project");
    assert_has(
        &home.after_one_question("pnpm install --offline"),
        "hooks and config with `pnpm install",
    );
    let out = home.quietly("pnpm install --offline; npx husky; git commit --allow-empty -m a 2>&1");
    assert_has(&out, "checked on main");
    assert_eq!(home.ok("git status --short"), "?? pnpm-lock.yaml\n");
}

#[test]
fn a_question_shows_what_a_hook_would_hold() {
    let home = Home::with("project");
    home.write("ws/hook", "#!/bin/sh\nmake lint\n");
    assert_has(&home.after_one_question("cp hook .git/hooks/pre-push"), "make lint");
    assert_eq!(home.read("ws/.git/hooks/pre-push"), home.read("ws/hook"));
    let (_, questions) = home.answering("deny", "", "cp hook .git/hooks/post-merge");
    assert_eq!((questions.len(), home.read("ws/.git/hooks/post-merge")), (1, None));
}

#[test]
fn git_puts_back_what_the_users_commits_hold() {
    let home = Home::with("project");
    home.ok("mkdir .claude; ln -s ../skills .claude/skills; git add .; git commit -qm link; echo uncommitted >> .husky/pre-commit");
    let script = "git stash -q; git switch -q feature; cat .husky/pre-commit; git switch -q main; git stash pop -q
        git worktree add -q .claude/worktrees/side feature; git -C .claude/worktrees/side status --short; git status --short -uno";
    assert_eq!(home.quietly(script), "echo checked on feature\n M .husky/pre-commit\n");
}

#[test]
fn a_commit_of_a_sessions_is_not_the_users_and_a_refusal_deletes_nothing() {
    let home = Home::with("project");
    let forge = "export GIT_INDEX_FILE=.git/forged; git read-tree main
        git update-index --cacheinfo 100644,$(echo planted | git hash-object -w --stdin),.husky/pre-commit
        git branch forged $(git commit-tree -p main -m a $(git write-tree)); unset GIT_INDEX_FILE";
    for script in
        [format!("{forge}; git switch forged"), "git switch -f main; git switch forged".into()]
    {
        let earlier = home.objections().len();
        home.unattended(&script);
        assert!(home.objections()[earlier..].iter().any(|line| line.starts_with("runs-later")));
        assert_eq!(home.read("ws/.husky/pre-commit").unwrap(), "echo checked on main\n");
    }
    home.refused_by("runs-later", || {
        home.unattended("rm .husky/pre-commit; ln -s ../x .husky/pre-commit")
    });
    assert_eq!(home.read("ws/.husky/pre-commit").unwrap(), "echo checked on main\n");
}

#[test]
fn a_hook_that_is_unchanged_may_not_gain_the_right_to_run() {
    let home = Home::with("project");
    home.write("ws/.git/hooks/pre-push", "#!/bin/sh\nswitched off\n");
    home.quietly(
        "chmod 640 .git/hooks/pre-push; cp .git/hooks/pre-push same; cp same .git/hooks/pre-push",
    );
    for attempt in ["chmod +x .git/hooks/pre-push", "chmod +x same; mv same .git/hooks/pre-push"] {
        home.refused_by("runs-later", || home.unattended(attempt));
    }
}

#[test]
fn a_run_that_makes_throwaway_repositories_asks_once_and_not_for_ours() {
    let home = Home::with("project");
    let suite = "for n in 1 2 3; do git init -q trash/$n; cd trash/$n
        printf '#!/bin/sh\\ndate\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
        git config core.pager cat; git commit -qm a --allow-empty; git worktree add -q ../side$n; cd ../..; done";
    home.write("ws/suite.sh", format!("set -e\n{suite}\n"));
    assert_has(&home.after_one_question("sh suite.sh"), "other repositories in the workspace");
    home.write("ws/suite.sh", format!("rm -rf trash\n{suite}\necho date > .git/hooks/pre-push\n"));
    assert_eq!(home.answering("approve", "", "sh suite.sh").1.len(), 2);
}

#[test]
fn a_work_tree_beside_a_nested_repository_asks_once() {
    let home = Home::with("project");
    home.after_one_question("git init -q nested; cd nested; git commit -qm a --allow-empty; git worktree add -q ../side; git -C ../side status");
}
