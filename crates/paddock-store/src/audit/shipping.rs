//! What an exporter needs to ship the log elsewhere: a cursor that lasts, and signed heads.

use ed25519_dalek::Signer;
use paddock_base::text::hex;
use rusqlite::OptionalExtension;
use serde::Serialize;

use super::Log;
use super::store::Store;
use crate::error::Result;

/// The chain's head, signed with Ed25519. Bytes are in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SignedHead {
    /// The newest row's position.
    pub position: i64,
    /// The chain's hash at that row.
    pub hash: String,
    /// The key of this log. A new log has a new one.
    pub public_key: String,
    /// Of the text `paddock-audit-head 1 <position> <hash>`.
    pub signature: String,
}

impl Log {
    /// Syncs the log and signs its head, so that no power cut can undo what was signed.
    /// `None` while a long read prevents the sync: try again later.
    pub fn signed_head(&self) -> Result<Option<SignedHead>> {
        let store = Store::open_to_write(&self.state_dir)?;
        let Some(head) = store.sync()? else { return Ok(None) };
        let position = head.position;
        let hash = hex(&head.hash);
        let key = store.key.signing_key();
        let signature = key.sign(format!("paddock-audit-head 1 {position} {hash}").as_bytes());
        Ok(Some(SignedHead {
            position,
            hash,
            public_key: hex(key.verifying_key().as_bytes()),
            signature: hex(&signature.to_bytes()),
        }))
    }

    /// The position last saved under `name`.
    pub fn saved_cursor(&self, name: &str) -> Result<Option<i64>> {
        let db = self.reader()?.db;
        let sql = "SELECT position FROM marks WHERE name = 'cursor:' || ?";
        Ok(db.query_row(sql, [name], |row| row.get(0)).optional()?)
    }

    /// Saves how far an exporter has come, or with `None` forgets it. Retention spares what lies
    /// beyond a saved cursor. It is kept in the log, so it is never ahead of the log.
    pub fn save_cursor(&self, name: &str, position: Option<i64>) -> Result<()> {
        let store = Store::open_to_write(&self.state_dir)?;
        store.write(|head| {
            store.db.execute("DELETE FROM marks WHERE name = 'cursor:' || ?", [name])?;
            if let Some(position) = position {
                let sql = "INSERT INTO marks(name, position) VALUES('cursor:' || ?, ?)";
                store.db.execute(sql, (name, position.min(head.position)))?;
            }
            Ok(())
        })
    }
}

impl Store {
    pub fn slowest_cursor(&self) -> Result<Option<i64>> {
        let sql = "SELECT min(position) FROM marks WHERE name GLOB 'cursor:*'";
        Ok(self.db.query_row(sql, [], |row| row.get(0))?)
    }
}
