//! What an allowed read is given, and what the session learns from it.

use std::path::Path;

use paddock_policy::{Decision, Engine, Refusal, Ruling, Substitute, Taint, secrets};

use crate::{Session, read_file};

const MAX_SECRET_FILE: usize = 4 << 20;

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
        if let Some(taint) = decision.taint {
            self.learn_values(path, taint);
        }
        let Some(substitute) = decision.substitute else { return Ruling::Allow };
        match self.substitute(engine, path, substitute) {
            Ok(content) => Ruling::Substitute(content),
            Err(error) => {
                Ruling::Refuse(Refusal { reason: error.to_string(), ..Refusal::default() })
            }
        }
    }

    /// From now on these values are watched for in all that leaves, and kept out of the log.
    pub(crate) fn learn_values(&self, path: &Path, taint: Taint) {
        let content = read_file(path, MAX_SECRET_FILE).unwrap_or_default();
        let file = path.file_name().unwrap_or_default().display();
        for (name, value) in secrets::values_in_file(&String::from_utf8_lossy(&content)) {
            let label = format!("{name} from {file}");
            if taint != Taint::Login {
                self.watch(&label, &value);
            } else if self.state.read().logins.find(value.as_bytes()).next().is_none() {
                self.state.write().logins.insert(&label, &value);
            }
        }
    }

    /// A shell that reads this sets each variable to what the session has anyway, or to nothing of use.
    fn scrubbed(&self, engine: &Engine, text: String) -> String {
        let variables = &engine.places().site().variables;
        secrets::exported(text.as_bytes()).iter().fold(text.clone(), |text, (name, value)| {
            self.watch(name, value);
            let is_set = variables.get(name) == Some(value);
            let is_passed = crate::environment::is_passed(engine.settings(), name);
            match self.machine.credentials.placeholder_for(name) {
                Some(placeholder) => text.replace(value, placeholder),
                None if is_set && is_passed => text,
                None => text.replace(value, "withheld-by-paddock"),
            }
        })
    }

    fn substitute(
        &self,
        engine: &Engine,
        path: &Path,
        substitute: Substitute,
    ) -> std::io::Result<Vec<u8>> {
        let session = self.me.upgrade().ok_or(std::io::ErrorKind::NotFound)?;
        let content = || read_file(path, MAX_SECRET_FILE);
        // A file that is not text could hide a token from the rewrite.
        let text = || {
            String::from_utf8(content()?)
                .ok()
                .filter(|text| !text.contains('\0'))
                .ok_or(std::io::Error::from(std::io::ErrorKind::InvalidData))
        };
        Ok(match substitute {
            Substitute::Masked => secrets::mask_file(&text()?).into(),
            Substitute::Scrubbed if engine.places().code_file(path).is_none() => {
                self.scrubbed(engine, text()?).into()
            }
            Substitute::Placeholders | Substitute::Scrubbed => {
                let registries = self.machine.registries.configured(engine.places().site());
                let named = engine.places().as_written(path);
                self.machine
                    .credentials
                    .rewrite(named, &text()?, registries, |label, value| self.watch(label, value))
                    .into()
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
}
