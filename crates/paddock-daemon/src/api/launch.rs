//! Starting a session as an operator. It is an ordinary `exec`, which outlives the daemon.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_base::Trace;
use paddock_secrets::redact;
use paddock_store::audit::{self, Log};
use paddock_sys::signal::Mask;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::{Input, Named};
use crate::presence::open_private;
use crate::state::{Daemon, Routes, Shared};

const START_TIMEOUT: Duration = Duration::from_secs(30);
const SHOWN_BYTES: u64 = 64 << 10;
const KEPT_OUTPUTS: usize = 100;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(start_session))
        .routes(routes!(show_output))
        .routes(routes!(list_profiles))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToStart {
    /// The program and its arguments. It gets no terminal and no input.
    #[schema(min_items = 1)]
    command: Vec<String>,
    /// Where it starts: an absolute path, or one that begins with `~/`.
    folder: String,
    profile: Option<String>,
    #[serde(default)]
    workspace_only: bool,
}

#[derive(Serialize, ToSchema)]
struct Started {
    session_id: String,
}

/// Run `paddock exec --wait-for-review`
#[utoipa::path(post, path = "/api/sessions", tag = "sessions", request_body = ToStart,
    responses((status = 201, description = "It is on record", body = Started)))]
async fn start_session(
    State(daemon): Shared,
    Input(body): Input<ToStart>,
) -> Result<(StatusCode, Json<Started>)> {
    let session_id = blocking(move || launch(&daemon, body)).await?;
    Ok((StatusCode::CREATED, Json(Started { session_id })))
}

fn launch(daemon: &Daemon, wanted: ToStart) -> Result<String> {
    let mut command = exec_command(daemon, wanted)?;
    let log = Log::open(&daemon.dirs.state)?;
    log.check_writable()?;
    forget_old_outputs(daemon);
    let draft = outputs(daemon).join(format!("starting-{}", audit::new_session_id()));
    let output = open_private(&draft)?;

    command.stdout(output.try_clone().map_err(Error::internal)?).stderr(output);
    let began = paddock_store::now();
    let found = match spawn_unmasked(&mut command) {
        Ok(mut child) => {
            let found = wait_for_record(&log, &mut child, began);
            std::thread::spawn(move || child.wait().or_trace("waiting for a session"));
            found
        }
        Err(error) => Err(Error::invalid(format!("cannot start it: {error}"))),
    };
    if let Ok(Some(id)) = found {
        fs::rename(draft, outputs(daemon).join(&id)).map_err(Error::internal)?;
        return Ok(id);
    }
    let said = tail(&draft).or_trace("reading a failed start's output").unwrap_or_default();
    fs::remove_file(draft).or_trace("removing a failed start's output");
    found?;
    let cause = said.trim().trim_start_matches("paddock: ");
    Err(Error::new(StatusCode::CONFLICT, "session_not_started", cause))
}

fn exec_command(daemon: &Daemon, wanted: ToStart) -> Result<Command> {
    let named = Path::new(&wanted.folder);
    let folder = named.strip_prefix("~").map_or(named.into(), |rest| daemon.dirs.home.join(rest));
    if !folder.is_absolute() || !folder.is_dir() {
        let message = format!("`{}` is not the full path of a folder", wanted.folder);
        return Err(Error::invalid(message));
    }
    let program = wanted.command.first().filter(|program| !program.is_empty());
    let program = program.ok_or_else(|| Error::invalid("the command is empty"))?;
    let path = if program.contains('/') { Some(".".into()) } else { std::env::var_os("PATH") };
    let is_there = |on_path: PathBuf| folder.join(on_path).join(program).is_file();
    if !std::env::split_paths(&path.unwrap_or_default()).any(is_there) {
        return Err(Error::invalid(format!("the daemon finds no program `{program}`")));
    }
    let mut command = Command::new(&daemon.program);
    command.args(["exec", "--wait-for-review"]);
    command.args(wanted.profile.map(|profile| format!("--profile={profile}")));
    command.args(wanted.workspace_only.then_some("--workspace-only"));
    command.arg("--").args(&wanted.command);
    // In a group of its own, no signal that is meant for the daemon reaches it.
    command.env("PWD", &folder).current_dir(folder).process_group(0).stdin(Stdio::null());
    Ok(command)
}

/// The daemon blocks signals to take them from a descriptor, and the agent must not inherit that.
fn spawn_unmasked(command: &mut Command) -> io::Result<Child> {
    let blocked = Mask::NONE.install()?;
    let child = command.spawn();
    blocked.install()?;
    child
}

/// The id of the child's session, or `None` if it ends without one.
fn wait_for_record(log: &Log, child: &mut Child, began: i64) -> Result<Option<String>> {
    let reader = log.reader()?;
    let waiting = Instant::now();
    loop {
        let has_ended = !matches!(child.try_wait(), Ok(None));
        let mut latest = reader.sessions(None, None, 32)?.into_iter().map(|entry| entry.session);
        let found = latest.find(|session| session.pid == child.id() && session.started >= began);
        if found.is_some() || has_ended {
            return Ok(found.map(|session| session.id));
        }
        if waiting.elapsed() > START_TIMEOUT {
            child.kill().or_trace("ending a session that does not start");
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[derive(Serialize, ToSchema)]
struct Output {
    /// Null if the session was started elsewhere.
    text: Option<String>,
}

/// Show the end of what a session that was started here has printed
#[utoipa::path(get, path = "/api/sessions/{id}/output", tag = "sessions", params(("id" = String, Path)),
    responses((status = 200, description = "The last 64 KiB", body = Output)))]
async fn show_output(State(daemon): Shared, Named(id): Named) -> Result<Json<Output>> {
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Err(Error::invalid("that is not a session's id"));
    }
    blocking(move || Ok(Json(Output { text: tail(&outputs(&daemon).join(id)).ok() }))).await
}

/// List the profiles
#[utoipa::path(get, path = "/api/profiles", tag = "sessions",
    responses((status = 200, description = "Their names", body = Vec<String>)))]
async fn list_profiles(State(daemon): Shared) -> Json<Vec<String>> {
    Json(paddock_session::profiles::names(&daemon.dirs))
}

fn tail(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_BYTES)))?;
    file.take(SHOWN_BYTES).read_to_end(&mut bytes)?;
    Ok(redact(&String::from_utf8_lossy(&bytes)).into_owned())
}

fn forget_old_outputs(daemon: &Daemon) {
    let files = fs::read_dir(outputs(daemon)).into_iter().flatten().flatten();
    let mut files: Vec<_> = files
        .filter_map(|file| Some((file.metadata().ok()?.modified().ok()?, file.path())))
        .collect();
    files.sort();
    for (_, path) in files.iter().rev().skip(KEPT_OUTPUTS) {
        fs::remove_file(path).or_trace("removing old output");
    }
}

fn outputs(daemon: &Daemon) -> PathBuf {
    daemon.dirs.state.join("output")
}
