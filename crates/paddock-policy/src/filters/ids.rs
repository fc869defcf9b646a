//! The names that a meta-rule may wait for.

use crate::decision::Filter;

/// The rules that can score without denying outright, besides those about commands.
const SCORED: &str = "read change listen delete outbound send
    env-file project-secret credential-store private-key config-secret unsearchable-config moves-secret loses-secret
    runs-later granted-place outside-workspace
    no-undo exec-ask loader-injection
    unknown-host host-port private-address upload resolves-inward public-listener
    host-socket control-socket dbus-call keyring key-use docker-change docker-danger service-ask
    write-with-credential unknown-key token-in-command token-leaving secret-leaving
    bare-address drop-site after-secret contained
    mild-deviation significant-deviation burst many-hosts read-then-send";

/// Those of all filters, and of all such rules.
pub(crate) fn scoring() -> impl Iterator<Item = &'static str> {
    let commands = crate::shell::RULES.iter().map(|rule| rule.id);
    Filter::ALL.map(Filter::name).into_iter().chain(SCORED.split_whitespace()).chain(commands)
}
