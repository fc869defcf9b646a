//! Verdicts for programs that enforce by themselves.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use paddock_policy::Action;
use paddock_session::dry::{Evaluation, FilterResult, MAX_ACTION};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Result, blocking};
use crate::input::Input;
use crate::openapi;
use crate::state::conversations::Scope;
use crate::state::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new().routes(routes!(evaluate)).routes(routes!(dry_run))
}

#[derive(Deserialize, ToSchema)]
struct ToEvaluate {
    context: CallContext,
}

/// Other fields are ignored.
#[derive(Deserialize, ToSchema)]
struct CallContext {
    #[schema(schema_with = openapi::action)]
    call_type: Action,
    /// Calls with the same id share taint, containment and rates.
    #[schema(max_length = 512)]
    session_id: Option<String>,
    /// Takes the place of `session_id`.
    #[schema(max_length = 512)]
    conversation_id: Option<String>,
    /// The folder that the action is taken in. The project around it, with its settings and saved
    /// answers, then counts as in a session.
    workspace: Option<String>,
    /// `generic` by default.
    profile: Option<String>,
}

#[derive(Deserialize, ToSchema)]
struct ToTest {
    #[schema(schema_with = openapi::action)]
    tool_call: Action,
}

#[derive(Serialize, ToSchema)]
struct Verdict {
    composite_score: f64,
    action: String,
    decision_reason: String,
    evaluation_time_ms: f64,
    filter_results: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    meta_rules: Vec<Finding>,
    /// The flag or setting that would allow it.
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Finding {
    filter_name: &'static str,
    matched: bool,
    score: f64,
    rule_id: String,
    message: String,
}

/// Judge an action, and remember it for its session
#[utoipa::path(post, path = "/api/proxy/evaluate", tag = "policy", request_body = ToEvaluate,
    responses((status = 200, description = "`allow`, `queue:<priority>` or `deny:<reason>`", body = Verdict)))]
async fn evaluate(
    State(daemon): Shared,
    Input(body): Input<ToEvaluate, MAX_ACTION>,
) -> Result<Json<Verdict>> {
    let CallContext { call_type: mut action, session_id, conversation_id, workspace, profile } =
        body.context;
    let mut rules = daemon.rules.get()?;
    if workspace.is_some() || profile.is_some() {
        let place = (workspace.map(Into::into), profile);
        let loading = Arc::clone(&daemon);
        rules = match daemon.projects.fresh(&place) {
            Some(rules) => rules,
            None => blocking(move || loading.projects.load(&loading.dirs, place)).await?,
        };
    }
    let scope = conversation_id.map(Scope::Conversation).or(session_id.map(Scope::Session));
    let Some(scope) = scope else {
        return Ok(Json(rules.dry.evaluate(&mut action, &rules.fresh, true).1.into()));
    };
    let memory = daemon.conversations.memory_of(scope, &rules)?;
    let mut memory = memory.lock();
    let (decision, evaluation) = rules.dry.evaluate(&mut action, &memory, true);
    rules.dry.remember(&action, &decision, &mut memory);
    Ok(Json(evaluation.into()))
}

/// Judge an action, and change nothing
#[utoipa::path(post, path = "/api/proxy/test", tag = "policy", request_body = ToTest,
    responses((status = 200, description = "`allow`, `queue(<priority>)` or `deny(<reason>)`", body = Verdict)))]
async fn dry_run(
    State(daemon): Shared,
    Input(mut body): Input<ToTest, MAX_ACTION>,
) -> Result<Json<Verdict>> {
    let rules = daemon.rules.get()?;
    let mut verdict = Verdict::from(rules.dry.evaluate(&mut body.tool_call, &rules.fresh, false).1);
    if let Some((word, detail)) = verdict.action.split_once(':') {
        verdict.action = format!("{word}({detail})");
    }
    Ok(Json(verdict))
}

impl From<Evaluation> for Verdict {
    fn from(evaluation: Evaluation) -> Self {
        let finding = |FilterResult { filter_name, matched, score, rule_id, message }| Finding {
            filter_name,
            matched,
            score,
            rule_id,
            message,
        };
        Self {
            composite_score: evaluation.composite_score,
            action: evaluation.action,
            decision_reason: evaluation.decision_reason,
            evaluation_time_ms: evaluation.evaluation_time_ms,
            filter_results: evaluation.filter_results.into_iter().map(finding).collect(),
            meta_rules: evaluation.meta_rules.into_iter().map(finding).collect(),
            remedy: evaluation.remedy,
        }
    }
}
