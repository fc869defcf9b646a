//! One session: what it is made of, how it begins, and what it leaves behind.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use paddock_base::text::{from_path, shorten};
use paddock_gateway::Gateway;
use paddock_policy::{Engine, State};
use paddock_secrets::{self as secrets, is_secret_variable, is_worth_watching};
use paddock_store::audit::{self, Log, Record, Severity};
use paddock_terminal::Relay;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::journals::Journals;
use crate::machine::Machine;
use crate::programs::Programs;
use crate::recorder::{Recorder, Urgency};
use crate::review::Reviews;
use crate::secrets::known::Values;
use crate::{Request, Setup};

/// How verdicts are carried out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Record what policy would do, and let it go ahead.
    pub observe: bool,
    /// Who answers questions.
    pub asking: Asking,
}

/// Who answers questions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Asking {
    /// The person at the terminal. Without one, a queued call is denied.
    #[default]
    Terminal,
    /// Also without a terminal, a call waits for `paddock review` or the dashboard.
    Anywhere,
    /// Nobody.
    Never,
}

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
    /// The workspaces whose private caches were removed to make room.
    pub freed: Vec<String>,
    /// The earlier journals that were removed to make room.
    pub evicted: Vec<String>,
    /// The journals that had to do without old dependencies and build output, to make room.
    pub thinned: Vec<String>,
    /// The hosts that it reached.
    pub hosts: BTreeSet<String>,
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
    /// Why it was refused.
    pub reason: String,
    /// The flag or setting that would allow it.
    pub remedy: Option<String>,
}

/// The judge of one tree of processes, or of the stand-alone proxy.
pub struct Session {
    /// Names it in commands and records.
    pub id: String,
    pub(crate) me: Weak<Self>,
    pub(crate) profile: String,
    pub(crate) request: Request,
    pub(crate) mode: Mode,
    /// As `mode` says, until a fleet's policy arrives.
    pub(crate) observes: AtomicBool,
    pub(crate) engine: RwLock<Arc<Engine>>,
    pub(crate) state: RwLock<State>,
    pub(crate) machine: Machine,
    pub(crate) programs: Programs,
    pub(crate) recorder: Arc<Recorder>,
    pub(crate) reviews: Reviews,
    pub(crate) summary: Mutex<Summary>,
    pub(crate) journals: Arc<Journals>,
    /// Whether the session's first process is a shell.
    pub(crate) is_shell: AtomicBool,
    pub(crate) terminal: OnceLock<Relay>,
    /// The known values that are watched, from the first request on.
    pub(crate) watched: Mutex<Option<Arc<Values>>>,
    /// Launcher scripts that are to do nothing, each with the process that will read it.
    pub(crate) muted: Mutex<Vec<(i32, PathBuf)>>,
    pub(crate) relays: Arc<()>,
    gateway: OnceLock<Arc<Gateway>>,
}

impl Session {
    /// A session with no processes, for clients that reach the gateway from outside.
    pub fn standalone(setup: Setup, name: &str) -> Result<Arc<Self>> {
        let machine = Machine::new(&setup)?;
        let about = audit::Session {
            id: audit::new_session_id(),
            command: name.into(),
            ..describe(&setup)
        };
        let session =
            Self::begin(setup, machine, &about, Mode { observe: false, asking: Asking::Anywhere })?;
        session.start_recorder()?;
        Ok(session)
    }

    pub(crate) fn begin(
        setup: Setup,
        machine: Machine,
        about: &audit::Session,
        mode: Mode,
    ) -> Result<Arc<Self>> {
        let Setup { dirs, request, profile, engine, .. } = setup;
        let engine = Arc::new(engine);
        let settings = engine.settings();
        check_roots(&engine)?;
        let writer = Log::open(&dirs.state)?
            .retain_days(settings.audit.retain_days)
            .begin(about)
            .map_err(coded)?;
        let state = initial_state(&engine, &dirs.state)?;
        let session = Arc::new_cyclic(|me: &Weak<Self>| Self {
            journals: Journals::new(&dirs, &about.id, &engine, me),
            id: about.id.clone(),
            me: Weak::clone(me),
            profile,
            request,
            mode,
            observes: mode.observe.into(),
            engine: RwLock::new(Arc::clone(&engine)),
            state: RwLock::new(state),
            machine,
            programs: Programs::default(),
            recorder: Arc::new(Recorder::new(writer, &dirs.state)),
            reviews: Reviews::default(),
            summary: Mutex::default(),
            is_shell: AtomicBool::new(false),
            terminal: OnceLock::new(),
            watched: Mutex::default(),
            muted: Mutex::default(),
            relays: Arc::default(),
            gateway: OnceLock::new(),
        });
        if let Some(state_dir) =
            session.machine.private.as_ref().and_then(|own| own.uncovered(&dirs.state))
        {
            session.journals.link_through(&state_dir);
        }
        Ok(session)
    }

    /// Starts the thread that writes batches of routine records.
    pub(crate) fn start_recorder(self: &Arc<Self>) -> std::io::Result<()> {
        let window = self.engine().settings().supervisor.noise_reduction.batch_window_ms;
        let (own, window) = (Arc::clone(self), Duration::from_millis(window.into()));
        let flush = move || own.recorder.keep_flushing(window, &own.describer());
        std::thread::Builder::new().name("recorder".into()).spawn(flush).map(drop)
    }

    /// The rules now in force.
    pub fn engine(&self) -> Arc<Engine> {
        Arc::clone(&self.engine.read())
    }

    /// The session's gateway.
    pub fn gateway(self: &Arc<Self>) -> &Arc<Gateway> {
        self.gateway
            .get_or_init(|| Gateway::new(Arc::clone(self) as _, extra_roots(&self.engine())))
    }

    /// Records something that is not a decision.
    pub(crate) fn record_event(&self, kind: &str, severity: Severity, summary: &str) {
        let action = serde_json::json!({ "type": "Event", "event": kind });
        let (time, summary) = (paddock_store::now(), self.redact(summary));
        let record = Record {
            time,
            kind: kind.into(),
            severity,
            action,
            reason: summary.clone(),
            summary,
            rule: kind.into(),
            count: 1,
            ..Record::default()
        };
        self.recorder.add(Urgency::Now, None, || (record, None), &self.describer());
    }

    /// Ends the record, once nothing runs any more.
    pub fn end(&self, status: i32) -> Result<Summary> {
        self.close_reviews();
        let changes = self.journals.finish();
        let max_size = self.engine().settings().private.max_size.0;
        let private = self.machine.private.as_ref();
        let freed = private.map(|own| own.leave(&self.machine.dirs.state, max_size)).transpose();
        let handed_on = self.machine.hand_on(self.engine().places());
        self.recorder.flush(&self.describer());
        let mut summary = self.summary.lock().clone();
        if let Ok(changes) = &changes {
            summary.created = changes.created;
            summary.modified = changes.modified;
            summary.deleted = changes.deleted;
            summary.folders = changes.folders.iter().map(|name| self.redact(name)).collect();
            summary.git = changes.git.iter().take(100).map(|news| self.redact(news)).collect();
        }
        summary.freed = freed.iter().flatten().flatten().cloned().collect();
        let evicted = self.journals.evicted();
        summary.evicted = evicted.journals.into_iter().collect();
        summary.thinned = evicted.thinned.into_iter().collect();
        self.recorder.end(status, serde_json::to_value(&summary)?)?;
        changes?;
        handed_on?;
        freed?;
        Ok(summary)
    }

    /// From now on these values, each after its label, are watched for in all that leaves, and kept
    /// out of the log.
    pub(crate) fn watch(&self, values: impl IntoIterator<Item = (String, String)>) {
        for (label, value) in values {
            if is_worth_watching(&value) && !self.state.read_recursive().secrets.contains(&value) {
                self.state.write().secrets.insert(&label, &value);
            }
        }
    }

    pub(crate) fn is_contained(&self, pid: i32) -> bool {
        pid > 1 && pid != self.machine.keeper.load(Relaxed)
    }
}

/// Fails if a file of `network.extra_ca` cannot be used.
pub fn check_roots(engine: &Engine) -> Result<()> {
    extra_roots(engine).iter().try_for_each(|path| {
        paddock_gateway::check_roots(path)
            .with_context(|| format!("network.extra_ca: cannot use {}", path.display()))
    })
}

/// The files of `network.extra_ca`.
pub fn extra_roots(engine: &Engine) -> Vec<PathBuf> {
    engine
        .settings()
        .network
        .extra_ca
        .iter()
        .map(|path| engine.places().site().expand(path.as_str()).0)
        .collect()
}

/// The start of a session's record, without its id.
pub(crate) fn describe(setup: &Setup) -> audit::Session {
    let mut words: Vec<_> =
        setup.request.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    secrets::redact_args(&mut words);
    let command =
        words.iter().map(|word| paddock_base::text::quote(word)).collect::<Vec<_>>().join(" ");
    let workspace = setup.engine.places().site().workspace.as_deref();
    audit::Session {
        id: String::new(),
        workspace: workspace.map(from_path).unwrap_or_default().into_owned(),
        command: shorten(&watched_variables(&setup.engine).redact(&command), 1024).into_owned(),
        profile: setup.profile.clone(),
        started: paddock_store::now(),
        pid: std::process::id(),
    }
}

/// A state that knows the secrets in the user's environment, and the planted values.
pub(crate) fn initial_state(engine: &Engine, state_dir: &Path) -> Result<State> {
    let mut state = State::default();
    state.secrets = watched_variables(engine);
    state.canaries = planted(state_dir)?;
    Ok(state)
}

pub(crate) fn planted(state_dir: &Path) -> Result<secrets::Watchlist> {
    let mut watched = secrets::Watchlist::default();
    for canary in paddock_store::canaries::list(state_dir)? {
        watched.insert(&canary.label, &canary.value);
    }
    Ok(watched)
}

/// Puts the error's stable name before its message, for scripts.
pub(crate) fn coded(error: paddock_store::Error) -> anyhow::Error {
    let code = error.code();
    anyhow::Error::new(error).context(code)
}

fn watched_variables(engine: &Engine) -> secrets::Watchlist {
    let mut watched = secrets::Watchlist::default();
    let variables = engine.places().site().variables.iter();
    variables
        .filter(|(name, value)| is_secret_variable(name, value) && is_worth_watching(value))
        .for_each(|(name, value)| watched.insert(name, value));
    watched
}
