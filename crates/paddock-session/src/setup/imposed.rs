//! The rules that lie over the user's own: a fleet's bundle, and over that the machine's settings.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Error, Result, ensure};
use paddock_fleet::{Config, InForce};
use paddock_policy::Settings;
use paddock_policy::settings::{Layer, Stack};

use super::read_layer;
use crate::dirs::Dirs;

const MACHINE_FILE: &str = "/etc/paddock/config.toml";

pub struct Imposed {
    pub settings: Settings,
    pub bundle: Option<InForce>,
    /// Whether there are any such rules.
    pub is_binding: bool,
}

pub fn lay_over(
    mut stack: Stack,
    dirs: &Dirs,
    without_bundle: bool,
    notices: &mut Vec<String>,
) -> Result<Imposed> {
    let invalid = |error| Error::msg(format!("invalid settings: {error}"));
    let mut machine = machines_settings()?;
    machine.take_if(|layer| !stack.pin_fleet(layer));
    let mut settings = stack.settings().map_err(invalid)?;
    let bundle = if without_bundle { None } else { in_force(dirs, &settings.fleet)? };
    let fleets = bundle.as_ref().map(|bundle| Layer::built_in(&bundle.rules)).transpose();

    let layers = [(fleets.map_err(invalid)?, "your fleet's policy"), (machine, MACHINE_FILE)];
    let mut is_binding = false;
    for (layer, name) in layers.into_iter().filter_map(|(layer, name)| Some((layer?, name))) {
        let overruled = stack.impose(&layer).map_err(invalid)?;
        settings = stack.settings().map_err(invalid)?;
        is_binding = true;
        if !overruled.is_empty() {
            notices.push(format!("{name} overrules {}", overruled.join(", ")));
        }
    }
    if let Some(bundle) = &bundle {
        let is_revoked = |name: &String| bundle.revoked.services.contains(name);
        for (_, service) in settings.services.iter_mut().filter(|(name, _)| is_revoked(name)) {
            service.allow.clear();
            service.ask.clear();
        }
        let expired =
            "your fleet's policy has expired, and is still enforced; run `paddock policy pull`";
        notices.extend(bundle.stale.then(|| expired.into()));
    }
    Ok(Imposed { settings, bundle, is_binding })
}

fn machines_settings() -> Result<Option<Layer>> {
    let file = Path::new(MACHINE_FILE);
    let Some(layer) = read_layer(file)? else { return Ok(None) };
    for path in file.ancestors().take(2) {
        let about = path.metadata()?;
        ensure!(
            about.uid() == root_as_seen_here()? && about.mode() & 0o022 == 0,
            "{} must belong to root, and be writable by nobody else",
            path.display()
        );
    }
    Ok(Some(layer))
}

/// A session reads its settings again from within a user namespace, where root has another id.
fn root_as_seen_here() -> Result<u32> {
    Ok(Path::new("/etc").metadata()?.uid())
}

/// The stored bundle, if one applies. An error starts with its stable name, for scripts.
fn in_force(dirs: &Dirs, config: &Config) -> Result<Option<InForce>> {
    paddock_fleet::load(&dirs.state, config, paddock_store::now()).map_err(|error| {
        let code = error.code();
        Error::new(error).context(code)
    })
}
