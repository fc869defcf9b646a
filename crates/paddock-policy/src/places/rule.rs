//! One statement about a path and all beneath it.

use super::place::{AccountFile, Granted, Guard, Place, Region, Zone};
use super::{names, tools};
use crate::pattern::PathPattern;

#[derive(Clone, Debug)]
pub(super) enum Rule {
    Zone(Zone),
    /// The readable zone, and what it holds.
    Readable(Region),
    Region(Region),
    /// A variable names exactly this path as some tool's config.
    ConfigFile,
    /// `None` makes an exception to a guard further up.
    Guard(Option<Guard>),
    /// Exactly this path is such a file.
    Account(AccountFile),
    Own,
    /// A package cache.
    Packages,
    /// Whether writes go to a layer.
    Overlaid(bool),
    /// A tool's own folder, with an overlay on it.
    ToolsState,
    /// A tool's own folder, of which the settings and scripts are readable.
    ToolsFolder(Region),
    /// Programs are installed here.
    Programs,
    StandIns,
    /// The agent's folder, in which what is not listed stays as it is.
    Closed,
    /// What the agent keeps on other projects.
    Hidden,
    Deny(PathPattern),
    Read,
    Write,
    Delete,
    Secret,
    AgentSettings,
    Noise,
    NoUndo,
}

impl Rule {
    /// Adds what it says about a path that ends in `beneath`. Deeper rules come later.
    pub fn apply<'a>(&'a self, place: &mut Place<'a>, beneath: &[u8]) {
        let granted = if beneath.is_empty() { Granted::Named } else { Granted::Folder };
        match self {
            Self::Readable(region) => {
                place.enter(*region, beneath);
                // What is readable anyway takes nothing from a writable folder around it.
                if place.zone != Zone::Workspace {
                    place.zone = Zone::Readable;
                }
            }
            Self::Region(region) => place.enter(*region, beneath),
            Self::ConfigFile if beneath.is_empty() => place.enter(Region::Config, beneath),
            Self::ConfigFile => {}
            Self::Zone(zone) => {
                place.zone = *zone;
                if *zone == Zone::State {
                    place.enter(Region::Plain, beneath);
                }
            }
            Self::Guard(guard) => place.guard = *guard,
            Self::Account(kind) if beneath.is_empty() => {
                place.account = Some(*kind);
                place.guard = Some(Guard::Credentials);
            }
            Self::Account(_) => {}
            Self::Own => place.is_paddocks = true,
            Self::Packages if place.zone == Zone::Workspace => {}
            Self::Packages => {
                place.holds_packages = true;
                place.zone = Zone::Readable;
                place.enter(Region::Plain, beneath);
            }
            Self::Overlaid(is_overlaid) => place.is_overlaid = *is_overlaid,
            Self::ToolsState => {
                place.is_overlaid = true;
                place.is_tools_state = true;
            }
            Self::ToolsFolder(region) => {
                place.enter(*region, beneath);
                if place.zone == Zone::Elsewhere && tools::is_set_up(beneath, *region) {
                    place.zone = Zone::Readable;
                }
            }
            Self::Programs => place.holds_programs = true,
            Self::StandIns if beneath.is_empty() => {}
            Self::StandIns => {
                *place = Place {
                    zone: Zone::Cache,
                    denied_by: place.denied_by,
                    holds_packages: place.holds_packages,
                    ..Place::default()
                };
            }
            Self::Closed => {
                place.is_agents = true;
                if names::is_draft_or_lock(beneath) {
                    place.zone = Zone::State;
                }
            }
            Self::Hidden => {
                place.zone = Zone::Elsewhere;
                place.noise = true;
            }
            Self::Deny(pattern) => place.denied_by = Some(pattern),
            Self::Read => place.read = place.read.max(granted),
            Self::Write => place.write = place.write.max(granted),
            Self::Delete => place.delete = place.delete.max(granted),
            Self::Secret => place.listed_secret = true,
            Self::AgentSettings => {
                place.agents_settings = true;
                place.enter(Region::Config, beneath);
            }
            Self::Noise => place.noise = true,
            Self::NoUndo => place.no_undo = true,
        }
    }
}
