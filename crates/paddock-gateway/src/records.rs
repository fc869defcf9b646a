//! DNS records other than addresses, such as SRV and TXT. For an allowed name they come from the
//! machine's own name servers.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use paddock_base::Trace;
use paddock_policy::{Action, Attempt, Details};
use simple_dns::{Packet, PacketFlag, QTYPE, RCODE, TYPE};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UdpSocket};

use crate::gateway::Gateway;

const FORWARDED: [TYPE; 8] =
    [TYPE::SRV, TYPE::TXT, TYPE::MX, TYPE::NS, TYPE::SOA, TYPE::CAA, TYPE::CNAME, TYPE::NAPTR];
const TIMEOUT: Duration = Duration::from_secs(3);
/// What every client can take in a datagram.
pub const MAX_DATAGRAM: usize = 512;

/// Whether `query` asks for such records.
pub fn are_wanted(query: &[u8]) -> bool {
    let is_forwarded = |kind| FORWARDED.iter().any(|known| QTYPE::TYPE(*known) == kind);
    Packet::parse(query).is_ok_and(|query| {
        query.questions.first().is_some_and(|question| is_forwarded(question.qtype))
    })
}

impl Gateway {
    /// The reply to any query. One over `limit` bytes has the client ask again over TCP.
    pub(crate) async fn answer_fully(&self, query: &[u8], limit: usize) -> Option<Vec<u8>> {
        let local = self.answer(query)?;
        let mut reply = Packet::parse(&local).ok()?;
        let question = reply.questions.first()?.clone();
        let action = Action::DnsQuery { domain: question.qname.to_string() };
        let attempt = Attempt { details: Details::Records, ..Attempt::bare(&action) };
        if !are_wanted(query)
            || reply.rcode() != RCODE::NoError
            || self.permit(&[attempt], || Ok(())).await.is_err()
        {
            return Some(local);
        }
        // Only the name and the type leave.
        let mut id = [0; 2];
        ring::rand::SecureRandom::fill(&ring::rand::SystemRandom::new(), &mut id).ok()?;
        let mut ours = Packet::new_query(u16::from_be_bytes(id));
        ours.set_flags(PacketFlag::RECURSION_DESIRED);
        ours.questions.push(question);
        let answered = ask_name_servers(&ours.build_bytes_vec().ok()?).await;
        let theirs = answered.as_deref().and_then(|bytes| Packet::parse(bytes).ok());
        *reply.rcode_mut() = theirs.as_ref().map_or(RCODE::ServerFailure, Packet::rcode);
        // Without the addresses that come along, clients ask for those here.
        reply.answers = theirs.map(|theirs| theirs.answers).unwrap_or_default();
        if reply.build_bytes_vec_compressed().ok()?.len() > limit {
            reply.answers.clear();
            reply.set_flags(PacketFlag::TRUNCATION);
        }
        reply.build_bytes_vec_compressed().ok()
    }
}

async fn ask_name_servers(query: &[u8]) -> Option<Vec<u8>> {
    let settings =
        std::fs::read_to_string("/etc/resolv.conf").or_trace("reading the name servers")?;
    let servers = settings
        .lines()
        .filter_map(|line| line.strip_prefix("nameserver")?.trim().parse::<IpAddr>().ok());
    for server in servers.take(3) {
        let asked = tokio::time::timeout(TIMEOUT, ask((server, 53).into(), query)).await;
        if let Some(reply) =
            asked.unwrap_or_else(|late| Err(late.into())).or_trace("asking a name server")
        {
            return Some(reply);
        }
    }
    None
}

async fn ask(server: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let socket = UdpSocket::bind(if server.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).await?;
    socket.connect(server).await?;
    socket.send(query).await?;
    let mut reply = Vec::with_capacity(4096);
    while reply.get(..2) != query.get(..2) {
        reply.clear();
        socket.recv_buf(&mut reply).await?;
    }
    if Packet::parse(&reply).is_ok_and(|reply| !reply.has_flags(PacketFlag::TRUNCATION)) {
        return Ok(reply);
    }
    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(&[&(query.len() as u16).to_be_bytes()[..], query].concat()).await?;
    let mut reply = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut reply).await.map(|_| reply)
}
