//! Docker's API, judged request by request.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use http::{Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use paddock_policy::{Action, Attempt, DOCKER, Details, Permit, Rule};
use paddock_services as services;
use paddock_services::docker::{self, Class};
use tokio::net::UnixStream;
use tokio::sync::Mutex;

use crate::gateway::Gateway;
use crate::http::upstream::{self, Sender};
use crate::http::{Body, Failure, boxed, full};

/// The most that a body may take if it has to be read.
const MAX_JSON: usize = 16 << 20;

impl Gateway {
    /// Takes over a client's connection to the engine.
    pub fn relay_docker(
        self: &Arc<Self>,
        client: std::os::unix::net::UnixStream,
        engine: std::os::unix::net::UnixStream,
        caller: i32,
    ) -> io::Result<()> {
        client.set_nonblocking(true).and(engine.set_nonblocking(true))?;
        let gateway = Arc::clone(self);
        self.uplink.runtime()?.spawn(async move {
            let engine = Arc::new(Mutex::new(
                upstream::handshake(UnixStream::from_std(engine)?, false).await?,
            ));
            let service = hyper::service::service_fn(move |request: Request<Incoming>| {
                let gateway = Arc::clone(&gateway);
                let engine = Arc::clone(&engine);
                async move {
                    let action = call(request.method().to_string(), request.uri().to_string());
                    let response =
                        gateway.docker_request(request, &mut *engine.lock().await, caller).await;
                    Ok::<_, Infallible>(response.unwrap_or_else(|failure| {
                        failure.into_response(&*gateway.hooks.decider, &action, Some(caller))
                    }))
                }
            });
            let client = TokioIo::new(UnixStream::from_std(client)?);
            let connection = hyper::server::conn::http1::Builder::new()
                .half_close(true)
                .serve_connection(client, service);
            connection.with_upgrades().await.map_err(io::Error::other)
        });
        Ok(())
    }

    async fn docker_request(
        &self,
        mut request: Request<Incoming>,
        engine: &mut Sender,
        caller: i32,
    ) -> Result<Response<Body>, Failure> {
        let client = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let target = head.uri.path_and_query().map_or("/", |target| target.as_str());
        let view = |body| services::Request {
            method: &head.method,
            path_and_query: target,
            headers: &head.headers,
            body,
        };
        let (json, body) = match docker::needs_body(&view(None)) {
            services::Body::No => (None, boxed(body)),
            _ => {
                let json = Limited::new(body, MAX_JSON).collect().await;
                let json = json
                    .map_err(|_| {
                        Failure::new(
                            StatusCode::PAYLOAD_TOO_LARGE,
                            Rule::TooLarge,
                            "The body is over 16 MiB, or cut off.",
                        )
                    })?
                    .to_bytes();
                (Some(json.clone()), full(json))
            }
        };

        let (_permit, is_query) = self.permit_docker(&view(json.as_deref()), caller).await?;

        let hides = docker::shows_environment(&view(None));
        let Sender::H1(engine) = engine else { return Err(dead(&"it does not speak HTTP/1.1")) };
        engine.ready().await.map_err(|error| dead(&error))?;
        let mut response = engine
            .send_request(Request::from_parts(head, body))
            .await
            .map_err(|error| dead(&error))?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS && !is_query {
            let server = hyper::upgrade::on(&mut response);
            tokio::spawn(async move {
                let (client, server) =
                    tokio::try_join!(client, server).map_err(io::Error::other)?;
                crate::stream::relay(&mut TokioIo::new(client), &mut TokioIo::new(server)).await
            });
        }
        let (mut head, body) = response.into_parts();
        if !hides || !head.status.is_success() {
            return Ok(Response::from_parts(head, boxed(body)));
        }
        let reply =
            Limited::new(body, MAX_JSON).collect().await.map_err(|error| dead(&error))?.to_bytes();
        let hidden =
            docker::hide_environment(&reply).ok_or_else(|| dead(&"its reply is not JSON"))?;
        [header::CONTENT_LENGTH, header::TRANSFER_ENCODING]
            .iter()
            .for_each(|name| drop(head.headers.remove(name)));
        Ok(Response::from_parts(head, full(hidden)))
    }

    /// Also says whether the request only asks for something.
    async fn permit_docker(
        &self,
        request: &services::Request<'_>,
        caller: i32,
    ) -> Result<(Permit, bool), Failure> {
        let engine = self.hooks.hosts.engine();
        let site = engine.places().site();
        let names_original = AtomicBool::new(false);
        let is_inside = |path: &Path| {
            let real = path.ancestors().find_map(|known| known.canonicalize().ok());
            let is_within = real
                .zip(site.workspace.as_ref())
                .is_some_and(|(real, workspace)| real.starts_with(workspace));
            // Docker runs outside, where that path leads to the original.
            let is_original = is_within && site.mounted_fork().is_some();
            names_original.fetch_or(is_original, Relaxed);
            is_within && !is_original
        };
        let class = docker::calls(request, &is_inside).map_err(|why| {
            Failure::new(StatusCode::BAD_REQUEST, Rule::AmbiguousRequest, why.reason)
        })?;
        let is_query = class == Class::Query;
        let target = request.path_and_query;
        let action = match class {
            Class::Query => call("query".into(), target.into()),
            Class::Change { family } => call(family.to_string(), String::new()),
            Class::Dangerous { family, mut why } => {
                if names_original.load(Relaxed) {
                    why += ": the container would work on the original, and not on this fork";
                }
                // The number keeps an answer from covering the next such request.
                let number = self.dangers.fetch_add(1, Relaxed) + 1;
                call(
                    family.to_string(),
                    format!("{why} (request {number}, {} {target})", request.method),
                )
            }
        };
        let attempt =
            Attempt { action: &action, caller: Some(caller), details: Details::Docker(target) };
        Ok((self.permit(&[attempt], || Ok(())).await?, is_query))
    }
}

fn call(action: String, target: String) -> Action {
    Action::ServiceCall { service: DOCKER.into(), action, target }
}

fn dead(error: &dyn std::fmt::Display) -> Failure {
    Failure::upstream(format!("Docker's engine failed: {error}"))
}
