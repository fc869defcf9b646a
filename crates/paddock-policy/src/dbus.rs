//! The D-Bus calls that need no question: they change nothing that lasts, reveal no secret and
//! send nothing off the machine.

const BUS: &str = "org.freedesktop.DBus";
const NOTIFICATIONS: &str = "org.freedesktop.Notifications";
const PORTAL: &str = "org.freedesktop.portal.Desktop";

const HARMLESS: &[Row] = &[
    Row {
        to: To::Exactly(BUS),
        interface: BUS,
        members: &[
            "Hello",
            "GetId",
            "GetNameOwner",
            "NameHasOwner",
            "ListNames",
            "ListActivatableNames",
            "ListQueuedOwners",
            "GetConnectionUnixUser",
            "GetConnectionUnixProcessID",
            "RemoveMatch",
            "ReleaseName",
        ],
        argument: Argument::Any,
    },
    Row {
        to: To::Exactly(BUS),
        interface: BUS,
        members: &["AddMatch"],
        argument: Argument::NoEavesdropping,
    },
    // GLib starts a service by name before it first calls it.
    Row {
        to: To::Exactly(BUS),
        interface: BUS,
        members: &["StartServiceByName"],
        argument: Argument::OneOf(&[NOTIFICATIONS, PORTAL]),
    },
    Row {
        to: To::Anyone,
        interface: "org.freedesktop.DBus.Peer",
        members: &["Ping", "GetMachineId"],
        argument: Argument::Any,
    },
    Row {
        to: To::Anyone,
        interface: "org.freedesktop.DBus.Introspectable",
        members: &["Introspect"],
        argument: Argument::Any,
    },
    Row {
        to: To::AnyoneButSecretStores,
        interface: "org.freedesktop.DBus.Properties",
        members: &["Get", "GetAll"],
        argument: Argument::InterfaceWithoutSecrets,
    },
    Row {
        to: To::Service(NOTIFICATIONS),
        interface: NOTIFICATIONS,
        members: &["Notify", "CloseNotification", "GetCapabilities", "GetServerInformation"],
        argument: Argument::Any,
    },
    Row {
        to: To::Service(PORTAL),
        interface: "org.freedesktop.portal.Settings",
        members: &["Read", "ReadOne", "ReadAll"],
        argument: Argument::Any,
    },
    Row {
        to: To::Service(PORTAL),
        interface: "org.freedesktop.portal.NetworkMonitor",
        // Not CanReach, which looks up a name of the caller's choice.
        members: &["GetAvailable", "GetMetered", "GetConnectivity", "GetStatus"],
        argument: Argument::Any,
    },
];

/// How the bus names and interfaces of secret stores begin, in either case.
const SECRET_STORES: &[&str] = &[
    "org.freedesktop.secret",
    "org.freedesktop.portal.secret",
    "org.freedesktop.impl.portal.secret",
    "org.gnome.keyring",
    "org.gnome.onlineaccounts",
    "org.kde.kwallet",
    "org.kde.ksecret",
    "org.keepassxc",
    "com.bitwarden",
    "fi.w1.wpa_supplicant",
];

/// systemd's properties include the user's environment and the credentials of units. Only the
/// interface that all units share has neither.
const SYSTEMD: &str = "org.freedesktop.systemd1.";
const SYSTEMD_UNIT: &str = "org.freedesktop.systemd1.Unit";

/// Whether a call may pass unasked. One that names no interface never may, since the service
/// then chooses which method it means.
pub fn is_harmless(
    destination: &str,
    interface: &str,
    member: &str,
    first_string_argument: Option<&str>,
) -> bool {
    HARMLESS.iter().any(|row| {
        row.interface == interface
            && row.members.contains(&member)
            && row.to.admits(destination)
            && row.argument.admits(first_string_argument)
    })
}

struct Row {
    to: To,
    interface: &'static str,
    members: &'static [&'static str],
    argument: Argument,
}

enum To {
    Exactly(&'static str),
    /// This name or any unique one (`:1.42`), which is how GLib addresses a name's owner.
    Service(&'static str),
    Anyone,
    AnyoneButSecretStores,
}

impl To {
    fn admits(&self, destination: &str) -> bool {
        match *self {
            Self::Exactly(name) => destination == name,
            Self::Service(name) => destination == name || destination.starts_with(':'),
            Self::Anyone => !destination.is_empty(),
            Self::AnyoneButSecretStores => !destination.is_empty() && !is_secret_store(destination),
        }
    }
}

enum Argument {
    Any,
    OneOf(&'static [&'static str]),
    NoEavesdropping,
    /// A unique name hides who is asked, so the interface must tell. An empty one means all.
    InterfaceWithoutSecrets,
}

impl Argument {
    fn admits(&self, argument: Option<&str>) -> bool {
        match (self, argument) {
            (Self::Any, _) => true,
            (_, None) => false,
            (Self::OneOf(names), Some(name)) => names.contains(&name),
            // Only the values in a match rule can be quoted, so the key cannot be disguised.
            (Self::NoEavesdropping, Some(rule)) => !rule.contains("eavesdrop"),
            (Self::InterfaceWithoutSecrets, Some(name)) => {
                !name.is_empty()
                    && !is_secret_store(name)
                    && (name == SYSTEMD_UNIT || !name.starts_with(SYSTEMD))
            }
        }
    }
}

fn is_secret_store(name: &str) -> bool {
    SECRET_STORES
        .iter()
        .any(|store| name.get(..store.len()).is_some_and(|start| start.eq_ignore_ascii_case(store)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes `destination interface.member [argument]`, with `~` for `org.freedesktop`.
    fn harmless(call: &str) -> bool {
        let call = call.replace('~', "org.freedesktop");
        let mut words = call.split(' ');
        let destination = words.next().unwrap();
        let (interface, member) = words.next().unwrap().rsplit_once('.').unwrap();
        is_harmless(destination, interface, member, words.next())
    }

    #[test]
    fn queries_and_notifications_pass() {
        for call in [
            "~.DBus ~.DBus.Hello",
            "~.DBus ~.DBus.GetNameOwner ~.secrets",
            "~.DBus ~.DBus.AddMatch type='signal'",
            "~.DBus ~.DBus.StartServiceByName ~.Notifications",
            "~.systemd1 ~.DBus.Introspectable.Introspect",
            ":1.7 ~.DBus.Peer.Ping",
            "~.UPower ~.DBus.Properties.GetAll ~.UPower",
            "~.systemd1 ~.DBus.Properties.Get ~.systemd1.Unit",
            "~.Notifications ~.Notifications.Notify make",
            ":1.7 ~.Notifications.Notify make",
            "~.portal.Desktop ~.portal.Settings.Read ~.appearance",
        ] {
            assert!(harmless(call), "{call}");
        }
    }

    #[test]
    fn effects_secrets_and_ways_out_do_not() {
        for call in [
            "~.systemd1 ~.systemd1.Manager.StartTransientUnit run.service",
            "~.systemd1 ~.DBus.Properties.Get ~.systemd1.Manager",
            "~.systemd1 ~.Notifications.Notify make",
            "~.secrets ~.Secret.Service.GetSecrets",
            "~.secrets ~.DBus.Properties.GetAll org.example.Other",
            ":1.7 ~.DBus.Properties.GetAll ~.Secret.Item",
            ":1.7 ~.DBus.Properties.GetAll ",
            ":1.7 ~.DBus.Properties.GetAll",
            "~.UPower ~.DBus.Properties.Set ~.UPower",
            "~.resolve1 ~.resolve1.Manager.ResolveHostname",
            "~.portal.Desktop ~.portal.NetworkMonitor.CanReach example.test",
            "~.portal.Desktop ~.portal.OpenURI.OpenURI",
            "~.DBus ~.DBus.Monitoring.BecomeMonitor",
            "~.DBus ~.DBus.UpdateActivationEnvironment",
            "~.DBus ~.DBus.RequestName ~.secrets",
            "~.DBus ~.DBus.StartServiceByName org.gnome.Terminal",
            "~.DBus ~.DBus.AddMatch type='method_call',eavesdrop=tr'ue'",
            "~.DBus ~.DBus.AddMatch",
            "~.DBus .Hello",
            ":1.7 ~.DBus.Hello",
            " ~.DBus.Peer.Ping",
        ] {
            assert!(!harmless(call), "{call}");
        }
    }
}
