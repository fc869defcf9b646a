//! Which files are configuration, and so pass the scrubber on their way into a session.
//!
//! In the places where tools keep their settings, everything does that is not known to be a program.

use std::path::Path;

use paddock_secrets::config::{Evidence, Syntax};

use super::lookup::Places;
use super::names::Name;
use super::place::{Guard, Place, Region, Zone};
use crate::code::CodeFile;
use crate::facts::{Facts, Holding};
use crate::pattern::bytes;

/// How one file passes the scrubber.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scrubbing {
    /// What its name hints at.
    pub syntax: Syntax,
    /// How much it takes to make a value in it secret.
    pub evidence: Evidence,
    /// Whether it is asked about if the scrubber cannot search it.
    pub must_vouch: bool,
}

/// Folders that hold what a tool has installed, or a repository's objects.
const PACKAGES: &str = "lib lib32 lib64 libexec share include node_modules site-packages gems
    toolchains __pycache__ .git";
/// Of those, the ones that mean the same in a folder of configuration.
const DEPENDENCIES: &str = "node_modules site-packages __pycache__ .git";
/// Folders of programs, some of which are scripts.
const PROGRAMS: &str = "bin sbin shims";
/// Where an installed version of a program has its settings.
const SETTINGS: &str = "etc conf config conda-meta";
const PROSE: &str = "md mdx rst html";

impl Places {
    /// How `path` passes the scrubber, if it does.
    pub fn scrubbing(&self, path: &Path, facts: &dyn Facts) -> Option<Scrubbing> {
        self.scrubbing_at(path, &self.look_up(path), facts)
    }

    pub(crate) fn scrubbing_at(
        &self,
        path: &Path,
        place: &Place,
        facts: &dyn Facts,
    ) -> Option<Scrubbing> {
        let is_config = matches!(place.guard, Some(Guard::ToolConfig | Guard::PartlyCode(_)));
        let is_in_project = matches!(place.zone, Zone::Workspace | Zone::Temp | Zone::Scratch);
        let evidence = match place.guard {
            _ if place.reveals_secrets() || place.zone == Zone::Cache => None,
            Some(
                Guard::Login
                | Guard::Credentials
                | Guard::PrivateKey
                | Guard::Resolver
                | Guard::Served(_)
                | Guard::Roots,
            ) => None,
            _ if place.is_overlaid && facts.is_own(path) => None,
            _ if is_config => Some(Evidence::Name),
            _ if place.zone == Zone::Readable && place.region == Region::Plain => None,
            _ if self.is_projects_config(path, place, facts) => Some(Evidence::Name),
            None if is_in_project && (place.region, place.within_region) != (Region::Config, 0) => {
                None
            }
            _ => self.evidence_by_region(path, place).or_else(|| by_name_alone(path, place)),
        }?;
        let syntax = match (Syntax::of(self.as_written(path)), place.guard) {
            (_, Some(Guard::PartlyCode(CodeFile::GitConfig))) => Syntax::Git,
            (Syntax::Other, _) if facts.is_git_config(path) => Syntax::Git,
            (syntax, _) => syntax,
        };
        // The user's own grant stands for what the scrubber cannot search.
        let is_granted = place.zone == Zone::Elsewhere && place.guard.is_none();
        // Sessions wrote it, though perhaps as a copy of a file that the user has since removed.
        let is_sessions = place.is_overlaid && facts.is_only_in_layer(path);
        if is_sessions && evidence == Evidence::Value {
            return None;
        }
        let must_vouch = evidence == Evidence::Name && !is_granted && !is_sessions;
        let scrubbing = Scrubbing { syntax, evidence, must_vouch };
        // Git has it among its objects anyway, and would take the placeholders for a change.
        let is_tracked =
            || facts.holding(path, scrubbing) != Holding::Nothing && facts.is_tracked(path);
        (!(place.zone == Zone::Workspace && self.is_source(path) && is_tracked()))
            .then_some(scrubbing)
    }

    /// Git's config and agents' settings, in the workspace or in any other project.
    fn is_projects_config(&self, path: &Path, place: &Place, facts: &dyn Facts) -> bool {
        let is_named = matches!(
            self.code_name(path, facts),
            Name::PartlyCode(CodeFile::GitConfig | CodeFile::AgentJson | CodeFile::AgentToml)
        );
        let is_temp = matches!(place.zone, Zone::Temp | Zone::Scratch);
        (is_named || facts.is_git_config(path)) && !(is_temp && facts.is_own(path))
    }

    fn evidence_by_region(&self, path: &Path, place: &Place) -> Option<Evidence> {
        if place.region == Region::Plain {
            return None;
        }
        let within = &bytes(path)[bytes(path).len() - place.within_region..];
        let mut folders = within.split(|&byte| byte == b'/').rev().skip(1);
        let is_in = |names: &str| {
            folders
                .clone()
                .any(|folder| names.split_whitespace().any(|name| name.as_bytes() == folder))
        };
        let syntax = || Syntax::of(path);
        let is_prose = || {
            path.extension().is_some_and(|extension| PROSE.split(' ').any(|name| extension == name))
        };
        match place.region {
            Region::Config if is_in(DEPENDENCIES) => None,
            Region::Config => Some(if is_prose() { Evidence::Value } else { Evidence::Name }),
            _ if is_in(PACKAGES) => None,
            Region::Cache if is_settings(syntax()) || Syntax::is_named_credential(path) => {
                Some(Evidence::Name)
            }
            Region::Cache if path.ends_with(".mcp.json") => Some(Evidence::Name),
            Region::Scripts | Region::Cache => Some(Evidence::Value),
            _ if is_in(PROGRAMS) => Some(Evidence::Value),
            _ if is_in(SETTINGS) || is_settings(syntax()) => Some(Evidence::Name),
            _ if folders.any(is_version) => None,
            _ if syntax() == Syntax::Code || is_prose() => Some(Evidence::Value),
            _ => Some(Evidence::Name),
        }
    }
}

/// A dotfile is still one in a repository of dotfiles that the user has granted.
fn by_name_alone(path: &Path, place: &Place) -> Option<Evidence> {
    let syntax = (place.zone == Zone::Elsewhere).then(|| Syntax::of(path))?;
    (is_settings(syntax) || syntax == Syntax::Shell).then_some(Evidence::Name)
}

/// Whether only a tool's settings have this syntax, and never a package's data.
fn is_settings(syntax: Syntax) -> bool {
    use Syntax::{Bundler, Conda, Curl, Git, Netrc, Npm, Python, Yarn};
    matches!(syntax, Npm | Yarn | Netrc | Python | Conda | Bundler | Git | Curl)
}

/// Whether a folder is named after a version, as in `v20.1.0` or `cpython-3.12.1-linux`.
pub(super) fn is_version(name: &[u8]) -> bool {
    name.array_windows()
        .any(|[major, dot, minor]| major.is_ascii_digit() && *dot == b'.' && minor.is_ascii_digit())
}
