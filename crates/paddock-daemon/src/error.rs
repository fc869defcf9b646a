//! The one form that the API's errors take.

use std::fmt;

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Error {
    pub status: StatusCode,
    pub name: &'static str,
    pub message: String,
    limit: Option<(usize, usize)>,
}

/// What went wrong.
#[derive(Serialize, ToSchema)]
pub struct Problem {
    /// A stable name, such as `session_not_tracked`.
    error: &'static str,
    /// The same in capitals.
    code: String,
    /// The cause and the fix, for a person.
    message: String,
    #[serde(flatten)]
    #[schema(ignore)]
    full: Option<Full>,
}

/// What `session_limit_reached` adds.
#[derive(Serialize, ToSchema)]
pub struct Full {
    tier: &'static str,
    current_limit: usize,
    active_sessions: usize,
    remediation: String,
    upgrade_url: Option<String>,
}

impl Error {
    pub fn new(status: StatusCode, name: &'static str, message: impl ToString) -> Self {
        Self { status, name, message: message.to_string(), limit: None }
    }

    pub fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid_request", message)
    }

    pub fn not_found(name: &'static str, message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, name, message)
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal_error", message)
    }

    fn from_store(error: &paddock_store::Error) -> Self {
        use paddock_store::Error as E;
        let (status, limit) = match *error {
            E::SessionLimit { limit, active } => {
                (StatusCode::TOO_MANY_REQUESTS, Some((limit, active)))
            }
            E::Quarantined { .. } | E::ReadOnly { .. } => (StatusCode::SERVICE_UNAVAILABLE, None),
            E::Invalid(_) | E::AmbiguousSession { .. } => (StatusCode::BAD_REQUEST, None),
            E::TokenExists { .. } => (StatusCode::CONFLICT, None),
            E::TokenNotLive => (StatusCode::UNAUTHORIZED, None),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, None),
        };
        Self { limit, ..Self::new(status, error.code(), error) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<paddock_store::Error> for Error {
    fn from(error: paddock_store::Error) -> Self {
        Self::from_store(&error)
    }
}

impl From<paddock_undo::Error> for Error {
    fn from(error: paddock_undo::Error) -> Self {
        use paddock_undo::Error as E;
        match error {
            E::NoJournal(_) => Self::not_found("no_journal", error),
            E::NoSuchStep { .. } => Self::invalid(error),
            E::Running(_) => Self::new(StatusCode::CONFLICT, "session_running", error),
            E::Busy | E::Stale(_) => Self::new(StatusCode::CONFLICT, "undo_conflict", error),
            _ => Self::internal(error),
        }
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        match error.downcast::<paddock_undo::Error>() {
            Ok(error) => error.into(),
            Err(error) => error
                .downcast_ref()
                .map_or_else(|| Self::internal(format!("{error:#}")), Self::from_store),
        }
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { status, name, message, limit } = self;
        let full = limit.map(|(current_limit, active_sessions)| Full {
            tier: "local",
            current_limit,
            active_sessions,
            remediation: message.clone(),
            upgrade_url: None,
        });
        let problem = Problem { error: name, code: name.to_ascii_uppercase(), message, full };
        let mut response = (status, Json(problem)).into_response();
        response.headers_mut().extend(match status {
            StatusCode::UNAUTHORIZED => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                Some((header::RETRY_AFTER, HeaderValue::from_static("1")))
            }
            _ => None,
        });
        response
    }
}

/// Runs work that waits for the disk or for another process, away from the threads that serve.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}
