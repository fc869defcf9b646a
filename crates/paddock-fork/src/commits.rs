//! How a fork's commits get into the original's repository.
//!
//! They join the branch that is checked out, if both sides have only added to the commit that the
//! fork began at. Else they get a branch of their own, and the files arrive as uncommitted changes.
//! Until the apply is carried out, their objects lie in a folder aside.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::apply::{Recorder, Touch};
use crate::changes::leaves_in;
use crate::folder::Folder;
use crate::fork::Fork;
use crate::git::{Git, Refs};

const MAX_LISTED: usize = 20;
/// While one of these exists, the user is in the middle of something.
const UNFINISHED: [&str; 5] =
    ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];

pub struct Commits {
    git: Git,
    /// The same, which also sees the new objects.
    trial: Git,
    new_objects: PathBuf,
    own_dir: PathBuf,
    pub common_dir: PathBuf,
    name: String,
    /// The original's, as they will be.
    ours: Refs,
    updates: BTreeMap<String, Update>,
    /// The commit that the fork is at, if it has moved.
    pub head: Option<String>,
    /// For the preview.
    pub lines: Vec<String>,
}

struct Update {
    old: Option<String>,
    new: String,
}

impl Commits {
    /// `None` if the fork has moved no ref. `new_objects` is a folder that does not exist yet.
    pub fn plan(fork: &Fork, new_objects: PathBuf) -> Result<Option<Self>> {
        let Some(start) = &fork.about.refs else { return Ok(None) };
        // Git would look for a repository elsewhere.
        let git_dir = Folder::at(&fork.path())?.entry(".git".as_ref())?;
        if !git_dir.is_some_and(|entry| entry.kind().is_dir()) {
            return Ok(None);
        }
        let git = Git::of(&fork.workspace);
        let theirs = git.refs_of(&fork.path()).context("cannot read the fork's commits")?;
        let mut moved = theirs.ids.clone();
        moved.retain(|name, id| start.ids.get(name) != Some(id));
        if moved.is_empty() {
            return Ok(None);
        }
        let mut commits = Self::fetch(fork, git, new_objects, &moved)?;
        let is_same_branch = theirs.branch == commits.ours.branch;
        if let Some(head) = moved.remove("HEAD") {
            let has_switched = !is_same_branch
                && theirs.branch != start.branch
                && commits.holds_older(&head, start)?;
            let aside = theirs.branch.clone().filter(|_| has_switched);
            let aside = aside.unwrap_or(format!("refs/heads/fork/{}", fork.name));
            let joined = match has_switched {
                true => Err("the fork has switched to another branch"),
                false => commits.joined(&head, start.ids.get("HEAD"), &fork.applied_heads()),
            };
            commits.plan_head(&head, joined, &aside)?;
            moved.retain(|name, _| !is_same_branch || Some(name) != theirs.branch.as_ref());
        }
        for (name, id) in moved {
            commits.plan_ref(&name, &id)?;
        }
        Ok((!commits.updates.is_empty()).then_some(commits))
    }

    fn fetch(
        fork: &Fork,
        git: Git,
        new_objects: PathBuf,
        moved: &BTreeMap<String, String>,
    ) -> Result<Self> {
        let folder = |option: &str| -> Result<PathBuf> {
            let printed = git.run(&["rev-parse".as_ref(), option.as_ref()], b"")?;
            Ok(fork.workspace.join(OsStr::from_bytes(printed.trim_ascii_end())).canonicalize()?)
        };
        let (own_dir, common_dir) = (folder("--git-dir")?, folder("--git-common-dir")?);
        fs::create_dir_all(new_objects.join("pack"))?;
        let trial = git.writing_to(&new_objects, &common_dir.join("objects"));
        let options =
            "fetch -q --no-tags --no-write-fetch-head --no-auto-gc --no-recurse-submodules";
        let path = fork.path();
        let mut arguments: Vec<_> = options.split(' ').map(OsStr::new).collect();
        arguments.push(path.as_os_str());
        arguments.extend(moved.values().map(OsStr::new));
        trial.run(&arguments, b"").context("cannot read the fork's commits")?;
        let mut ours = git.refs_of(&fork.workspace)?;
        ours.branch = git.ask(&["symbolic-ref", "-q", "HEAD"]);
        let name = fork.name.clone();
        Ok(Self {
            git,
            trial,
            new_objects,
            own_dir,
            common_dir,
            name,
            ours,
            updates: BTreeMap::new(),
            head: moved.get("HEAD").cloned(),
            lines: Vec::new(),
        })
    }

    /// Whether `theirs` has commits of other branches than the one that the fork began on.
    fn holds_older(&self, theirs: &str, start: &Refs) -> Result<bool> {
        let count = |known: Vec<&String>| {
            let input: String = known.iter().map(|id| format!("^{id}\n")).collect();
            let arguments = ["rev-list", "--count", "--ignore-missing", theirs, "--stdin"];
            self.trial.run(&arguments.map(OsStr::new), input.as_bytes())
        };
        Ok(count(start.ids.get("HEAD").into_iter().collect())?
            != count(start.ids.values().collect())?)
    }

    /// If the commits cannot be `joined`, they go to the branch `aside`.
    fn plan_head(&mut self, theirs: &str, joined: Result<String, &str>, aside: &str) -> Result<()> {
        let ours = self.ours.ids.get("HEAD").cloned();
        if ours.as_ref().is_some_and(|ours| self.trial.contains(ours, theirs)) {
            return Ok(());
        }
        let branch = short(self.ours.branch.as_deref().unwrap_or("HEAD")).to_owned();
        match joined {
            Ok(new) => {
                let how = if new == theirs { "moves on by" } else { "is merged with" };
                self.describe(&format!("{branch} {how}"), theirs, ours.as_deref())?;
                self.update("HEAD", new);
            }
            Err(why) => {
                let line = format!("{branch} stays, since {why}; the files arrive uncommitted");
                let planned = self.lines.len();
                self.plan_ref(aside, theirs)?;
                if self.lines.len() > planned {
                    self.lines.insert(planned, line);
                }
            }
        }
        Ok(())
    }

    /// The commit that holds both sides, or why there is none.
    fn joined(
        &self,
        theirs: &str,
        start: Option<&String>,
        applied: &[String],
    ) -> Result<String, &'static str> {
        let git = &self.trial;
        let ours = self.ours.ids.get("HEAD").map(String::as_str);
        if UNFINISHED.iter().any(|name| self.own_dir.join(name).exists()) {
            return Err("a merge or rebase is under way");
        }
        if start.is_some_and(|start| !git.contains(theirs, start)) {
            return Err("the fork has left or rewritten the commit that it began at");
        }
        if start.is_some_and(|start| !ours.is_some_and(|ours| git.contains(ours, start))) {
            return Err("it does not hold the commit that the fork began at");
        }
        let is_rewritten = |head: &String| {
            ours.is_some_and(|ours| git.contains(ours, head)) && !git.contains(theirs, head)
        };
        if applied.iter().any(is_rewritten) {
            return Err("the fork has rewritten commits that you have from it");
        }
        let Some(ours) = ours else { return Ok(theirs.into()) };
        let brought = git.changed_paths(&[&format!("{ours}...{theirs}")]);
        let brought = brought.ok_or("the two have no commit in common")?;
        if git.partly_staged().is_none_or(|staged| !staged.is_disjoint(&brought)) {
            return Err("you have staged a part of a file that the commits change");
        }
        if git.contains(theirs, ours) {
            return Ok(theirs.into());
        }
        let tree = git.ask(&["merge-tree", "--write-tree", ours, theirs]);
        let tree = tree.ok_or("git cannot merge the commits by itself")?;
        // Git follows a rename, and the merge of the files does not.
        if git.changed_paths(&[ours, &tree]).is_none_or(|changed| !changed.is_subset(&brought)) {
            return Err("you have moved a file that the commits change");
        }
        let message = format!("Merge fork {}", self.name);
        let commit = git.ask(&["commit-tree", &tree, "-p", ours, "-p", theirs, "-m", &message]);
        commit.ok_or("git has no name and address for a merge commit")
    }

    /// A ref keeps its name if that is free, or if it only moves on and is not checked out.
    fn plan_ref(&mut self, name: &str, id: &str) -> Result<()> {
        let aside = format!("refs/heads/fork/{}-{}", self.name, short(name).replace('/', "-"));
        let aside =
            if name.starts_with("refs/tags/") { aside.replacen("heads", "tags", 1) } else { aside };
        let numbered = (2..).map(|number| format!("{aside}-{number}"));
        let own = Some(name.to_owned()).filter(|name| name != "refs/stash");
        for candidate in own.into_iter().chain([aside.clone()]).chain(numbered).take(100) {
            let is_branch = candidate.starts_with("refs/heads/");
            let known = self.ours.ids.get(&candidate).cloned();
            let how = match &known {
                Some(known) if known == id || is_branch && self.trial.contains(known, id) => {
                    return Ok(());
                }
                Some(known)
                    if is_branch
                        && self.trial.contains(id, known)
                        && !self.is_checked_out(&candidate) =>
                {
                    "moves on by"
                }
                None if !self.ours.ids.keys().any(|other| overlap(other, &candidate)) => {
                    "is new, with"
                }
                _ => continue,
            };
            let kind = if is_branch { "branch" } else { "tag" };
            let since = known.or(self.ours.ids.get("HEAD").cloned());
            self.describe(&format!("{kind} {} {how}", short(&candidate)), id, since.as_deref())?;
            self.update(&candidate, id.into());
            return Ok(());
        }
        anyhow::bail!("there is no free name for the fork's {}", short(name))
    }

    fn is_checked_out(&self, branch: &str) -> bool {
        self.git
            .ask(&["for-each-ref", "--format=%(worktreepath)", branch])
            .is_none_or(|path| !path.is_empty())
    }

    fn describe(&mut self, what: &str, id: &str, since: Option<&str>) -> Result<()> {
        let range = since.map_or(id.into(), |since| format!("{since}..{id}"));
        let log =
            self.trial.text(&["log", "--no-show-signature", "--format=%h %s", &range, "--"])?;
        let further = paddock_base::text::count(log.lines().count(), "further commit");
        self.lines.push(format!("{what} {further}"));
        self.lines.extend(log.lines().take(MAX_LISTED).map(|line| format!("  {line}")));
        Ok(())
    }

    fn update(&mut self, name: &str, new: String) {
        let old = self.ours.ids.insert(name.into(), new.clone());
        self.updates.insert(name.into(), Update { old, new });
    }

    /// Fails if the original's refs have moved since the plan was made, or git is at work there.
    pub fn check(&self) -> Result<()> {
        let is_as_planned = |(name, update): (&String, &Update)| {
            self.git.ask(&["rev-parse", "-q", "--verify", name]) == update.old
        };
        let is_same_branch = self.git.ask(&["symbolic-ref", "-q", "HEAD"]) == self.ours.branch;
        anyhow::ensure!(
            is_same_branch && self.updates.iter().all(is_as_planned),
            "the repository changed after the preview"
        );
        let lock = self.own_dir.join("index.lock");
        anyhow::ensure!(!lock.exists(), "git is at work here, or has left {}", lock.display());
        Ok(())
    }

    /// The index moves first, so that an apply which is cut short still finds its commits to bring.
    pub fn carry_out(&self, recorder: &dyn Recorder) -> Result<()> {
        self.move_objects()?;
        if let Some(head) = self.updates.get("HEAD") {
            recorder.before(Touch::Replace(&self.own_dir.join("index")))?;
            self.update_index(head)?;
        }
        let tables = self.announce_refs(recorder)?;
        let mut input = Vec::new();
        for (name, Update { old, new }) in &self.updates {
            let old = old.clone().unwrap_or_else(|| "0".repeat(new.len()));
            input.extend(format!("update {name}\0{new}\0{old}\0").bytes());
        }
        let message = format!("paddock fork apply {}", self.name);
        self.git.run(&["update-ref", "-m", &message, "-z", "--stdin"].map(OsStr::new), &input)?;
        let mut new_tables = self.tables().into_iter().filter(|table| !tables.contains(table));
        new_tables.try_for_each(|table| recorder.before(Touch::Create(&table)))
    }

    /// Objects are only ever added, and an undo need not take them away.
    fn move_objects(&self) -> Result<()> {
        let mut paths = leaves_in(&Folder::at(&self.new_objects)?, Path::new(""))?;
        paths.retain(|path| {
            !path.starts_with("info") && path.extension().is_none_or(|end| end != "keep")
        });
        // Git takes a pack for complete once it has an index.
        paths.sort_by_key(|path| path.extension().is_some_and(|end| end == "idx"));
        let objects = Folder::at(&self.common_dir.join("objects"))?;
        for path in paths.iter().filter(|path| !objects.path.join(path).exists()) {
            fs::create_dir_all(objects.path.join(path.parent().unwrap_or(path)))?;
            crate::apply::write(
                &objects,
                path,
                &mut fs::File::open(self.new_objects.join(path))?,
                0o444,
            )?;
        }
        Ok(())
    }

    /// Only the entries that the new commits change, so that what else is staged stays so.
    fn update_index(&self, Update { old, new }: &Update) -> Result<()> {
        let empty = || self.git.text(&["hash-object", "-t", "tree", "/dev/null"]);
        let old = old.clone().map_or_else(empty, Ok)?;
        let arguments =
            ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", &old, new];
        let listed = self.git.run(&arguments.map(OsStr::new), b"")?;
        let fields: Vec<_> = listed.split(|&byte| byte == 0).collect();
        let mut input = Vec::new();
        for [change, path] in fields.as_chunks().0 {
            let words: Vec<_> = change.split(|&byte| byte == b' ').collect();
            if let [_, mode, _, id, _] = words[..] {
                input.extend([mode, b" ", id, b"\t", path, b"\0"].concat());
            }
        }
        self.git.run(&["update-index", "-z", "--index-info"].map(OsStr::new), &input).map(drop)
    }

    /// Gives the files of the reftable format that there are, if the repository has that.
    fn announce_refs(&self, recorder: &dyn Recorder) -> Result<Vec<PathBuf>> {
        let tables = self.tables();
        tables.iter().try_for_each(|table| recorder.before(Touch::Replace(table)))?;
        let branch = self.ours.branch.iter().filter(|_| self.updates.contains_key("HEAD"));
        for name in self.updates.keys().chain(branch).filter(|_| tables.is_empty()) {
            let git_dir = if name == "HEAD" { &self.own_dir } else { &self.common_dir };
            for path in [git_dir.join(name), git_dir.join("logs").join(name)] {
                let mut missing: Vec<_> =
                    path.ancestors().take_while(|above| !above.exists()).collect();
                if missing.is_empty() {
                    recorder.before(Touch::Edit(&path))?;
                }
                while let Some(path) = missing.pop() {
                    recorder.before(Touch::Create(path))?;
                }
            }
        }
        Ok(tables)
    }

    fn tables(&self) -> Vec<PathBuf> {
        let folders = [&self.common_dir, &self.own_dir].map(|git_dir| git_dir.join("reftable"));
        folders.iter().flat_map(|folder| crate::fork::visible_in(folder)).collect()
    }
}

fn short(name: &str) -> &str {
    ["refs/heads/", "refs/tags/", "refs/"]
        .iter()
        .find_map(|start| name.strip_prefix(start))
        .unwrap_or(name)
}

/// Whether one ref would be a folder above the other.
fn overlap(one: &str, other: &str) -> bool {
    Path::new(one).starts_with(other) || Path::new(other).starts_with(one)
}
