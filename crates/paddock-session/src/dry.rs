//! Judging an action without carrying it out, by the same engine and facts as a session.

use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use paddock_gateway::{Credential, Credentials, WrittenRequest};
use paddock_policy::pattern::normalize;
use paddock_policy::{
    Action, Attempt, Decision, Details, Facts, Filter, Finding, MAX_PATH, Origin, Spawn, State,
    Target, Verdict,
};
use serde::Serialize;

use crate::credentials::bindings::is_users_own;
use crate::credentials::secret_files;
use crate::files::now;
use crate::inspect::HostFacts;
use crate::learn::{SetUp, is_program};
use crate::links::Links;
use crate::setup::Setup;
use crate::{review, state};

/// The most JSON that one action may take.
pub const MAX_ACTION: usize = 4 << 20;

/// Answers "what would happen if".
pub struct DryRun {
    setup: Setup,
    facts: HostFacts,
}

/// The secrets that a session with this state would have.
struct DrySecrets<'a>(&'a DryRun, &'a State);

/// A verdict in the shape that the command line and the API give.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The sum over distinct facts.
    pub composite_score: f64,
    /// `allow`, `queue:<priority>` or `deny:<reason>`.
    pub action: String,
    /// Why.
    pub decision_reason: String,
    /// How long the filters took.
    pub evaluation_time_ms: f64,
    /// One row for each filter.
    pub filter_results: Vec<FilterResult>,
    /// The meta-rules that applied.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub meta_rules: Vec<FilterResult>,
    /// The flag or setting that would allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// The verdict itself.
    #[serde(skip)]
    pub verdict: Verdict,
}

/// What one filter found, at its highest.
#[derive(Clone, Debug, Serialize)]
pub struct FilterResult {
    /// The filter.
    pub filter_name: &'static str,
    /// Whether it found anything.
    pub matched: bool,
    /// What that scored.
    pub score: f64,
    /// The rule, or an empty string.
    pub rule_id: String,
    /// A sentence, or an empty string.
    pub message: String,
}

impl DryRun {
    /// Uses the rules of `setup`.
    pub fn new(mut setup: Setup) -> Result<Self> {
        SetUp::learn(&setup.engine, &setup.dirs.state, None).add_to(&mut setup.engine);
        let mut facts = HostFacts::new(&mut setup)?;
        facts.secrets.bindings.is_dry = true;
        Ok(Self { setup, facts })
    }

    /// The state of a session that has just started.
    pub fn fresh_state(&self) -> Result<State> {
        let places = self.setup.engine.places();
        let mut state = state::initial(&self.setup.engine, &self.setup.dirs.state)?;
        let in_files = secret_files::values(places, &self.facts.under(places));
        for (label, value) in
            in_files.iter().chain(&self.facts.secrets.known.get(places.site()).from_vault)
        {
            state.secrets.insert(label, value);
        }
        Ok(state)
    }

    /// Judges `action` in a session whose memory is `state`, which it leaves as it is.
    /// With `learned`, earlier approvals count as they do in a session.
    pub fn evaluate(
        &self,
        action: &mut Action,
        state: &State,
        learned: bool,
    ) -> (Decision, Evaluation) {
        let engine = &self.setup.engine;
        self.resolve_paths(action);
        let (mut decision, mut time) = self.judge(action, state);
        if self.facts.registries.could_explain(&decision) {
            self.facts.registries.discover(engine, None);
            (decision, time) = self.judge(action, state);
        }
        let is_queued = matches!(decision.verdict, Verdict::Queue(_));
        let is_learned = learned
            && is_queued
            && state.contained_by().is_none()
            && review::is_learned(engine, &decision, &self.setup.profile, &self.facts);
        let mut evaluation = Evaluation::of(&decision, time, state);
        if is_learned {
            evaluation.verdict = Verdict::Allow;
            evaluation.action = "allow".into();
            evaluation.remedy = None;
            evaluation.decision_reason =
                format!("You have allowed this repeatedly. {}", evaluation.decision_reason);
        }
        (decision, evaluation)
    }

    /// Judges the start of each program on `PATH`, and gives how many there are and why those that
    /// would not start would not. The system's own are left out. None is run.
    pub fn try_programs(&self) -> Result<(usize, Vec<(PathBuf, Evaluation)>)> {
        let state = self.fresh_state()?;
        let path =
            self.setup.engine.places().site().variables.get("PATH").cloned().unwrap_or_default();
        let mut folders: Vec<_> =
            std::env::split_paths(&path).filter_map(|folder| folder.canonicalize().ok()).collect();
        folders.retain(|folder| !folder.starts_with("/usr") || folder.starts_with("/usr/local"));
        folders.sort();
        folders.dedup();
        let entries = folders.iter().flat_map(std::fs::read_dir).flatten().flatten();
        let mut programs: Vec<_> =
            entries.map(|entry| entry.path()).filter(|path| is_program(path)).collect();
        programs.sort();
        let obstacle = |program: &PathBuf| {
            let start =
                Action::ProcessSpawn { command: program.display().to_string(), args: Vec::new() };
            let is_about_place = |finding: &Finding| {
                matches!(
                    finding.filter,
                    Filter::Capability | Filter::PathMatch | Filter::SensitivePath
                )
            };
            [start, Action::FileRead { path: program.clone() }].into_iter().find_map(
                |mut action| {
                    let (decision, evaluation) = self.evaluate(&mut action, &state, false);
                    let is_stopped = decision.verdict != Verdict::Allow
                        && decision.cause().is_some_and(is_about_place);
                    is_stopped.then(|| (program.clone(), evaluation))
                },
            )
        };
        Ok((programs.len(), programs.iter().filter_map(obstacle).collect()))
    }

    /// Adds a judged action to `state`. Unless it was denied, the caller is taken to have done it.
    pub fn remember(&self, action: &Action, decision: &Decision, state: &mut State) {
        state.note(action, decision, decision.verdict != Verdict::Deny, now());
    }

    /// Makes the attempts that `action` would be in a session, and gives the gravest decision on
    /// them, with the time that the filters took.
    fn judge(&self, action: &Action, state: &State) -> (Decision, Duration) {
        let engine = &self.setup.engine;
        let judge = |attempts: &[Attempt]| {
            let started = Instant::now();
            let decisions =
                attempts.iter().map(|attempt| self.facts.evaluate(engine, *attempt, state));
            let gravest = decisions.reduce(|gravest, next| {
                if (next.verdict, next.score) > (gravest.verdict, gravest.score) {
                    next
                } else {
                    gravest
                }
            });
            (gravest.unwrap_or_default(), started.elapsed())
        };
        match action {
            Action::HttpRequest { .. } => {
                let names_of = |address| self.facts.under(engine.places()).names_of(address);
                let written = WrittenRequest {
                    engine,
                    credentials: &DrySecrets(self, state),
                    names_of: &names_of,
                };
                written.inspect(&self.with_own_placeholders(action), judge)
            }
            Action::ProcessSpawn { command, args } => {
                let program = self.program(command, args);
                let spawn = program.as_ref().map(|(target, file)| Spawn {
                    target,
                    file: Some(file),
                    real_name: None,
                });
                judge(&[Attempt {
                    details: spawn.map_or(Details::None, Details::Spawn),
                    ..Attempt::bare(action)
                }])
            }
            _ => judge(&[Attempt::bare(action)]),
        }
    }

    /// Each session has placeholders of its own, and one that was copied from any stands for ours.
    fn with_own_placeholders(&self, action: &Action) -> Action {
        let mut action = action.clone();
        if let Action::HttpRequest { url, headers, .. } = &mut action {
            for text in headers.values_mut().chain([url]) {
                *text = self.facts.secrets.bindings.adopt_placeholders(text);
            }
        }
        action
    }

    /// What `command` would run, if there is such a file.
    fn program(&self, command: &str, args: &[String]) -> Option<(Target, File)> {
        let found = if command.contains('/') {
            PathBuf::from(command)
        } else {
            let path = self.setup.engine.places().site().variables.get("PATH")?;
            paddock_base::find_program(command, path)?
        };
        let canonical_path = found.canonicalize().ok().filter(|path| path.is_file())?;
        let file = File::open(&canonical_path).ok()?;
        let mut head = Vec::new();
        (&file).take(256).read_to_end(&mut head).ok()?;
        let mut target = Target {
            requested: command.into(),
            arguments: [command.to_owned()].into_iter().chain(args.iter().cloned()).collect(),
            size: file.metadata().ok()?.len(),
            canonical_path,
            ..Target::default()
        };
        target.identify(&head, false, |path| {
            Path::new(std::ffi::OsStr::from_bytes(path)).canonicalize().ok()
        });
        Some((target, file))
    }

    /// Makes paths canonical, as the broker does before it asks.
    fn resolve_paths(&self, action: &mut Action) {
        let follows = matches!(
            action,
            Action::FileRead { .. }
                | Action::FileWrite { .. }
                | Action::DirList { .. }
                | Action::FileChmod { .. }
        );
        let site = self.setup.engine.places().site();
        // The engine refuses the others as they are.
        let is_sane = |path: &&mut PathBuf| (1..=MAX_PATH).contains(&path.as_os_str().len());
        for path in action.paths_mut().into_iter().filter(is_sane) {
            let here = || {
                let folder = self.facts.under(self.setup.engine.places()).cwd(None);
                folder.filter(|_| site.workspace.is_some()).unwrap_or_else(|| site.home.clone())
            };
            let absolute = match path.strip_prefix("~") {
                Ok(rest) => site.home.join(rest),
                Err(_) if path.is_absolute() => path.clone(),
                Err(_) => here().join(&path),
            };
            let mut links = Links::default();
            let mut real = PathBuf::from("/");
            let count = absolute.components().count();
            for (at, part) in absolute.components().enumerate() {
                real = normalize(&real, part.as_ref());
                let means_caller = real.starts_with("/proc")
                    || real.starts_with("/dev") && !real.starts_with("/dev/shm");
                if (follows || at + 1 < count) && !means_caller && at < 256 {
                    real = links.resolve(&real).0;
                }
            }
            *path = real;
        }
    }
}

impl Credentials for DrySecrets<'_> {
    fn at(&self, origin: &Origin) -> Result<Vec<Arc<Credential>>, String> {
        self.0.facts.secrets.bindings.at(origin, &self.0.setup.engine)
    }

    fn is_users_own(&self, value: &str, at_vendor: bool) -> bool {
        is_users_own(&self.0.setup.engine, value, at_vendor, |token| self.1.logins.contains(token))
    }

    fn is_suspect(&self, _: &[u8]) -> bool {
        true
    }

    fn mask(&self, body: &mut [u8], _: &Action) -> bool {
        !paddock_policy::mask(body, self.1, self.0.setup.engine.settings()).is_empty()
    }
}

impl Evaluation {
    /// The answer to input that is no action at all.
    pub fn refused(reason: &str) -> Self {
        Self {
            composite_score: paddock_policy::DENY,
            action: format!("deny:{reason}"),
            decision_reason: reason.into(),
            evaluation_time_ms: 0.0,
            filter_results: Vec::new(),
            meta_rules: Vec::new(),
            remedy: None,
            verdict: Verdict::Deny,
        }
    }

    fn of(decision: &Decision, time: Duration, state: &State) -> Self {
        let clean = |text: &str| state.redact(text);
        let row = |filter: Filter| {
            let findings = decision.findings.iter().filter(|finding| finding.filter == filter);
            let top = findings.max_by(|a, b| {
                (a.counts(), a.score)
                    .partial_cmp(&(b.counts(), b.score))
                    .unwrap_or(std::cmp::Ordering::Equal)
            });
            FilterResult {
                filter_name: filter.name(),
                matched: top.is_some(),
                score: top.filter(|finding| finding.counts()).map_or(0.0, |finding| finding.score),
                rule_id: top.map(|finding| finding.rule.to_string()).unwrap_or_default(),
                message: top.map(|finding| clean(&finding.message)).unwrap_or_default(),
            }
        };
        let meta = |(id, by, message): &(String, f64, String)| FilterResult {
            filter_name: "meta-rule",
            matched: true,
            score: *by,
            rule_id: id.clone(),
            message: message.clone(),
        };
        let reason = clean(&decision.reason());
        Self {
            composite_score: decision.score,
            action: match decision.verdict {
                Verdict::Allow => "allow".into(),
                Verdict::Queue(priority) => format!("queue:{priority}"),
                Verdict::Deny => format!("deny:{reason}"),
            },
            decision_reason: reason,
            evaluation_time_ms: time.as_secs_f64() * 1000.0,
            filter_results: Filter::ALL.map(row).into(),
            meta_rules: decision.adjustments.iter().map(meta).collect(),
            remedy: decision.remedy(&clean).filter(|_| decision.verdict != Verdict::Allow),
            verdict: decision.verdict,
        }
    }
}
