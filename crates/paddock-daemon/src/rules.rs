//! The rules in force, which follow the settings and the fleet's bundle.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use paddock_base::text::from_path;
use paddock_policy::{Settings, State};
use paddock_session::dry::DryRun;
use paddock_session::{Dirs, Request, Setup};
use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};

/// How long the rules of a project hold before its files are read again.
const FRESH_FOR: Duration = Duration::from_millis(500);
const MAX_PROJECTS: usize = 64;

pub struct Rules {
    pub settings: Settings,
    pub profile: String,
    /// Where `listen.socket` leads.
    pub socket: Option<PathBuf>,
    /// The names of the tokens that the fleet has withdrawn.
    pub revoked_tokens: BTreeSet<String>,
    pub dry: DryRun,
    /// The memory of a session that has done nothing.
    pub fresh: State,
    /// All that went into them.
    pub source: String,
}

/// The rules, or why there are none. Old rules never stand in for ones that fail to load, since
/// the new ones may be stricter.
pub struct Current(RwLock<Result<Arc<Rules>, String>>);

/// Reads the settings as they hold outside any workspace.
pub fn setup(dirs: &Dirs) -> anyhow::Result<Setup> {
    Setup::load(dirs.clone(), Request { without_workspace: true, ..Request::default() })
}

impl Rules {
    pub fn load(dirs: &Dirs) -> anyhow::Result<Self> {
        let setup = setup(dirs)?;
        let source = source(&setup)?;
        Self::new(setup, source)
    }

    fn new(setup: Setup, source: String) -> anyhow::Result<Self> {
        let settings = setup.engine.settings().clone();
        let profile = setup.profile.clone();
        let site = setup.engine.places().site();
        let socket = settings.listen.socket.as_ref().map(|path| site.expand(path.as_str()).0);
        let revoked = setup.bundle.as_ref().map(|bundle| bundle.revoked.tokens.clone());
        let dry = DryRun::new(setup)?;
        let fresh = dry.fresh_state()?;
        let revoked_tokens = revoked.unwrap_or_default();
        Ok(Self { settings, profile, socket, revoked_tokens, dry, fresh, source })
    }
}

fn source(setup: &Setup) -> anyhow::Result<String> {
    let canaries = paddock_store::canaries::list(&setup.dirs.state)?;
    let canaries: Vec<_> = canaries.iter().map(|canary| &canary.value).collect();
    let workspace = setup.engine.places().site().workspace.as_deref().map(from_path);
    Ok(serde_json::to_string(&(setup.engine.settings(), &setup.bundle, canaries, workspace))?)
}

impl Current {
    pub fn new(rules: Rules) -> Self {
        Self(RwLock::new(Ok(Arc::new(rules))))
    }

    pub fn get(&self) -> Result<Arc<Rules>> {
        let unusable = |why| Error::new(StatusCode::SERVICE_UNAVAILABLE, "policy_unavailable", why);
        self.0.read().clone().map_err(unusable)
    }

    /// Reads everything again, which is cheap and misses no file. If the rules have changed,
    /// `take_up` runs before any request sees them.
    pub fn refresh(&self, dirs: &Dirs, take_up: impl FnOnce()) {
        let load = || -> anyhow::Result<_> {
            let setup = setup(dirs)?;
            let source = source(&setup)?;
            let is_same = self.get().is_ok_and(|rules| rules.source == source);
            (!is_same).then(|| Rules::new(setup, source)).transpose()
        };
        let Some(rules) = load().transpose() else { return };
        if rules.is_ok() {
            take_up();
        }
        *self.0.write() = rules.map(Arc::new).map_err(|error| format!("{error:#}"));
    }
}

/// The rules for the folders and profiles that callers have named, each with when it was checked.
#[derive(Default)]
pub struct Projects(Mutex<HashMap<Place, (Instant, Arc<Rules>)>>);

/// A folder and a profile.
pub type Place = (Option<PathBuf>, Option<String>);

impl Projects {
    pub fn fresh(&self, place: &Place) -> Option<Arc<Rules>> {
        let all = self.0.lock();
        all.get(place).filter(|(at, _)| at.elapsed() < FRESH_FOR).map(|(_, rules)| rules.clone())
    }

    pub fn load(&self, dirs: &Dirs, place: Place) -> Result<Arc<Rules>> {
        let (folder, profile) = place.clone();
        let real = |folder: PathBuf| {
            let real =
                folder.canonicalize().ok().filter(|real| folder.is_absolute() && real.is_dir());
            let cause = || format!("`{}` is not the full path of a folder", folder.display());
            real.ok_or_else(|| Error::invalid(cause()))
        };
        let folder = folder.map(real).transpose()?;
        let request =
            Request { without_workspace: folder.is_none(), folder, profile, ..Request::default() };
        let setup = Setup::load(dirs.clone(), request)
            .map_err(|error| Error::invalid(format!("{error:#}")))?;
        let source = source(&setup)?;
        let known = self.0.lock().remove(&place).filter(|(_, rules)| rules.source == source);
        let rules = match known {
            Some((_, rules)) => rules,
            None => Arc::new(Rules::new(setup, source)?),
        };
        let mut all = self.0.lock();
        if all.len() >= MAX_PROJECTS {
            all.clear();
        }
        all.insert(place, (Instant::now(), Arc::clone(&rules)));
        Ok(rules)
    }
}
