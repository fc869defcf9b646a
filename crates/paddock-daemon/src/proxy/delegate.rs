//! A token's holder makes a narrower one. Whatever it asks for, each request must also pass every
//! token above it.

use axum::Json;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use paddock_services::{Rule, Service};
use paddock_store::memory::NewToken;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::error::{Error, Result, blocking};
use crate::input::Input;
use crate::state::{Routes, Shared};
use crate::tokens::{Issued, expiry_after};

/// The rules are stored, and read again for each request.
const MAX_BODY: usize = 16 << 10;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(delegate))
}

/// What is left out stays as it is for the caller. A misspelt restriction is an error.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ToDelegate {
    name: Option<String>,
    services: Option<Vec<String>>,
    /// It never outlives the caller's token.
    #[schema(minimum = 1)]
    ttl_seconds: Option<u32>,
    /// Only these calls, written as in the settings.
    #[schema(value_type = Option<Vec<Value>>, example = json!(["GET /v1/*"]))]
    allow: Option<Vec<Rule>>,
    /// Never these calls.
    #[serde(default)]
    #[schema(value_type = Vec<Value>)]
    deny: Vec<Rule>,
}

/// The rules that one token adds.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Narrowing {
    allow: Option<Vec<Rule>>,
    deny: Vec<Rule>,
}

/// Make a narrower token
#[utoipa::path(post, path = "/delegate", request_body = ToDelegate,
    responses((status = 201, description = "It ends with the caller's token at the latest", body = Issued)))]
async fn delegate(State(daemon): Shared, request: Request) -> Result<(StatusCode, Json<Issued>)> {
    let rules = daemon.rules.get()?;
    let chain = daemon.proxy.authenticate(request.headers(), &rules)?;
    let Input(body) = Input::<ToDelegate, MAX_BODY>::from_request(request, &()).await?;
    let services = body.services.unwrap_or_else(|| chain.holder().services.clone());
    if let Some(name) = services.iter().find(|name| !chain.reaches(name)) {
        let message = format!("your own token is not for {name}, and delegation can only narrow");
        return Err(Error::new(StatusCode::FORBIDDEN, "delegation_too_wide", message));
    }
    let narrowing = Narrowing { allow: body.allow, deny: body.deny };
    for service in services.iter().filter_map(|name| rules.settings.services.get(name)) {
        narrowing.rules_for(service).validate().map_err(Error::invalid)?;
    }
    let holder = chain.holder();
    let new = NewToken {
        name: body
            .name
            .unwrap_or_else(|| format!("delegate-{}", paddock_store::audit::new_session_id())),
        services,
        rules: (narrowing.allow.is_some() || !narrowing.deny.is_empty()).then(|| json!(narrowing)),
        expires: body.ttl_seconds.map(expiry_after),
        parent: Some(holder.id),
    };
    blocking(move || Issued::create(&daemon, &new)).await
}

impl Narrowing {
    pub fn read(stored: &Value) -> Result<Self> {
        Self::deserialize(stored).map_err(Error::internal)
    }

    /// The same as a service, so that calls meet them by the code that they meet all rules by.
    pub fn rules_for(&self, service: &Service) -> Service {
        let all = || vec![Rule { action: "*".into(), ..Rule::default() }];
        let allow = self.allow.clone().unwrap_or_else(all);
        Service { allow, deny: self.deny.clone(), ..Service::new(service.kind, &service.url) }
    }
}
