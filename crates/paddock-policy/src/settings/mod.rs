//! Everything that a user can set, with its defaults. Settings files and profiles share this form.

mod filters;
pub mod fleet;
mod layer;
pub mod llm;
mod restrictions;
mod stack;
mod units;

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

pub use self::filters::{Filters, MetaRule};
pub use self::layer::Layer;
pub use self::stack::Stack;
pub use self::units::{Period, Size};
use crate::host::HostRule;
use crate::pattern::PathPattern;
use crate::rule;

/// Declares tables of settings, each key with its default.
macro_rules! tables {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$meta:meta])* $key:ident: $type:ty $(= $default:expr)?,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[$meta])* pub $key: $type,)* }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: None$(.or(Some($default)))?.unwrap_or_default(),)* }
            }
        }
    )*};
}
use tables;

tables! {
    /// The merged settings of one session.
    #[allow(missing_docs)]
    Settings {
        general: General,
        agent: Agent,
        files: Files,
        exec: Exec,
        sockets: Sockets,
        keys: Keys,
        env: Env,
        network: Network,
        services: BTreeMap<String, paddock_services::Service>,
        limits: Limits,
        private: Private,
        undo: Undo,
        audit: Audit,
        proxy: Proxy,
        review: Review,
        supervisor: Supervisor,
        server: Server,
        listen: Listen,
        llm: llm::Config,
        fleet: fleet::Config,
    }

    /// `[server]`: the daemon's API and dashboard.
    Server {
        /// Its port on loopback.
        port: u16 = 3141,
    }

    /// `[listen]`: the stand-alone proxy.
    Listen {
        /// Its port on loopback.
        port: u16 = 8787,
        /// A Unix socket, which replaces the port.
        socket: Option<PathPattern>,
    }

    /// `[general]`
    General {
        /// How much Paddock itself prints.
        log_level: LogLevel,
    }

    /// `[agent]`: what a profile knows about its agent.
    Agent {
        /// The profile that this one adds to.
        extends: Option<String>,
        /// One line for `profile list`.
        description: Option<String>,
        /// The command names that select this profile.
        commands: Vec<String>,
        /// The agent's own files, which it may change. A folder that ends in `/` is made before the
        /// start, so that programs in it can run.
        state: Vec<PathPattern>,
        /// Its own folders. What the other keys do not list there can be read, and not changed.
        folders: Vec<PathPattern>,
        /// Folders in which it keeps data by project. Only this project's part is open.
        projects: Vec<Projects>,
        /// Folders in which only what sessions have made is open.
        scratch: Vec<PathPattern>,
        /// Folders that are private like caches, and read-only where no overlay can be had.
        private: Vec<PathPattern>,
        /// Its login files.
        login: Vec<PathPattern>,
        /// Its vendor's API.
        hosts: Vec<HostRule>,
        /// The variables that hold its API key.
        keys: Vec<String>,
        /// Its user-level settings, whose base URLs also count as the vendor's API.
        settings: Vec<PathPattern>,
        /// Variables whose URL, if set, also counts as the vendor's API.
        base_urls: Vec<String>,
        /// Files that it reaches for but works without. Refused with no question.
        noise_files: Vec<PathPattern>,
        /// The same for hosts.
        noise_hosts: Vec<HostRule>,
        /// Arguments that switch off an inner sandbox or a helper daemon.
        arguments: Vec<Addition>,
        /// Variables that are set for the same purpose, unless the user has set them.
        variables: BTreeMap<String, String>,
        /// Further ones, for where its `private` folders are read-only.
        without_overlay: BTreeMap<String, String>,
    }

    /// `[[agent.arguments]]`
    Addition {
        /// Put before the user's arguments.
        add: Vec<String>,
        /// Nothing is added if the user passes one of these.
        unless: Vec<String>,
        /// With this, nothing is added unless one of `in_files` sets it, as in `sandbox.enabled`.
        if_set: Option<String>,
        /// Settings in JSON.
        in_files: Vec<PathPattern>,
        /// What the user is told.
        reason: String,
    }

    /// `[files]`
    Files {
        /// May be read and run.
        read: Vec<PathPattern>,
        /// May also be changed.
        write: Vec<PathPattern>,
        /// May be deleted, and no more.
        delete: Vec<PathPattern>,
        /// Refused, whatever else is granted.
        deny: Vec<PathPattern>,
        /// Secrets that may be read without a question. Reading one still taints.
        secrets: Vec<PathPattern>,
        /// Whether graphics and compute devices may be used.
        gpu: bool,
    }

    /// `[exec]`: patterns over a command and its arguments.
    Exec {
        /// Never asked about.
        allow: Vec<String>,
        /// Always asked about.
        ask: Vec<String>,
        /// Refused.
        deny: Vec<String>,
        /// A profile's `allow`, which does not cover handing work to something outside.
        #[serde(skip)]
        routine: Vec<String>,
    }

    /// `[sockets]`: patterns over a Unix socket's path, or `@name`.
    Sockets {
        /// May be connected to.
        allow: Vec<String>,
        /// Refused.
        deny: Vec<String>,
        /// A profile's `allow`, which does not cover sockets that control the host.
        #[serde(skip)]
        routine: Vec<String>,
    }

    /// `[keys]`
    Keys {
        /// Uses of your keys and tokens that need no question, each in the words of that question.
        allow: Vec<String>,
    }

    /// `[env]`
    Env {
        /// Variables that are passed although they look secret.
        pass: Vec<String>,
    }

    /// `[network]`
    Network {
        /// May be connected to.
        allow: Vec<HostRule>,
        /// Refused.
        deny: Vec<HostRule>,
        /// Allowed hosts whose traffic is relayed unread.
        passthrough: Vec<HostRule>,
        /// Addresses other than loopback that may be listened on.
        listen: Vec<HostRule>,
        /// Fixed addresses, trusted as given.
        resolve: BTreeMap<String, IpAddr>,
        /// Further roots for upstream servers.
        extra_ca: Vec<PathPattern>,
    }

    /// `[limits]`: what one session may use.
    Limits {
        /// The memory of all its processes. Past it, the largest command is ended.
        memory: Option<Size>,
        /// How many processes it may have at once. Past it, the command with the most is ended.
        processes: u32 = Limits::PROCESSES,
        /// How long it may run.
        timeout: Option<Period>,
        /// How many tokens its model calls may use. Past it, further calls are refused.
        max_tokens: Option<u64>,
    }

    /// `[private]`: what stands in for the user's caches.
    Private {
        /// Whether to use overlays where the machine allows them.
        overlay: bool = true,
        /// What those of all workspaces may take. The least recently used are removed first.
        max_size: Size = Size(10 << 30),
    }

    /// `[undo]`
    Undo {
        /// What all journals together may take. Old sessions are evicted first.
        max_size: Size = Size(2 << 30),
        /// Changes here are not saved.
        skip: Vec<PathPattern>,
    }

    /// `[audit]`
    Audit {
        /// What is recorded.
        completeness: Completeness,
        /// Older records are removed.
        retain_days: u32 = 30,
    }

    /// `[proxy]`
    Proxy {
        /// A score below this allows.
        auto_allow_threshold: f64 = 3.0,
        /// A score above this denies.
        auto_deny_threshold: f64 = 8.0,
        /// How long a question waits.
        review_timeout_seconds: u32 = 300,
        /// One table per filter.
        filters: Filters,
        /// Adjustments for combinations of findings, besides the built-in ones.
        meta_rules: Vec<MetaRule>,
    }

    /// `[review]`
    Review {
        /// Whether a question is announced on the desktop.
        notify: bool = true,
        /// A URL that each question is posted to.
        webhook: Option<String>,
        /// A shell command that gets each question as JSON, and may print an answer.
        command: Option<String>,
        /// Whether repeated approvals can make a question unnecessary.
        learn: bool = true,
    }

    /// `[supervisor]`
    Supervisor {
        /// How many sessions may run at once.
        max_concurrent_sessions: u16 = 64,
        /// If false, programs that hand work outside are only recorded.
        enforce_authority_delegating_spawn: bool = true,
        /// If false, connections to the host's Unix sockets are only recorded.
        enforce_control_socket_connect: bool = true,
        /// If false, the use of other terminals is only recorded.
        pty_ownership_enforce: bool = true,
        /// `[supervisor.trust]`
        trust: Trust,
        /// `[supervisor.noise_reduction]`
        noise_reduction: NoiseReduction,
    }

    /// `[supervisor.trust]`
    Trust {
        /// Deny other files instead of asking.
        restrict_to_workspace: bool,
    }

    /// `[supervisor.noise_reduction]`
    NoiseReduction {
        /// Routine reads skip the filters.
        ignore_read_only: bool = true,
        /// Repeated reads share one audit row.
        batch_rapid_reads: bool = true,
        /// How long routine records wait to be written together.
        batch_window_ms: u16 = 50,
    }
}

/// `[[agent.projects]]`
#[derive(Clone, Debug, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Projects {
    /// Holds one folder for each project.
    pub folder: PathPattern,
    /// The file in each that holds its project's path. Without one, each is named after that path,
    /// with a dash for all but letters and digits.
    pub marker: Option<String>,
}

/// How much Paddock itself prints to standard error.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    /// Only its own failures.
    Error,
    /// And what was blocked.
    Warn,
    /// And notices, and the closing summary.
    #[default]
    Info,
    /// And each decision that is not routine, as it is made.
    Debug,
    /// And a diagnostic log in the state folder, with every error that changed no outcome.
    Trace,
}

/// What the audit log holds. Each level includes those before it.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Completeness {
    /// All that was not routine.
    Decisions,
    /// Every program that starts.
    #[default]
    Spawns,
    /// Routine file access in the workspace.
    Io,
    /// Every judged call.
    All,
}

impl Limits {
    /// The default of `processes`.
    pub const PROCESSES: u32 = 2048;
}

impl Settings {
    /// Checks what the types alone do not.
    fn validate(&self) -> Result<(), String> {
        let allow = self.proxy.auto_allow_threshold;
        let deny = self.proxy.auto_deny_threshold;
        if allow > deny {
            return Err(format!(
                "`proxy.auto_allow_threshold` ({allow}) must be no higher than \
                 `proxy.auto_deny_threshold` ({deny})"
            ));
        }
        self.validate_each().map_err(|(key, problem)| format!("`{key}`: {problem}"))?;
        for (name, service) in &self.services {
            if name == crate::DOCKER
                || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
            {
                return Err(format!(
                    "`services.{name}`: a name holds letters, digits, `-` and `_`, and is not `docker`"
                ));
            }
            service.validate().map_err(|invalid| format!("services.{name}.{invalid}"))?;
        }
        Ok(())
    }

    /// Checks the values that no other source of settings can put right. The error names the key.
    fn validate_each(&self) -> Result<(), (&'static str, String)> {
        restrictions::check(self)?;
        let proxy = &self.proxy;
        for (key, threshold) in [
            ("proxy.auto_allow_threshold", proxy.auto_allow_threshold),
            ("proxy.auto_deny_threshold", proxy.auto_deny_threshold),
        ] {
            if !(0.0 < threshold && threshold < crate::decision::DENY) {
                return Err((key, "it must be above 0 and below 10".into()));
            }
        }
        let limits = &self.limits;
        for (key, is_zero) in [
            ("limits.memory", limits.memory.is_some_and(|size| size.0 == 0)),
            ("limits.processes", limits.processes == 0),
            ("limits.timeout", limits.timeout.is_some_and(|period| period.0.is_zero())),
            ("limits.max_tokens", limits.max_tokens == Some(0)),
        ] {
            if is_zero {
                return Err((key, "it must be above 0; leave it out for the default".into()));
            }
        }
        if let Some(name) = self.network.resolve.keys().find(|n| crate::Host::parse(n).is_none()) {
            return Err(("network.resolve", format!("`{name}` is not a host name")));
        }
        let is_web =
            |url: &str| crate::Origin::parse(url).is_some_and(|o| o.scheme.starts_with("http"));
        if self.review.webhook.as_deref().is_some_and(|url| !is_web(url)) {
            return Err(("review.webhook", "it must be an http or https URL".into()));
        }
        if !proxy.meta_rules.iter().all(MetaRule::is_valid) {
            let needs = "each needs an `id`, a `when` list, and an `adjust` from -10 to 10";
            return Err(("proxy.meta_rules", needs.into()));
        }
        let mut awaited = proxy.meta_rules.iter().flat_map(|rule| &rule.when);
        if let Some(name) = awaited.find(|name| !rule::scoring().any(|id| id == *name)) {
            let nearest = layer::nearest(name, rule::scoring().map(String::from));
            let problem =
                format!("no filter or rule scores as `{name}`; the nearest is `{nearest}`");
            return Err(("proxy.meta_rules", problem));
        }
        Ok(())
    }
}
