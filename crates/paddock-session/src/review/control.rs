//! The control socket, over which `paddock review` and the dashboard see and answer questions.
//! It lies in the state folder, which the broker refuses to every session.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Answer, Item};
use crate::{Dirs, Session, dirs};

const SUFFIX: &str = ".paddock.sock";
/// A session that is stopped does not reply.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
enum Request {
    List,
    Answer(String, Answer),
}

type Reply = Result<Vec<Item>, String>;

/// The open questions of all sessions, the oldest first.
pub fn list(dirs: &Dirs) -> Vec<Item> {
    let sockets =
        fs::read_dir(dirs.sockets()).into_iter().flatten().flatten().map(|socket| socket.path());
    let mut items: Vec<_> =
        sockets.filter_map(|socket| call(&socket, &Request::List).ok()?.ok()).flatten().collect();
    items.sort_by_key(|item| item.expires);
    items
}

/// Answers a question of any session.
pub fn answer(dirs: &Dirs, id: &str, answer: Answer) -> Result<()> {
    let session = id
        .split_once('-')
        .map(|(session, _)| session)
        .filter(|session| session.bytes().all(|b| b.is_ascii_alphanumeric()));
    let reply = session.and_then(|session| {
        call(
            &dirs.sockets().join(format!("{session}{SUFFIX}")),
            &Request::Answer(id.into(), answer),
        )
        .ok()
    });
    reply
        .with_context(|| format!("no question {id} is open; see `paddock review list`"))?
        .map(drop)
        .map_err(anyhow::Error::msg)
}

fn call(socket: &Path, request: &Request) -> io::Result<Reply> {
    let mut stream = by_short_name(socket, UnixStream::connect).inspect_err(|error| {
        // Its session was killed.
        if error.kind() == io::ErrorKind::ConnectionRefused {
            let _ = fs::remove_file(socket);
        }
    })?;
    stream.set_read_timeout(Some(PATIENCE))?;
    writeln!(stream, "{}", serde_json::to_string(request)?)?;
    Ok(serde_json::from_reader(BufReader::new(stream))?)
}

/// A socket's path may take only 108 bytes, and the state folder's may be longer.
fn by_short_name<T>(socket: &Path, use_it: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) =
        socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let folder = File::open(folder)?;
    use_it(Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
}

impl Session {
    /// Starts to take answers and to let questions expire. Gives the socket's path.
    pub(super) fn serve_reviews(self: &Arc<Self>) -> io::Result<PathBuf> {
        let folder = self.machine.dirs.sockets();
        dirs::make_private(&folder)?;
        // It gets its real name only once it listens, or a client would take it for a dead one's.
        let (draft, path) = (
            self.machine.dirs.state.join(format!("{}{SUFFIX}", self.id)),
            folder.join(format!("{}{SUFFIX}", self.id)),
        );
        let listener = by_short_name(&draft, UnixListener::bind)?;
        fs::set_permissions(&draft, std::os::unix::fs::PermissionsExt::from_mode(0o600))
            .and(fs::rename(&draft, &path))?;
        let (serving, expiring) = (Arc::clone(self), Arc::clone(self));
        std::thread::Builder::new().name("control".into()).spawn(move || {
            listener.incoming().flatten().for_each(|client| drop(serving.reply(&client)))
        })?;
        std::thread::Builder::new()
            .name("expiry".into())
            .spawn(move || expiring.keep_expiring())?;
        Ok(path)
    }

    fn reply(&self, mut client: &UnixStream) -> io::Result<()> {
        client.set_read_timeout(Some(PATIENCE)).and(client.set_write_timeout(Some(PATIENCE)))?;
        let mut line = String::new();
        BufReader::new(client.take(4096)).read_line(&mut line)?;
        // The session may end the moment that it has its answer, but not before the reply is out.
        let _replying = self.reviews.replying.lock();
        let reply: Reply = match serde_json::from_str(&line)? {
            Request::List => Ok(self.questions()),
            Request::Answer(id, answer) => self.answer(&id, answer).map(|()| Vec::new()),
        };
        client.write_all(&serde_json::to_vec(&reply)?)
    }
}
