//! What the user's own commits hold. Checking such a file out again plants nothing new.
//!
//! A session can make any commit and point any branch at it. So the tips are stored before a session
//! first changes one, and whichever are new when it ends are stored as the sessions'.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_index::hash::{Kind, ObjectId};
use gix_object::{CommitRefIter, Find, TreeRefIter};
use paddock_base::Trace;
use paddock_policy::Version;
use paddock_store::marks::PathSet;
use parking_lot::Mutex;

use crate::files::read_file;

/// How a stored tip begins: from before any session, the user's since, or perhaps a session's.
const ORIGINAL: &str = "original ";
const USERS: &str = "user ";
const SESSIONS: &str = "session ";
/// Followed by the process id of a supervisor whose session may be moving tips.
const CHANGING: &str = "changing ";
/// What a fetch brings is somebody else's.
const OWN_REFS: [&str; 2] = ["refs/heads", "refs/stash"];
const MAX_COMMITS: usize = 2000;
const MAX_OBJECT: usize = 64 << 20;
const MAX_REFS: usize = 10_000;

pub struct Commits {
    git_dir: PathBuf,
    state_dir: PathBuf,
    stored: PathSet,
    /// Whether this session has stored the tips.
    is_changing: Mutex<bool>,
    /// The top trees of the user's commits.
    trees: OnceLock<Vec<ObjectId>>,
}

impl Commits {
    /// `outside` is the path of `git_dir` for all but this session.
    pub fn new(state_dir: &Path, git_dir: &Path, outside: &Path) -> Self {
        let stored = PathSet::commits(state_dir, outside);
        Self {
            git_dir: git_dir.into(),
            state_dir: state_dir.into(),
            stored,
            is_changing: Mutex::new(false),
            trees: OnceLock::new(),
        }
    }

    /// Whether a change at `path` could move a tip.
    pub fn rest_on(&self, path: &Path) -> bool {
        let Some(rest) = path
            .as_os_str()
            .as_encoded_bytes()
            .strip_prefix(self.git_dir.as_os_str().as_encoded_bytes())
        else {
            return false;
        };
        matches!(rest, b"" | b"/refs" | b"/packed-refs" | b"/refs/stash")
            || rest.starts_with(b"/refs/heads")
    }

    pub fn before_change(&self) -> paddock_store::Result<()> {
        let mut is_changing = self.is_changing.lock();
        if !*is_changing {
            self.stored
                .update(|earlier| [self.with_new_tips(earlier), vec![own_mark()]].concat())?;
            *is_changing = true;
        }
        Ok(())
    }

    /// Stores the tips that this session has left.
    pub fn hand_on(&self) -> paddock_store::Result<()> {
        if !*self.is_changing.lock() {
            return Ok(());
        }
        self.stored.update(|earlier| {
            let mut marks = self.with_new_tips(earlier);
            marks.retain(|mark| *mark != own_mark());
            marks
        })
    }

    /// Whether one of the user's commits has `content` where `path` lies in its work tree.
    pub fn hold(&self, path: &Path, content: &[u8], mode: u32) -> bool {
        let root =
            path.ancestors().skip(1).find(|folder| folder.join(".git").symlink_metadata().is_ok());
        let Some(name) = root.and_then(|root| path.strip_prefix(root).ok()) else { return false };
        let Some(objects) = self.objects().filter(|_| !name.starts_with(".git")) else {
            return false;
        };
        let Ok(blob) = gix_object::compute_hash(objects.kind, gix_object::Kind::Blob, content)
        else {
            return false;
        };
        let mut searched = HashSet::new();
        let mut found = self
            .trees(&objects)
            .iter()
            .filter_map(|tree| objects.look_up(*tree, name, &mut searched));
        found.any(|(id, committed)| {
            id == blob && Version { content: content.into(), mode: committed }.covers(content, mode)
        })
    }

    /// The stored marks, with one for each tip that has none.
    fn with_new_tips(&self, earlier: Option<Vec<PathBuf>>) -> Vec<PathBuf> {
        let marks = earlier.iter().flatten().filter_map(|mark| mark.to_str());
        let mut marks: Vec<_> = marks.map(String::from).collect();
        let class = match earlier {
            None => ORIGINAL,
            Some(_) if marks.iter().any(|mark| mark.starts_with(CHANGING)) => SESSIONS,
            Some(_) => USERS,
        };
        let mut new = self.tips();
        new.retain(|tip| !marks.iter().any(|mark| mark.ends_with(tip)));
        marks.extend(new.iter().map(|tip| format!("{class}{tip}")));
        // A session that was killed has left its mark, and its tips have just been accounted for.
        if let Some(running) =
            paddock_store::seats::list(&self.state_dir).or_trace("listing sessions")
        {
            let is_running = |pid: &str| running.iter().any(|seat| seat.pid.to_string() == pid);
            marks.retain(|mark| mark.strip_prefix(CHANGING).is_none_or(is_running));
        }
        marks.into_iter().map(PathBuf::from).collect()
    }

    fn tips(&self) -> BTreeSet<String> {
        let text = |path: &Path| {
            String::from_utf8(read_file(path, 64 << 20).ok().filter(|_| !path.is_symlink())?).ok()
        };
        let packed = text(&self.git_dir.join("packed-refs")).unwrap_or_default();
        let packed = packed.lines().filter_map(|line| line.split_once(' '));
        let packed =
            packed.filter(|(_, name)| OWN_REFS.iter().any(|known| name.starts_with(known)));
        let mut tips: BTreeSet<_> = packed.map(|(id, _)| id.to_owned()).collect();
        let mut paths = OWN_REFS.map(|name| self.git_dir.join(name)).to_vec();
        // Through a link, a tip could move with no change here.
        while let Some(path) = paths.pop().filter(|_| tips.len() < MAX_REFS) {
            if path.canonicalize().is_ok_and(|real| real == path) {
                paths.extend(
                    std::fs::read_dir(&path)
                        .into_iter()
                        .flatten()
                        .flatten()
                        .map(|entry| entry.path()),
                );
                tips.extend(text(&path).map(|id| id.trim().to_owned()));
            }
        }
        tips.retain(|id| ObjectId::from_hex(id.as_bytes()).is_ok());
        tips
    }

    fn trees(&self, objects: &Objects) -> &[ObjectId] {
        self.trees.get_or_init(|| {
            let marks = self.stored.read().or_trace("reading whose commits are whose");
            let marks = marks.map(|stored| self.with_new_tips(stored)).unwrap_or_default();
            let of = |class: &str| -> Vec<_> {
                let ids = marks.iter().filter_map(|mark| mark.to_str()?.strip_prefix(class));
                ids.filter_map(|id| ObjectId::from_hex(id.as_bytes()).ok()).collect()
            };
            // Behind a later tip there may be commits of sessions, which the user has never seen.
            let mut trees: Vec<_> =
                of(USERS).into_iter().filter_map(|id| Some(objects.commit(id)?.0)).collect();
            let mut unread = VecDeque::from(of(ORIGINAL));
            let mut seen = HashSet::new();
            while let Some(id) = unread.pop_front().filter(|_| seen.len() < MAX_COMMITS) {
                if seen.insert(id)
                    && let Some((tree, parents)) = objects.commit(id)
                {
                    trees.push(tree);
                    unread.extend(parents);
                }
            }
            trees
        })
    }

    fn objects(&self) -> Option<Objects> {
        let kind = super::tracked::hash_kind(&self.git_dir);
        let options = gix_odb::store::init::Options {
            alloc_limit_bytes: Some(MAX_OBJECT),
            ..Default::default()
        };
        let store = gix_odb::at_opts(self.git_dir.join("objects"), kind, [], options).ok()?;
        Some(Objects { store, kind })
    }
}

fn own_mark() -> PathBuf {
    format!("{CHANGING}{}", std::process::id()).into()
}

struct Objects {
    store: gix_odb::Handle,
    kind: Kind,
}

impl Objects {
    /// Sessions can write to the store, so an object counts only if it has the hash that names it.
    fn read(&self, id: ObjectId, wanted: gix_object::Kind) -> Option<Vec<u8>> {
        let mut buffer = Vec::new();
        let content = self.store.try_find(&id, &mut buffer).ok()??.data.to_vec();
        (gix_object::compute_hash(self.kind, wanted, &content).ok()? == id).then_some(content)
    }

    /// Its tree and its parents.
    fn commit(&self, id: ObjectId) -> Option<(ObjectId, Vec<ObjectId>)> {
        let content = self.read(id, gix_object::Kind::Commit)?;
        let mut commit = CommitRefIter::from_bytes(&content, self.kind);
        Some((
            commit.tree_id().ok()?,
            CommitRefIter::from_bytes(&content, self.kind).parent_ids().collect(),
        ))
    }

    /// The id and mode of `path` in `tree`, unless the way there leads through what has been `searched`.
    fn look_up(
        &self,
        tree: ObjectId,
        path: &Path,
        searched: &mut HashSet<(ObjectId, usize)>,
    ) -> Option<(ObjectId, u32)> {
        path.iter().enumerate().try_fold((tree, 0), |(tree, _), (depth, name)| {
            searched.insert((tree, depth)).then_some(())?;
            let content = self.read(tree, gix_object::Kind::Tree)?;
            let mut entries = TreeRefIter::from_bytes(&content, self.kind).map_while(Result::ok);
            let entry = entries.find(|entry| **entry.filename == *name.as_encoded_bytes())?;
            let mode = if entry.mode.is_link() {
                Version::LINK
            } else {
                u32::from(entry.mode.value()) & 0o777
            };
            Some((entry.oid.to_owned(), mode))
        })
    }
}
