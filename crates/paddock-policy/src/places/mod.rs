//! Which part of the file system a path belongs to, and what guards it.

mod builder;
pub mod caches;
mod floor;
mod learned;
mod lookup;
mod names;
mod place;
mod rule;
mod rule_tree;
mod scrubbing;
mod site;
mod table;
mod tools;

pub use self::builder::Canonical;
pub use self::learned::Learned;
pub use self::lookup::Places;
pub(crate) use self::names::{Name, git_dir_of, is_example, is_repository};
pub use self::names::{is_certificates_name, is_secret_name, is_source_path, marks_repository};
pub use self::place::{AccountFile, Served, Zone};
pub(crate) use self::place::{Granted, Guard, Place};
pub use self::scrubbing::Scrubbing;
pub(crate) use self::site::is_folder_variable;
pub use self::site::{Forked, Private, SessionPaths};
pub use self::table::BESIDE_BIN;
pub use self::tools::{is_record, is_script_name, is_settings_name, program_named_by};
