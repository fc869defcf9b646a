//! Claude Code's `apiKeyHelper`: a command in its settings that prints a key. That command runs
//! outside, and the session's settings name one that prints a placeholder.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use paddock_gateway::{Credential, Usage, may_block};
use paddock_policy::Settings;
use paddock_policy::code::{self, CodeFile};
use paddock_policy::places::{Places, SessionPaths};
use parking_lot::Mutex;

use crate::agent::edit;
use crate::files::read_file;
use crate::outside::runner::{self, Runner};

const KEY: &str = "apiKeyHelper";
/// How long the agent itself uses a key, unless this variable says otherwise.
const LIFETIME: (&str, Duration) = ("CLAUDE_CODE_API_KEY_HELPER_TTL_MS", Duration::from_secs(300));

pub struct KeyHelper {
    /// The user-level settings that name it.
    pub file: PathBuf,
    pub placeholder: String,
    command: String,
    latest: Mutex<Option<(Instant, Arc<Credential>)>>,
}

/// The file and the command, if the agent's user-level settings have a helper.
pub fn find(settings: &Settings, site: &SessionPaths) -> Option<(PathBuf, String)> {
    settings.agent.settings.iter().find_map(|pattern| {
        let file = site.expand(pattern.as_str()).0;
        let content = read_file(&file, code::MAX_BYTES).ok()?;
        memchr::memmem::find(&content, KEY.as_bytes())?;
        let command = code::settings(CodeFile::AgentJson, &content)?[KEY].as_str()?.to_owned();
        Some((file.canonicalize().ok()?, command)).filter(|(_, command)| !command.is_empty())
    })
}

impl KeyHelper {
    /// A helper that a session could change is left to run inside.
    pub fn new(settings: &Settings, places: &Places, placeholder: String) -> Option<Self> {
        let (file, command) = find(settings, places.site())?;
        runner::check(&command, places).ok()?;
        places.split_settings(&file)?;
        Some(Self { file, placeholder, command, latest: Mutex::default() })
    }

    /// `settings` with a helper that prints the placeholder.
    pub fn replace_in(&self, settings: Vec<u8>) -> Vec<u8> {
        let command = format!("echo {}", self.placeholder).into();
        edit::set(CodeFile::AgentJson, &settings, &[(&[KEY.into()], Some(&command))])
            .unwrap_or(settings)
    }

    pub fn credential(&self, runner: &Runner, places: &Places) -> Result<Arc<Credential>, String> {
        let set = places.site().variables.get(LIFETIME.0).and_then(|text| text.parse().ok());
        let lifetime = set.map_or(LIFETIME.1, Duration::from_millis);
        may_block(|| {
            let mut latest = self.latest.lock();
            if let Some((_, key)) = latest.as_ref().filter(|(made, _)| made.elapsed() < lifetime) {
                return Ok(Arc::clone(key));
            }
            let failed = |why: String| format!("The key from {KEY} cannot be had: {why}.");
            let printed = runner.run_line(&self.command, places).map_err(failed)?;
            if printed.trim().is_empty() {
                return Err(failed("the helper printed nothing".into()));
            }
            let usage = Usage { is_model_key: true, is_login: true, ..Usage::default() };
            let name = format!("key from {KEY}");
            let key = Credential::new(name, self.placeholder.clone(), printed.trim().into(), usage);
            Ok(Arc::clone(&latest.insert((Instant::now(), Arc::new(key))).1))
        })
    }
}
