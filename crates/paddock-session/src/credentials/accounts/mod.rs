//! The user's accounts at AWS, at Google Cloud and on clusters. The session reads their files with
//! placeholders, and the gateway is told how to get the real keys for each.

mod aws;
mod google;
mod ini;
mod kubernetes;

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use paddock_gateway::{Account, Cloud, Uplink};
use paddock_policy::places::{AccountFile, SessionPaths};
use paddock_policy::{Engine, Origin};
use paddock_services::cloud::is_aws_host;
use parking_lot::RwLock;

use super::bindings::Bindings;
use crate::files::read_file;
use crate::outside::runner::Runner;

const MAX_FILE: usize = 16 << 20;
/// A session can assume roles without end. Past this many, they are refused.
const MAX_ACCOUNTS: usize = 4096;
/// How long keys from a file are used before that is read again.
const FROM_FILE: Duration = Duration::from_secs(1);
/// The same for a helper that does not say when its keys expire.
const FROM_HELPER: Duration = Duration::from_secs(900);
/// Keys are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(60);

/// Those that the session has been given placeholders for.
pub struct Accounts {
    runner: Arc<Runner>,
    /// A user of several clusters has one placeholder for all of them.
    by_placeholder: RwLock<HashMap<String, Vec<Entry>>>,
}

struct Entry {
    account: Arc<Account>,
    /// Its servers, beside those of its cloud.
    origins: Vec<Origin>,
}

/// What reading a file of accounts takes.
struct Reading<'a> {
    accounts: &'a Accounts,
    bindings: &'a Bindings,
    engine: &'a Engine,
}

impl Accounts {
    pub fn new(runner: Arc<Runner>, bindings: &mut Bindings, engine: &Engine) -> Self {
        let accounts = Self { runner, by_placeholder: RwLock::default() };
        let variables = aws::from_variables(&Reading { accounts: &accounts, bindings, engine });
        for (name, value, placeholder) in variables {
            bindings.replace_variable(name, value, placeholder, engine.places().site());
        }
        accounts
    }

    /// The file at `path` as the session sees it.
    pub fn serve(
        &self,
        path: &Path,
        kind: AccountFile,
        bindings: &Bindings,
        engine: &Engine,
        uplink: &Uplink,
    ) -> io::Result<Vec<u8>> {
        let reading = &Reading { accounts: self, bindings, engine };
        let text = text_of(path).map_err(io::Error::other)?;
        let served = match kind {
            AccountFile::AwsConfig | AccountFile::AwsCredentials => {
                aws::serve(&text, kind, reading)
            }
            AccountFile::Google => google::serve(&text, path, reading),
            AccountFile::Kubeconfig => kubernetes::serve(&text, &uplink.authority()?, reading),
        };
        served.map(String::into_bytes).ok_or_else(|| io::Error::other("it is malformed"))
    }

    /// A signature shows no key, so one may be made for any host that the user agrees to.
    pub fn find(
        &self,
        origin: &Origin,
        placeholder: &str,
        target: &str,
    ) -> Option<(Arc<Account>, bool)> {
        let all = self.by_placeholder.read();
        let usable = all
            .get(placeholder)?
            .iter()
            .filter(|entry| entry.account.cloud == Cloud::Aws || entry.is_at(origin));
        let fit = |entry: &&Entry| {
            let base = &entry.account.base_path;
            target
                .strip_prefix(base)
                .is_some_and(|rest| rest.starts_with('/'))
                .then_some(base.len())
        };
        usable.max_by_key(fit).map(|entry| (Arc::clone(&entry.account), entry.is_at(origin)))
    }

    pub fn are_at(&self, origin: &Origin) -> bool {
        self.by_placeholder.read().values().flatten().any(|entry| entry.is_at(origin))
    }

    pub fn keep_role(
        &self,
        role: Arc<Account>,
        key_id: &str,
        bindings: &Bindings,
    ) -> Option<String> {
        let placeholder = aws::key_id(bindings, key_id);
        self.add(&placeholder, role, Vec::new()).then_some(placeholder)
    }

    /// One that is known already stays, with the keys that it has fetched.
    fn add(&self, placeholder: &str, account: Arc<Account>, origins: Vec<Origin>) -> bool {
        let mut all = self.by_placeholder.write();
        if all.len() >= MAX_ACCOUNTS {
            return false;
        }
        let entries = all.entry(placeholder.into()).or_default();
        let is_same = |entry: &Entry| {
            entry.origins == origins && entry.account.base_path == account.base_path
        };
        if !entries.iter().any(is_same) {
            entries.push(Entry { account, origins });
        }
        true
    }
}

impl Entry {
    fn is_at(&self, origin: &Origin) -> bool {
        let is_web = origin.scheme == "https" && origin.port == 443;
        self.origins.contains(origin)
            || is_web
                && match self.account.cloud {
                    Cloud::Aws => is_aws_host(&origin.host.to_string()),
                    Cloud::Google => origin.host.is_within("googleapis.com"),
                    Cloud::Kubernetes => false,
                }
    }
}

/// Whether a copy with placeholders can be made of the file.
pub fn is_understood(path: &Path, kind: AccountFile) -> bool {
    text_of(path).is_ok_and(|text| match kind {
        AccountFile::AwsConfig | AccountFile::AwsCredentials => ini::parse(&text).is_some(),
        AccountFile::Google => google::parse(&text).is_some(),
        AccountFile::Kubeconfig => kubernetes::parse(&text).is_some(),
    })
}

/// Whether a program may have to be run for an account's keys.
pub fn may_need_helper(site: &SessionPaths) -> bool {
    site.account_files().any(|(path, _)| path.exists())
}

fn text_of(path: &Path) -> Result<String, String> {
    let unreadable = |why: String| format!("{} cannot be read: {why}", path.display());
    let content = read_file(path, MAX_FILE).map_err(|error| unreadable(error.to_string()))?;
    let text = String::from_utf8(content).map_err(|_| unreadable("it is not UTF-8".into()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Until when keys are used that a helper says will expire at `expiry`.
fn good_until(expiry: Option<&str>) -> Result<SystemTime, String> {
    let now = SystemTime::now();
    let Some(expiry) = expiry.and_then(|text| text.parse::<jiff::Timestamp>().ok()) else {
        return Ok(now + FROM_HELPER);
    };
    let end =
        SystemTime::UNIX_EPOCH + Duration::from_secs(expiry.as_second().try_into().unwrap_or(0));
    if end <= now {
        return Err(format!("its keys expired at {expiry}; log in again outside the session"));
    }
    Ok((end - MARGIN).max(now + FROM_FILE))
}
