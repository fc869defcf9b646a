//! Reading a request's parts, bounded in size and time, with errors in the API's own form.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// A JSON body of at most `LIMIT` bytes. None at all reads as `{}`.
pub struct Input<T, const LIMIT: usize = { 256 << 10 }>(pub T);

/// The query string.
pub struct Query<T>(pub T);

/// The one variable in a route's path.
pub struct Named(pub String);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Input<T, LIMIT> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let bytes = read(request.into_body(), LIMIT).await?;
        let json = if bytes.is_empty() { b"{}" } else { bytes.trim_ascii_start() };
        // Serde would fill a struct from an array too.
        if !json.starts_with(b"{") {
            return Err(Error::invalid("the body must be a JSON object"));
        }
        serde_json::from_slice(json).map(Self).map_err(Error::invalid)
    }
}

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        extract::Query::try_from_uri(&parts.uri).map(|query| Self(query.0)).map_err(Error::invalid)
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(Error::invalid)
    }
}

pub async fn read(body: Body, limit: usize) -> Result<Bytes> {
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            let message = format!("the body may take at most {limit} bytes");
            Err(Error::new(StatusCode::PAYLOAD_TOO_LARGE, "payload_too_large", message))
        }
        Ok(Err(error)) => Err(Error::invalid(error)),
        Err(_) => {
            let message = format!("the body must arrive within {} seconds", BODY_TIMEOUT.as_secs());
            Err(Error::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", message))
        }
    }
}
