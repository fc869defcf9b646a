//! What is known of the workspace's files: git's view of them, and what the session has done to them.

pub mod created;
pub mod git;
pub mod hard_links;
pub mod removed;

use std::path::Path;

use paddock_policy::places::SessionPaths;

use self::created::CreatedFiles;
use self::git::Git;
use self::hard_links::HardLinks;
use self::removed::RemovedCode;

pub struct Workspace {
    pub git: Git,
    pub created: CreatedFiles,
    pub hard_links: HardLinks,
    pub removed: RemovedCode,
}

impl Workspace {
    pub fn new(site: &SessionPaths, state_dir: &Path) -> Self {
        Self {
            git: Git::open(site, state_dir),
            created: CreatedFiles::default(),
            hard_links: HardLinks::default(),
            removed: RemovedCode::default(),
        }
    }
}
