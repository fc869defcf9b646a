//! Finds what reaches the host in the query of a request.

use super::Family::{self, Build, Pull, Remove};
use crate::pattern::{fold, one_of, segments};
use crate::request::{Request, decode, pairs};

const OFF: &str = "|0|no|false|none";
/// How an empty list or object arrives.
const EMPTY: &str = "|0|false|null|[]|{}";

/// Parameters that are dangerous with any value but these.
#[rustfmt::skip]
const CHOICES: &[(Family, &str, &str, &str)] = &[
    (Remove, "v|volumes", OFF, "removes the container's volumes"),
    (Build, "volume|volumes|transientrunmounts|additionalbuildcontexts", EMPTY, "mounts host folders into a build"),
    (Build, "addcaps|devices|securityopt|seccomp|apparmor|labelopts", EMPTY, "loosens a build's confinement"),
    (Build, "isolation", "|default|oci|rootless|0|1|3", "loosens a build's confinement"),
    (Build, "remote|url", "|client-session", "makes the engine read a URL or the host's files"),
    (Pull, "fromsrc", "|-", "makes the engine read a URL or the host's files"),
];

/// Parameters that are dangerous if their value holds one of these words.
#[rustfmt::skip]
const WORDS: &[(Family, &str, &str, &str)] = &[
    (Build, "networkmode", "host|container:|ns:", "builds in the host's network"),
    (Build, "nsoptions", "pid|ipc|uts|cgroup|mount|network|/", "shares a namespace with the host"),
    (Build, "outputs", "push|registry", "publishes an image"),
    (Pull, "reference|fromimage", "dir:|archive:|oci:", "reads an image from the host's files"),
];

/// The other parameters of a build, in Docker and in Podman, that stay within it.
const BUILD: &str = "allplatforms annotations buildargs buildid cachefrom cachettl compatvolumes
    compression cpuperiod cpuquota cpusetcpus cpusetmems cpushares createdannotation dnsoptions
    dnssearch dnsservers dockerfile dropcaps excludes extrahosts forcerm httpproxy identitylabel
    idmappingoptions ignore inheritannotations inheritlabels jobs label labels layerlabel layers
    manifest memory memswap nocache nohosts omithistory outputformat platform pull pullpolicy q
    retry retry-delay rewritetimestamp rm session setenv shmsize skipunusedstages sourcedateepoch
    squash t target timestamp tlsverify ulimits unsetenv unsetlabel version";

/// The first danger among the parameters.
pub(super) fn danger(family: Family, request: &Request) -> Option<String> {
    let is_build = family == Build && segments(&decode(request.path())).last() == Some(&"build");
    pairs(request.query()).find_map(|(name, value)| {
        let (name, value) = (fold(&name), value.to_ascii_lowercase());
        let row_in = |table: &'static [(Family, &str, &str, &str)]| {
            table.iter().find(|(of, names, ..)| *of == family && one_of(names, &name))
        };
        if let Some((.., harmless, why)) = row_in(CHOICES) {
            return (!one_of(harmless, &value)).then(|| why.to_string());
        }
        if let Some((.., words, why)) = row_in(WORDS) {
            // A backslash could hide a word in a JSON value.
            let holds = value.contains('\\') || words.split('|').any(|word| value.contains(word));
            return holds.then(|| why.to_string());
        }
        let is_known = BUILD.split_ascii_whitespace().any(|known| known == name);
        (is_build && !is_known && !one_of(EMPTY, &value))
            .then(|| format!("builds with `{}`, which Paddock does not know", name.escape_debug()))
    })
}

/// `docker top` hands its options to the host's `ps`, where an `e` adds each process's variables.
pub(super) fn shows_more_of_processes(request: &Request) -> bool {
    let is_usual = |options: &str| one_of("|-ef|-e|-aux|aux|auxww|-efww|ax", options);
    pairs(request.query()).any(|(name, value)| fold(&name) == "ps_args" && !is_usual(&value))
}
