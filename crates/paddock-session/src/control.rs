//! The control socket, over which `paddock review` and the dashboard see and answer questions.
//! It lies in the state folder, which the broker refuses to every session.

use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use paddock_base::{Trace, make_private};
use paddock_review::{Answer, Item};
use paddock_sandbox::procfs;
use paddock_store::by_short_name;
use paddock_terminal::MAX_NOTE;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::{Deserialize, Serialize};

use crate::dirs::Dirs;

const SUFFIX: &str = ".paddock.sock";
/// An answer is on disk before its reply is sent.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Serialize, Deserialize)]
pub enum Request {
    List,
    Answer(String, Answer),
    /// A denial, with a message for the agent.
    Explain(String, String),
    /// What `review.command` has printed for a question, or how it has failed.
    Reviewed(String, Result<String, String>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Replied {
    Items(Vec<Item>),
    /// What an answer has done, in words.
    Outcome(String),
}

pub type Reply = Result<Replied, String>;

/// The open questions of all sessions, the oldest first.
pub fn list(dirs: &Dirs) -> Vec<Item> {
    let sockets =
        fs::read_dir(dirs.sockets()).into_iter().flatten().flatten().map(|socket| socket.path());
    let open = |socket: PathBuf| match call(&socket, &Request::List) {
        Ok(Ok(Replied::Items(items))) => items,
        _ => Vec::new(),
    };
    let mut items: Vec<_> = sockets.flat_map(open).collect();
    items.sort_by_key(|item| item.expires);
    items
}

/// Answers a question of any session, and says what that has done. A denial may come with a
/// `message` for the agent.
pub fn answer(dirs: &Dirs, id: &str, answer: Answer, message: &str) -> Result<String> {
    let request = match (answer, message.trim()) {
        (_, "") => Request::Answer(id.into(), answer),
        (_, long) if long.chars().count() > MAX_NOTE => {
            bail!("the message is longer than {MAX_NOTE} characters")
        }
        (Answer::Deny, message) => Request::Explain(id.into(), message.into()),
        _ => bail!("only a denial takes a message"),
    };
    let session = id
        .split_once('-')
        .map(|(session, _)| session)
        .filter(|session| session.bytes().all(|b| b.is_ascii_alphanumeric()));
    let socket = dirs.sockets().join(format!("{}{SUFFIX}", session.unwrap_or_default()));
    match call(&socket, &request) {
        Ok(Ok(Replied::Outcome(outcome))) => Ok(outcome),
        Ok(reply) => reply.map(|_| "Answered.".into()).map_err(anyhow::Error::msg),
        Err(error) => match error.kind() {
            io::ErrorKind::ResourceBusy => bail!("that session is stopped; resume it with `fg`"),
            io::ErrorKind::WouldBlock => {
                bail!("that session does not reply; it may yet take the answer")
            }
            _ => bail!("no question {id} is open; see `paddock review list`"),
        },
    }
}

pub fn call(socket: &Path, request: &Request) -> io::Result<Reply> {
    let mut stream = by_short_name(socket, connect).inspect_err(|error| {
        // Its session was killed.
        if error.kind() == io::ErrorKind::ConnectionRefused {
            fs::remove_file(socket).or_trace("removing a dead session's socket");
        }
    })?;
    // A stopped session would hold up every listing, and take an answer only much later.
    let supervisor =
        rustix::net::sockopt::socket_peercred(&stream).map(|peer| peer.pid.as_raw_pid());
    if supervisor.is_ok_and(|pid| procfs::stat(pid).is_ok_and(|stat| stat.state == 'T')) {
        return Err(io::ErrorKind::ResourceBusy.into());
    }
    stream.set_read_timeout(Some(REPLY_TIMEOUT))?;
    writeln!(stream, "{}", serde_json::to_string(request)?)?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}

/// Fails where it would wait: the backlog of a session that stays stopped fills up.
fn connect(socket: PathBuf) -> io::Result<UnixStream> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let fd = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&fd, &SocketAddrUnix::new(socket)?)?;
    let stream = UnixStream::from(fd);
    stream.set_nonblocking(false).map(|()| stream)
}

/// Wakes the thread that serves `socket`, since the daemon outlives its sessions, and removes it.
pub fn close(socket: &Path) {
    by_short_name(socket, connect).or_trace("waking the control thread");
    fs::remove_file(socket).or_trace("removing the control socket");
}

/// Opens a session's socket, and gives its path too.
pub fn listen(dirs: &Dirs, session: &str) -> io::Result<(UnixListener, PathBuf)> {
    make_private(&dirs.sockets())?;
    // It gets its real name only once it listens, or a client would take it for a dead one's.
    let name = format!("{session}{SUFFIX}");
    let draft = dirs.state.join(&name);
    let path = dirs.sockets().join(&name);
    let listener = by_short_name(&draft, UnixListener::bind)?;
    fs::set_permissions(&draft, std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    fs::rename(&draft, &path)?;
    Ok((listener, path))
}

/// Serves one request. What `reply` gives besides is kept until the reply is out.
pub fn serve<T>(
    mut client: &UnixStream,
    reply: impl FnOnce(Request) -> (Reply, T),
) -> io::Result<()> {
    client.set_read_timeout(Some(REPLY_TIMEOUT))?;
    client.set_write_timeout(Some(REPLY_TIMEOUT))?;
    let mut line = String::new();
    BufReader::new(client.take(32 << 10)).read_line(&mut line)?;
    let (reply, _kept) = reply(serde_json::from_str(&line)?);
    client.write_all(&serde_json::to_vec(&reply)?)
}
