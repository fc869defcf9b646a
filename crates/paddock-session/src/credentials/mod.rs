//! The user's secrets: where each is found, where it may go, and what the session sees instead.

pub mod accounts;
pub mod bindings;
pub mod config_files;
pub mod homes;
pub mod key_helper;
pub mod known;
pub mod logins;
pub mod secret_files;

use std::path::Path;
use std::sync::Arc;

use paddock_policy::Engine;

use self::accounts::Accounts;
use self::bindings::Bindings;
use self::config_files::ConfigFiles;
use self::homes::Provider;
use self::key_helper::KeyHelper;
use self::known::KnownValues;
use self::logins::Logins;
use crate::outside::runner::Runner;

pub struct Secrets {
    pub bindings: Bindings,
    pub known: KnownValues,
    pub config_files: ConfigFiles,
    pub logins: Logins,
    pub accounts: Accounts,
    pub key_helper: Option<KeyHelper>,
    pub runner: Arc<Runner>,
}

impl Secrets {
    pub fn new(
        engine: &Engine,
        providers: &[Provider],
        runner: Runner,
        state_dir: &Path,
    ) -> anyhow::Result<Self> {
        let runner = Arc::new(runner);
        let mut bindings = Bindings::new(engine, providers, state_dir)?;
        let helpers_key = bindings.worded("key helper", "key helper");
        Ok(Self {
            accounts: Accounts::new(Arc::clone(&runner), &mut bindings, engine),
            key_helper: KeyHelper::new(engine.settings(), engine.places(), helpers_key),
            bindings,
            known: KnownValues::new(state_dir),
            config_files: ConfigFiles::default(),
            logins: Logins::default(),
            runner,
        })
    }

    pub fn logins_under<'a>(&'a self, engine: &'a Engine) -> logins::Known<'a> {
        logins::Known { logins: &self.logins, bindings: &self.bindings, engine }
    }
}
