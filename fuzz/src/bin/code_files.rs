//! Git's config and pointers, and agents' settings: writing what was there asks nothing.
#![no_main]

use std::path::Path;

use paddock_fuzz::{ENGINE, fields, judge};
use paddock_policy::{Action, Attempt, Details, Facts, FileUse, Verdict};

const NAMES: [&str; 11] = [
    ".git/rebase-merge/git-rebase-todo",
    ".claude/skills/a/SKILL.md",
    ".devcontainer.json",
    "a.code-workspace",
    "mise.toml",
    ".git/config",
    ".git/modules/lib/config",
    ".git/worktrees/fix/commondir",
    "lib/.git",
    ".mcp.json",
    ".codex/config.toml",
];

struct Holding<'a>(&'a [u8]);

impl Facts for Holding<'_> {
    fn content(&self, _: &Path, _: usize) -> Option<Vec<u8>> {
        Some(self.0.into())
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [new, old] = fields(data);
    let details = Details::File(FileUse { content: Some(new), ..FileUse::default() });
    for name in NAMES {
        let action = Action::FileWrite { path: Path::new("/home/ada/shop").join(name) };
        let writing = Attempt { details, ..Attempt::bare(&action) };
        judge(&ENGINE, writing, &Holding(old));
        assert_eq!(judge(&ENGINE, writing, &Holding(new)).verdict, Verdict::Allow);
    }
});
