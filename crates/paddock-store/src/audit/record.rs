//! What the log holds.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

/// A random id of ten lower-case letters and digits, without the ones that look alike.
pub fn new_session_id() -> String {
    const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    crate::random::<10>().iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)])).collect()
}

/// A session as it starts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionInfo {
    /// From [`new_session_id`].
    pub id: String,
    /// The workspace folder.
    pub workspace: String,
    /// The command line, redacted.
    pub command: String,
    /// The profile's name.
    pub profile: String,
    /// When it started.
    pub started: i64,
    /// The supervisor's process id.
    pub pid: u32,
}

impl SessionInfo {
    /// What stands for the command in the session of a proxy token, before the token's name.
    pub const PROXY: &str = "proxy token ";

    /// Whether it is such a session, which takes no seat.
    pub fn is_proxy(&self) -> bool {
        self.workspace.is_empty() && self.command.starts_with(Self::PROXY)
    }
}

/// One decision or event. The caller has redacted every field.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Record {
    /// When it happened. Serialized as RFC 3339.
    #[serde(serialize_with = "serialize_time")]
    pub time: i64,
    /// `decision`, or the name of an event.
    pub kind: String,
    /// How much attention it deserves.
    pub severity: Severity,
    /// What was observed, tagged by `type`.
    pub action: Value,
    /// The action in a few words.
    pub summary: String,
    /// Who did it.
    pub process: Value,
    /// The program that an execution would run.
    pub target: Option<Value>,
    /// The composite score. One that is not finite is stored as the nearest that is, NaN as 0.
    pub score: f64,
    /// Why policy said what it said.
    pub reason: String,
    /// The id of the deciding rule.
    pub rule: String,
    /// The flag or setting that would allow it.
    pub remedy: Option<String>,
    /// What policy said.
    pub policy: Policy,
    /// What was enforced.
    pub enforcement: Enforcement,
    /// How a review ended.
    pub review: Option<String>,
    /// How many identical calls share this record.
    pub count: u32,
}

/// A record with its place in the log. Serializes to one line of the JSONL export.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    /// Its place in the whole chain, which cursors refer to.
    pub position: i64,
    /// Its session.
    pub session_id: String,
    /// Its place in that session, from 1.
    pub seq: i64,
    /// The record itself.
    #[serde(flatten)]
    pub record: Record,
}

/// Defines an enum with a name for exports and a number for rows. The first value is the default.
macro_rules! coded {
    ($(#[$doc:meta])* $type:ident { $($value:ident = $code:literal $name:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $type {
            #[default]
            $(#[doc = concat!("`", $name, "`")] #[serde(rename = $name)] $value = $code),+
        }

        impl $type {
            /// The name used in exports.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$value => $name),+ }
            }
        }

        impl rusqlite::types::FromSql for $type {
            fn column_result(
                value: rusqlite::types::ValueRef<'_>,
            ) -> rusqlite::types::FromSqlResult<Self> {
                match value.as_i64()? {
                    $($code => Ok(Self::$value),)+
                    other => Err(rusqlite::types::FromSqlError::OutOfRange(other)),
                }
            }
        }
    };
}

coded! {
    /// What policy said.
    Policy { Allow = 0 "allow", Queue = 1 "queue", Deny = 2 "deny", NotGoverned = 3 "not_governed" }
}

coded! {
    /// What was enforced.
    Enforcement { Allowed = 0 "allowed", Blocked = 1 "blocked", NotEnforced = 2 "not_enforced" }
}

coded! {
    /// How much attention a record deserves.
    Severity {
        Info = 0 "info", Low = 1 "low", Medium = 2 "medium", High = 3 "high", Critical = 4 "critical"
    }
}

/// Always six decimals, so that times sort as text.
pub(super) fn rfc3339(time: i64) -> String {
    let limit = if time < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    format!("{:.6}", jiff::Timestamp::from_microsecond(time).unwrap_or(limit))
}

fn serialize_time<S: Serializer>(time: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&rfc3339(*time))
}
