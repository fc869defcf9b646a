//! What a session changed, and taking it back.

use axum::Json;
use axum::extract::State;
use paddock_base::text::{from_path, shorten};
use paddock_session::hold;
use paddock_sys::process::has_writer;
use paddock_undo::{History, printable};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::listing::{Files, PatchPage, check_preview, paths_of};
use crate::error::{Result, blocking};
use crate::input::{Input, Named, Query};
use crate::state::{Routes, Shared};

/// Room for the ids of a hundred thousand files.
const MAX_SELECTION: usize = 32 << 20;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(show_changes))
        .routes(routes!(undo_changes))
        .routes(routes!(list_undos))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Part {
    /// The step at which the patch begins. 1 by default.
    from: Option<usize>,
    /// The last step in the patch. The session's last by default.
    to: Option<usize>,
    /// The `next` of the page before.
    offset: Option<usize>,
    /// The most files in this page of the patch. A page also ends after 1 MiB.
    limit: Option<usize>,
    /// The most files that each step lists. 500 by default.
    listed: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Changes {
    /// All that changed something.
    steps: Vec<Step>,
    #[serde(flatten)]
    page: PatchPage,
}

#[derive(Serialize, ToSchema)]
struct Step {
    number: usize,
    label: String,
    /// Whether an undo has taken it back.
    undone: bool,
    files: Files,
}

/// Show what a session or an undo changed
#[utoipa::path(get, path = "/api/changes/{id}", tag = "changes", params(("id" = String, Path), Part),
    responses((status = 200, description = "Its steps, and one page of its patch", body = Changes)))]
async fn show_changes(
    State(daemon): Shared,
    Named(id): Named,
    Query(part): Query<Part>,
) -> Result<Json<Changes>> {
    blocking(move || {
        let history = History::open(&daemon.dirs.state, &id)?;
        let patches =
            history.patches(part.from.unwrap_or(1)..=part.to.unwrap_or(usize::MAX), &[])?;
        let page =
            PatchPage::of(patches.count(), part.offset, part.limit, |at| Ok(patches.get(at)))?;
        let describe = |step: paddock_undo::Step| {
            let mut files = Files::of(&step.lines, part.listed);
            files.in_git = step.changes.iter().filter(|change| change.in_git).count();
            let label = printable(&*shorten(&step.label, 200));
            Step { number: step.number, label, undone: step.is_undone, files }
        };
        Ok(Json(Changes { steps: history.steps(&[]).into_iter().map(describe).collect(), page }))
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
    /// The same by the `id` of listed files.
    #[serde(default)]
    only: Vec<String>,
    /// The `id` of each file or folder that is to stay.
    #[serde(default)]
    except: Vec<String>,
    /// Say what would be done, and do nothing.
    #[serde(default)]
    preview: bool,
    /// The `plan` of a preview. If anything else would be done now, the answer is 409.
    plan: Option<String>,
    /// The most files to list. 500 by default.
    listed: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Undone {
    files: Files,
    /// Stands for exactly this outcome.
    plan: String,
    /// Whether there is, or was, anything to do.
    changes_anything: bool,
    /// Whether some of what was to go back stays.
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
    Input(body): Input<ToUndo, MAX_SELECTION>,
) -> Result<Json<Undone>> {
    blocking(move || {
        let (mut only, except) = (paths_of(&body.only)?, paths_of(&body.except)?);
        let held = hold::hold(&daemon.dirs, &id)?;
        let history = History::open(&daemon.dirs.state, &id)?;
        only.extend(body.paths.iter().map(|path| history.workspace().join(path)));
        let plan = history.plan_except(body.to.unwrap_or(1), &only, &except, has_writer)?;
        let mut undone = Undone {
            files: Files::of(&plan.lines(), body.listed),
            plan: plan.fingerprint(),
            changes_anything: !plan.is_empty() || plan.resumes(),
            keeps_anything: plan.keeps_anything(),
            undo_id: None,
        };
        undone.files.in_git = plan.items().iter().filter(|item| item.in_git).count();
        check_preview(body.plan.as_deref(), &undone.plan)?;
        if undone.changes_anything && !body.preview {
            let step = plan.step();
            undone.undo_id = plan.apply(&mut |_| {})?;
            held.release(step);
        }
        Ok(Json(undone))
    })
    .await
}

#[derive(Serialize, ToSchema)]
struct Undo {
    /// Its journal, which can be shown and undone like a session's.
    id: String,
    /// The session or undo that it took back.
    undoes: Option<String>,
    workspace: String,
    /// In microseconds since 1970.
    started: i64,
}

/// List the undos that still have their journals
#[utoipa::path(get, path = "/api/undos", tag = "changes",
    responses((status = 200, description = "Newest first", body = Vec<Undo>)))]
async fn list_undos(State(daemon): Shared) -> Result<Json<Vec<Undo>>> {
    let describe = |undo: paddock_undo::Session| Undo {
        id: undo.id,
        undoes: undo.undoes,
        workspace: from_path(&undo.workspace).into_owned(),
        started: jiff::Timestamp::try_from(undo.started).unwrap_or_default().as_microsecond(),
    };
    let undos = blocking(move || Ok(paddock_undo::undos(&daemon.dirs.state)?)).await?;
    Ok(Json(undos.into_iter().rev().map(describe).collect()))
}
