//! `struct sockaddr`, as bytes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, SocketAddrV6};

use paddock_sys::{Errno, Result};
use rustix::net::AddressFamily;

use crate::broker::Call;

const MAX_LENGTH: usize = size_of::<libc::sockaddr_storage>();
/// An IPv6 address without its scope.
pub const SHORTEST_V6: usize = 24;
const UNIX_LENGTH: usize = size_of::<libc::sockaddr_un>();

/// Copies an address from the caller.
pub fn read(call: &Call, pointer: u64, length: i32) -> Result<Vec<u8>> {
    let length = usize::try_from(length).ok().filter(|&length| length <= MAX_LENGTH);
    call.read(pointer, length.ok_or(Errno::INVAL)?)
}

/// Gives an address to the caller, as far as the length at `length` has room, and sets that length.
pub fn write(call: &Call, pointer: u64, length: u64, name: &[u8]) -> Result<()> {
    let mut room = [0; 4];
    call.read_into(length, &mut room)?;
    call.write(pointer, &name[..name.len().min(u32::from_ne_bytes(room) as usize)])?;
    call.write(length, &(name.len() as u32).to_ne_bytes())
}

pub fn family(bytes: &[u8]) -> Result<AddressFamily> {
    bytes
        .first_chunk()
        .map(|raw| AddressFamily::from_raw(u16::from_ne_bytes(*raw)))
        .ok_or(Errno::INVAL)
}

/// Reads an Internet address. What is then acted on is always encoded afresh from the result.
pub fn inet(bytes: &[u8]) -> Result<SocketAddr> {
    let field = |from: usize, to: usize| bytes.get(from..to).ok_or(Errno::INVAL);
    let port = u16::from_be_bytes([field(2, 4)?[0], bytes[3]]);
    match family(bytes)? {
        AddressFamily::INET if bytes.len() >= 16 => {
            Ok((Ipv4Addr::new(bytes[4], bytes[5], bytes[6], bytes[7]), port).into())
        }
        AddressFamily::INET => Err(Errno::INVAL),
        AddressFamily::INET6 => {
            let octets: [u8; 16] = field(8, 24)?.try_into().map_err(|_| Errno::INVAL)?;
            let scope = bytes
                .get(24..)
                .and_then(<[u8]>::first_chunk)
                .map_or(0, |raw| u32::from_ne_bytes(*raw));
            Ok(canonical(SocketAddrV6::new(octets.into(), port, 0, scope).into()))
        }
        _ => Err(Errno::AFNOSUPPORT),
    }
}

/// With IPv4 taken out of its IPv6 wrapping.
pub fn canonical(address: SocketAddr) -> SocketAddr {
    match address.ip().to_canonical() {
        ip @ IpAddr::V4(_) => SocketAddr::new(ip, address.port()),
        IpAddr::V6(_) => address,
    }
}

/// The loopback address of the same family.
pub fn loopback(like: SocketAddr, port: u16) -> SocketAddr {
    if like.is_ipv4() {
        (Ipv4Addr::LOCALHOST, port).into()
    } else {
        (Ipv6Addr::LOCALHOST, port).into()
    }
}

/// As a destination, the wildcard address means loopback.
pub fn destination(bytes: &[u8]) -> Result<SocketAddr> {
    inet(bytes).map(|to| if to.ip().is_unspecified() { loopback(to, to.port()) } else { to })
}

/// Encodes `address` for a socket of `family`.
pub fn encode(address: SocketAddr, family: AddressFamily) -> Vec<u8> {
    let head = |family: AddressFamily| {
        [family.as_raw().to_ne_bytes(), address.port().to_be_bytes()].concat()
    };
    let v6 = |ip: Ipv6Addr, scope: u32| {
        [&head(AddressFamily::INET6)[..], &[0; 4], &ip.octets(), &scope.to_ne_bytes()].concat()
    };
    match address {
        SocketAddr::V4(v4) if family == AddressFamily::INET6 => v6(v4.ip().to_ipv6_mapped(), 0),
        SocketAddr::V4(v4) => [&head(AddressFamily::INET)[..], &v4.ip().octets(), &[0; 8]].concat(),
        SocketAddr::V6(address) => v6(*address.ip(), address.scope_id()),
    }
}

/// The name of a Unix socket.
pub enum UnixName<'a> {
    Path(&'a [u8]),
    Abstract(&'a [u8]),
    /// The kernel is to choose.
    None,
}

pub fn unix(bytes: &[u8]) -> Result<UnixName<'_>> {
    if family(bytes)? != AddressFamily::UNIX || bytes.len() > UNIX_LENGTH {
        return Err(Errno::INVAL);
    }
    Ok(match &bytes[2..] {
        [] => UnixName::None,
        [0, name @ ..] => UnixName::Abstract(name),
        path => UnixName::Path(path.split(|&byte| byte == 0).next().unwrap_or(path)),
    })
}

/// Encodes the path of a Unix socket, if it fits.
pub fn encode_path(path: &[u8]) -> Result<Vec<u8>> {
    let bytes = [&AddressFamily::UNIX.as_raw().to_ne_bytes()[..], path].concat();
    if bytes.len() <= UNIX_LENGTH { Ok(bytes) } else { Err(Errno::NAMETOOLONG) }
}
