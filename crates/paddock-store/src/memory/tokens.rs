//! Bearer tokens for the stand-alone proxy. Only their hashes are stored.
//!
//! A child's expiry is cut to its parent's and its row goes with its parent's row, so one lookup
//! tells whether a whole chain is live. Ids are never reused.

use age::secrecy::SecretString;
use paddock_base::text::hex;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde::Serialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::StateDb;
use crate::error::{Error, Result};
use crate::sqlite;

pub const SCHEMA: &str = "
    CREATE TABLE tokens(id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, services TEXT, rules TEXT,
        created INTEGER, expires INTEGER, parent INTEGER REFERENCES tokens ON DELETE CASCADE,
        sha256 BLOB UNIQUE);
    CREATE INDEX children ON tokens(parent, name);";

// A token's holder can delegate at will, so it must not be able to make a chain too deep to
// revoke, nor to fill the disk.
const MAX_CHAIN: usize = 8;
const MAX_DESCENDANTS: i64 = 1000;

/// What a new token is for.
#[derive(Clone, Debug, Default)]
pub struct NewToken {
    /// Unique among the live tokens of the same parent.
    pub name: String,
    /// The services it may use. The caller intersects them along the chain.
    pub services: Vec<String>,
    /// Narrower rules, which the store does not interpret.
    pub rules: Option<Value>,
    /// When it ends, if ever. A parent's earlier expiry wins.
    pub expires: Option<i64>,
    /// The id of the token that delegates.
    pub parent: Option<i64>,
}

/// A live token, without its secret.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Token {
    /// Never given to another token.
    pub id: i64,
    /// Its name.
    pub name: String,
    /// The services that this hop names.
    pub services: Vec<String>,
    /// The rules that this hop adds.
    pub rules: Option<Value>,
    /// When it was made.
    pub created: i64,
    /// When it ends, if ever.
    pub expires: Option<i64>,
    /// The id of the token that delegated.
    pub parent: Option<i64>,
}

impl StateDb {
    /// Makes a token. Its secret is returned here and never again.
    pub fn create_token(&self, new: &NewToken, now: i64) -> Result<(Token, SecretString)> {
        crate::check_name("a token's name", &new.name)?;
        if new.expires.is_some_and(|expires| expires <= now) {
            return Err(Error::Invalid("a token's expiry must be in the future".into()));
        }
        let secret = format!("pdk_{}", hex(&crate::random::<32>()));
        let token = self.write_durably(|db| {
            remove_expired(db, now)?;
            let inherited = new.parent.map_or(Ok(None), |parent| check_parent(db, parent))?;
            let expires = new.expires.into_iter().chain(inherited).min();
            if find(db, "parent IS ? AND name = ?", (new.parent, &new.name))?.is_some() {
                return Err(Error::TokenExists { name: new.name.clone() });
            }
            let services = json!(new.services).to_string();
            let rules = json!(new.rules).to_string();
            Ok(db.query_row(
                "INSERT INTO tokens VALUES(NULL, ?, ?, ?, ?, ?, ?, ?) RETURNING *",
                (&new.name, services, rules, now, expires, new.parent, digest(&secret)),
                token,
            )?)
        })?;
        Ok((token, secret.into()))
    }

    /// The live token with this secret, followed by its ancestors up to the one the user made.
    pub fn authenticate(&self, secret: &str, now: i64) -> Result<Option<Vec<Token>>> {
        let db = self.db()?;
        let test = "sha256 = ? AND (expires IS NULL OR expires > ?)";
        find(db, test, (digest(secret), now))?.map_or(Ok(None), |token| chain(db, token))
    }

    /// Whether a token and all its ancestors are still good. One indexed lookup.
    pub fn is_live(&self, id: i64, now: i64) -> Result<bool> {
        let sql = "SELECT 1 FROM tokens WHERE id = ? AND (expires IS NULL OR expires > ?)";
        Ok(self.db()?.prepare_cached(sql)?.exists([id, now])?)
    }

    /// All live tokens, oldest first.
    pub fn tokens(&self, now: i64) -> Result<Vec<Token>> {
        let sql = "SELECT * FROM tokens WHERE expires IS NULL OR expires > ? ORDER BY id";
        Ok(self.db()?.prepare(sql)?.query_map([now], token)?.collect::<Result<_, _>>()?)
    }

    /// Revokes every token of this name, or with `None` every token, and their descendants.
    /// Returns how many of them were live.
    pub fn revoke_tokens(&self, name: Option<&str>, now: i64) -> Result<u32> {
        self.revoke_where(name, None, now)
    }

    /// The same for one of the tokens of this name.
    pub fn revoke_token(&self, name: &str, id: i64, now: i64) -> Result<u32> {
        self.revoke_where(Some(name), Some(id), now)
    }

    fn revoke_where(&self, name: Option<&str>, id: Option<i64>, now: i64) -> Result<u32> {
        self.write_durably(|db| {
            remove_expired(db, now)?;
            let count = || db.query_row("SELECT count(*) FROM tokens", [], |row| row.get(0));
            let before: u32 = count()?;
            let sql =
                "DELETE FROM tokens WHERE (?1 IS NULL OR name = ?1) AND (?2 IS NULL OR id = ?2)";
            db.execute(sql, (name, id))?;
            Ok(before - count()?)
        })
    }
}

fn remove_expired(db: &Connection, now: i64) -> rusqlite::Result<usize> {
    db.execute("DELETE FROM tokens WHERE expires <= ?", [now])
}

/// Checks that `parent` may have another child, and returns its expiry.
fn check_parent(db: &Connection, parent: i64) -> Result<Option<i64>> {
    let parent = find(db, "id = ?", [parent])?.ok_or(Error::TokenNotLive)?;
    let expires = parent.expires;
    let chain = chain(db, parent)?.ok_or(Error::TokenNotLive)?;
    let sql = "WITH RECURSIVE family(id) AS (
            VALUES(?) UNION ALL SELECT tokens.id FROM tokens JOIN family ON parent = family.id)
        SELECT count(*) - 1 FROM family";
    let root = chain.last().map(|root| root.id);
    let descendants: i64 = db.query_row(sql, [root], |row| row.get(0))?;
    if chain.len() >= MAX_CHAIN || descendants >= MAX_DESCENDANTS {
        return Err(Error::Invalid(format!(
            "delegation stops at chains of {MAX_CHAIN} and at {MAX_DESCENDANTS} live \
             descendants of one token"
        )));
    }
    Ok(expires)
}

/// `None` if an ancestor has just been revoked.
fn chain(db: &Connection, token: Token) -> Result<Option<Vec<Token>>> {
    let mut chain = vec![token];
    while let Some(id) = chain.last().and_then(|token| token.parent) {
        let Some(parent) = find(db, "id = ?", [id])? else { return Ok(None) };
        chain.push(parent);
    }
    Ok(Some(chain))
}

fn find(db: &Connection, test: &str, values: impl Params) -> Result<Option<Token>> {
    let mut select = db.prepare_cached(&format!("SELECT * FROM tokens WHERE {test}"))?;
    Ok(select.query_row(values, token).optional()?)
}

fn token(row: &Row<'_>) -> rusqlite::Result<Token> {
    Ok(Token {
        id: row.get(0)?,
        name: row.get(1)?,
        services: sqlite::json(row, 2)?,
        rules: sqlite::json(row, 3)?,
        created: row.get(4)?,
        expires: row.get(5)?,
        parent: row.get(6)?,
    })
}

/// The secret is 256 random bits, so a plain hash cannot be guessed back.
fn digest(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}
