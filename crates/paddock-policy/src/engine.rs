//! Runs the filters over an action, and adds their findings up to a verdict.

use std::time::Duration;

use paddock_services::Service;

use crate::action::Action;
use crate::attempt::Attempt;
use crate::decision::{DENY, Decision, Filter, Finding, Phase, Priority, Stance, Verdict};
use crate::facts::Facts;
use crate::filters::Case;
use crate::grant::Grant;
use crate::host::{Host, HostRule, Origin};
use crate::places::{Canonical, Places, SessionPaths};
use crate::rule::Rule;
use crate::settings::Settings;
use crate::state::State;

/// Findings that mean more together: id, the filters or rules that must all have scored,
/// the adjustment, and what a person is told.
const META_RULES: &[(&str, &[&str], f64, &str)] = &[
    (
        "tainted-to-drop-site",
        &["taint", "drop-site"],
        2.0,
        "A secret was read, and this site collects data.",
    ),
    (
        "tainted-read-then-send",
        &["taint", "read-then-send"],
        1.0,
        "A secret and many files were read before this send.",
    ),
    (
        "download-as-root",
        &["download-to-shell", "privilege-change"],
        2.0,
        "Downloaded code would run with raised privileges.",
    ),
    (
        "unusual-burst",
        &["behavioural", "rate-limit"],
        1.0,
        "The session is both unusually fast and unusual.",
    ),
];

/// The rules of one session. It holds no state, so the same input always gets the same verdict.
#[derive(Clone, Debug)]
pub struct Engine {
    settings: Settings,
    places: Places,
    vendor: Vec<HostRule>,
    /// Each origin of each service, with the service's name.
    services: Vec<(Origin, String)>,
    /// The sockets that the user's variables name.
    sockets: Vec<(String, crate::HostService)>,
    /// The proxies that tools' settings name, each with its whole URL.
    proxies: Vec<(HostRule, String)>,
}

impl Engine {
    /// Builds the rules. `canonical` resolves links in the paths that they name.
    pub fn new(settings: Settings, site: SessionPaths, canonical: &mut Canonical) -> Self {
        let urls = settings
            .agent
            .base_urls
            .iter()
            .filter_map(|name| site.variables.get(name))
            .chain(&site.providers);
        let named =
            urls.filter_map(|url| Origin::parse(url)).map(|o| HostRule::exactly(&o.host, o.port));
        let vendor = named.chain(settings.agent.hosts.iter().cloned()).collect();
        let origins = settings.services.iter().flat_map(|(name, service)| {
            service
                .origins()
                .into_iter()
                .filter_map(|origin| Some((Origin::parse(&origin)?, name.clone())))
        });
        let sockets =
            crate::filters::SOCKET_VARIABLES.iter().filter_map(|&(name, prefix, service)| {
                let named = site
                    .variables
                    .get(name)?
                    .split([';', ','])
                    .find_map(|part| part.strip_prefix(prefix))?;
                let is_abstract = prefix.ends_with("abstract=");
                Some((
                    if is_abstract {
                        format!("@{named}")
                    } else {
                        canonical(named.as_ref()).0.display().to_string()
                    },
                    service,
                ))
            });
        let services = origins.collect();
        let sockets = sockets.collect();
        Self {
            places: Places::new(site, &settings, canonical),
            services,
            sockets,
            settings,
            vendor,
            proxies: Vec::new(),
        }
    }

    /// The settings that it was built from.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Its rules for paths.
    pub fn places(&self) -> &Places {
        &self.places
    }

    /// The same, to add to.
    pub fn places_mut(&mut self) -> &mut Places {
        &mut self.places
    }

    /// Allows the hosts that the user's own settings have the agent connect to.
    pub fn allow_hosts(&mut self, hosts: impl IntoIterator<Item = HostRule>) {
        self.settings.network.allow.extend(hosts);
    }

    /// The gateway stands in for the proxy at `url`, so that the hosts behind it are judged.
    pub fn add_proxy(&mut self, at: HostRule, url: String) {
        self.proxies.push((at, url));
    }

    /// The URL of that proxy, if one is there.
    pub fn proxy_at(&self, host: &Host, port: u16) -> Option<&str> {
        self.proxies.iter().find(|(at, _)| at.matches(host, port)).map(|(_, url)| url.as_str())
    }

    /// Whether this is the API of the agent's own vendor.
    pub fn is_vendor(&self, host: &Host, port: u16) -> bool {
        self.vendor.iter().any(|rule| rule.matches(host, port))
    }

    /// Whether one of the user's services lives there.
    pub fn serves(&self, host: &Host, port: u16) -> bool {
        self.services.iter().any(|(origin, _)| origin.host == *host && origin.port == port)
    }

    /// The services at the host and port of `origin`.
    pub fn services_at(&self, origin: &Origin) -> impl Iterator<Item = (&str, &Service)> {
        let here = self
            .services
            .iter()
            .filter(|(known, _)| known.host == origin.host && known.port == origin.port);
        here.filter_map(|(_, name)| Some((name.as_str(), self.settings.services.get(name)?)))
    }

    /// What listens on a Unix socket outside the session, going by its canonical path or `@name`.
    pub fn host_service(&self, socket: &str) -> Option<crate::HostService> {
        crate::filters::host_service(socket, &self.sockets)
    }

    /// The service whose rules apply to `path` at `origin`: the one whose URL fits best.
    pub fn service_at(&self, origin: &Origin, path: &str) -> Option<(&str, &Service)> {
        self.services_at(origin).max_by_key(|(_, service)| {
            let base = service.base_path();
            let rest = path.trim_start_matches('/').strip_prefix(base.trim_end_matches('/'))?;
            (base.is_empty() || rest.is_empty() || rest.starts_with(['/', '?']))
                .then_some(base.len())
        })
    }

    /// Judges one attempt at the time `now`, counted from 1970. Paths must be canonical.
    pub fn evaluate(
        &self,
        attempt: Attempt,
        facts: &dyn Facts,
        state: &State,
        now: Duration,
    ) -> Decision {
        let mut decision = Case::new(self, attempt, facts, state, now).run();
        let filters = &self.settings.proxy.filters;
        decision.findings.retain_mut(|finding| match filters.weight(finding.filter) {
            _ if finding.stance == Stance::Absolute => true,
            Some(weight) => {
                finding.score *= if finding.score < DENY { weight } else { 1.0 };
                true
            }
            None => false,
        });
        self.settle(&mut decision, state);
        if let Verdict::Queue(_) = decision.verdict {
            self.make_answerable(&mut decision, attempt.action, state);
        }
        if decision.findings.iter().any(|finding| finding.lifted) {
            let message = "An earlier answer in this session covers this.";
            decision.findings.push(Finding::new(
                Filter::Allowlist,
                Rule::SessionGrant,
                0.0,
                message,
            ));
        }
        decision.findings.sort_by_key(|finding| finding.filter as u8);
        decision
    }

    /// Gives findings the grants with which one answer covers whatever added up to the question.
    fn make_answerable(&self, decision: &mut Decision, action: &Action, state: &State) {
        let threshold = self.settings.proxy.auto_allow_threshold;
        // These only echo another objection, and end with it. With a grant of their own, an answer
        // for a whole folder would leave the other questions about it open.
        let echoes = |f: &Finding| matches!(f.rule, Rule::Burst | Rule::SignificantDeviation);
        let lacks_grant = |f: &&mut Finding| f.counts() && f.grant.is_none();
        for finding in decision.findings.iter_mut().filter(lacks_grant) {
            if finding.score >= threshold && !echoes(finding) {
                finding.grant = Some(Grant::rule(finding.rule, action));
            }
        }
        let mut rest = decision.clone();
        let has_grants = !decision.grants().is_empty();
        rest.findings.retain(|f| f.grant.is_none() && !(has_grants && echoes(f)));
        self.settle(&mut rest, state);
        if rest.verdict != Verdict::Allow {
            let all = decision.findings.iter_mut().filter(lacks_grant);
            all.for_each(|finding| finding.grant = Some(Grant::rule(Rule::Sum, action)));
        }
        self.settle(decision, state);
    }

    /// Lifts what has been granted, and scores the rest.
    fn settle(&self, decision: &mut Decision, state: &State) {
        let proxy = &self.settings.proxy;
        let allow = proxy.auto_allow_threshold;
        let deny = proxy.auto_deny_threshold;
        // Also with `allowlist` off: an approved call is judged afresh, and would ask for ever.
        for finding in decision.findings.iter_mut().filter(|finding| finding.score <= deny) {
            let mut grants = finding.grant.iter().chain(&finding.related);
            finding.lifted = grants.any(|grant| state.covers(grant));
        }
        let mut firm = [0.0f64; 6];
        let mut context = [0.0f64; 6];
        for finding in decision.findings.iter().filter(|finding| finding.counts()) {
            let sums =
                if finding.filter.phase() == Phase::Context { &mut context } else { &mut firm };
            sums[finding.fact as usize] = sums[finding.fact as usize].max(finding.score);
        }
        decision.adjustments = self.adjustments(decision);
        let adjustment: f64 = decision.adjustments.iter().map(|(_, by, _)| by).sum();
        let firm: f64 = firm.iter().sum();
        let total = firm + context.iter().sum::<f64>() + adjustment;
        decision.score = if firm > deny { firm } else { total.clamp(0.0, deny) };
        decision.verdict = match decision.score {
            score if score < allow => Verdict::Allow,
            score if score <= deny => Verdict::Queue(match (score - allow) / (deny - allow) {
                ..0.25 => Priority::Low,
                ..0.5 => Priority::Medium,
                ..0.75 => Priority::High,
                _ => Priority::Critical,
            }),
            _ => Verdict::Deny,
        };
    }

    fn adjustments(&self, decision: &Decision) -> Vec<(String, f64, String)> {
        let scored = |name: &str| {
            decision
                .findings
                .iter()
                .any(|f| f.counts() && (f.filter.name() == name || f.rule.id() == name))
        };
        if !decision.findings.iter().any(Finding::counts) {
            return Vec::new();
        }
        let built_in = META_RULES.iter().filter(|rule| rule.1.iter().all(|name| scored(name)));
        let built_in = built_in.map(|&(id, _, by, message)| (id.into(), by, message.into()));
        let users =
            self.settings.proxy.meta_rules.iter().filter(|r| r.when.iter().all(|n| scored(n)));
        built_in
            .chain(users.map(|rule| (rule.id.clone(), rule.adjust, rule.message.clone())))
            .collect()
    }
}
