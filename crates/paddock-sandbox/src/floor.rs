//! The floor: a Landlock domain that runs programs beneath some folders, and does nothing else.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use landlock::{
    ABI, Access, AccessFs, AccessNet, PathBeneath, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

/// The first Landlock version that confines signals.
pub const SCOPED_SIGNALS: u32 = 6;
/// The first that confines every kind of destination that a send can name.
pub const SCOPED_SOCKETS: u32 = 10;

/// Builds the ruleset, handling every right that Landlock version `abi` has.
pub fn build(abi: u32, folders: &[PathBuf]) -> Result<RulesetCreated, RulesetError> {
    let abi = ABI::from(abi as i32);
    let mut ruleset = Ruleset::default().handle_access(AccessFs::from_all(abi))?;
    if !AccessNet::from_all(abi).is_empty() {
        ruleset = ruleset.handle_access(AccessNet::from_all(abi))?;
    }
    if !Scope::from_all(abi).is_empty() {
        ruleset = ruleset.scope(Scope::from_all(abi))?;
    }
    // The broker opens every file, so the floor's own right to read serves only `execve`.
    let run = AccessFs::Execute | AccessFs::ReadFile;
    let rules = folders.iter().map(|path| (path.as_path(), run));
    let rules = rules.chain([(Path::new("/"), AccessFs::ReadDir.into())]);
    let mut ruleset = ruleset.create()?;
    for (path, access) in rules {
        if let Some(fd) = pin(path) {
            ruleset = ruleset.add_rule(PathBeneath::new(fd, access))?;
        }
    }
    Ok(ruleset)
}

fn pin(path: &Path) -> Option<OwnedFd> {
    rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()
}
