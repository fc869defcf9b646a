//! Judging an action without carrying it out, by the same engine and facts as a session.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use paddock_policy::pattern::normalize;
use paddock_policy::{
    Action, Circumstances, Decision, Filter, MAX_PATH, Operation, PathBufText, State, Target,
    Verdict,
};
use serde::Serialize;

use crate::links::Links;
use crate::machine::Machine;
use crate::programs::Programs;
use crate::secrets::workspace;
use crate::{Setup, now, review};

/// The most JSON that one action may take.
pub const MAX_ACTION: usize = 4 << 20;

/// Answers "what would happen if".
pub struct DryRun {
    setup: Setup,
    machine: Machine,
    programs: Programs,
}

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
    pub fn new(setup: Setup) -> Result<Self> {
        Ok(Self { machine: Machine::new(&setup)?, programs: Programs::default(), setup })
    }

    /// The state of a session that has just started.
    pub fn fresh_state(&self) -> Result<State> {
        let places = self.setup.engine.places();
        let mut state = crate::session::initial_state(&self.setup.engine, &self.setup.dirs.state)?;
        let in_files = workspace::values(places, &self.machine.under(places));
        for (label, value) in
            in_files.iter().chain(&self.machine.known.get(places.site()).from_vault)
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
        let (engine, places) = (&self.setup.engine, self.setup.engine.places());
        self.resolve_paths(action);
        let program = match action {
            Action::ProcessSpawn { command, .. } => self.program(command),
            _ => None,
        };
        let circumstances = Circumstances {
            target: program.as_ref().map(|(target, _)| target),
            real_name: program.as_ref().and_then(|(_, real_name)| *real_name),
            ..Circumstances::default()
        };
        let judge = || {
            let (facts, started) = (self.machine.under(places), Instant::now());
            (engine.evaluate(action, &circumstances, &facts, state, now()), started.elapsed())
        };
        let (mut decision, mut time) = judge();
        if self.machine.registries.could_explain(&decision) {
            self.machine.registries.discover(&self.machine, places, None);
            (decision, time) = judge();
        }
        let is_queued = matches!(decision.verdict, Verdict::Queue(_));
        let is_learned = learned
            && is_queued
            && state.contained_by().is_none()
            && review::is_learned(engine, &decision, &self.setup.profile, &self.machine.memory);
        let mut evaluation = Evaluation::of(&decision, time, state);
        if is_learned {
            (evaluation.verdict, evaluation.action) = (Verdict::Allow, "allow".into());
            evaluation.remedy = None;
            evaluation.decision_reason =
                format!("You have allowed this repeatedly. {}", evaluation.decision_reason);
        }
        (decision, evaluation)
    }

    /// Adds a judged action to `state`. Unless it was denied, the caller is taken to have done it.
    pub fn remember(&self, action: &Action, decision: &Decision, state: &mut State) {
        state.note(action, decision, decision.verdict != Verdict::Deny, now());
    }

    /// What policy needs to know of the file that `command` would run, if there is one, and the
    /// program that it is a copy of. Without this a link or a copy would pass here but not live.
    fn program(&self, command: &str) -> Option<(Target, Option<&'static str>)> {
        let places = self.setup.engine.places();
        let found = if command.contains('/') {
            PathBuf::from(command)
        } else {
            let folders = std::env::split_paths(places.site().variables.get("PATH")?);
            folders.map(|folder| folder.join(command)).find(|path| path.is_file())?
        };
        let canonical_path = found.canonicalize().ok().filter(|path| path.is_file())?;
        let (file, mut head) = (File::open(&canonical_path).ok()?, Vec::new());
        (&file).take(256).read_to_end(&mut head).ok()?;
        let shebang = head
            .strip_prefix(b"#!")
            .and_then(|rest| Some(String::from_utf8_lossy(rest).lines().next()?.trim().to_owned()));
        let interpreter = shebang.as_deref().and_then(|line| {
            Path::new(line.split_whitespace().next()?).canonicalize().ok().map(PathBufText)
        });
        let mut target = Target {
            operation: Operation::ExecuteBinary,
            size: file.metadata().ok()?.len(),
            canonical_path,
            interpreter,
            shebang,
            ..Target::default()
        };
        let real_name = self.programs.real_name(&mut target, &file, places, &self.machine.memory);
        Some((target, real_name))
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
                std::env::current_dir()
                    .ok()
                    .filter(|_| site.workspace.is_some())
                    .unwrap_or_else(|| site.home.clone())
            };
            let absolute = match path.strip_prefix("~") {
                Ok(rest) => site.home.join(rest),
                Err(_) if path.is_absolute() => path.clone(),
                Err(_) => here().join(&path),
            };
            let (mut links, mut real, count) =
                (Links::default(), PathBuf::from("/"), absolute.components().count());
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
            let own = decision.findings.iter().filter(|finding| finding.filter == filter);
            let top = own.max_by(|a, b| {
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
