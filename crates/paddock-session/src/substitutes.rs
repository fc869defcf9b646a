//! What an allowed read is given, what a rewritten file gets back, and what the session learns.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use paddock_policy::places::Scrubbing;
use paddock_policy::{
    Action, Decision, Engine, Facts, Holding, Refusal, Rewrite, Ruling, Substitute, Taint,
};
use paddock_secrets::config::{self, Evidence, Scrubber, Secret, Syntax};

use crate::agent::settings::{SettingsFile, Split};
use crate::secrets::credentials::Source;
use crate::secrets::workspace;
use crate::{Session, read_file};

const MAX_SERVED: usize = 4 << 20;

const MAX_KEYS_NAMED: usize = 20;

/// What a file is to hold in place of what a session has written.
pub(crate) struct Restored {
    pub content: Vec<u8>,
    pub rewrite: Rewrite,
    /// For the agent's settings, the file and what is kept for sessions only.
    pub split: Option<(PathBuf, Split)>,
}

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
        let settings = self.settings_file(engine, path).filter(SettingsFile::has_kept);
        let Some(substitute) = decision.substitute.or(settings.as_ref().map(|_| Substitute::Copy))
        else {
            return Ruling::Allow;
        };
        let served = self.substitute(engine, path, substitute);
        let served = match settings {
            Some(settings) => served.and_then(|served| settings.view(&served)),
            None => served,
        };
        match served {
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
            Substitute::Copy => read_file(path, config::MAX_BYTES)?,
            Substitute::Resolver => {
                b"# Paddock answers for any name server.\nnameserver 127.0.0.53\nsearch .\n".into()
            }
            Substitute::Roots => {
                [&content()?[..], b"\n", session.gateway().authority()?.as_bytes()].concat()
            }
            Substitute::JavaRoots => session.gateway().java_roots()?,
        })
    }

    /// The real file, with placeholders if it hides secrets.
    pub(crate) fn without_secrets(&self, engine: &Engine, path: &Path) -> std::io::Result<Vec<u8>> {
        match self.hides_secrets(engine, path) {
            Some(scrubbing) => self.scrubbed(engine, path, scrubbing),
            None => read_file(path, config::MAX_BYTES),
        }
    }

    /// `path`, if it holds the agent's user-level settings.
    pub(crate) fn settings_file<'a>(
        &'a self,
        engine: &Engine,
        path: &'a Path,
    ) -> Option<SettingsFile<'a>> {
        let is_settings =
            path.extension().is_some_and(|own| own == "json" || own == "jsonc" || own == "toml");
        let kind = is_settings.then(|| engine.places().split_settings(path))??;
        Some(SettingsFile { area: &self.machine.private.as_ref()?.area, path, kind })
    }

    fn scrubbed(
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

    /// What the file that `action` fills with `content` is to hold instead, if anything.
    pub(crate) fn restored(
        &self,
        engine: &Engine,
        action: &Action,
        content: &[u8],
    ) -> Option<Restored> {
        let (Action::FileWrite { path }
        | Action::FileRename { new_path: path, .. }
        | Action::FileLink { link_path: path, .. }) = action
        else {
            return None;
        };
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
        let known = self.machine.known.get(engine.places().site());
        let mut placeholders = |secret: &Secret| self.placeholder(engine, path, scrubbing, secret);
        let (content, rewrite) = self.machine.config_files.restore(
            path,
            scrubbing,
            &known,
            &mut placeholders,
            content,
        )?;
        Some(Restored { content, rewrite, split: None })
    }

    /// What an allowed write is to store.
    pub(crate) fn write(&self, engine: &Engine, restored: Restored) -> Ruling {
        let Some((path, split)) = &restored.split else {
            return Ruling::Substitute(restored.content);
        };
        match self.settings_file(engine, path).map_or(Ok(Vec::new()), |file| file.keep(split)) {
            Ok(keys) => {
                // Its other files are more state than settings, and change all the time.
                if engine.places().is_named_as_settings(path) {
                    self.summary
                        .lock()
                        .kept_for_sessions
                        .extend(keys.into_iter().take(MAX_KEYS_NAMED));
                }
                Ruling::Substitute(restored.content)
            }
            Err(error) => {
                Ruling::Refuse(Refusal { reason: error.to_string(), ..Refusal::default() })
            }
        }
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
