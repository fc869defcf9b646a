//! Says what has happened in a repository as commits, branches, stashes, hooks and settings.
//! Commits are read from the logs of refs, so no object is opened.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use paddock_base::text::count;

use crate::change::{ChangeKind, Changed};
use crate::content::Content;
use crate::timeline::Timeline;
use crate::view::{name, printable};

/// The folders of a git directory. What comes before one of them names a submodule.
const FOLDERS: [&str; 8] =
    ["refs", "logs", "hooks", "info", "objects", "reftable", "rebase-merge", "rebase-apply"];
const STASH: &str = "refs/stash";

/// One thing that has happened. Its text is safe to print.
pub(crate) struct News {
    pub text: String,
    /// Something is lost, or will run, so that it belongs in a session's closing lines.
    pub is_notable: bool,
}

/// The changed files of one git directory, by their names in it.
struct GitDir<'a> {
    timeline: &'a Timeline,
    path: &'a Path,
    files: BTreeMap<&'a str, &'a Changed<'a>>,
    news: Vec<News>,
}

/// A line of a ref's log.
#[derive(PartialEq)]
struct Entry {
    old: String,
    new: String,
    message: String,
}

/// `changes` are git's own files.
pub(crate) fn describe(timeline: &Timeline, changes: &[&Changed]) -> Vec<News> {
    let mut folders: BTreeMap<&Path, BTreeMap<&str, &Changed>> = BTreeMap::new();
    for change in changes {
        if let Some((folder, inside)) = split(change.path) {
            folders.entry(folder).or_default().insert(inside, change);
        }
    }
    let folder = |(path, files)| GitDir { timeline, path, files, news: Vec::new() };
    let mut folders: Vec<_> = folders.into_iter().map(folder).collect();
    folders.iter_mut().for_each(GitDir::describe);
    // The lesser things are told only if there is nothing else to say.
    for lesser in [GitDir::index, GitDir::other_files] {
        if folders.iter().all(|folder| folder.news.is_empty()) {
            folders.iter_mut().for_each(lesser);
        }
    }
    let mut all = Vec::new();
    for folder in folders {
        let place = place(timeline.workspace(), folder.path);
        all.extend(folder.news.into_iter().map(|news| News { text: news.text + &place, ..news }));
    }
    all
}

/// What people call this file of git's, if they have a word for it.
pub(crate) fn title(workspace: &Path, path: &Path) -> Option<String> {
    let (folder, inside) = split(path)?;
    let title = match inside {
        "" => "the repository".into(),
        "HEAD" => "which branch is checked out".into(),
        "index" => "what is staged".into(),
        "packed-refs" => "the packed branches and tags".into(),
        STASH => "the stashes".into(),
        _ if inside.starts_with("refs/") => ref_title(inside),
        _ => setting_title(inside)?,
    };
    Some(title + &place(workspace, folder))
}

/// Whether this file of git's is a hook or a setting, whose content is worth reading.
pub(crate) fn is_setting(change: &Changed, timeline: &Timeline) -> bool {
    let Some((folder, inside)) = split(change.path) else { return false };
    let phases = change.phases();
    let mut touches = timeline.names.get(folder).into_iter().flatten();
    let is_new = touches.any(|touch| touch.before.is_none() && touch.phase == phases.start);
    let is_default = is_new && !inside.starts_with("hooks/");
    !change.is_folder && !is_default && setting_title(inside).is_some()
}

impl GitDir<'_> {
    fn describe(&mut self) {
        let is_gone = |folder: &Path| matches!(self.timeline.last_state(folder), Some(None));
        let head = self.files.get("HEAD").map(|head| head.kind);
        if head == Some(ChangeKind::Deleted) && !self.path.ends_with(".git") {
            return self.tell(false, "removed a work tree or a submodule".into());
        }
        if head == Some(ChangeKind::Deleted) && is_gone(self.path) {
            return self.tell(true, "deleted the repository, with all its history".into());
        }
        if head == Some(ChangeKind::Created) {
            let what = if self.path.ends_with(".git") {
                "a repository"
            } else {
                "a work tree or a submodule"
            };
            self.tell(false, format!("made {what}"));
        }
        self.refs();
        self.head();
        self.stashes();
        self.settings();
        self.stores();
    }

    fn refs(&mut self) {
        let packed = self.texts("packed-refs").map(|text| packed_refs(&text.unwrap_or_default()));
        let loose =
            self.files.iter().filter(|(name, file)| name.starts_with("refs/") && !file.is_folder);
        let mut names: BTreeSet<String> = loose.map(|(name, _)| (*name).into()).collect();
        let repacked = packed.iter().flat_map(BTreeMap::keys);
        names.extend(repacked.filter(|name| packed[0].get(*name) != packed[1].get(*name)).cloned());
        let mut fetched = 0;
        for name in names.iter().filter(|name| *name != STASH && !name.ends_with(".lock")) {
            let [old, new] = self.texts(name);
            let old = old.or_else(|| packed[0].get(name).cloned());
            let new = new.or_else(|| packed[1].get(name).cloned());
            let [old, new] = [old, new].map(|value| value.as_deref().map(short));
            if name.starts_with("refs/remotes/") {
                fetched += usize::from(old != new);
            } else {
                self.one_ref(name, old, new);
            }
        }
        if fetched > 0 {
            self.tell(false, format!("updated {}", count(fetched, "remote-tracking ref")));
        }
    }

    fn one_ref(&mut self, name: &str, old: Option<String>, new: Option<String>) {
        let title = ref_title(name);
        let entries = self.added_to_log(name);
        match (old, new) {
            (Some(old), None) => self.tell(true, format!("deleted {title}, which was at {old}")),
            (old, Some(new)) if entries.is_empty() && old.as_ref() != Some(&new) => match old {
                Some(old) => self.tell(true, format!("moved {title} from {old} to {new}")),
                None => self.tell(false, format!("made {title} at {new}")),
            },
            _ => entries.into_iter().for_each(|entry| self.moved(&title, entry)),
        }
    }

    fn moved(&mut self, title: &str, Entry { old, new, message }: Entry) {
        let (action, subject) = message.split_once(": ").unwrap_or((&message, ""));
        if action.starts_with("commit") || action == "cherry-pick" || action == "revert" {
            let amends = if action.contains("amend") {
                format!(", in place of {old}")
            } else {
                String::new()
            };
            self.tell(false, format!("commit {new} on {title}{amends}: {subject}"));
        } else if old.bytes().all(|digit| digit == b'0') {
            self.tell(false, format!("made {title} at {new}"));
        } else if old != new {
            let only_adds = action.starts_with("merge")
                || action.starts_with("pull") && !action.contains("rebase");
            self.tell(!only_adds, format!("moved {title} from {old} to {new} ({message})"));
        }
    }

    fn head(&mut self) {
        let [old, new] = self.texts("HEAD");
        let branch = new.as_deref().and_then(|text| text.trim().strip_prefix("ref: "));
        if branch.is_none() {
            let entries = self.added_to_log("HEAD").into_iter();
            for entry in entries.filter(|entry| entry.message.starts_with("commit")) {
                self.moved("no branch", entry);
            }
        }
        if let Some(new) = new.as_deref().filter(|_| old.is_some() && old != new) {
            let target = branch.map_or_else(|| short(new), ref_title);
            self.tell(false, format!("switched to {target}"));
        }
    }

    fn stashes(&mut self) {
        let [old, new] =
            self.texts(&format!("logs/{STASH}")).map(|log| entries(&log.unwrap_or_default()));
        let lacks = |all: &[Entry], entry: &Entry| all.iter().all(|other| other.new != entry.new);
        for entry in old.iter().filter(|entry| lacks(&new, entry)) {
            self.tell(true, format!("dropped the stash {} ({})", entry.new, entry.message));
        }
        for entry in new.iter().filter(|entry| lacks(&old, entry)) {
            self.tell(true, format!("stashed changes as {} ({})", entry.new, entry.message));
        }
    }

    fn settings(&mut self) {
        let files = self.files.clone().into_iter();
        for (name, change) in files.filter(|(_, change)| is_setting(change, self.timeline)) {
            let [old, new] = self.texts(name);
            let modes = [change.before(), change.after()].map(|node| node.map(|node| node.mode));
            if old.is_some() && old == new && modes[0] == modes[1] {
                continue;
            }
            let title = setting_title(name).unwrap_or_default();
            if name.starts_with("hooks/") {
                self.tell(true, format!("{} {title}", change.kind.word()));
                continue;
            }
            let keys = changed_keys(&old.unwrap_or_default(), &new.unwrap_or_default());
            // Pushing or deleting a branch changes these.
            let is_routine = !keys.is_empty() && keys.iter().all(|key| key.starts_with("branch."));
            let keys = Vec::from_iter(keys).join(", ");
            let keys = if keys.is_empty() { keys } else { format!(": {keys}") };
            self.tell(!is_routine, format!("changed {title}{keys}"));
        }
    }

    /// Those whose content is not read.
    fn stores(&mut self) {
        let is_lost = |(name, change): &(&&str, &&Changed)| {
            name.starts_with("objects/") && !change.is_folder && change.kind == ChangeKind::Deleted
        };
        if let lost @ 1.. = self.files.iter().filter(is_lost).count() {
            self.tell(true, format!("removed or repacked {}", count(lost, "object file")));
        }
        if self.files.keys().any(|name| name.starts_with("reftable/")) {
            self.tell(true, "changed branches, tags or stashes".into());
        }
    }

    fn index(&mut self) {
        if self.files.get("index").is_some_and(|index| !index.is_refresh(self.timeline)) {
            self.tell(false, "changed what is staged".into());
        }
    }

    fn other_files(&mut self) {
        let mut others =
            self.files.iter().filter(|(name, file)| **name != "index" && !file.is_folder);
        let Some((first, _)) = others.next() else { return };
        let text = match others.count() {
            0 => format!("changed its file {first}"),
            more => format!("changed its file {first} and {more} more"),
        };
        self.tell(false, text);
    }

    fn tell(&mut self, is_notable: bool, text: String) {
        self.news.push(News { text: printable(text), is_notable });
    }

    /// The entries that the session added to the log of a ref, without those of others in between.
    fn added_to_log(&self, name: &str) -> Vec<Entry> {
        let Some(log) = self.files.get(&*format!("logs/{name}")) else { return Vec::new() };
        let mut added = Vec::new();
        for run in crate::timeline::runs(log.touches) {
            let Some(run) = Changed::by(self.timeline, log.path, run) else { continue };
            let [old, new] = self.sides(&run).map(Option::unwrap_or_default);
            added.extend(entries(new.strip_prefix(&old).unwrap_or_default()));
        }
        added
    }

    /// What a file held before and after. `None` where it was absent.
    fn texts(&self, name: &str) -> [Option<String>; 2] {
        if let Some(change) = self.files.get(name) {
            return self.sides(change);
        }
        // It stayed as it was, which is as the nearest touch knows it, or else as it is now.
        let path = self.path.join(name);
        let phase = self.files.values().map(|change| change.phases().start).min().unwrap_or(0);
        let touches = self.timeline.names.get(&path).map_or(&[][..], Vec::as_slice);
        let content = match (touches.iter().find(|touch| touch.phase >= phase), touches.last()) {
            (Some(next), _) => {
                next.before.as_ref().and_then(|node| self.timeline.original(node, next.phase))
            }
            (None, Some(last)) => {
                last.after.iter().flatten().find_map(|node| self.timeline.result(node, last.phase))
            }
            (None, None) => Content::live(&path).ok(),
        };
        let text = content.map(text);
        [text.clone(), text]
    }

    fn sides(&self, change: &Changed) -> [Option<String>; 2] {
        let phases = change.phases();
        let old = change.before().map(|node| self.timeline.original(node, phases.start));
        let new = change.after().map(|node| self.timeline.result(node, phases.end - 1));
        [old, new].map(|side| side.map(|content| content.map(text).unwrap_or_default()))
    }
}

/// The git directory that `path` lies in, and its name there. Work trees and submodules have their own.
fn split(path: &Path) -> Option<(&Path, &str)> {
    let root = path.ancestors().find(|folder| folder.ends_with(".git"))?;
    let parts: Vec<_> = path.strip_prefix(root).ok()?.iter().collect();
    let depth = match parts.first().and_then(|first| first.to_str()) {
        Some("worktrees") if parts.len() > 2 => 2,
        Some("modules") if parts.len() > 2 => {
            let known =
                parts.iter().skip(2).position(|part| FOLDERS.iter().any(|folder| part == folder));
            known.map_or(parts.len() - 1, |at| at + 2)
        }
        _ => 0,
    };
    let folder = path.ancestors().nth(parts.len() - depth)?;
    Some((folder, path.strip_prefix(folder).ok()?.to_str()?))
}

/// Says which repository is meant, unless it is the workspace's own.
fn place(workspace: &Path, git_dir: &Path) -> String {
    let shown = git_dir.parent().filter(|_| git_dir.ends_with(".git")).unwrap_or(git_dir);
    if shown == workspace { String::new() } else { format!(", in {}", name(workspace, shown)) }
}

fn ref_title(name: &str) -> String {
    let kinds = [("refs/heads/", "the branch"), ("refs/tags/", "the tag"), ("", "the ref")];
    let title = |(folder, kind)| Some(format!("{kind} {}", name.strip_prefix(folder)?));
    printable(kinds.into_iter().find_map(title).unwrap_or_default())
}

fn setting_title(name: &str) -> Option<String> {
    match name.split_once('/') {
        None if name == "config" || name == "config.worktree" => Some("git's settings".into()),
        Some(("hooks", hook)) if !hook.ends_with(".sample") => {
            Some(format!("the git hook {}", printable(hook)))
        }
        Some(("info", file)) if file != "refs" => Some(format!("git's {}", printable(name))),
        _ => None,
    }
}

/// The keys, as `section.name`, whose lines differ between two versions of git's config.
fn changed_keys(old: &str, new: &str) -> BTreeSet<String> {
    let settings = |text: &str| {
        let mut section = None;
        let mut all = BTreeSet::new();
        for line in text.lines().map(str::trim) {
            if let Some((heading, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            {
                // A subsection can be a URL with a password in it.
                let words = heading.split([' ', '"']).filter(|word| !word.is_empty());
                let words = words.map(|word| if word.contains([':', '@']) { "…" } else { word });
                section = Some(words.collect::<Vec<_>>().join("."));
            } else if let Some(section) = &section
                && line.starts_with(|first: char| first.is_ascii_alphabetic())
            {
                let key = line.split(['=', ' ', '\t']).next().unwrap_or(line);
                all.insert((format!("{section}.{key}"), line.to_owned()));
            }
        }
        all
    };
    settings(old).symmetric_difference(&settings(new)).map(|(key, _)| key.clone()).collect()
}

fn packed_refs(text: &str) -> BTreeMap<String, String> {
    let lines = text.lines().filter(|line| !line.starts_with(['#', '^']));
    lines
        .filter_map(|line| line.split_once(' '))
        .map(|(id, name)| (name.into(), id.into()))
        .collect()
}

fn entries(log: &str) -> Vec<Entry> {
    let entry = |line: &str| {
        let (front, message) = line.split_once('\t').unwrap_or((line, ""));
        let mut ids = front.split(' ').map(short);
        Some(Entry {
            old: ids.next()?,
            new: ids.next()?,
            message: message.chars().take(200).collect(),
        })
    };
    log.lines().filter_map(entry).collect()
}

/// An object's id as git abbreviates it.
fn short(id: &str) -> String {
    let id = id.trim();
    if id.is_empty() { "an unknown commit".into() } else { id.chars().take(7).collect() }
}

fn text(content: Content) -> String {
    const MAX_READ: u64 = 64 << 20;
    let bytes = content.size().and_then(|size| content.read(0, size.min(MAX_READ)));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}
