//! What follows from a permit: a command or a model request begins a step, and a link is shown.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use paddock_base::text::shorten;
use paddock_gateway::may_block;
use paddock_policy::{Action, Attempt, Details, Operation, Target, shell, shell_at};
use paddock_sandbox::{Change, procfs};

use super::journals::Journals;
use crate::audit::Audit;
use crate::inspect::{HostFacts, Process};
use crate::review::Links;
use crate::state::SharedState;
use crate::tell::Teller;

const MAX_TITLE: usize = 2048;

pub struct Steps {
    journals: Arc<Journals>,
    facts: Arc<HostFacts>,
    state: Arc<SharedState>,
    audit: Arc<Audit>,
    pub links: Links,
    /// Whether the session's first process is a shell.
    is_shell: AtomicBool,
}

impl Steps {
    pub fn new(
        journals: Arc<Journals>,
        facts: Arc<HostFacts>,
        state: Arc<SharedState>,
        audit: Arc<Audit>,
        links: Links,
    ) -> Self {
        Self { journals, facts, state, audit, links, is_shell: AtomicBool::new(false) }
    }

    /// Where the agent is a shell, it opens a command's output before that command's step begins.
    pub fn before_change(&self, attempt: &Attempt, change: Change) {
        let (Change::Create(path) | Change::Write(path), Action::FileWrite { .. }, Some(caller)) =
            (change, attempt.action, attempt.caller)
        else {
            return;
        };
        let processes = &self.facts.processes;
        let is_forked = || {
            procfs::program(caller).is_some_and(|program| shell_at(&program))
                && procfs::stat(caller)
                    .is_ok_and(|stat| processes.is_agent(stat.parent) && !stat.has_executed)
        };
        if self.is_shell.load(Relaxed) && (processes.is_agent(caller) || is_forked()) {
            self.journals.redirect(path);
        }
    }

    pub fn after_permit(&self, attempt: &Attempt, process: Option<&Process>, teller: &Teller) {
        match (attempt.details, process) {
            (Details::Request(sending), _) if sending.begins_step => {
                teller.model_hears(sending.payload);
                may_block(|| self.begin(paddock_undo::BY_AGENT));
            }
            (Details::Spawn(spawn), Some(process)) => {
                self.facts.processes.program_starts();
                if self.facts.processes.is_agent(process.pid) {
                    self.is_shell.store(shell_at(&spawn.target.canonical_path), Relaxed);
                }
                if self.is_agents_command(process, spawn.target) {
                    self.begin(&self.title(attempt.action));
                    if self.is_shell.load(Relaxed) || shell_at(&spawn.target.canonical_path) {
                        teller.command_starts(process.pid);
                    }
                }
                if let Some(url) = spawn.target.link() {
                    self.links.show(url, process, spawn.target);
                }
            }
            _ => {}
        }
    }

    fn begin(&self, title: &str) {
        self.journals.step(title);
        self.audit.announce("step_started", || serde_json::json!({ "title": title }));
    }

    /// The agent's commands are its own children, and the outermost shell, since agents often run
    /// under a launcher.
    fn is_agents_command(&self, process: &Process, target: &Target) -> bool {
        // A shell that turns into its last command is still the same command, unless it is the agent.
        // An agent's wrapper turns into the shell that runs the model's line.
        let is_unwrapped = self.facts.has_agent() && shell_at(&target.canonical_path);
        if target.operation == Operation::ExecReplace
            && !self.facts.processes.is_agent(process.pid)
            && !is_unwrapped
        {
            return false;
        }
        let parents = process.parents.as_deref().unwrap_or_default();
        let between = &parents[..parents.len().saturating_sub(1)];
        let is_launcher =
            |parent: &Process| !shell::is_shell(parent.name()) && !parent.name().ends_with("make");
        // A known agent runs helpers of its own, also while the model's command is under way.
        between.is_empty() && (parents.is_empty() || !self.facts.has_agent())
            || shell_at(&target.canonical_path)
                && between.len() <= 2
                && between.iter().all(is_launcher)
    }

    fn title(&self, action: &Action) -> String {
        let Action::ProcessSpawn { command, args } = action else { return String::new() };
        if let Some(line) = shell::as_written(command, args) {
            return shorten(&self.state.redact(&line), MAX_TITLE).into_owned();
        }
        let mut words: Vec<_> = [command].into_iter().chain(args).take(64).cloned().collect();
        paddock_secrets::redact_args(&mut words);
        words[0] = command.rsplit('/').next().unwrap_or(command).to_owned();
        self.state.redact(&words.join(" "))
    }
}
