//! The environment and arguments that the agent starts with.

use std::ffi::OsString;

use paddock_policy::Settings;
use paddock_policy::secrets::is_secret_variable;
use paddock_policy::text::wildcard;

use crate::Setup;
use crate::credentials::Credentials;
use crate::site::{ROOT_VARIABLES, system_roots};

/// The gateway uses the company proxy. A client that did so itself would pass no host rule.
const PROXY_VARIABLES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// The agent's environment, and what was kept out of it.
#[derive(Default)]
pub struct Environment {
    pub variables: Vec<(OsString, OsString)>,
    pub withheld: Vec<String>,
    pub replaced: Vec<String>,
}

impl Environment {
    pub fn build(setup: &Setup, credentials: &Credentials, session: &str) -> Self {
        let (settings, dirs) = (setup.engine.settings(), &setup.dirs);
        let mut own = Self::default();
        for (name, value) in std::env::vars_os() {
            let (text, lossy) = (name.to_string_lossy(), value.to_string_lossy());
            if is_passed(settings, &text) {
                own.variables.push((name, value));
            } else if credentials.placeholder_for(&text).is_some()
                || PROXY_VARIABLES.iter().any(|proxy| proxy.eq_ignore_ascii_case(&text))
            {
            } else if is_secret_variable(&text, &lossy) {
                own.withheld.push(text.into_owned());
            } else {
                own.variables.push((name, value));
            }
        }
        for (name, placeholder) in credentials.variables() {
            own.set(name, placeholder);
            own.replaced.push(name.to_owned());
        }
        let bundle = system_roots().unwrap_or_else(|| dirs.authority_file());
        own.default_to(ROOT_VARIABLES[0], dirs.authority_file());
        ROOT_VARIABLES[1..].iter().for_each(|name| own.default_to(name, &bundle));
        settings.agent.variables.iter().for_each(|(name, value)| own.default_to(name, value));
        if let (Some((_, path)), Some(folder)) =
            (own.variables.iter_mut().find(|(name, _)| name == "PATH"), dirs.opener().parent())
        {
            path.extend([":".as_ref(), folder.as_os_str()]);
        }
        // Chromium keeps its crash reports in the browser's profile, which is barred. Without a
        // folder for them it does not start where Yama is on.
        let crashes = std::env::temp_dir().join(format!("paddock-crashes-{session}"));
        own.default_to("BREAKPAD_DUMP_LOCATION", crashes);
        own.set("BROWSER", dirs.opener());
        own.set("PADDOCK_SESSION", session);
        own
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.retain(|(own, _)| own != name);
        self.variables.push((name.into(), value.into()));
    }

    fn default_to(&mut self, name: &str, value: impl Into<OsString>) {
        if !self.variables.iter().any(|(own, value)| own == name && !value.is_empty()) {
            self.set(name, value);
        }
    }
}

/// Whether the user lets the session have the real value of this variable.
pub fn is_passed(settings: &Settings, name: &str) -> bool {
    settings.env.pass.iter().any(|pattern| wildcard(pattern, name))
}

/// The command with the profile's arguments added, each of which the user is told about.
pub fn command(setup: &mut Setup) -> Vec<OsString> {
    let (agent, mut command) = (&setup.engine.settings().agent, setup.request.command.clone());
    let is_agent =
        command.first().and_then(|program| std::path::Path::new(program).file_name()?.to_str());
    if !is_agent.is_some_and(|name| agent.commands.iter().any(|own| own == name)) {
        return command;
    }
    for addition in &agent.arguments {
        let mut given = setup
            .request
            .command
            .iter()
            .skip(1)
            .filter_map(|argument| argument.to_str()?.split('=').next());
        if !given.any(|argument| addition.unless.iter().any(|own| own == argument)) {
            command.splice(1..1, addition.add.iter().map(OsString::from));
            setup.notices.push(format!("{} ({})", addition.reason, addition.add.join(" ")));
        }
    }
    command
}
