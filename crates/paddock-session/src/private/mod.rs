//! The folders that are private to a workspace's sessions, so that nothing is planted in the real ones.

mod plan;
mod stand_ins;
mod tools;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result};
use paddock_base::make_private;
use paddock_policy::Settings;
use paddock_policy::places::{Private, SessionPaths};
use paddock_sandbox::overlays::{self, Layers, Overlays};
use paddock_store::marks::PathSet;
use paddock_store::private::{self as store, Area, InUse};
use parking_lot::Mutex;

use self::plan::Plan;
pub use self::plan::follow_tools_settings;
use crate::dirs::Dirs;
use crate::links::Links;

/// One session's hold on them.
pub struct Folders {
    pub area: Area,
    /// What the rules need to know.
    pub places: Private,
    /// What leads tools there.
    pub variables: Vec<(String, OsString)>,
    pub overlays: Option<Overlays>,
    /// Why they start empty, if they had to be freed.
    pub freed_because: Option<&'static str>,
    _in_use: InUse,
    changes: AtomicU64,
    late: Mutex<tools::Late>,
}

impl Folders {
    /// Makes them ready. The real folders are still in sight until [`Folders::cover`].
    pub fn prepare(dirs: &Dirs, site: &SessionPaths, settings: &Settings) -> Result<Self> {
        let workspace = site.workspace.as_deref().unwrap_or(Path::new(""));
        make_private(&dirs.state)
            .with_context(|| format!("cannot create {}", dirs.state.display()))?;
        let area = Area::of(&Links::default().resolve(&dirs.state).0, workspace);
        let layers = Layers::new(area.layers(), site.home.clone());
        let is_too_large =
            area.about().is_ok_and(|about| about.bytes > settings.private.max_size.0);
        let why = match (is_too_large, layers.were_cut_off()) {
            (true, _) => Some("they had outgrown private.max_size"),
            (_, true) => Some("the machine went down while they were in use"),
            _ => None,
        };
        let was_freed = why.is_some() && area.free(false)?;
        let tools = PathSet::tools_folders(&area).read()?.unwrap_or_default();
        if !tools.is_empty() && !area.is_in_use()? {
            tools.iter().for_each(|folder| tools::drop_outdated(&layers.upper(folder), folder));
        }
        let in_use = area.take(workspace)?;

        let plan = Plan::new(site, settings, tools);
        let wanted = if settings.private.overlay { plan.make_folders() } else { Vec::new() };
        // The variables give the same guarantee, and `doctor` says why there are no overlays.
        let overlays =
            (!wanted.is_empty()).then(|| Overlays::prepare(layers, &wanted).ok()).flatten();
        let overlaid = overlays.as_ref().map(Overlays::folders).unwrap_or_default();
        let mut variables = stand_ins::prepare(&plan, &overlaid, &area.stand_ins(), site)
            .with_context(|| format!("cannot prepare {}", area.stand_ins().display()))?;
        if plan.agents.iter().any(|folder| !is_within(folder, &overlaid)) {
            let unset = settings.agent.without_overlay.iter();
            let unset = unset.filter(|(name, _)| !site.variables.contains_key(*name));
            variables.extend(unset.map(|(name, value)| (name.clone(), value.into())));
        }

        // Tools keep compiled code in the temp folder too, under names that anyone can foresee.
        let temp = Links::default().resolve(&site.expand("$TMPDIR").0).0;
        let is_projects =
            site.workspace.as_ref().is_some_and(|workspace| temp.starts_with(workspace));
        let temp = (!is_projects).then(|| area.temp_in(&temp).ok()).flatten();
        variables.extend(temp.iter().map(|temp| ("TMPDIR".into(), temp.into())));

        let mut exceptions = plan.exceptions(&overlaid);
        exceptions.extend(temp.clone().filter(|temp| is_within(temp, &overlaid)));
        let tools = plan.tools.iter().filter(|folder| overlaid.contains(folder)).cloned().collect();
        Ok(Self {
            late: Mutex::default(),
            places: Private {
                exceptions,
                overlaid,
                tools,
                stand_ins: Some(area.stand_ins()),
                temp,
            },
            area,
            variables,
            overlays,
            _in_use: in_use,
            freed_because: why.filter(|_| was_freed),
            changes: AtomicU64::new(0),
        })
    }

    /// From here on this process sees the overlays in place of the real folders.
    pub fn cover(&self) -> Result<()> {
        let covered =
            self.overlays.as_ref().map(|overlays| overlays.cover(&self.places.exceptions));
        covered.unwrap_or(Ok(())).context(
            "cannot lay this workspace's private folders over your caches; try `paddock clean`",
        )
    }

    /// A path to the real `folder` by which files from outside the overlays can be linked into it.
    pub fn uncovered(&self, folder: &Path) -> Option<PathBuf> {
        self.overlays.as_ref()?.uncovered(&folder.canonicalize().ok()?)
    }

    pub fn is_only_in_layer(&self, path: &Path) -> bool {
        self.overlays.as_ref().is_some_and(|overlays| !overlays.exists_outside(path))
    }

    pub fn is_in_layer(&self, path: &Path) -> bool {
        self.overlays.as_ref().is_some_and(|overlays| overlays.is_in_layer(path))
    }

    /// The session changes `path`, under rules by which these `places` are private.
    pub fn note(&self, path: &Path, places: &Private) {
        if let Some(folder) = places.tools.iter().find(|folder| path.starts_with(folder)) {
            self.late.lock().changed.insert(folder.clone());
        }
        let mut folders = places.overlaid.iter().chain(&places.stand_ins);
        let starts = |folder: &PathBuf| {
            path.as_os_str().as_encoded_bytes().starts_with(folder.as_os_str().as_encoded_bytes())
        };
        if folders.any(starts) {
            self.changes.fetch_add(1, Relaxed);
        }
    }

    /// Lets go of the layers, and gives the other workspaces whose folders had to make room.
    pub fn leave(&self, state_dir: &Path, max_size: u64) -> Result<Vec<String>> {
        if let Some(overlays) = &self.overlays {
            overlays.leave().context("cannot let go of the private folders")?;
        }
        if !self.area.is_due(self.changes.load(Relaxed)) {
            return Ok(Vec::new());
        }
        self.area.measure()?;
        Ok(store::evict(state_dir, max_size)?.into_iter().map(|about| about.workspace).collect())
    }
}

/// How they would be for a session that started now and got its overlays. It changes nothing.
pub fn foreseen(site: &SessionPaths, settings: &Settings) -> Private {
    let plan = Plan::new(site, settings, Vec::new());
    let overlaid = if settings.private.overlay { plan.folders() } else { Vec::new() };
    Private { exceptions: plan.exceptions(&overlaid), overlaid, ..Private::default() }
}

/// Tries whether sessions get overlays. The process must not have a second thread.
pub fn probe(dirs: &Dirs) -> std::io::Result<()> {
    make_private(&dirs.state)?;
    let scratch = tempfile::tempdir_in(dirs.state.canonicalize()?)?.keep();
    let outcome = overlays::probe(&scratch);
    store::remove(&scratch).and(outcome)
}

fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}
