//! What the rules can say about a path.

use crate::code::CodeFile;
use crate::pattern::PathPattern;

/// What may be done to an unguarded path without a question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Zone {
    /// Nothing.
    #[default]
    Elsewhere,
    /// Read: system folders, toolchains, harmless config.
    Readable,
    /// Anything, to what the session made.
    Scratch,
    /// The same, and reading the rest.
    Temp,
    /// Anything, and names mean nothing here: private package caches and harmless devices.
    Cache,
    /// Anything, in a layer above the user's files.
    Layered,
    /// Anything: the agent's own state.
    State,
    /// Anything.
    Workspace,
}

/// Why a place is protected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Guard {
    /// The running agent's login.
    Login,
    PrivateKey,
    Credentials,
    /// Config that may hold a token.
    ToolConfig,
    RunsLater,
    PartlyCode(CodeFile),
    /// Names the machine's name servers and search domains.
    Resolver,
    /// An empty file of Paddock's, through which a session is told something.
    Served(Served),
    /// The certificates that TLS clients trust.
    Roots,
}

/// What a part of the file system mostly holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Region {
    /// Programs, libraries and data, which are served as they are.
    #[default]
    Plain,
    /// The home folder. Its hidden files are `Config`, and its hidden folders a `ToolHome`.
    Home,
    /// Nothing but configuration.
    Config,
    /// A tool's settings, beside the programs and packages that it has installed.
    ToolHome,
    /// Scripts, and the settings of the machine.
    Scripts,
    /// Whatever tools have fetched or worked out, and now and then a token.
    Cache,
}

/// How a user's grant covers a path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Granted {
    #[default]
    No,
    Folder,
    Named,
}

/// All that the rules say about one path.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place<'a> {
    pub zone: Zone,
    pub guard: Option<Guard>,
    pub is_paddocks: bool,
    /// It is barred like that, because the session runs in a fork of it.
    pub is_original: bool,
    pub denied_by: Option<&'a PathPattern>,
    pub read: Granted,
    pub write: Granted,
    pub delete: Granted,
    pub is_overlaid: bool,
    /// It lies in a tool's folder that has become private.
    pub is_tools_state: bool,
    /// There, what the user has put at this path may not be read.
    pub is_closed: bool,
    /// Installed programs live here.
    pub holds_programs: bool,
    pub holds_packages: bool,
    /// It lies in the agent's folder.
    pub is_agents: bool,
    pub account: Option<AccountFile>,
    pub listed_secret: bool,
    pub agents_settings: bool,
    pub noise: bool,
    pub no_undo: bool,
    pub region: Region,
    /// How many bytes of the path lie beneath the top of its region.
    pub within_region: usize,
    /// Some rule starts at or beneath this path, so a link here would redirect that rule.
    pub anchor: bool,
}

impl Place<'_> {
    /// Whether the user has named this file as one whose secrets a session may read.
    pub fn reveals_secrets(&self) -> bool {
        // To name a file that could be read anyway can only mean its secrets.
        let is_readable_anyway = matches!(self.guard, Some(Guard::ToolConfig | Guard::Login))
            || self.account.is_some()
            || self.zone == Zone::Readable && self.guard.is_some();
        self.listed_secret || self.read == Granted::Named && is_readable_anyway
    }

    /// Whether this is a file of the agent's own that is partly code, as its settings are.
    pub fn is_code_in_state(&self) -> bool {
        self.zone == Zone::State && matches!(self.guard, Some(Guard::PartlyCode(_)))
    }

    pub(super) fn enter(&mut self, region: Region, beneath: &[u8]) {
        self.within_region = beneath.len();
        self.region = match (region, beneath) {
            (Region::Home, [b'/', b'.', name @ ..]) if name.contains(&b'/') => Region::ToolHome,
            (Region::Home, [b'/', b'.', ..]) => Region::Config,
            (Region::Home, _) => Region::Plain,
            _ => region,
        };
    }
}

/// What a session is told when it reads one of Paddock's empty files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Served {
    /// Whether the clipboard holds an image.
    ClipboardKinds,
    /// That image.
    ClipboardImage,
    /// What it has been refused so far.
    Refusals,
}

/// A file that names accounts, for which a session gets placeholders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AccountFile {
    AwsConfig,
    AwsCredentials,
    Google,
    Kubeconfig,
}
