//! What a session did, for its closing lines and its report.

use std::collections::{BTreeMap, BTreeSet};

use paddock_services::Tokens;
use serde::{Deserialize, Serialize};

/// What a session did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Files that are new.
    pub created: usize,
    /// Files that differ.
    pub modified: usize,
    /// Files that are gone.
    pub deleted: usize,
    /// The dependency and build folders that it changed. Their files are not counted above.
    pub folders: Vec<String>,
    /// What it took from a repository, and the hooks and settings of git's that it changed.
    pub git: Vec<String>,
    /// Keys of the agent's settings that it changed for this workspace's sessions only.
    pub kept_for_sessions: BTreeSet<String>,
    /// The tools' own folders that it changed for this workspace's sessions only.
    pub private_folders: Vec<String>,
    /// The workspaces whose private caches were removed to make room.
    pub freed: Vec<String>,
    /// The earlier journals that were removed to make room.
    pub evicted: Vec<String>,
    /// The journals that had to do without old dependencies and build output, to make room.
    pub thinned: Vec<String>,
    /// The hosts that it reached.
    pub hosts: BTreeSet<String>,
    /// The name of the fork that it ran in.
    pub fork: Option<String>,
    /// The ports that its servers asked for there, each with the one that it got.
    pub ports: BTreeMap<u16, u16>,
    /// What its model calls have used.
    pub tokens: Tokens,
    /// Whether it was ended because its time was up.
    pub timed_out: bool,
    /// Whether the user ended it.
    pub ended_by_user: bool,
    /// How many calls were refused, start-up noise aside.
    pub blocked_calls: u64,
    /// The first of them, without repeats.
    pub blocked: Vec<Blocked>,
    /// How many calls went ahead only because the session observes.
    pub observed_calls: u64,
    /// Variables that it did not get.
    pub withheld: Vec<String>,
    /// Variables that held a placeholder.
    pub placeholders: Vec<String>,
}

/// One refusal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocked {
    /// What was tried.
    pub action: String,
    /// The id of the rule that refused.
    #[serde(default)]
    pub rule: String,
    /// Why it was refused.
    pub reason: String,
    /// The flag or setting that would allow it.
    pub remedy: Option<String>,
}
