//! The environment and arguments that the agent starts with.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use paddock_policy::Engine;
use paddock_policy::code::{self, CodeFile};
use paddock_policy::places::SessionPaths;
use paddock_policy::settings::Addition;
use paddock_secrets::config::{Evidence, Scrubber, Secret, Syntax, urls};
use paddock_secrets::url::Url;
use paddock_secrets::{Watchlist, is_secret_pair};

use crate::credentials::bindings::{Bindings, Source, is_passed};
use crate::credentials::known;
use crate::files::read_file;
use crate::inspect::HostFacts;
use crate::outside::clipboard;
use crate::setup::site::{ROOT_VARIABLES, system_roots};
use crate::setup::{Setup, fork, profiles};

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
    pub fn build(setup: &Setup, facts: &HostFacts, session: &str, authority_pin: &str) -> Self {
        let HostFacts { private, dirs, .. } = facts;
        let credentials = &facts.secrets.bindings;
        let settings = setup.engine.settings();
        let mut built = Self::default();
        let site = setup.engine.places().site();
        let known = known::in_environment(site);
        for (name, value) in std::env::vars_os() {
            let value = in_fork(site, value);
            let text = name.to_string_lossy().into_owned();
            let is_proxy = PROXY_VARIABLES.iter().any(|proxy| proxy.eq_ignore_ascii_case(&text));
            if is_passed(settings, &text) {
                built.variables.push((name, value));
            } else if credentials.placeholder_for(&text).is_none() && !is_proxy {
                match scrubbed(&text, &value, &known, credentials, &setup.engine) {
                    Some(scrubbed) => {
                        built.replaced.extend((scrubbed != value).then_some(text));
                        built.variables.push((name, scrubbed));
                    }
                    None => built.withheld.push(text),
                }
            }
        }
        for (name, placeholder) in credentials.variables() {
            built.set(name, placeholder);
            built.replaced.push(name.to_owned());
        }
        let bundle = system_roots().unwrap_or_else(|| dirs.authority_file());
        built.default_to(ROOT_VARIABLES[0], dirs.authority_file());
        ROOT_VARIABLES[1..].iter().for_each(|name| built.default_to(name, &bundle));
        settings.agent.variables.iter().for_each(|(name, value)| built.default_to(name, value));
        if let (Some((_, path)), Some(folder)) =
            (built.variables.iter_mut().find(|(name, _)| name == "PATH"), dirs.opener().parent())
        {
            path.extend([":".as_ref(), folder.as_os_str()]);
            if clipboard::is_present(setup.engine.places()) {
                *path = [dirs.clipboard().as_os_str(), path].join(":".as_ref());
            }
        }
        // Chromium keeps its crash reports in the browser's profile, which is barred. Without a
        // folder for them it does not start where Yama is on.
        let crashes = std::env::temp_dir().join(format!("paddock-crashes-{session}"));
        built.default_to("BREAKPAD_DUMP_LOCATION", crashes);
        for (name, value) in private.iter().flat_map(|folders| &folders.variables) {
            // npm and pnpm read theirs in any case, and it is unsure which of two would count.
            built.variables.retain(|(other, _)| !other.eq_ignore_ascii_case(name));
            built.set(name, value);
        }
        // Chromium reads no bundle of certificates.
        let users_flags = std::env::var("CHROME_EXTRA_FLAGS").unwrap_or_default();
        built.set(
            "CHROME_EXTRA_FLAGS",
            format!("{users_flags} --ignore-certificate-errors-spki-list={authority_pin}")
                .trim_start(),
        );
        built.set("BROWSER", dirs.opener());
        built.set("PADDOCK_SESSION", session);
        built
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.retain(|(known, _)| known != name);
        self.variables.push((name.into(), value.into()));
    }

    fn default_to(&mut self, name: &str, value: impl Into<OsString>) {
        if !self.variables.iter().any(|(known, value)| known == name && !value.is_empty()) {
            self.set(name, value);
        }
    }
}

/// A fork that runs at its own path must not be led back to the original.
fn in_fork(site: &SessionPaths, value: OsString) -> OsString {
    match site.fork.as_ref().filter(|fork| !fork.is_mounted).zip(value.to_str()) {
        Some((fork, text)) => fork::redirected(fork, text).into(),
        None => value,
    }
}

/// A variable's value with placeholders, or `None` if it is of no use without its secret.
fn scrubbed(
    name: &str,
    value: &OsStr,
    known: &Watchlist,
    credentials: &Bindings,
    engine: &Engine,
) -> Option<OsString> {
    if is_secret_pair(name, &value.to_string_lossy()) {
        return None;
    }
    // Git pairs these by their number, and fails if one is missing.
    let is_gits = name.starts_with("GIT_CONFIG_");
    let key = name.strip_prefix("GIT_CONFIG_VALUE_").and_then(|number| {
        engine.places().site().variables.get(&format!("GIT_CONFIG_KEY_{number}"))
    });
    let front = format!("{}=", key.map_or(name, String::as_str));
    let line = [front.as_bytes(), value.as_bytes()].concat();
    let gits_origin = || Some(Url::parse(urls(str::from_utf8(&line).ok()?).first()?)?.origin());

    let source =
        Source { label: name.into(), is_writable: false, is_users_alone: false, is_agents: false };
    // It holds more than a secret, as a list of options does.
    let has_words = value.as_bytes().trim_ascii().contains(&b' ');
    let mut is_of_use = true;
    let placeholder = |secret: &Secret| {
        let origin = secret.origin.clone().or_else(|| is_gits.then(gits_origin)?);
        let is_part = has_words && secret.span.len() < value.len();
        (secret.span.end > front.len()).then_some(())?;
        is_of_use &= secret.span.start >= front.len() && (is_gits || is_part || origin.is_some());
        let mut secret = secret.clone();
        secret.origin = origin;
        credentials.stand_in(&secret, &source, &[], engine)
    };
    let scrubber = Scrubber { syntax: Syntax::Arguments, evidence: Evidence::Name, known };
    let scrubbed = scrubber.scrub(&line, placeholder).ok()?;
    // A client that went to a proxy itself would pass no host rule.
    let is_proxy = !scrubbed.swaps.is_empty()
        && name.to_ascii_lowercase().ends_with("proxy")
        && name != "GOPROXY";
    (is_of_use && !is_proxy).then(|| OsString::from_vec(scrubbed.content[front.len()..].to_vec()))
}

/// The command with the profile's arguments added, each of which the user is told about.
pub fn command(setup: &mut Setup) -> Vec<OsString> {
    let agent = &setup.engine.settings().agent;
    let site = setup.engine.places().site();
    let mut command: Vec<_> =
        setup.request.command.iter().map(|word| in_fork(site, word.clone())).collect();
    let first =
        command.first().and_then(|program| std::path::Path::new(program).file_name()?.to_str());
    let found = profiles::find_agent(&setup.request.command).or(first.map(|name| (0, name)));
    let Some((at, _)) = found.filter(|(_, name)| agent.commands.iter().any(|known| known == name))
    else {
        return command;
    };
    for addition in &agent.arguments {
        let given = setup.request.command[at + 1..].iter();
        let mut given = given.filter_map(|argument| argument.to_str()?.split('=').next());
        let is_overruled =
            given.any(|argument| addition.unless.iter().any(|flag| flag == argument));
        if !is_overruled && is_needed(addition, setup.engine.places().site()) {
            command.splice(at + 1..at + 1, addition.add.iter().map(OsString::from));
            setup.notices.push(format!("{} ({})", addition.reason, addition.add.join(" ")));
        }
    }
    command
}

fn is_needed(addition: &Addition, site: &SessionPaths) -> bool {
    let Some(key) = &addition.if_set else { return true };
    addition.in_files.iter().any(|file| {
        let content = read_file(&site.expand(file.as_str()).0, 1 << 20).unwrap_or_default();
        let settings = code::settings(CodeFile::AgentJson, &content).unwrap_or_default();
        key.split('.').fold(&settings, |value, name| &value[name]) == true
    })
}
