//! What an allowed read is given, what a rewritten file gets back, and what the session learns.

use std::path::Path;
use std::sync::Arc;

use paddock_policy::places::Scrubbing;
use paddock_policy::{
    Action, Decision, Engine, Facts, Holding, Refusal, Rewrite, Ruling, Substitute, Taint,
};
use paddock_secrets::config::{self, Evidence, Scrubber, Secret, Syntax};

use crate::secrets::credentials::Source;
use crate::secrets::workspace;
use crate::{Session, read_file};

const MAX_SERVED: usize = 4 << 20;

impl Session {
    pub(crate) fn serve(
        &self,
        engine: &Engine,
        path: &Path,
        decision: &Decision,
        caller: Option<i32>,
    ) -> Ruling {
        if self.is_muted(path, caller) {
            return Ruling::Substitute(Vec::new());
        }
        match decision.taint {
            Some(Taint::Login) => self.watch_login(path),
            Some(_) => self.watch(workspace::values_in(path)),
            None => {}
        }
        let Some(substitute) = decision.substitute else { return Ruling::Allow };
        match self.substitute(engine, path, substitute) {
            Ok(content) => Ruling::Substitute(content),
            Err(error) => {
                Ruling::Refuse(Refusal { reason: error.to_string(), ..Refusal::default() })
            }
        }
    }

    /// From now on these values may go only to the agent's vendor, and are kept out of the log.
    fn watch_login(&self, path: &Path) {
        let values = workspace::values_in(path);
        let mut state = self.state.write();
        for (label, value) in values {
            state.logins.insert(&label, &value);
        }
    }

    /// Watches the values of the vault and of the workspace's secret files, before anything leaves.
    pub(crate) fn watch_known_values(&self, engine: &Engine) {
        let places = engine.places();
        let mut watched = self.watched.lock();
        if watched.is_none() {
            self.watch(workspace::values(places, &self.machine.under(places)));
        }
        let known = self.machine.known.get(places.site());
        if watched.as_ref().is_none_or(|watched| !Arc::ptr_eq(watched, &known)) {
            let mut state = self.state.write();
            for (name, value) in &known.from_vault {
                state.secrets.insert(name, value);
            }
        }
        *watched = Some(known);
    }

    fn substitute(
        &self,
        engine: &Engine,
        path: &Path,
        substitute: Substitute,
    ) -> std::io::Result<Vec<u8>> {
        let session = self.me.upgrade().ok_or(std::io::ErrorKind::NotFound)?;
        let content = || read_file(path, MAX_SERVED);
        Ok(match substitute {
            Substitute::Masked => {
                // What is not text could hide a value from the mask.
                let text = String::from_utf8(content()?).ok().filter(|text| !text.contains('\0'));
                paddock_secrets::mask_file(&text.ok_or(std::io::ErrorKind::InvalidData)?).into()
            }
            Substitute::Scrubbed(scrubbing) => self.scrubbed(engine, path, scrubbing)?,
            Substitute::Arguments => {
                let known = self.machine.known.get(engine.places().site());
                let scrubber = Scrubber {
                    syntax: Syntax::Arguments,
                    evidence: Evidence::Name,
                    known: &known.all,
                };
                let arguments = read_file(path, config::MAX_BYTES)?;
                let scrubbed = scrubber.scrub(&arguments, |_| Some("withheld-by-paddock".into()));
                scrubbed.map_err(std::io::Error::other)?.content
            }
            Substitute::Resolver => {
                b"# Paddock answers for any name server.\nnameserver 127.0.0.53\nsearch .\n".into()
            }
            Substitute::Roots => {
                [&content()?[..], b"\n", session.gateway().authority()?.as_bytes()].concat()
            }
            Substitute::JavaRoots => session.gateway().java_roots()?,
        })
    }

    pub(crate) fn scrubbed(
        &self,
        engine: &Engine,
        path: &Path,
        scrubbing: Scrubbing,
    ) -> std::io::Result<Vec<u8>> {
        let known = self.machine.known.get(engine.places().site());
        let mut placeholders = |secret: &Secret| self.placeholder(engine, path, scrubbing, secret);
        self.machine.config_files.scrubbed(path, scrubbing, &known, &mut placeholders)
    }

    /// How `path` is scrubbed, if what the session writes there must get real values back.
    pub(crate) fn hides_secrets(&self, engine: &Engine, path: &Path) -> Option<Scrubbing> {
        let facts = self.machine.under(engine.places());
        let scrubbing = engine.places().scrubbing(path, &facts)?;
        let hides = self.machine.config_files.was_served(path)
            || facts.holding(path, scrubbing) == Holding::Secrets;
        hides.then_some(scrubbing)
    }

    /// What the file that `action` fills with `content` is to hold instead, if it hides secrets.
    pub(crate) fn restored(
        &self,
        engine: &Engine,
        action: &Action,
        content: &[u8],
    ) -> Option<(Vec<u8>, Rewrite)> {
        let (Action::FileWrite { path }
        | Action::FileRename { new_path: path, .. }
        | Action::FileLink { link_path: path, .. }) = action
        else {
            return None;
        };
        let scrubbing = self.hides_secrets(engine, path)?;
        let known = self.machine.known.get(engine.places().site());
        let mut placeholders = |secret: &Secret| self.placeholder(engine, path, scrubbing, secret);
        self.machine.config_files.restore(path, scrubbing, &known, &mut placeholders, content)
    }

    fn placeholder(
        &self,
        engine: &Engine,
        path: &Path,
        scrubbing: Scrubbing,
        secret: &Secret,
    ) -> Option<String> {
        let places = engine.places();
        let file = places.as_written(path).file_name().unwrap_or_default().display();
        let is_writable = places.is_writable(path);
        let source = Source {
            label: format!("{} from {file}", secret.name),
            is_writable,
            is_users_alone: !is_writable
                && !matches!(scrubbing.syntax, Syntax::Shell | Syntax::Code),
            is_agents: places.is_agents_settings(path),
        };
        let registries = self.machine.registries.configured(places.site());
        let placeholder = self.machine.credentials.stand_in(secret, &source, registries, engine)?;
        self.watch([(source.label, secret.value.clone())]);
        Some(placeholder)
    }
}
