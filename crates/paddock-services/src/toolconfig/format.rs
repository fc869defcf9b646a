//! Which tool a file belongs to.

use std::path::Path;

use crate::pattern::glob;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Npm,
    Yarn,
    Netrc,
    Gh,
    /// pip's and twine's INI files.
    Python,
    /// Cargo's and uv's files.
    Toml,
    Conda,
    Go,
    Docker,
    Maven,
    Gradle,
    Bundler,
    Git,
    Other,
}

/// The first match on the whole path wins.
const PATHS: &[(&str, Format)] = &[
    ("*npmrc|*/pnpm/rc", Format::Npm),
    ("*yarnrc.yml|*yarnrc.yaml|*yarnrc", Format::Yarn),
    ("*netrc", Format::Netrc),
    ("*hosts.yml|*hosts.yaml", Format::Gh),
    ("*pypirc|*pip.conf|*pip.ini", Format::Python),
    ("*.toml|*cargo/credentials|*cargo/config", Format::Toml),
    ("*condarc|*mambarc", Format::Conda),
    ("*go/env|env", Format::Go),
    ("*.json", Format::Docker),
    ("*.xml", Format::Maven),
    ("*.properties", Format::Gradle),
    ("*bundle/config|*bundler/config", Format::Bundler),
    ("*gitconfig*|*git/config|*/config.worktree|config", Format::Git),
];

impl Format {
    pub fn of(path: &Path) -> Self {
        let path = path.to_string_lossy();
        let row = PATHS
            .iter()
            .find(|(patterns, _)| patterns.split('|').any(|pattern| glob(pattern, &path)));
        row.map_or(Self::Other, |(_, format)| *format)
    }

    pub fn is_yaml(self) -> bool {
        matches!(self, Self::Yarn | Self::Gh | Self::Conda | Self::Bundler)
    }

    /// What starts a comment after a bare value. Elsewhere these are part of a password.
    pub fn comment_marks(self) -> &'static [&'static str] {
        match self {
            Self::Npm | Self::Git => &[" #", " ;", "\t#", "\t;"],
            Self::Python | Self::Gradle | Self::Go => &[],
            _ => &[" #", "\t#"],
        }
    }

    /// The variable's name, if `value` is nothing but a reference. One with a default is a token.
    pub fn variable(self, value: &str) -> Option<&str> {
        let name = match value.strip_prefix("${") {
            Some(rest) => rest.strip_suffix('}')?.trim_end_matches(['?', '-', ':']),
            None if matches!(self, Self::Git | Self::Conda) => value.strip_prefix('$')?,
            None => return None,
        };
        let name = name.strip_prefix("env.").unwrap_or(name);
        (!name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
            .then_some(name)
    }
}
