//! A fleet's policy and collector, as this machine's settings name them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use paddock_fleet::{Config, Exported, Pulled, Status};
use paddock_policy::settings::{Layer, Stack};
use paddock_store::vault::{ExposeSecret, Vault};

use crate::dirs::Dirs;
use crate::setup::{Request, Setup};
use crate::supervisor;

/// Fetches the bundle. If it is new, every running session takes it up.
pub fn pull(dirs: &Dirs) -> Result<Pulled> {
    let (config, roots) = local(dirs)?;
    let pulled =
        paddock_fleet::pull(&dirs.state, &config, &roots, paddock_store::now(), &check_rules)?;
    if matches!(pulled, Pulled::Updated(_)) {
        supervisor::reload_all(dirs)?;
    }
    Ok(pulled)
}

/// What is in force, and how the last pull went.
pub fn status(dirs: &Dirs) -> Result<Status> {
    Ok(paddock_fleet::status(&dirs.state, &local(dirs)?.0, paddock_store::now())?)
}

/// Sends the records that the collector does not have yet, if there is a collector.
pub fn export(dirs: &Dirs) -> Result<Option<Exported>> {
    let (config, roots) = local(dirs)?;
    if config.otlp_endpoint.is_none() {
        // Or retention would keep everything for a collector that is gone.
        paddock_fleet::stop_export(&dirs.state)?;
        return Ok(None);
    }
    let read = |name: &String| {
        Vault::open(&dirs.state).get(name)?.with_context(|| {
            format!("the vault has no `{name}`; add it with `paddock vault set {name}`")
        })
    };
    let header = config.otlp_header_secret.as_ref().map(read).transpose()?;
    let header = header.as_ref().map(ExposeSecret::expose_secret);
    Ok(Some(paddock_fleet::export(&dirs.state, &config, header, &roots)?))
}

/// Whether this version of Paddock can enforce a bundle's rules.
pub fn check_rules(rules: &str) -> Result<(), String> {
    let mut stack = Stack::default();
    stack.impose(&Layer::parse("[rules]", rules)?)?;
    stack.settings().map(drop)
}

fn local(dirs: &Dirs) -> Result<(Config, Vec<PathBuf>)> {
    let setup = Setup::load(
        dirs.clone(),
        Request { without_workspace: true, without_bundle: true, ..Request::default() },
    )?;
    Ok((setup.engine.settings().fleet.clone(), crate::setup::extra_roots(&setup.engine)))
}
