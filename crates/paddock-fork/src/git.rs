//! Running git in the original. Its hooks stay off, since an apply may just have brought new ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use paddock_base::text::from_bytes;
use serde::{Deserialize, Serialize};

/// With these, git would work on another repository than that of the folder.
const REDIRECTING: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_NAMESPACE",
];
/// The refs that can hold work of the user's.
const WORK: [&str; 4] = ["HEAD", "refs/heads/", "refs/tags/", "refs/stash"];

/// Where a repository's refs point.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Refs {
    /// By full name. `HEAD` is absent before the first commit.
    pub ids: BTreeMap<String, String>,
    /// The branch that is checked out.
    pub branch: Option<String>,
}

#[derive(Clone)]
pub struct Git {
    work_tree: PathBuf,
    variables: Vec<(&'static str, OsString)>,
}

impl Git {
    pub fn of(work_tree: &Path) -> Self {
        // A session may have put a `git` into a folder of the project's.
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path)
            .filter(|folder| folder.is_absolute() && !folder.starts_with(work_tree));
        let path = std::env::join_paths(folders).unwrap_or_default();
        let variables = vec![("PATH", path), ("GIT_NO_LAZY_FETCH", "1".into())];
        Self { work_tree: work_tree.into(), variables }
    }

    /// The same, where new objects go to the folder `new`, and not among the repository's `objects`.
    pub fn writing_to(&self, new: &Path, objects: &Path) -> Self {
        let escaped = from_bytes(objects.as_os_str().as_encoded_bytes()).replace('\\', r"\\");
        let quoted = format!("\"{}\"", escaped.replace('"', "\\\""));
        let mut git = self.clone();
        git.variables.push(("GIT_OBJECT_DIRECTORY", new.into()));
        git.variables.push(("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted.into()));
        git
    }

    /// The refs of the repository at `path`, read as a fetch would.
    pub fn refs_of(&self, path: &Path) -> Result<Refs> {
        let listed =
            self.run(&["ls-remote".as_ref(), "--symref".as_ref(), path.as_os_str()], b"")?;
        let mut refs = Refs::default();
        for (value, name) in from_bytes(&listed).lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: ") {
                Some(branch) if name == "HEAD" => refs.branch = Some(branch.into()),
                None if WORK.iter().any(|start| name.starts_with(start))
                    && !name.ends_with("^{}") =>
                {
                    refs.ids.insert(name.into(), value.into());
                }
                _ => {}
            }
        }
        Ok(refs)
    }

    pub fn unset(&self, file: &Path, key: &str) -> Result<()> {
        const WAS_NOT_SET: i32 = 5;
        let arguments = [
            "config".as_ref(),
            "--file".as_ref(),
            file.as_os_str(),
            "--unset-all".as_ref(),
            key.as_ref(),
        ];
        let ended = Self { work_tree: "/".into(), ..self.clone() }.output(&arguments, b"")?;
        ensure!(
            matches!(ended.status.code(), Some(0 | WAS_NOT_SET)),
            "git cannot change {}",
            file.display()
        );
        Ok(())
    }

    /// Whether the commit `later` is `earlier`, or descends from it.
    pub fn contains(&self, later: &str, earlier: &str) -> bool {
        self.ask(&["merge-base", "--is-ancestor", earlier, later]).is_some()
    }

    /// The paths that differ between what `versions` name.
    pub fn changed_paths(&self, versions: &[&str]) -> Option<BTreeSet<String>> {
        let options = ["diff", "--name-only", "-z", "--no-renames", "--no-ext-diff"];
        let listed = self.ask(&[&options, versions, &["--"]].concat())?;
        Some(listed.split_terminator('\0').map(Into::into).collect())
    }

    /// The files whose staged content is neither committed nor in the work tree.
    pub fn partly_staged(&self) -> Option<BTreeSet<String>> {
        let status = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uno"];
        let listed = self.ask(&status)?;
        let entries = listed.split_terminator('\0').filter_map(|entry| entry.split_at_checked(3));
        let both = entries.filter(|(states, _)| states.trim().len() == 2);
        Some(both.map(|(_, path)| path.into()).collect())
    }

    /// What a command prints, if it succeeds.
    pub fn ask(&self, arguments: &[&str]) -> Option<String> {
        self.text(arguments).ok()
    }

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        let arguments: Vec<_> = arguments.iter().map(OsStr::new).collect();
        Ok(from_bytes(&self.run(&arguments, b"")?).trim_end().into())
    }

    pub fn run(&self, arguments: &[&OsStr], input: &[u8]) -> Result<Vec<u8>> {
        let Output { status, stdout, stderr } = self.output(arguments, input)?;
        let cause = from_bytes(&stderr).lines().take(3).collect::<Vec<_>>().join(" ");
        ensure!(status.success(), "`git {}` failed: {cause}", arguments[0].display());
        Ok(stdout)
    }

    fn output(&self, arguments: &[&OsStr], input: &[u8]) -> Result<Output> {
        let mut command = Command::new("git");
        for name in REDIRECTING {
            command.env_remove(name);
        }
        for setting in
            ["core.hooksPath=/dev/null", "core.fsmonitor=false", "fetch.fsckObjects=true"]
        {
            command.args(["-c", setting]);
        }
        command.args(arguments).current_dir(&self.work_tree).envs(self.variables.clone());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot run git")?;
        // Those that take input print nothing before its end. Their status tells of a failure.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input));
        Ok(child.wait_with_output()?)
    }
}
