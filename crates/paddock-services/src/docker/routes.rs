//! The engine's endpoints, without their version and `libpod` prefixes.

use super::Family::{self, Admin, Build, Copy, Exec, Pull, Push, Remove, Run, Stop};
use Effect::{Change, Configure, Danger, Inspect, Look};

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Look,
    /// A look whose reply holds variables.
    Inspect,
    Change(Family),
    /// A change whose JSON body may make it dangerous.
    Configure(Family),
    Danger(Family, &'static str),
}

/// The first match wins. Names may hold slashes, so the last segment decides, as in the engine.
#[rustfmt::skip]
pub(super) const ROUTES: &[(&str, &str, Effect)] = &[
    ("GET|HEAD", "_ping|version|info|events", Look),
    ("GET", "system/df", Look),
    ("GET", "containers|images|pods/json|stats|search|showmounted", Look),
    ("GET", "containers|pods/*/**/json", Inspect),
    ("GET", "containers|pods/*/**/logs|top|stats|changes|exists", Look),
    ("GET", "images|manifests|distribution|exec/*/**/json|history|exists|tree", Look),
    ("GET", "volumes/*/export", Change(Copy)),
    ("GET", "networks|volumes|plugins|nodes/**", Look),
    ("GET", "services|tasks/*/logs", Look),
    ("GET", "services|tasks/**", Inspect),
    ("POST", "containers/*/**/wait", Look),

    ("POST", "containers|images|volumes|networks|pods|build|system/prune", Danger(Remove, "prunes data that is not the session's")),
    ("DELETE", "volumes/**", Danger(Remove, "removes a volume")),
    ("POST", "images|manifests/*/**/push", Danger(Push, "publishes an image")),
    ("POST", "manifests/*/**/registry/**", Danger(Push, "publishes an image")),
    ("POST", "images/scp/**", Danger(Push, "sends an image to another host")),
    ("POST|DELETE", "plugins/**", Danger(Admin, "changes plugins, which run with the engine's rights")),

    ("POST", "containers|pods|volumes|networks/create", Configure(Run)),
    // Before API 1.24, a start could carry host settings.
    ("POST", "containers|pods/*/**/start|update", Configure(Run)),
    ("POST", "containers|pods/*/**/attach|resize|restart|unpause|rename|init", Change(Run)),
    ("GET", "containers/*/**/attach/ws", Change(Run)),
    ("POST", "networks/*/**/connect|disconnect", Change(Run)),
    ("POST", "containers/*/**/exec", Configure(Exec)),
    ("POST", "exec/*/start|resize|remove", Change(Exec)),
    ("GET", "containers/*/healthcheck", Change(Exec)),
    ("POST", "containers|pods/*/**/stop|kill|pause", Change(Stop)),
    ("DELETE", "containers|pods|images|networks|manifests/**", Change(Remove)),
    ("GET|HEAD|PUT", "containers/*/**/archive|export", Change(Copy)),
    ("GET", "images/**/get|export", Change(Copy)),
    ("POST", "images/create|pull", Change(Pull)),
    ("POST", "build|session|grpc|commit", Change(Build)),
    ("POST", "build/cancel", Change(Build)),
    ("POST", "images/load|import", Change(Build)),
    ("POST", "images/*/**/tag|untag", Change(Build)),
    ("POST", "auth", Change(Push)),
];

/// Family, parameters, words in the value (an empty one matches all), and why it is dangerous.
#[rustfmt::skip]
pub(super) const QUERY_DANGERS: &[(Family, &str, &str, &str)] = &[
    (Remove, "v|volumes", "", "removes the container's volumes"),
    (Build, "networkmode", "host|container:|ns:", "builds in the host's network"),
    (Build, "outputs", "push|registry", "publishes an image"),
    (Build, "volume|volumes|transientrunmounts", "", "mounts host folders into a build"),
    (Build, "addcaps|devices|securityopt|seccomp|apparmor|labelopts", "", "loosens a build's confinement"),
    (Pull, "fromsrc", ":", "makes the engine fetch a URL"),
    (Pull, "reference|fromimage", "dir:|archive:|oci:", "reads an image from the host's files"),
];
