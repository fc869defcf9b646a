//! The session as the gateway sees it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use paddock_gateway::{Credential, Overspent, Warden};
use paddock_policy::{Action, Circumstances, Engine, Facts, Host, Judge, Origin};
use paddock_services::Budget;
use paddock_store::audit::Severity;
use paddock_store::memory::Reservation;

use crate::{Session, read_file};

impl Warden for Session {
    fn engine(&self) -> Arc<Engine> {
        Self::engine(self)
    }

    fn credentials(&self, origin: &Origin) -> Result<Vec<Arc<Credential>>, String> {
        let engine = self.engine();
        // The stand-alone proxy has seen no connection before its first request.
        self.watch_known_values(&engine);
        self.machine.credentials.at(origin, &engine)
    }

    fn is_users_own(&self, value: &str, at_vendor: bool) -> bool {
        let engine = self.engine();
        let (settings, site) = (engine.settings(), engine.places().site());
        // Only a scheme or a short user name may come first, or another key could ride along.
        let (front, token) = value.rsplit_once([' ', ':']).unwrap_or(("", value));
        let is_passed = || {
            site.variables
                .iter()
                .any(|(name, own)| own == token && crate::environment::is_passed(settings, name))
        };
        let is_login = || {
            self.state
                .read()
                .logins
                .find(token.as_bytes())
                .any(|seen| seen.range.len() == token.len())
        };
        // The agent writes a refreshed token to its login file, and need not read it back.
        let is_filed = || {
            let files = settings.agent.login.iter().chain(&settings.agent.settings);
            let mut texts = files.filter_map(|pattern| {
                String::from_utf8(read_file(&site.expand(pattern.as_str()).0, 1 << 20).ok()?).ok()
            });
            texts.any(|text| {
                let mut words = text.split(|c: char| c.is_whitespace() || "\"'".contains(c));
                words.any(|word| {
                    word == token || word.split_once('=').is_some_and(|(_, own)| own == token)
                })
            })
        };
        !token.is_empty()
            && !paddock_secrets::is_worth_watching(front)
            && !front.contains([' ', ','])
            && (is_passed() || at_vendor && (is_login() || is_filed()))
    }

    fn is_suspect(&self, bytes: &[u8]) -> bool {
        let state = self.state.read();
        paddock_secrets::scan(bytes).next().is_some()
            || [&state.secrets, &state.logins, &state.canaries]
                .iter()
                .any(|list| list.find(bytes).next().is_some())
    }

    fn mask(&self, body: &mut [u8], action: &Action) -> bool {
        let labels = paddock_policy::mask(body, &self.state.read(), self.engine().settings());
        if !labels.is_empty() {
            self.record_event(
                "secret_masked",
                Severity::Medium,
                &format!("masked {} before the session could {action}", labels.join(", ")),
            );
        }
        !labels.is_empty()
    }

    fn spend(&self, service: &str, weight: u64, action: &Action) -> Result<(), Overspent> {
        let engine = self.engine();
        let limits = engine
            .settings()
            .services
            .get(service)
            .and_then(|service| service.budget.as_ref())
            .map(budget_limits);
        let weight = weight.try_into().unwrap_or(u32::MAX);
        let reserved = self.machine.memory.lock().reserve(
            service,
            weight,
            &limits.unwrap_or_default(),
            paddock_store::now(),
        );
        let overspent = match reserved {
            Ok(Reservation::Granted) => return Ok(()),
            Ok(Reservation::Refused { usage, retry_after }) => {
                let reason = format!(
                    "The budget of {service} is spent: {} of {} in {} seconds.",
                    usage.used,
                    usage.limit,
                    usage.window.as_secs()
                );
                Overspent { reason, retry_after }
            }
            Err(error) => Overspent {
                reason: format!("The budget of {service} cannot be checked: {error}."),
                retry_after: None,
            },
        };
        drop(self.judge(
            action,
            &Circumstances { obstacle: Some(("budget", &overspent.reason)), ..Default::default() },
        ));
        Err(overspent)
    }

    fn is_registry(&self, origin: &Origin) -> bool {
        self.machine.registries.is_index(
            &self.machine,
            self.engine().places().site(),
            &origin.host,
            origin.port,
        )
    }

    fn learn_download_host(&self, host: &Host, port: u16) {
        self.machine.registries.learn_store(
            &self.machine,
            self.engine().places().site(),
            host,
            port,
        );
    }

    fn names_of(&self, address: IpAddr) -> Vec<Host> {
        self.machine.under(self.engine().places()).names_of(address)
    }

    fn reached(&self, host: &Host, port: u16) {
        self.tally_host(host, port);
    }

    fn model_called(&self) {
        self.journals.step("request to the model");
    }
}

/// Each window of a budget, with what it may hold.
pub fn budget_limits(budget: &Budget) -> Vec<(Duration, u64)> {
    let windows = [(60, budget.per_minute), (3600, budget.per_hour), (86_400, budget.per_day)];
    windows
        .into_iter()
        .filter_map(|(seconds, limit)| Some((Duration::from_secs(seconds), limit?)))
        .collect()
}
