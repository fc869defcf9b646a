//! What a file's name hints at.

use std::path::Path;

use crate::names::{self, Meaning};

/// A family of syntaxes, or a tool whose files tie tokens to hosts in a way of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Syntax {
    Npm,
    Yarn,
    Netrc,
    /// pip's and twine's INI files.
    Python,
    Toml,
    Conda,
    Go,
    Json,
    Yaml,
    Xml,
    Properties,
    Bundler,
    Git,
    Curl,
    /// PostgreSQL's `host:port:database:user:password`.
    Pgpass,
    /// A bare value ends at a space, and may refer to variables.
    Shell,
    /// A programming language, in which only a quoted value is a literal.
    Code,
    /// A file whose own name says that it holds secrets, such as `token` or `credentials`.
    Credentials,
    /// A process's arguments, each ended by a zero byte.
    Arguments,
    Other,
}

/// The first match on the file's name, or on its folder and name, wins.
#[rustfmt::skip]
const NAMES: &[(&str, Syntax)] = &[
    ("{*npmrc,pnpm/rc}", Syntax::Npm),
    ("*yarnrc{,.yml,.yaml}", Syntax::Yarn),
    ("*{netrc,authinfo}", Syntax::Netrc),
    ("*{pypirc,pip.conf,pip.ini}", Syntax::Python),
    ("{*.toml,*cargo/credentials,*cargo/config}", Syntax::Toml),
    ("*{condarc,mambarc}", Syntax::Conda),
    ("go/env", Syntax::Go),
    ("*.{json,jsonc,json5,json.*}", Syntax::Json),
    ("*.{yml,yaml}", Syntax::Yaml),
    ("*.xml", Syntax::Xml),
    ("*.properties", Syntax::Properties),
    ("*{bundle,bundler}/config", Syntax::Bundler),
    ("{*gitconfig*,*git/config,config.worktree}", Syntax::Git),
    ("*curlrc", Syntax::Curl),
    ("*pgpass", Syntax::Pgpass),
    ("*.{sh,bash,zsh,ksh,csh,fish,zsh-theme,envrc}", Syntax::Shell),
    ("{*shrc,*profile,*zshenv,.*login,.*logout,.bash_*,.*aliases,.exports,.functions}", Syntax::Shell),
    ("{*.{lua,py,js,mjs,cjs,ts,rb,el,vim,gradle,kts,pl},*vimrc,.emacs}", Syntax::Code),
];

impl Syntax {
    /// The syntax that a file at `path` is likely to have.
    pub fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        let with_folder = [folder.as_encoded_bytes(), name].join(&b'/');
        let matches = |glob: &str| {
            fast_glob::glob_match(glob, name) || fast_glob::glob_match(glob, &with_folder)
        };
        match NAMES.iter().find(|(glob, _)| matches(glob)) {
            Some((_, syntax)) => *syntax,
            None if names::meaning(&String::from_utf8_lossy(name)) >= Meaning::Credential => {
                Self::Credentials
            }
            None => Self::Other,
        }
    }

    /// Whether the name of the file at `path` says that it holds a credential, in whatever syntax.
    pub fn is_named_credential(path: &Path) -> bool {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_code = Self::of(path) == Self::Code;
        !is_code && (names::meaning(&stem) >= Meaning::Credential || stem.ends_with("auth"))
    }

    pub(super) fn is_yaml(self) -> bool {
        matches!(self, Self::Yaml | Self::Yarn | Self::Conda | Self::Bundler)
    }

    /// Whether quotes around a value are part of it.
    pub(super) fn keeps_quotes(self) -> bool {
        matches!(self, Self::Python | Self::Properties)
    }

    /// `value` without the comment that may follow it. Elsewhere these marks are part of a password.
    pub(super) fn without_comment(self, value: &str) -> &str {
        let marks: &[u8] = match self {
            Self::Npm | Self::Git => b"#;",
            Self::Python | Self::Properties | Self::Go | Self::Arguments => b"",
            _ => b"#",
        };
        let starts_comment =
            |[space, mark]: &[u8; 2]| b" \t".contains(space) && marks.contains(mark);
        &value[..value.as_bytes().array_windows().position(starts_comment).unwrap_or(value.len())]
    }
}
