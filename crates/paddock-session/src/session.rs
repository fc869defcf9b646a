//! One session: how its parts are put together, and how it ends.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use paddock_base::text::{from_path, quote, shorten};
use paddock_gateway::{Gateway, Uplink};
use paddock_store::audit::{self, Log, Severity};

use crate::audit::{Audit, Summary};
use crate::decide::{Adaptation, Changes, Decisions, Journals, LastStart, Steps, Substitutes};
use crate::inspect::HostFacts;
use crate::review::{Announcer, Asking, Links, Questions, Wording};
use crate::rules::Rules;
use crate::screen::Screen;
use crate::setup::{Request, Setup, check_roots, extra_roots};
use crate::state::{self, SharedState};
use crate::tell::Teller;

/// How verdicts are carried out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mode {
    /// Record what policy would do, and let it go ahead.
    pub observe: bool,
    /// Who answers questions.
    pub asking: Asking,
}

/// What decides for one tree of processes, or for a client of the stand-alone proxy.
pub struct Session {
    /// Names it in commands and records.
    pub id: String,
    /// What was asked for, to read the settings again with.
    pub(crate) request: Request,
    pub(crate) decisions: Arc<Decisions>,
    pub(crate) screen: Arc<Screen>,
}

impl Session {
    /// A session with no processes, for clients that reach the gateway from outside.
    pub fn standalone(mut setup: Setup, name: &str) -> Result<Self> {
        let facts = HostFacts::new(&mut setup)?;
        let about = audit::SessionInfo { command: name.into(), ..describe(&setup) };
        let uplink = Uplink::new(extra_roots(&setup.engine));
        let session = Self::begin(
            setup,
            facts,
            uplink,
            &about,
            Mode { observe: false, asking: Asking::Anywhere },
        )?;
        session.start_flushing()?;
        Ok(session)
    }

    pub(crate) fn begin(
        setup: Setup,
        facts: HostFacts,
        uplink: Arc<Uplink>,
        about: &audit::SessionInfo,
        mode: Mode,
    ) -> Result<Self> {
        let Setup { dirs, request, profile, engine, desktop, reviewer, .. } = setup;
        check_roots(&engine)?;
        let log = Log::open(&dirs.state)?.retain_days(engine.settings().audit.retain_days);
        let writer = log.begin(about).map_err(coded)?;
        let state = Arc::new(SharedState::new(state::initial(&engine, &dirs.state)?));
        let rules = Arc::new(Rules::new(engine, mode.observe));
        let facts = Arc::new(facts);
        let screen = Arc::new(Screen::default());

        let audit =
            Arc::new(Audit::new(&about.id, writer, state.clone(), facts.clone(), screen.clone()));
        let journals = Journals::new(&about.id, &rules, &facts);
        let wording = Wording {
            session_id: about.id.clone(),
            workspace: about.workspace.clone(),
            profile,
            has_project: rules.engine().places().site().project().is_some(),
            state: state.clone(),
            facts: facts.clone(),
        };
        let announcer = Announcer {
            desktop: desktop.clone(),
            reviewer,
            uplink: uplink.clone(),
            audit: audit.clone(),
        };
        let links = Links {
            asking: mode.asking,
            desktop,
            rules: rules.clone(),
            audit: audit.clone(),
            screen: screen.clone(),
            muted: Default::default(),
        };
        let decisions = Decisions {
            questions: Questions::new(
                mode.asking,
                wording,
                announcer,
                rules.clone(),
                audit.clone(),
                screen.clone(),
            ),
            substitutes: Substitutes::new(
                facts.clone(),
                state.clone(),
                audit.clone(),
                uplink.clone(),
            ),
            steps: Steps::new(journals.clone(), facts.clone(), state.clone(), audit.clone(), links),
            adaptation: Adaptation::new(rules.clone(), facts.clone(), uplink.clone()),
            teller: Teller::new(rules.clone(), facts.clone()),
            last_start: LastStart::default(),
            models: Default::default(),
            changes: Changes { journals, facts: facts.clone() },
            rules,
            state,
            facts,
            audit,
            uplink,
        };
        Ok(Self { id: about.id.clone(), request, decisions: Arc::new(decisions), screen })
    }

    /// Starts the thread that writes batches of routine records.
    pub(crate) fn start_flushing(&self) -> std::io::Result<()> {
        let window =
            self.decisions.rules.engine().settings().supervisor.noise_reduction.batch_window_ms;
        self.decisions.audit.start_flushing(Duration::from_millis(window.into()))
    }

    /// A gateway under the rules now in force, with connections and roots of its own.
    pub fn gateway(&self) -> Arc<Gateway> {
        let uplink = Uplink::new(extra_roots(&self.decisions.rules.engine()));
        Gateway::new(crate::gateway_hooks::new(&self.decisions), uplink)
    }

    /// Reads the settings again. Programs can still run only from the folders granted at the start.
    pub fn refresh(&self) -> Result<()> {
        let Decisions { facts, adaptation, audit, .. } = &*self.decisions;
        let setup = Setup::load(facts.dirs.clone(), self.request.clone())?;
        adaptation.replace_rules(setup.engine, setup.is_binding);
        audit.event("policy_reloaded", Severity::Low, "the session took up new rules");
        Ok(())
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.decisions.audit.tally(|summary| summary.timed_out)
    }

    /// Ends the record, once nothing runs any more.
    pub fn end(&self, status: i32) -> Result<Summary> {
        let Decisions { facts, rules, audit, questions, changes, .. } = &*self.decisions;
        let engine = rules.engine();
        questions.close();
        self.decisions.uplink.finish();
        let changed = changes.journals.finish();
        let max_size = engine.settings().private.max_size.0;
        let freed = facts
            .private
            .as_ref()
            .map(|folders| folders.leave(&facts.dirs.state, max_size))
            .transpose();
        let handed_on = facts.hand_on(engine.places());
        if let Ok(changed) = &changed {
            audit.tally_changes(changed, changes.journals.evicted());
        }
        audit.tally(|summary| summary.freed = freed.iter().flatten().flatten().cloned().collect());
        let tools = facts.private.iter().flat_map(|folders| folders.changed_tools());
        let tools = tools.map(|folder| from_path(&folder).into_owned()).collect();
        audit.tally(|summary| summary.private_folders = tools);
        let summary = audit.end(status)?;
        changed?;
        handed_on?;
        freed?;
        Ok(summary)
    }
}

/// The start of a new session's record.
pub(crate) fn describe(setup: &Setup) -> audit::SessionInfo {
    let mut words: Vec<_> =
        setup.request.command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    paddock_secrets::redact_args(&mut words);
    let command = words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
    let site = setup.engine.places().site();
    let workspace = site.workspace.as_deref().map(|path| site.outside(path));
    audit::SessionInfo {
        id: audit::new_session_id(),
        workspace: workspace.as_deref().map(from_path).unwrap_or_default().into_owned(),
        command: shorten(&state::watched_variables(&setup.engine).redact(&command), 1024)
            .into_owned(),
        profile: setup.profile.clone(),
        started: paddock_store::now(),
        pid: std::process::id(),
    }
}

/// Puts the error's stable name before its message, for scripts.
pub(crate) fn coded(error: paddock_store::Error) -> anyhow::Error {
    let code = error.code();
    anyhow::Error::new(error).context(code)
}
