//! The engine's endpoints, without their version and `libpod` prefixes.

use super::Family::{self, Admin, Build, Copy, Exec, Pull, Push, Remove, Run, Stop};
use Effect::{Change, Configure, Danger, Look, Watch};

#[derive(Clone, Copy)]
pub(super) enum Effect {
    /// A look whose reply is a stream, or no JSON.
    Watch,
    /// A look whose reply may hold variables and command lines.
    Look,
    Change(Family),
    /// A change whose JSON body may make it dangerous.
    Configure(Family),
    Danger(Family, &'static str),
}

/// The first match wins. Names may hold slashes, so the last segment decides, as in the engine.
#[rustfmt::skip]
pub(super) const ROUTES: &[(&str, &str, Effect)] = &[
    // The engine sends these names on to the host that they begin with.
    ("GET", "images/search", Change(Pull)),
    ("GET", "manifests|distribution/*/**/json", Change(Pull)),
    ("GET", "plugins/privileges", Change(Pull)),

    ("GET|HEAD", "_ping|events", Watch),
    ("GET|HEAD", "version|info", Look),
    ("GET", "system/df", Look),
    ("GET", "containers|pods/stats", Watch),
    ("GET", "containers|images|pods/json|showmounted", Look),
    ("GET", "containers|pods/*/**/logs|stats|exists", Watch),
    ("GET", "containers|pods/*/**/json|top|changes", Look),
    ("GET", "volumes/*/export", Change(Copy)),
    ("GET", "images|manifests|networks|volumes/*/**/exists", Watch),
    ("GET", "images|exec/*/**/json|history|tree", Look),
    ("GET", "services|tasks/*/logs", Watch),
    ("GET", "networks|volumes|plugins|nodes|services|tasks/**", Look),
    ("POST", "containers/*/**/wait", Watch),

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
