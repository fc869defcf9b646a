//! Reaching an allowed host: resolve once, have the addresses judged, and dial those addresses.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use paddock_policy::{Connection, Engine, Host, Reach, host};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::gateway::Gateway;
use crate::proxy::tunnel;
use crate::uplink::Uplink;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address has before the next is tried alongside it.
const HEAD_START: Duration = Duration::from_millis(250);

impl Gateway {
    pub(crate) async fn dial(
        &self,
        host: &Host,
        port: u16,
        caller: Option<i32>,
    ) -> io::Result<TcpStream> {
        let stream = self.uplink.dial(host, port, self.addresses(host, port, caller)).await?;
        self.hooks.hosts.reached(host, port);
        Ok(stream)
    }

    /// The addresses that the session may reach `host` at.
    pub(crate) async fn addresses(
        &self,
        host: &Host,
        port: u16,
        caller: Option<i32>,
    ) -> io::Result<Vec<SocketAddr>> {
        let (mut addresses, looked_up) = resolve(&self.hooks.hosts.engine(), host, port).await?;
        if !looked_up {
            return Ok(addresses);
        }
        let is_public = |address: &SocketAddr| host::reach(address.ip()) == Reach::Public;
        if addresses.iter().any(is_public) {
            addresses.retain(is_public);
        } else if let Some(&inward) = addresses.first() {
            let connection = Connection { resolved: Some(inward.ip()), ..Connection::default() };
            let permitted = self.permit_connection(host, port, caller, connection).await;
            permitted
                .map_err(|refusal| io::Error::new(ErrorKind::PermissionDenied, refusal.reason))?;
            addresses.truncate(1);
        }
        Ok(addresses)
    }
}

impl Uplink {
    /// `addresses` is awaited only if no company proxy resolves the name instead.
    pub(crate) async fn dial(
        &self,
        host: &Host,
        port: u16,
        addresses: impl Future<Output = io::Result<Vec<SocketAddr>>>,
    ) -> io::Result<TcpStream> {
        let stream = match self.proxy.before(host, port) {
            Some(proxy) => {
                tokio::time::timeout(CONNECT_TIMEOUT, tunnel(&proxy, host, port)).await??
            }
            None => {
                let addresses = addresses.await?;
                tokio::time::timeout(CONNECT_TIMEOUT, first_to_answer(addresses)).await??
            }
        };
        stream.set_nodelay(true).map(|()| stream)
    }
}

/// The addresses of `host`, and whether a resolver gave them rather than the user.
pub async fn resolve(
    engine: &Engine,
    host: &Host,
    port: u16,
) -> io::Result<(Vec<SocketAddr>, bool)> {
    let mut fixed = engine.settings().network.resolve.iter();
    let fixed = fixed.find(|(name, _)| Host::parse(name).as_ref() == Some(host));
    match (host, fixed) {
        (Host::Address(address), _) | (_, Some((_, address))) => {
            Ok((vec![(*address, port).into()], false))
        }
        _ if host.reach() == Reach::Loopback => Ok((
            vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()],
            false,
        )),
        (Host::Name(name), None) => match tokio::net::lookup_host((name.as_str(), port)).await {
            Ok(addresses) => Ok((addresses.collect(), true)),
            Err(_) => Err(io::Error::new(ErrorKind::HostUnreachable, "the name does not resolve")),
        },
    }
}

async fn first_to_answer(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if let [only] = addresses[..] {
        return TcpStream::connect(only).await;
    }
    let mut attempts = JoinSet::new();
    let mut rest = addresses.into_iter();
    let mut last = ErrorKind::HostUnreachable.into();
    loop {
        let more = rest.next().map(|address| attempts.spawn(TcpStream::connect(address))).is_some();
        match tokio::time::timeout(
            if more { HEAD_START } else { CONNECT_TIMEOUT },
            attempts.join_next(),
        )
        .await
        {
            Ok(Some(outcome)) => match outcome? {
                Ok(stream) => return Ok(stream),
                Err(error) => last = error,
            },
            Ok(None) => return Err(last),
            Err(_) => {}
        }
    }
}
