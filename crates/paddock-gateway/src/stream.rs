//! One TCP connection from the session: finding out what it speaks, and serving it accordingly.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use paddock_policy::{Connection, Host, HostRule, Origin, Refusal, Rule};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

use crate::gateway::{Gateway, connecting};
use crate::http::{Client, Link, head};
use crate::protocol::{Protocol, REQUEST_LINE_TIMEOUT, host_in, listen};

/// Larger ones would go back to the kernel after each connection, and be faulted in anew.
const RELAY_BUFFER: usize = 32 << 10;

/// A way to one allowed host, waiting for the caller's socket.
pub struct Route {
    dialled: mpsc::Receiver<Result<(), ErrorKind>>,
    client: Option<oneshot::Sender<std::net::TcpStream>>,
}

impl Route {
    /// How dialling the host went, if that is known within `timeout`.
    pub fn dialled(&mut self, timeout: Duration) -> Option<Result<(), ErrorKind>> {
        match self.dialled.recv_timeout(timeout) {
            Err(mpsc::RecvTimeoutError::Timeout) => None,
            outcome => Some(outcome.unwrap_or(Ok(()))),
        }
    }

    /// Hands over the far end of the caller's socket.
    pub fn attach(&mut self, client: std::net::TcpStream) {
        if let Some(sender) = self.client.take() {
            // If nobody takes it, the caller sees its connection close.
            drop(sender.send(client));
        }
    }
}

impl Gateway {
    /// Starts to open a way to a host that the session may connect to.
    pub fn route(self: &Arc<Self>, host: &str, port: u16, caller: i32) -> io::Result<Route> {
        let host = Host::parse(host).ok_or(ErrorKind::InvalidInput)?;
        let (report, dialled) = mpsc::channel();
        let (sender, client) = oneshot::channel();
        let gateway = Arc::clone(self);
        self.uplink.runtime()?.spawn(async move {
            let proxy = gateway.hooks.hosts.engine().proxy_at(&host, port).map(String::from);
            let upstream = match proxy {
                Some(_) => None,
                None => gateway.dial_early(&host, port, caller).await,
            };
            let _ = report.send(
                upstream
                    .as_ref()
                    .and_then(|dial| dial.as_ref().err())
                    .map_or(Ok(()), |error| Err(error.kind())),
            );
            let client: std::net::TcpStream = client.await.map_err(io::Error::other)?;
            client.set_nonblocking(true).and(client.set_nodelay(true))?;
            let client = TcpStream::from_std(client)?;
            match (proxy, port) {
                (Some(url), _) => gateway.serve_as_proxy(client, &url, caller).await,
                (None, 53) => gateway.serve_names(client).await,
                (None, _) => {
                    let upstream = upstream.and_then(Result::ok);
                    gateway.serve_stream(client, Vec::new(), upstream, host, port, caller).await
                }
            }
        });
        Ok(Route { dialled, client: Some(sender) })
    }

    /// Off the web's ports the server may speak first, and callers expect to learn if nobody answers.
    pub(crate) async fn dial_early(
        &self,
        host: &Host,
        port: u16,
        caller: i32,
    ) -> Option<io::Result<TcpStream>> {
        match port {
            53 | 80 | 443 => None,
            _ => Some(self.dial(host, port, Some(caller)).await),
        }
    }

    async fn serve_names(&self, mut client: TcpStream) -> io::Result<()> {
        loop {
            let mut query = vec![0; client.read_u16().await?.into()];
            client.read_exact(&mut query).await?;
            let reply =
                self.answer_fully(&query, usize::MAX).await.ok_or(ErrorKind::InvalidData)?;
            client.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat()).await?;
        }
    }

    /// `opening` is the head of a request, if one has been read already.
    pub(crate) async fn serve_stream(
        self: Arc<Self>,
        mut client: TcpStream,
        mut opening: Vec<u8>,
        upstream: Option<TcpStream>,
        host: Host,
        port: u16,
        caller: i32,
    ) -> io::Result<()> {
        let protocol = match opening.is_empty() {
            true => detect(&mut client, upstream.as_ref(), port, &mut opening).await?,
            false => Protocol::Http,
        };
        let action = connecting(&host, port);
        let refuse = |rule, reason: String| {
            self.hooks.decider.record_refusal(&action, Some(caller), &Refusal::new(rule, reason));
        };
        let engine = self.hooks.hosts.engine();
        let unread =
            engine.settings().network.passthrough.iter().any(|rule| rule.matches(&host, port));
        let name = match &protocol {
            Protocol::Tls(Some(name), _) => {
                let known = Host::parse(name).filter(|name| self.is_name_for(name, &host));
                if known.is_none() {
                    let reason = format!("The connection is to {host}, but TLS asks for {name}.");
                    refuse(Rule::NameMismatch, reason);
                    return Ok(());
                }
                known
            }
            Protocol::Http => host_in(&opening).filter(|name| self.is_name_for(name, &host)),
            _ => None,
        };
        let scheme = if matches!(protocol, Protocol::Tls(..)) { "https" } else { "http" };
        let known = self.web_origin(scheme, &host, name.as_ref(), port);
        // Where the web is expected, a client gains nothing by claiming to speak something else.
        let is_web = match protocol {
            Protocol::Http => true,
            Protocol::Tls(_, offers_http) => offers_http || port == 443 || known.is_some(),
            Protocol::Other => !opening.is_empty() && (port == 80 || known.is_some()),
        };
        let socket = client.as_fd().try_clone_to_owned()?;
        let (reading, writing) = client.into_split();
        let mut client = tokio::io::join(io::Cursor::new(opening).chain(reading), writing);

        if unread || !is_web {
            drop(socket);
            let raw = Connection { is_raw: true, name: name.as_ref(), ..Connection::default() };
            let permitted = self.permit_connection(&host, port, Some(caller), raw).await;
            permitted.map_err(|_| ErrorKind::PermissionDenied)?;
            let mut server = match upstream {
                Some(server) => server,
                None => self.dial(&host, port, Some(caller)).await?,
            };
            return relay(&mut client, &mut server).await;
        }
        let origin =
            known.unwrap_or_else(|| Origin { scheme: scheme.into(), host: host.clone(), port });
        let shown = name.clone().unwrap_or_else(|| host.clone());
        let about = Client { caller, socket, host, name, dialled: upstream };
        let link = Link::new(Arc::clone(&self), origin, about);
        if scheme == "http" {
            return link.serve(client).await;
        }
        let accepted = TlsAcceptor::from(self.uplink.tls.server_for(&shown)?).accept(client).await;
        if accepted.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidData) {
            let reason = format!(
                "The client does not trust the session's certificate, or does not speak HTTP. \
                To leave its TLS unopened, list {} in network.passthrough.",
                HostRule::exactly(&shown, port)
            );
            refuse(Rule::PinnedClient, reason);
        }
        link.serve(accepted?).await
    }

    fn is_name_for(&self, name: &Host, host: &Host) -> bool {
        head::is_name_for(name, host, |address| self.hooks.hosts.names_of(address))
    }

    /// The vendor, service, registry or home of a credential that a connection leads to.
    ///
    /// A client that finds a name in `/etc/hosts`, as all do `localhost`, connects to a bare address.
    fn web_origin(
        &self,
        scheme: &str,
        host: &Host,
        name: Option<&Host>,
        port: u16,
    ) -> Option<Origin> {
        let engine = self.hooks.hosts.engine();
        let localhost = Host::Name("localhost".into());
        let is_local = HostRule::exactly(host, port).matches(&localhost, port);
        let hosts = name.into_iter().chain([host]).chain(is_local.then_some(&localhost));
        let origins: Vec<_> =
            hosts.map(|host| Origin { scheme: scheme.into(), host: host.clone(), port }).collect();
        let has_rules = |origin: &&Origin| {
            engine.serves(&origin.host, port)
                || self.hooks.credentials.has_account_at(origin)
                || self.hooks.credentials.has_login_at(origin)
                || self.hooks.credentials.at(origin).map_or(true, |bound| !bound.is_empty())
        };
        let is_routine = |origin: &&Origin| {
            engine.is_vendor(&origin.host, port) || self.hooks.hosts.is_registry(origin)
        };
        origins.iter().find(has_rules).or_else(|| origins.iter().find(is_routine)).cloned()
    }
}

/// Reads into `opening` until the client's protocol is clear, or the server has spoken first.
async fn detect(
    client: &mut TcpStream,
    upstream: Option<&TcpStream>,
    port: u16,
    opening: &mut Vec<u8>,
) -> io::Result<Protocol> {
    match upstream {
        Some(server) => tokio::select! {
            biased;
            protocol = listen(client, opening) => protocol,
            _ = async { server.peek(&mut [0]).await } => Ok(Protocol::Other),
        },
        // Its dial has failed already, and a client that waits for a greeting must learn that.
        None if !matches!(port, 80 | 443) => {
            tokio::time::timeout(REQUEST_LINE_TIMEOUT, listen(client, opening)).await?
        }
        None => listen(client, opening).await,
    }
}

pub async fn relay(
    one: &mut (impl AsyncRead + AsyncWrite + Unpin),
    other: &mut (impl AsyncRead + AsyncWrite + Unpin),
) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(one, other, RELAY_BUFFER, RELAY_BUFFER).await.map(drop)
}
