//! Forks: what they have changed, applying them, and dropping them.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use paddock_base::text::from_path;
use paddock_fork::{Fork, Plan};
use paddock_session::{Applying, forks};
use paddock_undo::printable;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::listing::{Files, PatchPage, check_preview};
use crate::error::{Error, Result, blocking};
use crate::input::{Input, Named, Query};
use crate::state::{Daemon, Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_forks))
        .routes(routes!(show_fork))
        .routes(routes!(apply_fork))
        .routes(routes!(drop_fork))
}

#[derive(Serialize, ToSchema)]
struct About {
    /// A new fork of the same name has another.
    id: String,
    name: String,
    /// The original.
    workspace: String,
    /// Where its files are. Its sessions have this as their workspace.
    path: String,
    created: i64,
    running: bool,
    /// Each port that a server has asked for, with the one that it got.
    ports: Vec<[u16; 2]>,
}

/// List the forks of all workspaces
#[utoipa::path(get, path = "/api/forks", tag = "forks",
    responses((status = 200, description = "Oldest first", body = Vec<About>)))]
async fn list_forks(State(daemon): Shared) -> Result<Json<Vec<About>>> {
    let describe = |fork: Fork| {
        Ok(About {
            id: id_of(&fork),
            workspace: from_path(&fork.workspace).into_owned(),
            path: from_path(&fork.path()).into_owned(),
            created: fork.created(),
            running: fork.is_in_use()?,
            ports: fork.ports()?.into_iter().map(Into::into).collect(),
            name: fork.name,
        })
    };
    blocking(move || Fork::all(&daemon.dirs.state, None)?.into_iter().map(describe).collect())
        .await
        .map(Json)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Part {
    /// The `next` of the page before.
    offset: Option<usize>,
    /// The most files in this page of the patch.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
struct Changed {
    files: Files,
    #[serde(flatten)]
    page: PatchPage,
}

/// Show what a fork has changed
#[utoipa::path(get, path = "/api/forks/{id}", tag = "forks", params(("id" = String, Path), Part),
    responses((status = 200, description = "One page of its patch", body = Changed)))]
async fn show_fork(
    State(daemon): Shared,
    Named(id): Named,
    Query(part): Query<Part>,
) -> Result<Json<Changed>> {
    blocking(move || {
        let fork = find(&daemon, &id)?;
        let changes = fork.changes()?;
        let patch = |at: usize| Ok(forks::patch(&changes, &changes.files[at])?);
        Ok(Json(Changed {
            files: Files::of(&forks::changed(&fork, &changes)?, None),
            page: PatchPage::of(changes.files.len(), part.offset, part.limit, patch)?,
        }))
    })
    .await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Consent {
    /// The `plan` of a preview, with its conflicts and the files that run later. Without it, this
    /// is a preview.
    plan: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Planned {
    files: Files,
    /// Stands for exactly this outcome.
    plan: String,
    changes_anything: bool,
    conflicts: usize,
    /// The files that would run by themselves, each with the reason.
    run_later: Vec<[String; 2]>,
    /// The session by which an apply can be undone.
    undo_id: Option<String>,
}

impl Planned {
    fn of(plan: Option<&Plan>, consent: &Consent) -> Result<Self> {
        let lines = plan.map(forks::preview).unwrap_or_default().concat();
        let planned = Self {
            files: Files::of(&lines, Some(usize::MAX)),
            plan: plan.map_or(Ok("nothing".into()), Plan::fingerprint)?,
            changes_anything: plan.is_some_and(|plan| !plan.is_empty()),
            conflicts: plan.map_or(0, Plan::conflicts),
            run_later: Vec::new(),
            undo_id: None,
        };
        check_preview(consent.plan.as_deref(), &planned.plan)?;
        Ok(planned)
    }
}

/// Preview an apply, or carry it out
#[utoipa::path(post, path = "/api/forks/{id}/apply", tag = "forks", params(("id" = String, Path)), request_body = Option<Consent>,
    responses((status = 200, description = "What would be done, or was", body = Planned)))]
async fn apply_fork(
    State(daemon): Shared,
    Named(id): Named,
    Input(consent): Input<Consent>,
) -> Result<Json<Planned>> {
    blocking(move || {
        let applying =
            Applying::plan(daemon.dirs.clone(), &find(&daemon, &id)?).map_err(refused)?;
        let mut planned = Planned::of(Some(&applying.plan), &consent)?;
        let run_later = applying.run_later.iter();
        planned.run_later =
            run_later.map(|(path, why)| [printable(path), printable(why)]).collect();
        if consent.plan.is_some() && planned.changes_anything {
            planned.undo_id = Some(applying.carry_out().map_err(refused)?);
        }
        Ok(Json(planned))
    })
    .await
}

/// Preview what dropping a fork would lose, or drop it
#[utoipa::path(post, path = "/api/forks/{id}/drop", tag = "forks", params(("id" = String, Path)), request_body = Option<Consent>,
    responses((status = 200, description = "The work that the workspace lacks", body = Planned)))]
async fn drop_fork(
    State(daemon): Shared,
    Named(id): Named,
    Input(consent): Input<Consent>,
) -> Result<Json<Planned>> {
    blocking(move || {
        let fork = find(&daemon, &id)?;
        forks::check_idle(&fork).map_err(refused)?;
        let at_stake = forks::at_stake(&daemon.dirs, &fork).map_err(refused)?;
        let planned = Planned::of(at_stake.as_ref(), &consent)?;
        drop(at_stake);
        if consent.plan.is_some() {
            forks::remove(&daemon.dirs, &fork).map_err(refused)?;
        }
        Ok(Json(planned))
    })
    .await
}

fn refused(error: anyhow::Error) -> Error {
    Error::new(StatusCode::CONFLICT, "fork_conflict", format!("{error:#}"))
}

fn id_of(fork: &Fork) -> String {
    paddock_store::name_for(&fork.path().join(fork.created().to_string()))
}

fn find(daemon: &Daemon, id: &str) -> Result<Fork> {
    let found = Fork::all(&daemon.dirs.state, None)?.into_iter().find(|fork| id_of(fork) == id);
    found.ok_or_else(|| Error::not_found("fork_not_found", "there is no such fork any more"))
}
