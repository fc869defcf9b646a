//! What a session changed, and taking it back.

use std::path::Path;

use axum::Json;
use axum::extract::State;
use paddock_policy::text::shorten;
use paddock_secrets::redact;
use paddock_undo::{Action, ChangeKind, History, printable};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::input::{Input, Named, Query};
use super::{Routes, Shared};
use crate::error::{Result, blocking};
use crate::server::Daemon;

const MAX_PATCH: usize = 1 << 20;
const MAX_LISTED: usize = 500;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(show_changes)).routes(routes!(undo_changes))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Start {
    /// The step at which the patch begins. 1 by default.
    from: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Changes {
    /// The last 500 that changed something.
    steps: Vec<Step>,
    /// Unified, and without git's own files.
    patch: String,
    /// Whether the patch was cut at 1 MiB.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
struct Step {
    number: usize,
    label: String,
    files: Files,
}

#[derive(Serialize, ToSchema)]
struct Files {
    /// The first 500, without git's own.
    listed: Vec<File>,
    total: usize,
    in_git: usize,
}

#[derive(Serialize, ToSchema)]
struct File {
    /// Relative, if it is in the workspace.
    path: String,
    /// `created`, `modified` or `deleted`; in an undo, `restore`, `remove` or `keep`.
    change: &'static str,
    note: Option<String>,
}

/// Show what a session or an undo changed
#[utoipa::path(get, path = "/api/changes/{id}", tag = "changes", params(("id" = String, Path), Start),
    responses((status = 200, description = "Its steps and its patch", body = Changes)))]
async fn show_changes(
    State(daemon): Shared,
    Named(id): Named,
    Query(start): Query<Start>,
) -> Result<Json<Changes>> {
    blocking(move || {
        let history = history(&daemon, id)?;
        let mut patch = vec![0; MAX_PATCH];
        let mut room = &mut patch[..];
        let truncated = match history.write_patches(start.from.unwrap_or(1), &[], &mut room) {
            Err(paddock_undo::Error::Output(_)) => true,
            written => written.map(|()| false)?,
        };
        let length = MAX_PATCH - room.len();
        let patch = redact(&String::from_utf8_lossy(&patch[..length])).into_owned();
        let steps = history.steps();
        let steps = steps[steps.len().saturating_sub(MAX_LISTED)..].iter().map(|step| {
            let files = step.changes.iter().map(|own| {
                let change = match own.kind {
                    ChangeKind::Created => "created",
                    ChangeKind::Modified => "modified",
                    ChangeKind::Deleted => "deleted",
                };
                (!own.in_git).then(|| File {
                    path: name(&history, &own.path, own.is_folder),
                    change,
                    note: None,
                })
            });
            Step {
                number: step.number,
                label: printable(&*shorten(&step.label, 200)),
                files: Files::of(files),
            }
        });
        Ok(Json(Changes { steps: steps.collect(), patch, truncated }))
    })
    .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToUndo {
    /// Go back to the beginning of this step. 1 by default.
    to: Option<usize>,
    /// Only at and beneath these, relative to the workspace or absolute.
    #[serde(default)]
    paths: Vec<String>,
    /// Say what would be done, and do nothing.
    #[serde(default)]
    preview: bool,
}

#[derive(Serialize, ToSchema)]
struct Undone {
    files: Files,
    /// Whether there is, or was, anything to do.
    changes_anything: bool,
    /// The undo's own journal, by which it can be taken back.
    undo_id: Option<String>,
}

/// Undo a session
#[utoipa::path(post, path = "/api/changes/{id}/undo", tag = "changes", params(("id" = String, Path)), request_body = ToUndo,
    responses((status = 200, description = "What was restored, removed and kept", body = Undone)))]
async fn undo_changes(
    State(daemon): Shared,
    Named(id): Named,
    Input(body): Input<ToUndo>,
) -> Result<Json<Undone>> {
    blocking(move || {
        let history = history(&daemon, id)?;
        let only: Vec<_> = body.paths.iter().map(|path| history.workspace().join(path)).collect();
        let plan = history.plan(body.to.unwrap_or(1), &only)?;
        let files = Files::of(plan.items().into_iter().map(|item| {
            let (change, note) = match item.action {
                Action::Restore => ("restore", None),
                Action::RestoreUserEdit => ("restore", Some("to your own edit".into())),
                Action::Remove => ("remove", None),
                Action::Keep(reason) => ("keep", Some(reason.to_string())),
            };
            (!item.in_git).then(|| File {
                path: name(&history, &item.path, item.is_folder),
                change,
                note,
            })
        }));
        let changes_anything = !plan.is_empty() || plan.resumes();
        let undo_id = match changes_anything && !body.preview {
            true => plan.apply(paddock_sys::process::has_writer, &mut |_| {})?,
            false => None,
        };
        Ok(Json(Undone { files, changes_anything, undo_id }))
    })
    .await
}

/// The id becomes part of a path, so it must be one that is listed.
fn history(daemon: &Daemon, id: String) -> Result<History> {
    if !paddock_undo::sessions(&daemon.dirs.state, None)?.iter().any(|journal| journal.id == id) {
        return Err(paddock_undo::Error::NoJournal(id).into());
    }
    Ok(History::open(&daemon.dirs.state, &id)?)
}

fn name(history: &History, path: &Path, is_folder: bool) -> String {
    let near =
        path.strip_prefix(history.workspace()).ok().filter(|rest| !rest.as_os_str().is_empty());
    printable(near.unwrap_or(path)) + if is_folder { "/" } else { "" }
}

impl Files {
    /// `None` stands for one of git's own.
    fn of(all: impl Iterator<Item = Option<File>>) -> Self {
        let mut files = Self { listed: Vec::new(), total: 0, in_git: 0 };
        for file in all {
            *if file.is_some() { &mut files.total } else { &mut files.in_git } += 1;
            files.listed.extend(file.filter(|_| files.total <= MAX_LISTED));
        }
        files
    }
}
