//! One statement about a path and all beneath it.

use super::place::{Guard, Region, Zone};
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
    Own,
    /// A package cache.
    Packages,
    /// Whether writes go to a layer.
    Overlaid(bool),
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
