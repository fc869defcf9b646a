//! Files that are partly code: which changes to them would run something later.
//!
//! Each format lists what is known to be harmless, and all else counts.

mod git;
mod git_keys;
mod keys;
mod text;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

pub use self::git::{git_entries, local_remotes, may_hold_submodule, work_trees};
pub(crate) use self::git::{is_work_trees_own, makes_mirror};
pub use self::keys::is_preference;
use crate::places::SessionPaths;

/// The largest such file whose content is judged. A larger one is asked about.
pub const MAX_BYTES: usize = 64 << 20;

/// The most that the keys of one file may take, spelled out in full. Each repeats the names above
/// it, so a small file could otherwise fill the memory.
const MAX_KEY_BYTES: usize = 16 << 20;

/// Keys, each with its value.
type Entries = BTreeSet<(String, String)>;

/// The format of a file that is partly code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeFile {
    /// Git's config.
    GitConfig,
    /// A `.git` file, which names the real git directory.
    GitPointer,
    /// `commondir`, which names the directory that holds config and hooks.
    GitCommonDir,
    /// What `git rebase --continue` does next.
    GitPlan,
    /// How it merges as it does so.
    GitStrategy,
    /// How `git am --continue` applies the next patch.
    GitPatchOptions,
    /// An agent's settings in JSON, with or without comments.
    AgentJson,
    /// An agent's settings in TOML.
    AgentToml,
    /// A skill, subagent or command, whose front matter can hold hooks.
    FrontMatter,
    /// A `.env`, which some agents load as they start.
    Variables,
    /// The settings of VS Code and its kin.
    Editor,
    /// A dev container, which can run commands and mount folders of this machine.
    DevContainer,
    /// mise's settings, which apply on entering the folder.
    Mise,
    /// A hook or a script, all of which runs.
    Whole,
}

impl CodeFile {
    /// Whether people edit such files all day, by any means, and mostly to no dangerous end.
    pub fn is_everyday(self) -> bool {
        matches!(
            self,
            Self::FrontMatter | Self::Variables | Self::Editor | Self::DevContainer | Self::Mise
        )
    }
}

/// What in `new` could run later and was not already in `old`, each as `KEY to VALUE`, sorted.
pub(crate) fn risky_changes(
    kind: CodeFile,
    path: &Path,
    site: &SessionPaths,
    old: &[u8],
    new: &[u8],
) -> Vec<String> {
    let Some(after) = risky_entries(kind, path, site, new) else {
        let unread = (old != new).then(|| "content that cannot be read".into());
        return unread.into_iter().collect();
    };
    let before = risky_entries(kind, path, site, old).unwrap_or_default();
    let changes = after.difference(&before).map(|(key, value)| format!("{key} to {value}"));
    changes.collect::<BTreeSet<_>>().into_iter().collect()
}

fn risky_entries(
    kind: CodeFile,
    path: &Path,
    site: &SessionPaths,
    content: &[u8],
) -> Option<Entries> {
    let text = String::from_utf8_lossy(content);
    // Programs differ on whether these end a name, a line or a comment.
    if text.contains('\0') || text.split("\r\n").any(|part| part.contains('\r')) {
        return None;
    }
    let line = || Some(str::from_utf8(content).ok()?.trim_end_matches(['\n', '\r']));
    match kind {
        _ if content.is_empty() => Some(Entries::new()),
        CodeFile::GitConfig => git::config(content, path),
        CodeFile::GitPointer => git::pointer(line()?, path, site),
        CodeFile::GitCommonDir => Some(git::common_dir(line()?, path, site)),
        CodeFile::GitPlan => Some(git::plan(&text)),
        CodeFile::GitStrategy => Some(git::strategy(line()?)),
        CodeFile::GitPatchOptions => Some(git::patch_options(&text)),
        CodeFile::Whole => runs_nothing(&text).then(Entries::new),
        CodeFile::FrontMatter => Some(text::front_matter(&text)),
        CodeFile::Variables => Some(text::variables(&text)),
        _ if content.trim_ascii().is_empty() => Some(Entries::new()),
        CodeFile::AgentJson => {
            let mut entries = keys::unknown(kind, &settings(kind, content)?)?;
            entries.extend(text::substitutions(&text, &entries));
            Some(entries)
        }
        CodeFile::AgentToml | CodeFile::Editor | CodeFile::DevContainer | CodeFile::Mise => {
            keys::unknown(kind, &settings(kind, content)?)
        }
    }
}

/// Whether `text` is no more than comments, and perhaps a line that names a shell to read them.
fn runs_nothing(text: &str) -> bool {
    const SHELLS: [&str; 4] =
        ["#!/bin/sh", "#!/bin/bash", "#!/usr/bin/env sh", "#!/usr/bin/env bash"];
    // Other marks mean something in some language, as in Python's `# coding: utf-7`.
    let is_prose = |c: char| c.is_alphanumeric() || " .,'-_/".contains(c);
    let is_comment = |line: &str| {
        line == "#" || line.strip_prefix("# ").is_some_and(|rest| rest.chars().all(is_prose))
    };
    // To a shell, any other space starts a word.
    text.lines()
        .map(|line| line.trim_matches([' ', '\t']))
        .all(|line| line.is_empty() || line == "{}" || is_comment(line) || SHELLS.contains(&line))
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

/// Settings, whether they are in JSON or in TOML.
pub fn settings(kind: CodeFile, content: &[u8]) -> Option<Value> {
    let text = str::from_utf8(content).ok()?.trim_start_matches('\u{feff}');
    match kind {
        CodeFile::AgentToml | CodeFile::Mise => toml::from_str(text).ok(),
        _ => jsonc_parser::parse_to_serde_value(text, &Default::default()).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_above_many_keys_is_asked_about_unread() {
        let long = "a".repeat(100_000);
        let members: String = (0..1000).map(|n| format!("\"{n}\": true,")).collect();
        for (kind, content) in [
            (CodeFile::GitConfig, format!("[color \"{long}\"]\n{}", "a = b\n".repeat(1000))),
            (CodeFile::AgentJson, format!(r#"{{"hooks": {{"{long}": {{{members}}}}}}}"#)),
        ] {
            let changes = risky_changes(
                kind,
                "/a".as_ref(),
                &SessionPaths::default(),
                b"",
                content.as_bytes(),
            );
            assert!(changes == ["content that cannot be read"], "{kind:?}");
        }
    }
}
