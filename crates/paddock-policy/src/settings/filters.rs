//! The settings of the eighteen filters.

use serde::{Deserialize, Serialize};

use super::tables;
use crate::decision::Filter;
use crate::host::HostRule;

tables! {
    /// `[proxy.filters]`
    #[allow(missing_docs)]
    Filters {
        #[serde(rename = "operation-risk")]
        operation_risk: Plain,
        #[serde(rename = "path-match")]
        path_match: Plain,
        #[serde(rename = "sensitive-path-heuristic")]
        sensitive_path: Plain,
        allowlist: Switch,
        argument: Plain,
        capability: Plain,
        #[serde(rename = "secret-scan")]
        secret_scan: Plain,
        command: Plain,
        #[serde(rename = "destructive-action")]
        destructive_action: Plain,
        #[serde(rename = "egress-policy")]
        egress_policy: Plain,
        #[serde(rename = "dlp-gate")]
        dlp_gate: Plain,
        canary: Switch,
        reputation: Reputation,
        behavioural: Behavioural,
        taint: Taint,
        #[serde(rename = "session-containment")]
        session_containment: Plain,
        #[serde(rename = "rate-limit")]
        rate_limit: RateLimit,
        #[serde(rename = "egress-rate")]
        egress_rate: EgressRate,
    }

    /// A filter that can only be switched.
    Switch {
        /// Whether it runs.
        enabled: bool = true,
    }

    /// A filter whose scores can be scaled.
    Plain {
        /// Whether it runs.
        enabled: bool = true,
        /// What its scores are multiplied by. Outright refusals stay as they are.
        weight: Score = Score(1.0),
    }

    /// `[proxy.filters.reputation]`
    Reputation {
        /// Whether it runs.
        enabled: bool = true,
        /// Hosts to treat as drop sites, besides the built-in ones.
        drop_sites: Vec<HostRule>,
        /// For a drop site or tunnel.
        drop_site_score: Score = Score(3.0),
        /// For a public address with no name.
        bare_address_score: Score = Score(1.0),
    }

    /// `[proxy.filters.behavioural]`
    Behavioural {
        /// Whether it runs.
        enabled: bool = true,
        /// It is silent until it has seen this many calls.
        min_calls_for_baseline: u32 = 200,
        /// For a kind of call that has been rare.
        mild_deviation_score: Score = Score(1.0),
        /// For a burst of such calls that no grant covers.
        significant_deviation_score: Score = Score(3.0),
    }

    /// `[proxy.filters.taint]`
    Taint {
        /// Whether it runs.
        enabled: bool = true,
        /// For an outbound action after a sensitive read.
        score: Score = Score(1.5),
        /// How long a read counts.
        duration_seconds: u32 = 3600,
    }

    /// `[proxy.filters.rate-limit]`
    RateLimit {
        /// Whether it runs.
        enabled: bool = true,
        /// How many queued or denied calls in a minute make a burst.
        calls_per_minute: u16 = 60,
        /// For each further one.
        score: Score = Score(1.5),
    }

    /// `[proxy.filters.egress-rate]`
    EgressRate {
        /// Whether it runs.
        enabled: bool = true,
        /// How many new hosts in a minute are many.
        hosts_per_minute: u16 = 30,
        /// For each further one.
        many_hosts_score: Score = Score(3.0),
        /// How many reads in a minute are many.
        reads_per_minute: u32 = 1000,
        /// For a send that follows them.
        read_then_send_score: Score = Score(1.0),
    }

    /// `[[proxy.meta_rules]]`: an adjustment for findings that mean more together.
    MetaRule {
        /// Its rule id.
        id: String,
        /// Filter names or rule ids, all of which must have scored.
        when: Vec<String>,
        /// Added to the score. It cannot turn a question into a denial, nor rescue one.
        adjust: f64,
        /// What a person is told.
        message: String,
    }
}

/// A number from 0 to 10.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(with = "f64")]
pub struct Score(pub f64);

impl TryFrom<f64> for Score {
    type Error = &'static str;

    fn try_from(value: f64) -> Result<Self, Self::Error> {
        (0.0..=10.0).contains(&value).then_some(Self(value)).ok_or("must be from 0 to 10")
    }
}

impl Filters {
    /// What `filter`'s scores are multiplied by, or `None` if it is switched off.
    pub(crate) fn weight(&self, filter: Filter) -> Option<f64> {
        let plain = |table: &Plain| table.enabled.then_some(table.weight.0);
        match filter {
            Filter::OperationRisk => plain(&self.operation_risk),
            Filter::PathMatch => plain(&self.path_match),
            Filter::SensitivePath => plain(&self.sensitive_path),
            Filter::Allowlist => self.allowlist.enabled.then_some(1.0),
            Filter::Argument => plain(&self.argument),
            Filter::Capability => plain(&self.capability),
            Filter::SecretScan => plain(&self.secret_scan),
            Filter::Command => plain(&self.command),
            Filter::DestructiveAction => plain(&self.destructive_action),
            Filter::EgressPolicy => plain(&self.egress_policy),
            Filter::DlpGate => plain(&self.dlp_gate),
            Filter::Canary => self.canary.enabled.then_some(1.0),
            Filter::Reputation => self.reputation.enabled.then_some(1.0),
            Filter::Behavioural => self.behavioural.enabled.then_some(1.0),
            Filter::Taint => self.taint.enabled.then_some(1.0),
            Filter::SessionContainment => plain(&self.session_containment),
            Filter::RateLimit => self.rate_limit.enabled.then_some(1.0),
            Filter::EgressRate => self.egress_rate.enabled.then_some(1.0),
        }
    }
}

impl MetaRule {
    pub(super) fn is_valid(&self) -> bool {
        !self.id.is_empty() && !self.when.is_empty() && (-10.0..=10.0).contains(&self.adjust)
    }
}
