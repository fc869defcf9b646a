//! Path patterns as users write them, and a tree that finds all that match a path in one walk.

use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use paddock_base::text::from_path;

const SPECIAL: [char; 4] = ['*', '?', '[', '{'];

/// A path or glob. It covers what it matches, and everything beneath that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PathPattern(String);

impl PathPattern {
    /// The pattern for exactly `path`, whatever characters it holds.
    pub fn literal(path: &Path) -> Self {
        let mut text = String::new();
        for c in from_path(path).chars() {
            if SPECIAL.contains(&c) || c == '\\' {
                text.push('\\');
            }
            text.push(c);
        }
        Self(text)
    }

    /// As it was written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if text.is_empty() {
            return Err("a path cannot be empty".into());
        }
        if text.starts_with('~') && text != "~" && !text.starts_with("~/") {
            return Err(format!(
                "`{text}`: only `~/` is expanded; spell out the other home folder"
            ));
        }
        match fast_glob::validate(&text) {
            Ok(()) => Ok(Self(text)),
            Err(error) => Err(format!("`{text}` is not a valid glob: {error}")),
        }
    }
}

/// Splits `pattern` into the folder that it spells out beneath `base`, and the glob beneath that.
pub(crate) fn split(base: &Path, pattern: &str) -> (PathBuf, Option<String>) {
    let base = if pattern.starts_with('/') { Path::new("/") } else { base };
    let mut root = PathBuf::with_capacity(bytes(base).len() + 1 + pattern.len());
    root.push(base);
    let mut rest = pattern.trim_matches('/');
    while !rest.is_empty() && rest != "**" {
        let (part, after) = rest.split_once('/').unwrap_or((rest, ""));
        match unescape(part).as_deref() {
            None => return (root, Some(format!("/{}", rest.trim_end_matches("/**")))),
            Some("" | ".") => {}
            Some("..") => drop(root.pop()),
            Some(name) => root.push(name),
        }
        rest = after;
    }
    (root, None)
}

/// The name that `part` spells, unless it holds a wildcard.
fn unescape(part: &str) -> Option<std::borrow::Cow<'_, str>> {
    if !part.contains('\\') {
        return (!part.contains(SPECIAL)).then_some(part.into());
    }
    let mut name = String::new();
    let mut chars = part.chars();
    while let Some(c) = chars.next() {
        name.push(match c {
            '\\' => chars.next()?,
            _ if SPECIAL.contains(&c) => return None,
            _ => c,
        });
    }
    Some(name.into())
}

/// `path` made absolute against `base`, without `.` and `..`. Links are not looked at.
pub fn normalize(base: &Path, path: &Path) -> PathBuf {
    let mut result = base.to_owned();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(result.pop()),
            Component::CurDir => {}
            other => result.push(other),
        }
    }
    result
}

/// Rules, filed under the folders that they spell out.
#[derive(Clone, Debug)]
pub(crate) struct Tree<T> {
    /// In the order that `place_of` searches.
    children: Vec<(Box<[u8]>, Tree<T>)>,
    rules: Vec<(Option<Glob>, T)>,
}

#[derive(Clone, Debug)]
struct Glob {
    itself: String,
    beneath: String,
    /// Every match holds this, and looking for it is much faster than matching.
    clue: String,
}

impl Glob {
    fn new(glob: &str) -> Self {
        let simple = glob.split(['[', '{', '\\']).next().unwrap_or_default();
        let clue = simple.split(['*', '?', '/']).max_by_key(|run| run.len()).unwrap_or_default();
        Self { itself: glob.into(), beneath: format!("{glob}/**"), clue: clue.into() }
    }

    fn covers(&self, path: &[u8]) -> bool {
        let clue = self.clue.as_bytes();
        (clue.is_empty() || path.windows(clue.len()).any(|part| part[0] == clue[0] && part == clue))
            && [&self.itself, &self.beneath].iter().any(|glob| fast_glob::glob_match(glob, path))
    }
}

impl<T> Default for Tree<T> {
    fn default() -> Self {
        Self { children: Vec::new(), rules: Vec::new() }
    }
}

impl<T> Tree<T> {
    pub fn insert(&mut self, root: &Path, glob: Option<&str>, value: T) {
        let mut node = self;
        for name in bytes(root).split(|&b| b == b'/').filter(|name| !name.is_empty()) {
            let at = node.place_of(name).unwrap_or_else(|at| {
                node.children.insert(at, (name.into(), Self::default()));
                at
            });
            node = &mut node.children[at].1;
        }
        // Hundreds of nodes have one rule, and fresh memory is what a session's start pays for.
        node.rules.reserve_exact(usize::from(node.rules.is_empty()));
        node.rules.push((glob.map(Glob::new), value));
    }

    /// Whether a rule at or beneath `folder` passes `test`.
    pub fn any_beneath(&self, folder: &Path, test: &dyn Fn(&T) -> bool) -> bool {
        let mut names = bytes(folder).split(|&b| b == b'/').filter(|name| !name.is_empty());
        let node = names.try_fold(self, Self::child);
        node.is_some_and(|node| {
            node.rules.iter().any(|(_, rule)| test(rule))
                || node.children.iter().any(|(_, child)| child.any_beneath(Path::new(""), test))
        })
    }

    /// Calls `found` for each rule that covers `path`, the deepest last, with the part of the
    /// path beneath the rule's folder, which is empty if the rule spells out exactly this path.
    /// Returns whether any rule is filed at or beneath it.
    pub fn visit<'a>(&'a self, path: &Path, mut found: impl FnMut(&'a T, &[u8])) -> bool {
        let mut node = self;
        let mut rest = bytes(path);
        loop {
            let here = rest.len() <= 1;
            for (glob, value) in &node.rules {
                match glob {
                    None => found(value, if here { b"" } else { rest }),
                    Some(glob) if !here && glob.covers(rest) => found(value, rest),
                    Some(_) => {}
                }
            }
            if here {
                return true;
            }
            let end = rest[1..].iter().position(|&b| b == b'/').map_or(rest.len(), |at| at + 1);
            let Some(child) = node.child(&rest[1..end]) else { return false };
            node = child;
            rest = &rest[end..];
        }
    }

    fn child(&self, name: &[u8]) -> Option<&Self> {
        self.place_of(name).ok().map(|at| &self.children[at].1)
    }

    fn place_of(&self, name: &[u8]) -> Result<usize, usize> {
        self.children
            .binary_search_by(|(key, _)| key.len().cmp(&name.len()).then_with(|| (**key).cmp(name)))
    }
}

/// `Path::starts_with` for canonical paths, which need no parsing.
pub(crate) fn is_within(path: &Path, folder: &Path) -> bool {
    bytes(path)
        .strip_prefix(bytes(folder))
        .is_some_and(|rest| matches!(rest, [] | [b'/', ..]) || bytes(folder) == b"/")
}

pub(crate) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}
