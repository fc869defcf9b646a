//! What a session changed, and taking it back.

use axum::Json;
use axum::extract::State;
use paddock_base::text::shorten;
use paddock_secrets::redact;
use paddock_session::hold;
use paddock_sys::process::has_writer;
use paddock_undo::{History, Line, Style, printable};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::error::{Result, blocking};
use crate::input::{Input, Named, Query};
use crate::state::{Routes, Shared};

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
    /// The last step in the patch. The session's last by default.
    to: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Changes {
    /// The last 500 that changed something.
    steps: Vec<Step>,
    /// Unified: what the session itself did, with source first.
    patch: String,
    /// Whether the patch was cut at 1 MiB.
    truncated: bool,
}

#[derive(Serialize, ToSchema)]
struct Step {
    number: usize,
    label: String,
    /// Whether an undo has taken it back.
    undone: bool,
    files: Files,
}

#[derive(Serialize, ToSchema)]
struct Files {
    /// The first 500, without git's own. A dependency or build folder is one entry.
    listed: Vec<File>,
    total: usize,
    /// How many of git's own files are concerned.
    in_git: usize,
    /// What that means for commits, branches, stashes, hooks and settings.
    git: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct File {
    /// Relative, if it is in the workspace.
    path: String,
    /// `created`, `modified`, `deleted`, `changed` or `skipped`; in an undo, `restore`, `merge`,
    /// `remove`, `keep` or `skipped`.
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
        let history = History::open(&daemon.dirs.state, &id)?;
        let numbers = start.from.unwrap_or(1)..=start.to.unwrap_or(usize::MAX);
        let mut patch = vec![0; MAX_PATCH];
        let mut room = &mut patch[..];
        let truncated = match history.write_patches(numbers, &[], Style::Plain, &mut room) {
            Err(paddock_undo::Error::Output(_)) => true,
            written => written.map(|()| false)?,
        };
        let length = MAX_PATCH - room.len();
        let patch = redact(&String::from_utf8_lossy(&patch[..length])).into_owned();
        let steps = history.steps(&[]);
        let steps = steps[steps.len().saturating_sub(MAX_LISTED)..].iter().map(|step| Step {
            number: step.number,
            label: printable(&*shorten(&step.label, 200)),
            undone: step.is_undone,
            files: Files::of(
                &step.lines,
                step.changes.iter().filter(|change| change.in_git).count(),
            ),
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
    /// Whether some of what the session did stays.
    keeps_anything: bool,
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
        let held = hold::hold(&daemon.dirs, &id)?;
        let history = History::open(&daemon.dirs.state, &id)?;
        let only: Vec<_> = body.paths.iter().map(|path| history.workspace().join(path)).collect();
        let plan = history.plan(body.to.unwrap_or(1), &only, has_writer)?;
        let files =
            Files::of(&plan.lines(), plan.items().iter().filter(|item| item.in_git).count());
        let keeps_anything = plan.keeps_anything();
        let changes_anything = !plan.is_empty() || plan.resumes();
        let mut undo_id = None;
        if changes_anything && !body.preview {
            let step = plan.step();
            undo_id = plan.apply(&mut |_| {})?;
            held.release(step);
        }
        Ok(Json(Undone { files, changes_anything, keeps_anything, undo_id }))
    })
    .await
}

impl Files {
    fn of(lines: &[Line], in_git: usize) -> Self {
        let (files, git): (Vec<_>, Vec<_>) = lines.iter().partition(|line| line.path.is_some());
        let file = |line: &&Line| File {
            path: line.name.clone(),
            change: line.verb,
            note: line.note.clone(),
        };
        let phrase = |line: &&Line| match (line.verb, &line.note) {
            ("git", _) => redact(&line.name).into_owned(),
            (verb, None) => format!("{verb} {}", line.name),
            (verb, Some(note)) => format!("{verb} {} ({note})", line.name),
        };
        Self {
            listed: files.iter().take(MAX_LISTED).map(file).collect(),
            total: files.len(),
            in_git,
            git: git.iter().take(MAX_LISTED).map(phrase).collect(),
        }
    }
}
