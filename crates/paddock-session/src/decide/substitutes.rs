//! What an allowed read is given, what a rewritten file gets back, and what the session learns.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use paddock_gateway::{Trust, Uplink, may_block};
use paddock_policy::places::{Scrubbing, Served};
use paddock_policy::{
    Action, Attempt, Decision, Details, Engine, Facts, FileUse, Holding, Refusal, Rewrite, Rule,
    Substitute, Taint,
};
use paddock_secrets::config::{self, Evidence, Scrubber, Secret, Syntax};
use parking_lot::RwLock;

use crate::agent::settings::{SettingsFile, Split};
use crate::audit::Audit;
use crate::credentials::bindings::Source;
use crate::credentials::key_helper::KeyHelper;
use crate::credentials::known::Values;
use crate::credentials::secret_files;
use crate::files::read_file;
use crate::inspect::HostFacts;
use crate::outside::clipboard;
use crate::state::SharedState;

const MAX_SERVED: usize = 4 << 20;

const MAX_KEYS_NAMED: usize = 20;

pub struct Substitutes {
    facts: Arc<HostFacts>,
    state: Arc<SharedState>,
    audit: Arc<Audit>,
    uplink: Arc<Uplink>,
    /// The known values that are watched, from the first connection on.
    watched: RwLock<Option<Arc<Values>>>,
}

/// What a file is to hold in place of what a session has written.
pub struct Restored {
    content: Vec<u8>,
    rewrite: Rewrite,
    /// For the agent's settings, the file and what is kept for sessions only.
    split: Option<(PathBuf, Split)>,
}

impl Restored {
    /// `attempt` as it is to be judged.
    pub fn applied_to<'a>(&'a self, attempt: Attempt<'a>) -> Attempt<'a> {
        let file = attempt.file();
        let content = self.split.as_ref().map(|(_, split)| &split.through[..]).or(file.content);
        let file = FileUse { content, rewrite: Some(&self.rewrite), ..file };
        Attempt { details: Details::File(file), ..attempt }
    }
}

impl Substitutes {
    pub fn new(
        facts: Arc<HostFacts>,
        state: Arc<SharedState>,
        audit: Arc<Audit>,
        uplink: Arc<Uplink>,
    ) -> Self {
        Self { facts, state, audit, uplink, watched: RwLock::default() }
    }

    /// What an allowed read gets in place of the file, if anything.
    pub fn serve(
        &self,
        engine: &Engine,
        path: &Path,
        decision: &Decision,
    ) -> io::Result<Option<Vec<u8>>> {
        match decision.taint {
            Some(Taint::Login) => self.watch_login(engine, path),
            Some(_) => self.state.watch(secret_files::values_in(path)),
            None => {}
        }
        let settings = self.settings_file(engine, path).filter(|file| self.differs(file));
        let Some(substitute) = decision.substitute.or(settings.as_ref().map(|_| Substitute::Copy))
        else {
            return Ok(None);
        };
        let served = self.substitute(engine, path, substitute)?;
        match settings {
            Some(settings) => settings.view(&self.without_helper(path, served)).map(Some),
            None => Ok(Some(served)),
        }
    }

    /// Whether the session sees `path` otherwise than it is, so that what it writes is not what is stored.
    pub fn is_substituted(&self, engine: &Engine, path: &Path) -> bool {
        self.hides_secrets(engine, path).is_some()
            || engine.places().is_kept_login(path)
            || self.settings_file(engine, path).is_some_and(|file| self.differs(&file))
    }

    /// Whether sessions see the agent's settings otherwise than they are, secrets aside.
    fn differs(&self, settings: &SettingsFile) -> bool {
        settings.has_kept() || self.key_helper_in(settings.path).is_some()
    }

    fn key_helper_in(&self, path: &Path) -> Option<&KeyHelper> {
        self.facts.secrets.key_helper.as_ref().filter(|helper| helper.file == path)
    }

    fn without_helper(&self, path: &Path, content: Vec<u8>) -> Vec<u8> {
        match self.key_helper_in(path) {
            Some(helper) => helper.replace_in(content),
            None => content,
        }
    }

    /// Such a file as the session sees it.
    pub fn as_seen(&self, engine: &Engine, path: &Path) -> io::Result<Vec<u8>> {
        let served = self.without_secrets(engine, path)?;
        match self.settings_file(engine, path) {
            Some(file) => file.view(&served),
            None => Ok(served),
        }
    }

    /// Watches the known values, if `attempt` could carry them out of the session.
    pub fn before_leaving(&self, engine: &Engine, attempt: &Attempt) {
        if matches!(attempt.action, Action::NetConnect { port: 1.., .. })
            && !attempt.connection().is_inside
        {
            self.watch_known_values(engine);
        }
    }

    /// From now on these values may go only to the agent's vendor, and are kept out of the log.
    fn watch_login(&self, engine: &Engine, path: &Path) {
        let values = self.facts.secrets.logins_under(engine).vendors_tokens(path);
        let mut state = self.state.write();
        for (label, value) in values {
            state.logins.insert(&label, &value);
        }
    }

    /// Watches the values of the vault and of the workspace's secret files, before anything leaves.
    pub fn watch_known_values(&self, engine: &Engine) {
        let places = engine.places();
        let known = self.facts.secrets.known.get(places.site());
        let is_current = |watched: &Option<Arc<Values>>| {
            watched.as_ref().is_some_and(|old| Arc::ptr_eq(old, &known))
        };
        if self.watched.try_read().is_some_and(|watched| is_current(&watched)) {
            return;
        }
        // Other connections wait here, so that none leaves before the values are watched.
        may_block(|| {
            let mut watched = self.watched.write();
            if watched.is_none() {
                self.state.watch(secret_files::values(places, &self.facts.under(places)));
            }
            for (name, value) in known.from_vault.iter().filter(|_| !is_current(&watched)) {
                self.state.write().secrets.insert(name, value);
            }
            *watched = Some(Arc::clone(&known));
        });
    }

    fn substitute(
        &self,
        engine: &Engine,
        path: &Path,
        substitute: Substitute,
    ) -> io::Result<Vec<u8>> {
        let content = || read_file(path, MAX_SERVED);
        Ok(match substitute {
            Substitute::Masked => {
                // What is not text could hide a value from the mask.
                let text = String::from_utf8(content()?).ok().filter(|text| !text.contains('\0'));
                paddock_secrets::mask_file(&text.ok_or(io::ErrorKind::InvalidData)?).into()
            }
            Substitute::Scrubbed(scrubbing) => self.scrubbed(engine, path, scrubbing)?,
            Substitute::Login => self.facts.secrets.logins_under(engine).serve(path)?,
            Substitute::Account(kind) => {
                let secrets = &self.facts.secrets;
                secrets.accounts.serve(path, kind, &secrets.bindings, engine, &self.uplink)?
            }
            Substitute::Arguments => {
                let known = self.facts.secrets.known.get(engine.places().site());
                let scrubber = Scrubber {
                    syntax: Syntax::Arguments,
                    evidence: Evidence::Name,
                    known: &known.all,
                };
                let arguments = read_file(path, config::MAX_BYTES)?;
                let scrubbed = scrubber.scrub(&arguments, |_| Some("withheld-by-paddock".into()));
                scrubbed.map_err(io::Error::other)?.content
            }
            Substitute::Copy => read_file(path, config::MAX_BYTES)?,
            Substitute::Resolver => {
                b"# Paddock answers for any name server.\nnameserver 127.0.0.53\nsearch .\n".into()
            }
            Substitute::Roots => {
                [&content()?[..], b"\n", self.uplink.authority()?.as_bytes()].concat()
            }
            Substitute::ClientRoots => {
                let roots = content()?;
                self.uplink.trust(&roots, Trust::AlsoClients);
                [&roots[..], b"\n", self.uplink.authority()?.as_bytes()].concat()
            }
            Substitute::Served(Served::ClipboardKinds) => clipboard::kinds(engine.places())?,
            Substitute::Served(Served::ClipboardImage) => clipboard::image(engine.places())?,
            Substitute::Served(Served::Refusals) => {
                serde_json::to_vec(&self.audit.tally(|summary| summary.blocked.clone()))?
            }
            Substitute::JavaRoots => self.uplink.java_roots()?,
        })
    }

    /// The real file, with placeholders if it hides secrets.
    fn without_secrets(&self, engine: &Engine, path: &Path) -> io::Result<Vec<u8>> {
        let content = match self.hides_secrets(engine, path) {
            _ if engine.places().is_kept_login(path) => {
                self.facts.secrets.logins_under(engine).serve(path)
            }
            Some(scrubbing) => self.scrubbed(engine, path, scrubbing),
            None => read_file(path, config::MAX_BYTES),
        };
        Ok(self.without_helper(path, content?))
    }

    /// `path`, if it holds the agent's user-level settings.
    fn settings_file<'a>(&'a self, engine: &Engine, path: &'a Path) -> Option<SettingsFile<'a>> {
        let is_settings =
            path.extension().is_some_and(|own| own == "json" || own == "jsonc" || own == "toml");
        let kind = is_settings.then(|| engine.places().split_settings(path))??;
        Some(SettingsFile { area: &self.facts.private.as_ref()?.area, path, kind })
    }

    fn scrubbed(&self, engine: &Engine, path: &Path, scrubbing: Scrubbing) -> io::Result<Vec<u8>> {
        let known = self.facts.secrets.known.get(engine.places().site());
        let mut placeholders = |secret: &Secret| self.placeholder(engine, path, scrubbing, secret);
        self.facts.secrets.config_files.scrubbed(path, scrubbing, &known, &mut placeholders)
    }

    /// How `path` is scrubbed, if what the session writes there must get real values back.
    fn hides_secrets(&self, engine: &Engine, path: &Path) -> Option<Scrubbing> {
        let facts = self.facts.under(engine.places());
        let scrubbing = engine.places().scrubbing(path, &facts)?;
        let hides = self.facts.secrets.config_files.was_served(path)
            || facts.holding(path, scrubbing) == Holding::Secrets;
        hides.then_some(scrubbing)
    }

    /// What the file that `attempt` fills is to hold instead, if anything.
    pub fn restored(&self, engine: &Engine, attempt: &Attempt) -> Option<Restored> {
        let file = attempt.file();
        let content = file.content.filter(|_| !file.is_provisional)?;
        let (Action::FileWrite { path }
        | Action::FileRename { new_path: path, .. }
        | Action::FileLink { link_path: path, .. }) = attempt.action
        else {
            return None;
        };
        if engine.places().is_kept_login(path) {
            let (content, rewrite) =
                self.facts.secrets.logins_under(engine).restore(path, content)?;
            return Some(Restored { content, rewrite, split: None });
        }
        let split = self.settings_file(engine, path).and_then(|file| {
            let served =
                if path.exists() { self.without_secrets(engine, path).ok()? } else { Vec::new() };
            file.split(&served, content)
        });
        if let Some(split) = split {
            let before = split.before.clone();
            let rewrite = Rewrite { before, is_unchanged: false, moved: None, lost: None };
            let content = split.through.clone();
            return Some(Restored { content, rewrite, split: Some((path.clone(), split)) });
        }
        let scrubbing = self.hides_secrets(engine, path)?;
        let known = self.facts.secrets.known.get(engine.places().site());
        let mut placeholders = |secret: &Secret| self.placeholder(engine, path, scrubbing, secret);
        let (content, rewrite) = self.facts.secrets.config_files.restore(
            path,
            scrubbing,
            &known,
            &mut placeholders,
            content,
        )?;
        Some(Restored { content, rewrite, split: None })
    }

    /// What an allowed write is to store.
    pub fn write(&self, engine: &Engine, restored: Restored) -> Result<Vec<u8>, Refusal> {
        let Some((path, split)) = &restored.split else { return Ok(restored.content) };
        let kept = self.settings_file(engine, path).map_or(Ok(Vec::new()), |file| file.keep(split));
        let keys = kept.map_err(|error| {
            Refusal::new(
                Rule::Unstorable,
                format!("Its keys cannot be kept for sessions: {error:#}."),
            )
        })?;
        // Its other files are more state than settings, and change all the time.
        if engine.places().is_named_as_settings(path) {
            let keys = keys.into_iter().take(MAX_KEYS_NAMED);
            self.audit.tally(|summary| summary.kept_for_sessions.extend(keys));
        }
        Ok(restored.content)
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
        let registries = self.facts.registries.configured(places.site());
        let placeholder =
            self.facts.secrets.bindings.stand_in(secret, &source, registries, engine)?;
        self.state.watch([(source.label, secret.value.clone())]);
        Some(placeholder)
    }
}
