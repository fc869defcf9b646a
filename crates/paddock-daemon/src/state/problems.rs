//! What is failing in the background.

use std::collections::BTreeMap;
use std::io::{self, Write};

use paddock_base::text::escape;
use parking_lot::Mutex;

/// The jobs that failed when they last ran.
#[derive(Default)]
pub struct Problems(Mutex<BTreeMap<&'static str, String>>);

impl Problems {
    pub fn list(&self) -> Vec<String> {
        self.0.lock().iter().map(|(what, why)| format!("{what} failed: {why}")).collect()
    }

    /// Logs a failure once, however often it repeats.
    pub fn note(&self, what: &'static str, failure: Option<String>) {
        let mut all = self.0.lock();
        let Some(why) = failure else {
            all.remove(what);
            return;
        };
        if all.get(what) != Some(&why) {
            let line = format!("paddock: {what} failed: {}\n", escape(&why));
            // A closed log must not end the daemon.
            let _ = io::stderr().write_all(line.as_bytes());
            all.insert(what, why);
        }
    }
}
