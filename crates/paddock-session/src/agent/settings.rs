//! An agent's user-level settings. What a session changes there reaches the real file only if it is a
//! known preference. All else is kept beside it, and only this workspace's sessions see it.

use std::io::{self, ErrorKind};
use std::path::Path;

use paddock_policy::code::{self, CodeFile, is_preference};
use paddock_store::private::Area;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::edit::{self, Setting};
use crate::files::read_file;

/// One key that sessions see otherwise than it is.
#[derive(Serialize, Deserialize)]
struct Kept {
    key: Vec<String>,
    /// Empty if it was removed.
    value: Vec<Value>,
    /// A digest of the real value. Once the user changes that, theirs counts.
    over: String,
}

/// What a session has written, in its two parts.
pub struct Split {
    /// What the real file held.
    pub before: Vec<u8>,
    /// What it is to hold.
    pub through: Vec<u8>,
    kept: Vec<Kept>,
}

/// One such file.
pub struct SettingsFile<'a> {
    pub area: &'a Area,
    pub path: &'a Path,
    pub kind: CodeFile,
}

impl SettingsFile<'_> {
    pub fn has_kept(&self) -> bool {
        !matches!(self.area.settings(self.path), Ok(None))
    }

    /// `served`, which is the real file without its secrets, with what sessions have changed.
    pub fn view(&self, served: &[u8]) -> io::Result<Vec<u8>> {
        let kept = self.area.settings(self.path).map_err(io::Error::other)?;
        let kept: Vec<Kept> = kept.map_or(Ok(Vec::new()), |json| serde_json::from_slice(&json))?;
        let real = self.parse(&self.real()?).unwrap_or_default();
        let current = kept.iter().filter(|kept| kept.over == digest(at(&real, &kept.key)));
        let settings: Vec<Setting> =
            current.map(|kept| (&kept.key[..], kept.value.first())).collect();
        Ok(edit::set(self.kind, served, &settings).unwrap_or_else(|| served.to_vec()))
    }

    /// `None` if either cannot be read.
    pub fn split(&self, served: &[u8], written: &[u8]) -> Option<Split> {
        let before = self.real().ok()?;
        let real = self.parse(&before)?;
        let old = self.parse(served)?;
        let new = self.parse(written)?;
        let mut changes = Vec::new();
        differences(Some(&old), Some(&new), &mut Vec::new(), &mut changes);
        let (known, unknown): (Vec<_>, Vec<_>) =
            changes.into_iter().partition(|(key, _)| is_preference(key));

        let known: Vec<Setting> = known.iter().map(|(key, value)| (&key[..], *value)).collect();
        let is_blank = before.trim_ascii().is_empty() && self.kind == CodeFile::AgentJson;
        let through = edit::set(self.kind, if is_blank { b"{}\n" } else { &before }, &known)?;
        let keep = |(key, value): (Vec<String>, Option<&Value>)| Kept {
            over: digest(at(&real, &key)),
            value: value.into_iter().cloned().collect(),
            key,
        };
        Some(Split { before, through, kept: unknown.into_iter().map(keep).collect() })
    }

    /// Stores the part that is for sessions only, and gives the top keys that it is about.
    pub fn keep(&self, split: &Split) -> anyhow::Result<Vec<String>> {
        let json = (!split.kept.is_empty()).then(|| serde_json::to_vec(&split.kept)).transpose()?;
        if self.area.settings(self.path)? == json {
            return Ok(Vec::new());
        }
        self.area.store_settings(self.path, json.as_deref())?;
        Ok(split.kept.iter().filter_map(|kept| kept.key.first().cloned()).collect())
    }

    fn real(&self) -> io::Result<Vec<u8>> {
        match read_file(self.path, code::MAX_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            content => content,
        }
    }

    fn parse(&self, content: &[u8]) -> Option<Value> {
        if content.trim_ascii().is_empty() {
            return Some(Value::Object(Default::default()));
        }
        code::settings(self.kind, content).filter(Value::is_object)
    }
}

/// Collects the innermost keys at which `new` differs from `old`, each with its new value.
fn differences<'a>(
    old: Option<&Value>,
    new: Option<&'a Value>,
    key: &mut Vec<String>,
    found: &mut Vec<(Vec<String>, Option<&'a Value>)>,
) {
    match (old, new) {
        _ if old == new => {}
        (Some(Value::Object(_)) | None, Some(Value::Object(members)))
            if old.is_some() || !members.is_empty() =>
        {
            let earlier = old.and_then(Value::as_object).into_iter().flat_map(|old| old.keys());
            for name in members.keys().chain(earlier.filter(|name| !members.contains_key(*name))) {
                key.push(name.clone());
                differences(old.and_then(|old| old.get(name)), members.get(name), key, found);
                key.pop();
            }
        }
        _ => found.push((key.clone(), new)),
    }
}

fn at<'a>(settings: &'a Value, key: &[String]) -> Option<&'a Value> {
    key.iter().try_fold(settings, |value, name| value.get(name))
}

fn digest(value: Option<&Value>) -> String {
    let digest = |value: &Value| data_encoding::HEXLOWER.encode(&Sha256::digest(value.to_string()));
    value.map(digest).unwrap_or_default()
}
