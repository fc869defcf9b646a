//! The diagnostic log, which `log_level = "trace"` switches on.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::sync::Mutex;

use paddock_base::make_private;
use paddock_policy::Settings;
use paddock_policy::settings::LogLevel;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::dirs::Dirs;

/// From now on this process logs to `traces/NAME.log` in the state folder, if the settings say so.
pub fn start(settings: &Settings, dirs: &Dirs, name: &str) {
    if settings.general.log_level < LogLevel::Trace {
        return;
    }
    let folder = dirs.state.join("traces");
    let path = folder.join(format!("{name}.log"));
    let opened = make_private(&folder)
        .and_then(|()| File::options().create(true).append(true).mode(0o600).open(&path));
    let notice = match opened {
        Ok(file) => {
            // Libraries would log the headers and bodies of requests.
            let ours = Targets::new().with_target("paddock", Level::TRACE);
            let log = tracing_subscriber::fmt::layer().with_thread_names(true).with_target(false);
            let subscriber =
                tracing_subscriber::registry().with(log.with_writer(Mutex::new(file))).with(ours);
            match tracing::subscriber::set_global_default(subscriber) {
                Ok(()) => format!("the diagnostic log is {}", path.display()),
                Err(error) => format!("there is no diagnostic log: {error}"),
            }
        }
        Err(error) => format!("cannot write the diagnostic log {}: {error}", path.display()),
    };
    paddock_base::notice(&notice);
}
