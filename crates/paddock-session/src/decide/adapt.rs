//! What spares a question, and after which an attempt is judged afresh: learning the user's set-up,
//! asking the package managers for their registries, and making a tool's folder private.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use paddock_base::Trace;
use paddock_gateway::{Trust, Uplink};
use paddock_policy::places::{Zone, is_certificates_name};
use paddock_policy::{Action, Decision, Engine, Halt, Preparation, Stance, Substitute, Verdict};
use paddock_sandbox::{Broker, Change};

use crate::inspect::HostFacts;
use crate::learn::SetUp;
use crate::rules::Rules;

pub struct Adaptation {
    rules: Arc<Rules>,
    facts: Arc<HostFacts>,
    uplink: Arc<Uplink>,
    set_up: OnceLock<SetUp>,
    /// Present if the session has processes.
    pub broker: OnceLock<Weak<Broker>>,
}

impl Adaptation {
    pub fn new(rules: Arc<Rules>, facts: Arc<HostFacts>, uplink: Arc<Uplink>) -> Arc<Self> {
        Arc::new(Self { rules, facts, uplink, set_up: OnceLock::new(), broker: OnceLock::new() })
    }

    /// Fails if something must be done before `decision` can stand.
    pub fn check(
        self: &Arc<Self>,
        engine: &Engine,
        action: &Action,
        decision: &Decision,
    ) -> Result<(), Halt> {
        if !engine.places().has_learned() && needs_set_up(engine, action, decision) {
            return Err(self.after(Self::learn));
        }
        if self.facts.registries.could_explain(decision) {
            return Err(self.after(|parts| {
                parts.facts.registries.discover(&parts.rules.engine(), Some(&parts.uplink));
            }));
        }
        match decision.preparation.clone() {
            Some(preparation) if decision.verdict == Verdict::Allow => {
                Err(self.after(move |parts| parts.prepare(&preparation)))
            }
            _ => Ok(()),
        }
    }

    /// Puts new rules in force, with all that the old ones had come to know.
    pub fn replace_rules(&self, mut engine: Engine, is_fleets: bool) {
        let broker = self.broker();
        let _still = broker.as_ref().map(Broker::quiesce);
        for folder in self.facts.private.iter().flat_map(|folders| folders.covered_late()) {
            engine.places_mut().make_private(&folder);
        }
        self.rules.replace(engine, is_fleets);
    }

    pub fn learn(&self) {
        let learn = || {
            SetUp::learn(&self.rules.engine(), &self.facts.dirs.state, self.facts.private.as_ref())
        };
        let set_up = self.set_up.get_or_init(learn);
        set_up.roots().for_each(|roots| self.uplink.trust(&roots, Trust::Users));
        self.rules.extend(|engine| {
            if !engine.places().has_learned() {
                set_up.add_to(engine);
            }
        });
    }

    fn after(self: &Arc<Self>, work: impl FnOnce(&Self) + Send + 'static) -> Halt {
        let parts = Arc::clone(self);
        Halt::Wait(Box::new(move |resume| {
            std::thread::spawn(move || {
                work(&parts);
                resume(true);
            });
        }))
    }

    fn prepare(&self, preparation: &Preparation) {
        self.broker.wait();
        let broker = self.broker();
        let _still = broker.as_ref().map(Broker::quiesce);
        match (preparation, &self.facts.private) {
            (Preparation::MakePrivate(folder), Some(private)) if private.cover_late(folder) => {
                self.rules.extend(|engine| engine.places_mut().make_private(folder));
            }
            (Preparation::Empty(path), Some(private))
                if self.empty(path).or_trace("emptying a private file").is_none() =>
            {
                private.note_failure(path);
            }
            _ => {}
        }
    }

    fn empty(&self, path: &Path) -> io::Result<()> {
        // Another call may have put a link on the way there since the verdict.
        if path.canonicalize()? != path {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        fs::remove_file(path)?;
        File::create_new(path)?.set_permissions(PermissionsExt::from_mode(0o600))?;
        let engine = self.rules.engine();
        self.facts.workspace.created.note(Change::Create(path), engine.places(), true);
        Ok(())
    }

    fn broker(&self) -> Option<Arc<Broker>> {
        self.broker.get()?.upgrade()
    }
}

/// It takes a few milliseconds, so a session learns only once that could change a verdict.
fn needs_set_up(engine: &Engine, action: &Action, decision: &Decision) -> bool {
    match action {
        _ if decision.has(Stance::Absolute) => false,
        Action::DnsQuery { .. } => false,
        _ if decision.verdict != Verdict::Allow || decision.preparation.is_some() => true,
        // A tool's settings may name it as their authorities.
        Action::FileRead { path } => {
            is_certificates_name(path)
                && engine.places().zone(path) == Zone::Readable
                && decision.substitute != Some(Substitute::Roots)
        }
        // A tool's settings may name it as their proxy.
        Action::NetConnect { port, .. } => !matches!(port, 0 | 53 | 80 | 443),
        // A shell's start-up file may source it.
        Action::FileWrite { path }
        | Action::FileRename { new_path: path, .. }
        | Action::FileLink { link_path: path, .. } => {
            let places = engine.places();
            places.zone(path) == Zone::Workspace || places.is_granted(path)
        }
        _ => false,
    }
}
