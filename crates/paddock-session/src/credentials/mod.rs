//! The user's secrets: where each is found, where it may go, and what the session sees instead.

pub mod bindings;
pub mod config_files;
pub mod homes;
pub mod known;
pub mod secret_files;

use std::path::Path;

use paddock_policy::Engine;

use self::bindings::Bindings;
use self::config_files::ConfigFiles;
use self::homes::Provider;
use self::known::KnownValues;

pub struct Secrets {
    pub bindings: Bindings,
    pub known: KnownValues,
    pub config_files: ConfigFiles,
}

impl Secrets {
    pub fn new(engine: &Engine, providers: &[Provider], state_dir: &Path) -> anyhow::Result<Self> {
        Ok(Self {
            bindings: Bindings::new(engine, providers, state_dir)?,
            known: KnownValues::new(state_dir),
            config_files: ConfigFiles::default(),
        })
    }
}
