//! The heartbeat. It shows that the daemon works, and that something has changed which has no event.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::Utf8Bytes;
use paddock_session::supervisor;
use paddock_store::audit::Log;
use paddock_store::{events, now, seats};
use serde_json::json;
use tokio::sync::mpsc;

use crate::error::blocking;
use crate::state::Daemon;

const INTERVAL: Duration = Duration::from_secs(1);

/// Ends when nobody takes the beats any more.
pub async fn keep_beating(daemon: Arc<Daemon>, beats: mpsc::Sender<Utf8Bytes>) {
    loop {
        let daemon = Arc::clone(&daemon);
        let Ok(revision) = blocking(move || Ok(revision(&daemon))).await else { return };
        let beat = events::complete("heartbeat", json!({ "revision": revision }));
        if beats.send(beat.to_string().into()).await.is_err() {
            return;
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

fn revision(daemon: &Daemon) -> String {
    let (state, config) = (&daemon.dirs.state, &daemon.dirs.config);
    let mut hash = DefaultHasher::new();
    Log::open(state).and_then(|log| log.reader()?.last_position()).ok().hash(&mut hash);
    daemon.rules.get().ok().as_ref().map(|rules| &rules.source).hash(&mut hash);
    daemon.problems.list().hash(&mut hash);
    let tokens = daemon.memory.lock().tokens(now()).unwrap_or_default();
    tokens.iter().for_each(|token| token.id.hash(&mut hash));

    let mut paths = vec![state.join("undo"), config.join("projects"), config.join("rules")];
    paths.extend(entries(&state.join("forks")));
    for seat in seats::list(state).unwrap_or_default() {
        supervisor::is_stopped(&seat).hash(&mut hash);
        supervisor::processes(&seat).iter().for_each(|process| process.pid.hash(&mut hash));
        paths.push(state.join("output").join(&seat.id));
        paths.extend(paddock_undo::log_of(state, &seat.id));
    }
    for about in paths.iter().filter_map(|path| path.metadata().ok()) {
        (about.len(), about.modified().ok().filter(|_| about.is_dir())).hash(&mut hash);
    }
    format!("{:016x}", hash.finish())
}

fn entries(folder: &Path) -> impl Iterator<Item = std::path::PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
