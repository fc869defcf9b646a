//! What one session has been granted, has read, and has done.

use std::borrow::Cow;
use std::collections::{HashSet, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::action::Action;
use crate::decision::{Decision, Stance, Taint, Verdict};
use crate::grant::Grant;
use crate::host::{Host, HostRule, Origin};
use paddock_secrets::Watchlist;

const MINUTE: Duration = Duration::from_secs(60);
/// How many calls make up "lately", for the behavioural filter.
pub(crate) const LATELY: usize = 32;
/// Bounds the memory that a session can claim by naming hosts.
const MAX_HOSTS: usize = 10_000;
const MAX_DEFERRED: usize = 256;

/// The memory of one session. Times count from 1970.
#[derive(Debug, Default)]
pub struct State {
    /// The user's secret values, which may go only to their own vendor.
    pub secrets: Watchlist,
    /// The agent's login, which may go only to the agent's vendor.
    pub logins: Watchlist,
    /// Planted values.
    pub canaries: Watchlist,
    grants: Vec<Grant>,
    /// What the latest shell lines say about their commands, the newest first.
    pub(crate) deferred: VecDeque<(i32, crate::shell::Concern)>,
    pub(crate) tainted: Option<(Duration, String)>,
    pub(crate) contained_by: Option<String>,
    pub(crate) mix: [u64; KINDS],
    pub(crate) lately: VecDeque<usize>,
    pub(crate) hosts: HashSet<Host>,
    pub(crate) new_hosts: Window,
    pub(crate) objections: Window,
    reads: AtomicU64,
    /// The minute of the latest read, in the upper half, and the reads of the minute before it.
    earlier_reads: AtomicU64,
}

impl State {
    /// Adds what a person has allowed.
    pub fn grant(&mut self, grant: Grant) {
        if !self.covers(&grant) {
            self.grants.push(grant);
        }
    }

    /// Whether an earlier answer allows `wanted`.
    pub fn covers(&self, wanted: &Grant) -> bool {
        self.grants.iter().any(|grant| grant.includes(wanted))
    }

    pub(crate) fn granted_hosts(&self) -> impl Iterator<Item = &HostRule> {
        self.grants.iter().filter_map(|grant| match grant {
            Grant::Host(rule) => Some(rule),
            _ => None,
        })
    }

    /// `text` without the watched values, and without anything else that looks like a secret.
    pub fn redact(&self, text: &str) -> String {
        let watched = [&self.secrets, &self.logins, &self.canaries];
        let text = watched.iter().fold(text.to_owned(), |text, list| match list.redact(&text) {
            Cow::Owned(redacted) => redacted,
            Cow::Borrowed(_) => text,
        });
        paddock_secrets::redact(&text).into_owned()
    }

    /// The read that armed containment. Nothing disarms it.
    pub fn contained_by(&self) -> Option<&str> {
        self.contained_by.as_deref()
    }

    /// The latest sensitive read, if it was less than `duration` ago.
    pub fn tainted_by(&self, now: Duration, duration: Duration) -> Option<&str> {
        let (at, what) = self.tainted.as_ref()?;
        (now.saturating_sub(*at) < duration).then_some(what)
    }

    /// Counts a routine read. Takes no lock, since reads are most of all calls.
    pub fn note_read(&self, now: Duration) {
        let minute = now.as_secs() / 60;
        let last = self.earlier_reads.load(Relaxed) >> 32;
        if minute != last {
            let before = self.reads.swap(0, Relaxed).min(u32::MAX.into());
            let before = if minute == last + 1 { before } else { 0 };
            self.earlier_reads.store(minute << 32 | before, Relaxed);
        }
        self.reads.fetch_add(1, Relaxed);
    }

    /// The reads of this minute or of the one before, whichever were more.
    pub(crate) fn recent_reads(&self, now: Duration) -> u64 {
        let earlier = self.earlier_reads.load(Relaxed);
        let reads = self.reads.load(Relaxed);
        match (now.as_secs() / 60).saturating_sub(earlier >> 32) {
            0 => reads.max(earlier & u64::from(u32::MAX)),
            1 => reads,
            _ => 0,
        }
    }

    /// Remembers a judged action, and whether it `happened`.
    pub fn note(&mut self, action: &Action, decision: &Decision, happened: bool, now: Duration) {
        let kind = kind(action);
        self.mix[kind] += 1;
        if self.lately.len() == LATELY {
            self.lately.pop_front();
        }
        self.lately.push_back(kind);
        if decision.verdict != Verdict::Allow && !decision.has(Stance::Noise) {
            self.objections.push(now);
        }
        if !happened {
            return;
        }
        // The weightiest of a line come first, and must be the last to go.
        for deferred in decision.deferred.iter().rev() {
            self.deferred.push_front(deferred.clone());
        }
        self.deferred.truncate(MAX_DEFERRED);
        if matches!(action, Action::FileRead { .. }) {
            self.note_read(now);
        }
        let is_new = |host: &Host| self.hosts.len() < MAX_HOSTS && !self.hosts.contains(host);
        if let Some(host) = destination(action).filter(is_new) {
            self.hosts.insert(host);
            self.new_hosts.push(now);
        }
        if decision.taint > Some(Taint::Login) {
            self.tainted = Some((now, action.to_string()));
        }
        if decision.taint == Some(Taint::High) {
            self.contained_by.get_or_insert_with(|| action.to_string());
        }
    }
}

pub(crate) const KINDS: usize = 6;

/// Which share of the session's mix an action belongs to.
pub(crate) fn kind(action: &Action) -> usize {
    match action {
        Action::FileRead { .. } | Action::DirList { .. } => 0,
        Action::FileDelete { .. } => 1,
        Action::FileWrite { .. }
        | Action::DirCreate { .. }
        | Action::FileChmod { .. }
        | Action::FileRename { .. }
        | Action::FileLink { .. } => 2,
        Action::ShellExec { .. } | Action::ProcessSpawn { .. } => 3,
        Action::NetConnect { .. } | Action::HttpRequest { .. } | Action::DnsQuery { .. } => 4,
        _ => 5,
    }
}

fn destination(action: &Action) -> Option<Host> {
    match action {
        Action::NetConnect { address, .. } => Host::parse(address),
        Action::HttpRequest { url, .. } => Origin::parse(url).map(|origin| origin.host),
        _ => None,
    }
}

/// The times of the last minute's events.
#[derive(Debug, Default)]
pub(crate) struct Window(VecDeque<Duration>);

impl Window {
    fn push(&mut self, now: Duration) {
        let old = self.0.len() - self.count(now);
        // No limit in the settings is larger than this.
        self.0.drain(..old.max(self.0.len().saturating_sub(u16::MAX.into())));
        self.0.push_back(now);
    }

    pub fn count(&self, now: Duration) -> usize {
        self.0.len() - self.0.partition_point(|&at| at + MINUTE <= now)
    }
}
