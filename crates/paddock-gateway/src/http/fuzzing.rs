//! Entries for the fuzz targets, which need no socket.

use std::sync::Arc;

use paddock_policy::{Host, Origin};

use super::Link;
use super::encoding::Encoding;
use crate::gateway::Gateway;

impl Gateway {
    /// Serves a client that sends `bytes` to `a.test`. The decider must refuse every request.
    pub fn fuzz_connection(self: Arc<Self>, bytes: &[u8]) {
        let origin =
            Origin { scheme: "https".into(), host: Host::Name("a.test".into()), port: 443 };
        let client = tokio::io::join(std::io::Cursor::new(bytes.to_vec()), tokio::io::sink());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build();
        let _ = runtime.and_then(|runtime| runtime.block_on(Link::to(self, origin).serve(client)));
    }

    /// A reply must carry its query's id.
    pub fn fuzz_query(&self, query: &[u8]) {
        assert!(self.answer(query).is_none_or(|reply| reply[..2] == query[..2]));
    }

    /// A body must stay within its limit, and begin as a look at its start says.
    pub fn fuzz_encodings(body: &[u8]) {
        const LIMIT: usize = 64 << 10;
        for encoding in [Encoding::Gzip, Encoding::Deflate, Encoding::Zstd] {
            let start = encoding.peek(&body[..body.len() / 2], LIMIT);
            if let Ok(whole) = encoding.decode(body, LIMIT) {
                assert!(whole.len() <= LIMIT && whole.starts_with(&start));
            }
            let _ = encoding.stream().map(|mut decoder| decoder.push(body));
        }
    }
}
