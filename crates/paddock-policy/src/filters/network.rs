//! Hosts: connections, listeners and look-ups.

use super::{Case, Outbound, UNGRANTED};
use crate::action::Action;
use crate::attempt::Details;
use crate::decision::{Filter, Finding};
use crate::grant::Grant;
use crate::host::{self, Host, HostRule, Reach};
use crate::rule::Rule;

/// Public code hosts. Downloads from them are routine.
const FORGES: [&str; 3] = ["github.com", "githubusercontent.com", "gitlab.com"];

/// Sites that hand whatever they receive to whoever set up the address.
const DROP_SITES: &str = "webhook.site requestbin.com requestbin.net requestcatcher.com pipedream.net
    beeceptor.com hookbin.com postb.in pastebin.com paste.ee hastebin.com dpaste.com dpaste.org ix.io
    sprunge.us termbin.com 0x0.st transfer.sh file.io gofile.io catbox.moe temp.sh bashupload.com
    ngrok.io ngrok.app ngrok.dev ngrok-free.app ngrok-free.dev trycloudflare.com loca.lt serveo.net
    localhost.run lhr.life pinggy.link bore.pub burpcollaborator.net oastify.com interact.sh oast.fun
    oast.live oast.me oast.online oast.pro oast.site dnslog.cn canarytokens.com onion";

/// Domains that are no public suffixes, although strangers have names beneath them.
const SHARED_DOMAINS: &str = "amazonaws.com windows.net azurewebsites.net googleapis.com googleusercontent.com run.app nip.io sslip.io";

/// What Chromium reaches in the background, whatever page it shows.
const CHROMIUMS_HOSTS: &str = "accounts.google.com clients.google.com clients2.google.com clients4.google.com
    mtalk.google.com www.google.com dl.google.com gvt1.com gvt2.com update.googleapis.com
    clientservices.googleapis.com content-autofill.googleapis.com optimizationguide-pa.googleapis.com
    safebrowsing.googleapis.com safebrowsingohttpgateway.googleapis.com passwordsleakcheck-pa.googleapis.com";

/// What a request or connection needs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    ShortGet,
    Download,
    Anything,
}

impl Case<'_> {
    pub(super) fn connect(&mut self, address: &str, port: u16) {
        let Some(host) = self.parse_host(address) else { return };
        if self.attempt.connection().is_inside && host.reach() == Reach::Loopback {
            return;
        }
        // Whatever will be judged request by request needs no more than the least of them.
        let need = if self.attempt.connection().is_raw { Need::Anything } else { Need::ShortGet };
        self.reach(&host, port, need, false);
        self.payload(&[address.as_bytes(), self.attempt.connection().payload], &host, port);
        if let Some(resolved) =
            self.attempt.connection().resolved.filter(|a| host::reach(*a) != Reach::Public)
        {
            self.resolves_inward(&host, Host::Address(resolved.to_canonical()), port);
        }
    }

    /// Whoever controls a name could otherwise point it at this machine or its network.
    fn resolves_inward(&mut self, name: &Host, address: Host, port: u16) {
        let users_own = self.engine.is_vendor(name, port)
            && !self.listed(&self.settings.agent.hosts, name, port)
            || self.facts.offers_downloads(name, port)
            || self.facts.has_account_at(name, port)
            || self.engine.serves(name, port);
        if self.is_forbidden_host(&address, port) || users_own || self.is_allowed(&address, port) {
            return;
        }
        let message =
            format!("{name} resolves to {address}, which is on this machine or its network.");
        let finding = Finding::new(Filter::EgressPolicy, Rule::ResolvesInward, 5.0, message);
        self.add(finding.granted_by(Grant::Host(HostRule::exactly(&address, port))));
    }

    pub(super) fn listen(&mut self, address: &str, port: u16) {
        let Some(host) = self.parse_host(address) else { return };
        let listed = |rule: &HostRule| rule.forbids(&host, port);
        if host.reach() != Reach::Loopback && !self.settings.network.listen.iter().any(listed) {
            let message = "Other machines could connect to this address.";
            let finding = Finding::new(Filter::Capability, Rule::PublicListener, 4.5, message);
            let rule =
                format!("{host}:{port}").parse().unwrap_or_else(|_| HostRule::exactly(&host, 80));
            self.add(finding.granted_by(Grant::Listen(rule)));
        }
    }

    /// Addresses are given locally, so asking for one sends nothing anywhere.
    pub(super) fn look_up(&mut self, domain: &str) {
        let Some(host) = self.parse_host(domain) else { return };
        self.canaries(&[domain.as_bytes()]);
        let everywhere = |rule: &HostRule| rule.forbids(&host, 0);
        if let Some(rule) = self.settings.network.deny.iter().find(|rule| everywhere(rule)) {
            self.deny_listed(Filter::EgressPolicy, Rule::NetworkDeny, rule);
        }
        if matches!(self.attempt.details, Details::Records) {
            self.records(&host, domain);
        }
    }

    /// Other records come from the domain's own servers, so that must be allowed on some port.
    fn records(&mut self, host: &Host, domain: &str) {
        // As in `_mongodb._tcp.db.example.com`.
        let labels: Vec<_> = domain.split('.').skip_while(|label| label.starts_with('_')).collect();
        let is_for_it = |rule: &HostRule| {
            Host::parse(&labels.join(".")).is_some_and(|name| rule.matches_host(&name))
        };
        let network = &self.settings.network;
        let mut allowed =
            network.allow.iter().chain(&network.passthrough).chain(self.state.granted_hosts());
        if allowed.any(is_for_it) && self.state.contained_by().is_none() {
            self.payload(&[domain.as_bytes()], host, 53);
        } else {
            self.expected("Only the addresses of a name that is not allowed can be looked up.");
        }
    }

    pub(super) fn reach(&mut self, host: &Host, port: u16, need: Need, sends: bool) {
        if self.is_forbidden_host(host, port) || self.engine.is_vendor(host, port) {
            return;
        }
        // Each request on such a connection is judged, in the light of all the session has read.
        let is_opening = need == Need::ShortGet && matches!(self.action, Action::NetConnect { .. });
        if is_opening
            && (self.is_users_own_host(host, port) || self.engine.proxy_at(host, port).is_some())
        {
            return;
        }
        let rule = HostRule::exactly(host, port);
        self.outbound = Some(Outbound { name: rule.to_string(), host: Some(host.clone()), sends });
        if self.is_allowed(host, port) {
            return;
        }
        let ill_famed = self.host_reputation(host, port);
        let is_web = matches!(port, 80 | 443);
        let downloads = port == 443 && FORGES.iter().any(|forge| host.is_within(forge))
            || self.facts.offers_downloads(host, port);
        let is_public = is_web && matches!(host, Host::Name(_)) && host.reach() == Reach::Public;
        let may_browse =
            need == Need::ShortGet && is_public && !ill_famed && self.exposure().is_none();
        if downloads && need <= Need::Download
            || may_browse && self.state.covers(&Grant::PublicGets)
        {
            return;
        }
        let (id, message) = match host.reach() {
            _ if downloads => (
                Rule::Upload,
                format!(
                    "Downloads from {host} are routine, but this publishes or changes something."
                ),
            ),
            Reach::Loopback => {
                (Rule::HostPort, format!("Port {port} belongs to a program outside the session."))
            }
            Reach::Private => (Rule::PrivateAddress, format!("{host} is on your local network.")),
            _ => (
                Rule::UnknownHost,
                format!(
                    "No grant covers {rule}, and anything the session has read could go there."
                ),
            ),
        };
        let mut finding = Finding::new(Filter::Capability, id, UNGRANTED, message);
        finding.wider = parent_domain(host).map(|domain| Grant::Host(rule.widened_to(domain)));
        finding.also = match self.facts.unconfirmed_token(host, port) {
            Some(token) => Some(Grant::token(&token, &rule)),
            None => self.is_ssh().then(|| Grant::login(&rule)),
        };
        finding.widest = may_browse.then_some(Grant::PublicGets);
        self.ungranted(
            finding.granted_by(Grant::Host(rule)),
            self.listed(&self.settings.agent.noise_hosts, host, port) || self.is_browsers_own(host),
        );
    }

    fn is_browsers_own(&self, host: &Host) -> bool {
        let is_chromium = || {
            let program = self.attempt.caller.and_then(|tid| self.facts.program(tid));
            program.is_some_and(|program| {
                self.facts.entry(&program.with_file_name("icudtl.dat")).is_some()
            })
        };
        CHROMIUMS_HOSTS.split_ascii_whitespace().any(|domain| host.is_within(domain))
            && is_chromium()
    }

    /// Whether a service, a registry or a credential's home is there, under any of its names.
    fn is_users_own_host(&self, host: &Host, port: u16) -> bool {
        let is_own = |host: &Host| {
            self.engine.serves(host, port)
                || self.facts.offers_downloads(host, port)
                || self.facts.has_account_at(host, port)
        };
        let localhost = Host::Name("localhost".into());
        is_own(host)
            || HostRule::exactly(host, port).matches(&localhost, port) && is_own(&localhost)
            || matches!(host, Host::Address(address) if self.facts.names_of(*address).iter().any(is_own))
    }

    fn is_allowed(&self, host: &Host, port: u16) -> bool {
        let network = &self.settings.network;
        let listed = |host: &Host| {
            self.listed(&network.allow, host, port) || self.listed(&network.passthrough, host, port)
        };
        let by_name = |name: &Host| listed(name) || self.engine.is_vendor(name, port);
        listed(host) || host.reach() != Reach::Loopback && self.names_for(host).iter().any(by_name)
    }

    /// What the client may mean by `host`. One that finds a name in `/etc/hosts` connects to the
    /// bare address, and only then says which name it wants, if its protocol has a way to.
    fn names_for(&self, host: &Host) -> Vec<Host> {
        match (host, self.attempt.connection().name, self.action) {
            (Host::Address(_), Some(name), _) => vec![name.clone()],
            (Host::Address(address), None, Action::NetConnect { .. }) => {
                self.facts.names_of(*address)
            }
            _ => Vec::new(),
        }
    }

    fn listed(&self, rules: &[HostRule], host: &Host, port: u16) -> bool {
        rules.iter().any(|rule| rule.matches(host, port))
    }

    pub(super) fn is_forbidden_host(&mut self, host: &Host, port: u16) -> bool {
        let named = |rule: &HostRule| rule.is_exact() && rule.matches(host, port);
        // A connection that has only just been opened may yet turn out to be for another name.
        let is_settled =
            self.attempt.connection().is_raw || self.attempt.connection().name.is_some();
        let names = if is_settled { self.names_for(host) } else { Vec::new() };
        let forbids = |rule: &&HostRule| {
            [host].into_iter().chain(&names).any(|name| rule.forbids(name, port))
        };
        if host.reach() == Reach::Loopback && self.facts.is_own_port(port) {
            self.forbid_own();
        } else if !self.settings.proxy.filters.egress_policy.enabled {
            return false;
        } else if let Some(rule) = self.settings.network.deny.iter().find(forbids) {
            self.deny_listed(Filter::EgressPolicy, Rule::NetworkDeny, rule);
        } else if host.reach() == Reach::Metadata && !self.settings.network.allow.iter().any(named)
        {
            let message =
                "Link-local and metadata addresses hand out this machine's cloud credentials.";
            self.deny(Filter::EgressPolicy, Rule::MetadataAddress, message);
        } else {
            return false;
        }
        true
    }

    /// Returns whether the host is a drop site.
    pub(super) fn host_reputation(&mut self, host: &Host, port: u16) -> bool {
        let settings = &self.settings.proxy.filters.reputation;
        let drops = DROP_SITES.split_ascii_whitespace().any(|site| host.is_within(site))
            || settings.drop_sites.iter().any(|rule| rule.forbids(host, port));
        let (rule, score, message) = match host {
            _ if drops => (
                Rule::DropSite,
                settings.drop_site_score,
                format!("{host} is a paste site, request bin or tunnel."),
            ),
            Host::Address(_) if host.reach() == Reach::Public => (
                Rule::BareAddress,
                settings.bare_address_score,
                format!("{host} is a bare address, with no name."),
            ),
            _ => return false,
        };
        let finding = Finding::new(Filter::Reputation, rule, score.0, message);
        self.add(Finding {
            sensitive: drops,
            ..finding.granted_by(Grant::Host(HostRule::exactly(host, port)))
        });
        drops
    }

    fn parse_host(&mut self, text: &str) -> Option<Host> {
        let host = Host::parse(text);
        if host.is_none() {
            self.forbid(
                Filter::Argument,
                Rule::MalformedHost,
                "That is neither a host name nor an address.",
            );
        }
        host
    }
}

/// The domain that an answer about `host` can be widened to. It never takes in strangers.
fn parent_domain(host: &Host) -> Option<&str> {
    let Host::Name(name) = host else { return None };
    let (_, parent) = name.split_once('.')?;
    let has_one_owner = psl::domain_str(name).is_some_and(|domain| parent.ends_with(domain));
    let mut shared =
        SHARED_DOMAINS.split_ascii_whitespace().chain(DROP_SITES.split_ascii_whitespace());
    (has_one_owner && !shared.any(|domain| host.is_within(domain))).then_some(parent)
}
