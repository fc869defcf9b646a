//! Signed policy bundles: making them, fetching them, and reading the one in force.

pub(crate) mod bundle;
pub(crate) mod keys;
mod ledger;
mod pull;
mod sign;
mod status;
mod stored;

pub use bundle::Revoked;
pub use keys::keygen;
pub use pull::{Pulled, pull};
pub use sign::sign;
pub use status::{LastPull, Status, status};
pub use stored::{InForce, load};

/// Says whether a text is valid as Paddock's settings, and if not, why.
pub type CheckRules<'a> = &'a dyn Fn(&str) -> Result<(), String>;
