//! UDP. Each destination has a stand-in on loopback, which answers DNS or judges and relays.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use paddock_base::Trace;
use paddock_policy::{Connection, Host};
use tokio::net::UdpSocket;
use tokio::task::{AbortHandle, JoinSet};

use crate::gateway::Gateway;
use crate::records;

/// Beyond these, the one that was used longest ago is dropped.
const MAX_FLOWS: usize = 256;
const MAX_CLIENTS: usize = 64;
const MAX_DATAGRAM: usize = 1 << 16;
const IDLE: Duration = Duration::from_secs(120);

pub struct Flow {
    stand_in: SocketAddr,
    used: Instant,
    task: AbortHandle,
}

impl Gateway {
    /// The loopback address that stands in for `to`.
    pub fn flow(self: &Arc<Self>, to: SocketAddr, caller: i32) -> io::Result<SocketAddr> {
        let mut flows = self.flows.lock();
        if let Some(flow) = flows.get_mut(&to) {
            flow.used = Instant::now();
            return Ok(flow.stand_in);
        }
        if flows.len() >= MAX_FLOWS {
            let oldest = flows
                .iter()
                .min_by_key(|(to, flow)| (to.port() == 53, flow.used))
                .map(|(to, _)| *to);
            if let Some(flow) = oldest.and_then(|to| flows.remove(&to)) {
                flow.task.abort();
            }
        }
        let loopback: IpAddr =
            if to.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() };
        let socket = std::net::UdpSocket::bind((loopback, 0))?;
        socket.set_nonblocking(true)?;
        // Hundreds of resolvers may ask at once.
        rustix::net::sockopt::set_socket_recv_buffer_size(&socket, 1 << 20)
            .or_trace("making room for queries");
        let stand_in = socket.local_addr()?;
        let task = self
            .uplink
            .runtime()?
            .spawn(Arc::clone(self).serve_flow(socket, to, caller))
            .abort_handle();
        flows.insert(to, Flow { stand_in, used: Instant::now(), task });
        Ok(stand_in)
    }

    /// The destination that `stand_in` stands in for.
    pub fn behind_flow(&self, stand_in: SocketAddr) -> Option<SocketAddr> {
        self.flows.lock().iter().find(|(_, flow)| flow.stand_in == stand_in).map(|(to, _)| *to)
    }

    async fn serve_flow(
        self: Arc<Self>,
        socket: std::net::UdpSocket,
        to: SocketAddr,
        caller: i32,
    ) -> io::Result<()> {
        let socket = Arc::new(UdpSocket::from_std(socket)?);
        let host = self.name_of(to.ip()).map_or(Host::Address(to.ip()), Host::Name);
        let mut upstreams = HashMap::<SocketAddr, (Arc<UdpSocket>, AbortHandle)>::new();
        let mut replies = JoinSet::new();
        loop {
            // The buffer exists only while there is something to read.
            socket.readable().await?;
            let mut datagram = Vec::with_capacity(MAX_DATAGRAM);
            let Ok((_, client)) = socket.try_recv_buf_from(&mut datagram) else { continue };
            while replies.try_join_next().is_some() {}
            if to.port() == 53 && records::are_wanted(&datagram) && replies.len() < MAX_CLIENTS {
                let gateway = Arc::clone(&self);
                let socket = Arc::clone(&socket);
                replies.spawn(async move {
                    let reply = gateway.answer_fully(&datagram, records::MAX_DATAGRAM).await;
                    socket
                        .send_to(&reply.ok_or(io::ErrorKind::InvalidData)?, client)
                        .await
                        .map(drop)
                });
                continue;
            }
            if to.port() == 53 {
                if let Some(reply) = self.answer(&datagram) {
                    socket.send_to(&reply, client).await.or_trace("answering a look-up");
                }
                continue;
            }
            upstreams.retain(|_, (_, task)| !task.is_finished());
            let is_new = !upstreams.contains_key(&client);
            let raw = Connection { is_raw: true, payload: &datagram, ..Connection::default() };
            if (is_new || self.hooks.credentials.is_suspect(&datagram))
                && self.permit_connection(&host, to.port(), Some(caller), raw).await.is_err()
            {
                continue;
            }
            if is_new {
                let Ok(upstream) =
                    self.dial_datagrams(&host, to.port(), caller).await.map(Arc::new)
                else {
                    continue;
                };
                if upstreams.len() >= MAX_CLIENTS {
                    upstreams.drain().for_each(|(_, (_, task))| task.abort());
                }
                let task = replies.spawn(relay_replies(
                    Arc::clone(&upstream),
                    Arc::clone(&socket),
                    client,
                ));
                upstreams.insert(client, (upstream, task));
            }
            if let Some((upstream, _)) = upstreams.get(&client) {
                upstream.send(&datagram).await.or_trace("relaying a datagram");
            }
        }
    }

    async fn dial_datagrams(&self, host: &Host, port: u16, caller: i32) -> io::Result<UdpSocket> {
        let address = *self
            .addresses(host, port, Some(caller))
            .await?
            .first()
            .ok_or(io::ErrorKind::NotFound)?;
        let any: IpAddr = if address.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let socket = UdpSocket::bind((any, 0)).await?;
        socket.connect(address).await?;
        self.hooks.hosts.reached(host, port);
        Ok(socket)
    }
}

async fn relay_replies(
    upstream: Arc<UdpSocket>,
    stand_in: Arc<UdpSocket>,
    client: SocketAddr,
) -> io::Result<()> {
    loop {
        tokio::time::timeout(IDLE, upstream.readable()).await??;
        let mut reply = Vec::with_capacity(MAX_DATAGRAM);
        if upstream.try_recv_buf(&mut reply).is_ok() {
            stand_in.send_to(&reply, client).await?;
        }
    }
}
