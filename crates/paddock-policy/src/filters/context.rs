//! The session so far: what it has read, and how fast and how unusually it acts.

use std::time::Duration;

use super::Case;
use crate::decision::{Filter, Finding};
use crate::grant::Grant;
use crate::rule::Rule;
use crate::state::{self, LATELY};

impl<'a> Case<'a> {
    pub(super) fn context(&mut self) {
        let threshold = self.settings.proxy.auto_allow_threshold;
        let granted =
            |f: &Finding| f.grant.iter().chain(&f.related).any(|grant| self.state.covers(grant));
        let objected = self
            .decision
            .findings
            .iter()
            // Under a low threshold routine findings reach it too, and they have no grant.
            .filter(|f| f.grant.is_some() || f.score > self.settings.proxy.auto_deny_threshold)
            .any(|f| f.counts() && f.score >= threshold && !granted(f));
        // Routine work inside the walls is never slowed for being fast or unusual.
        // Nor is a read unusual: routine ones skip the filters, and so are not in the mix.
        if (objected || self.outbound.is_some()) && state::kind(self.action) != 0 {
            self.behaviour(objected);
        }
        let limit = &self.settings.proxy.filters.rate_limit;
        if objected && self.state.objections.count(self.now) >= limit.calls_per_minute.into() {
            let message = format!(
                "Over {} calls were queued or denied in the last minute.",
                limit.calls_per_minute
            );
            self.add(Finding::new(Filter::RateLimit, Rule::Burst, limit.score.0, message));
        }
        self.exposed();
        self.egress_rate();
    }

    /// The sensitive read that still bears on outbound actions.
    pub(super) fn exposure(&self) -> Option<&'a str> {
        let duration =
            Duration::from_secs(self.settings.proxy.filters.taint.duration_seconds.into());
        self.state.tainted_by(self.now, duration).or(self.state.contained_by())
    }

    fn behaviour(&mut self, objected: bool) {
        let settings = &self.settings.proxy.filters.behavioural;
        let kind = state::kind(self.action);
        let lately = self.state.lately.iter().filter(|&&recent| recent == kind).count() as u64;
        let baseline = self.state.mix.iter().sum::<u64>() - self.state.lately.len() as u64;
        let is_rare = (self.state.mix[kind] - lately) * 50 < baseline;
        if baseline < settings.min_calls_for_baseline.into() || !is_rare {
            return;
        }
        self.add(if objected && lately * 2 >= LATELY as u64 {
            let message =
                "Calls of this kind were rare in this session, and now make up most of it.";
            Finding::new(
                Filter::Behavioural,
                Rule::SignificantDeviation,
                settings.significant_deviation_score.0,
                message,
            )
        } else if objected || self.exposure().is_none() {
            let message = "Calls of this kind have been rare in this session.";
            Finding::new(
                Filter::Behavioural,
                Rule::MildDeviation,
                settings.mild_deviation_score.0,
                message,
            )
        } else {
            return;
        });
    }

    fn exposed(&mut self) {
        let Some(outbound) = &self.outbound else { return };
        let grant = |rule| Grant::rule(rule, format!("reach {} after that read", outbound.name));
        let settings = &self.settings.proxy.filters.taint;
        let duration = Duration::from_secs(settings.duration_seconds.into());
        let taint = self.state.tainted_by(self.now, duration).map(|read| {
            let message = format!("Earlier the session was allowed to {read}.");
            Finding::new(Filter::Taint, Rule::AfterSecret, settings.score.0, message)
                .granted_by(grant(Rule::AfterSecret))
        });
        let containment = self.state.contained_by().map(|read| {
            let message = format!("The session is contained, because it was allowed to {read}.");
            Finding::new(Filter::SessionContainment, Rule::Contained, 4.0, message)
                .granted_by(grant(Rule::Contained))
        });
        self.decision.findings.extend(taint.into_iter().chain(containment).map(Finding::sensitive));
    }

    fn egress_rate(&mut self) {
        let Some(outbound) = &self.outbound else { return };
        let settings = &self.settings.proxy.filters.egress_rate;
        let is_new = outbound.host.as_ref().is_some_and(|host| !self.state.hosts.contains(host));
        let finding = if is_new
            && self.state.new_hosts.count(self.now) >= settings.hosts_per_minute.into()
        {
            let message = format!(
                "Over {} new hosts were reached in the last minute.",
                settings.hosts_per_minute
            );
            Finding::new(Filter::EgressRate, Rule::ManyHosts, settings.many_hosts_score.0, message)
                .granted_by(Grant::rule(Rule::ManyHosts, "reach many hosts in a short time"))
        } else if outbound.sends
            && self.state.recent_reads(self.now) >= settings.reads_per_minute.into()
        {
            let message = "Many files were read just before this send.";
            Finding::new(
                Filter::EgressRate,
                Rule::ReadThenSend,
                settings.read_then_send_score.0,
                message,
            )
            .granted_by(Grant::rule(
                Rule::ReadThenSend,
                format!("send to {} after many reads", outbound.name),
            ))
        } else {
            return;
        };
        self.add(finding.sensitive());
    }
}
