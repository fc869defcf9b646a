//! Applying a fork to its original: under the rules, and as a session that can be undone.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use paddock_fork::{Fork, Outcome, Plan, Recorder, Step, Touch};
use paddock_gateway::Uplink;
use paddock_policy::{Action, Attempt, Decision, Details, FileUse, Rule, State, Verdict};
use paddock_sandbox::Change;
use paddock_store::audit::{self, Severity};
use paddock_undo::History;

use crate::decide::Decisions;
use crate::dirs::Dirs;
use crate::inspect::HostFacts;
use crate::session::{self, Mode, Session};
use crate::setup::{Request, Setup};

/// An apply that has not begun.
pub struct Applying {
    /// What it would do.
    pub plan: Plan,
    /// The files that would run by themselves later, each with the reason.
    pub run_later: Vec<(PathBuf, String)>,
    name: String,
    setup: Setup,
    facts: HostFacts,
}

/// What applying `fork` would do, whatever the rules say.
pub fn plan_of(dirs: &Dirs, fork: &Fork) -> Result<Plan> {
    fork.plan(&|session| Some(History::open(&dirs.state, session).ok()?.undone_paths()))
}

impl Applying {
    /// It changes nothing.
    pub fn plan(dirs: Dirs, fork: &Fork) -> Result<Self> {
        let plan = plan_of(&dirs, fork)?;
        let mut setup = Setup::load(
            dirs,
            Request { folder: Some(fork.workspace.clone()), ..Request::default() },
        )?;
        let facts = HostFacts::new(&mut setup)?;
        let mut applying =
            Self { plan, run_later: Vec::new(), name: fork.name.clone(), setup, facts };
        for at in 0..applying.plan.steps.len() {
            let Some(decision) = applying.judge(fork, &applying.plan.steps[at])? else { continue };
            let step = &mut applying.plan.steps[at];
            if decision.verdict == Verdict::Deny {
                step.outcome = Outcome::conflict(decision.reason().trim_end_matches('.'));
                continue;
            }
            let findings =
                decision.findings.iter().filter(|finding| finding.rule == Rule::RunsLater);
            applying
                .run_later
                .extend(findings.map(|finding| (step.path.clone(), finding.message.to_string())));
        }
        Ok(applying)
    }

    /// What the rules would say if a session took this step.
    fn judge(&self, fork: &Fork, step: &Step) -> Result<Option<Decision>> {
        let path = fork.workspace.join(&step.path);
        let written = self.plan.written(step)?;
        let (action, file) = match &written {
            _ if step.stays() => return Ok(None),
            None => (Action::FileDelete { path }, FileUse::default()),
            Some((Some(target), mode)) if mode & libc::S_IFMT == libc::S_IFLNK => {
                let target = OsString::from_vec(target.clone()).into();
                (Action::FileLink { target, link_path: path, symbolic: true }, FileUse::default())
            }
            Some((content, mode)) => {
                let file = FileUse {
                    content: content.as_deref(),
                    mode: mode & 0o777,
                    ..FileUse::default()
                };
                (Action::FileWrite { path }, file)
            }
        };
        let attempt = Attempt { details: Details::File(file), ..Attempt::bare(&action) };
        Ok(Some(self.facts.evaluate(&self.setup.engine, attempt, &State::default())))
    }

    /// Gives the id by which it can be undone.
    pub fn carry_out(self) -> Result<String> {
        let Self { plan, run_later, name, setup, facts } = self;
        plan.check().context("nothing was changed")?;
        let command = format!("paddock fork apply {name}");
        let about = audit::SessionInfo { command: command.clone(), ..session::describe(&setup) };
        let session =
            Session::begin(setup, facts, Uplink::new(Vec::new()), &about, Mode::default())?;
        let decisions = &*session.decisions;
        for (path, _) in &run_later {
            let summary = format!("the user allowed {}, which runs later", path.display());
            decisions.audit.event("fork_applied", Severity::Medium, &summary);
        }
        decisions.changes.journals.step(&command);
        let changing = decisions.changes.journals.changing();
        let id = &session.id;
        let cut_short =
            || format!("the fork is applied in part; apply it again, or run `paddock undo {id}`");
        let done = plan.save(decisions).context("nothing was changed");
        let done = done.and_then(|()| plan.carry_out(decisions, id).with_context(cut_short));
        drop(changing);
        let ended = session.end(done.is_err().into());
        done.and(ended).map(|_| about.id)
    }
}

impl Recorder for Decisions {
    fn before(&self, touch: Touch) -> Result<()> {
        let change = match touch {
            Touch::Create(path) => Change::Create(path),
            Touch::Edit(path) => Change::Write(path),
            Touch::Replace(path) => Change::Remove(path),
        };
        let engine = self.rules.engine();
        self.changes.journals.before(change, engine.places())?;
        Ok(self.changes.store_marks(change, engine.places())?)
    }
}
