//! Standing in for the proxy that a tool's settings name. The host that the tool asks for is judged
//! like any other, and then reached through the real proxy.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;

use paddock_policy::{Connection, Host, Origin};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::gateway::Gateway;
use crate::proxy::read_head;

const SOCKS: u8 = 5;

/// What a client has asked its proxy for.
struct Wish {
    host: Host,
    port: u16,
    /// What has been read of that host's own traffic.
    opening: Vec<u8>,
    granted: &'static [u8],
    refused: &'static [u8],
}

impl Gateway {
    pub(crate) async fn serve_as_proxy(
        self: Arc<Self>,
        mut client: TcpStream,
        url: &str,
        caller: i32,
    ) -> io::Result<()> {
        let mut first = [0];
        client.peek(&mut first).await?;
        let wish =
            if first == [SOCKS] { socks(&mut client).await? } else { http(&mut client).await? };
        let Wish { host, port, opening, granted, refused } = wish;
        // The client may have looked the name up itself.
        let host = match host {
            Host::Address(address) => self.name_of(address).map_or(host, Host::Name),
            name => name,
        };
        if self.permit_connection(&host, port, Some(caller), Connection::default()).await.is_err() {
            return client.write_all(refused).await;
        }
        self.uplink.proxy.choose(&host, port, url);
        let upstream = self.dial_early(&host, port, caller).await.and_then(Result::ok);
        client.write_all(granted).await?;
        self.serve_stream(client, opening, upstream, host, port, caller).await
    }
}

async fn http(client: &mut TcpStream) -> io::Result<Wish> {
    let head = read_head(client).await?;
    let text = String::from_utf8_lossy(&head);
    let mut words = text.split(' ');
    let is_tunnel = words.next() == Some("CONNECT");
    let target = words.next().unwrap_or_default();
    let origin =
        if is_tunnel { Origin::parse(&format!("https://{target}")) } else { Origin::parse(target) };
    let Origin { host, port, .. } = origin.ok_or(ErrorKind::InvalidData)?;
    Ok(Wish {
        host,
        port,
        granted: if is_tunnel { b"HTTP/1.1 200 Connection established\r\n\r\n" } else { b"" },
        refused:
            b"HTTP/1.1 403 Refused by Paddock\r\ncontent-length: 0\r\nconnection: close\r\n\r\n",
        opening: if is_tunnel { Vec::new() } else { head },
    })
}

/// As in RFC 1928. The real proxy gets the login, so none is asked for here.
async fn socks(client: &mut TcpStream) -> io::Result<Wish> {
    const CONNECT: u8 = 1;
    let [_, methods] = bytes(client).await?;
    client.read_exact(&mut vec![0; methods.into()]).await?;
    client.write_all(&[SOCKS, 0]).await?;
    let host = match bytes(client).await? {
        [SOCKS, CONNECT, _, 1] => Some(Host::Address(IpAddr::from(bytes::<4>(client).await?))),
        [SOCKS, CONNECT, _, 4] => {
            Some(Host::Address(IpAddr::from(bytes::<16>(client).await?).to_canonical()))
        }
        [SOCKS, CONNECT, _, 3] => {
            let mut name = vec![0; client.read_u8().await?.into()];
            client.read_exact(&mut name).await?;
            str::from_utf8(&name).ok().and_then(Host::parse)
        }
        _ => None,
    };
    Ok(Wish {
        host: host.ok_or(ErrorKind::InvalidData)?,
        port: client.read_u16().await?,
        opening: Vec::new(),
        granted: &[SOCKS, 0, 0, 1, 0, 0, 0, 0, 0, 0],
        refused: &[SOCKS, 2, 0, 1, 0, 0, 0, 0, 0, 0],
    })
}

async fn bytes<const N: usize>(client: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes).await.map(|_| bytes)
}
