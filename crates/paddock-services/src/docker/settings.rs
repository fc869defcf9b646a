//! Finds what reaches the host in the settings of a container, pod, exec, volume or network.
//!
//! Docker's and Podman's names do not clash, so one pass reads both.

use std::path::{Component, Path};

use serde_json::Value;

use crate::json::{any_case, batch, is_set};
use crate::pattern::one_of;

/// Objects whose keys are the user's, such as `http_proxy` beside `HTTP_PROXY`.
pub(super) const MAPS: &[&str] = &["env", "labels"];

/// Settings that are dangerous with any value.
#[rustfmt::skip]
const SWITCHES: &[(&str, &str)] = &[
    ("Privileged", "runs with all of the host's privileges"),
    ("CapAdd|Capabilities|cap_add", "adds capabilities"),
    ("Devices|DeviceRequests|DeviceCgroupRules|device_cgroup_rule|devices_from|host_device_list|pod_devices", "uses the host's devices"),
    ("selinux_opts|apparmor_profile|seccomp_profile_path|unmask|procfs_opts", "changes security options"),
    ("VolumesFrom|volumes_from", "takes another container's volumes"),
    ("CgroupParent|cgroup_parent|Cgroup", "chooses its own control group"),
    ("env_host|envhost|secrets|secret_env", "receives the engine's variables or secrets"),
    ("rootfs|init_path|conmon_pid_file|infra_conmon_pid_file|pid_file|chroot_directories|hooks", "names files of the host"),
];

/// Settings that are dangerous with any value but these.
#[rustfmt::skip]
const CHOICES: &[(&str, &str, &str)] = &[
    ("Runtime|oci_runtime", "runc|crun|runsc", "chooses another runtime"),
    ("VolumeDriver|Driver", "local|bridge|overlay", "uses a driver that reaches beyond the engine"),
    ("seccomp_policy", "default", "changes security options"),
];

const NAMESPACES: &str = "NetworkMode|PidMode|IpcMode|UTSMode|UsernsMode|CgroupnsMode|netns|pidns|ipcns|utsns|userns|cgroupns";

type InWorkspace<'a> = &'a dyn Fn(&Path) -> bool;

/// Every danger, since an approval holds for all that the request does.
pub(super) fn danger(body: &Value, is_in_workspace: InWorkspace) -> Option<String> {
    // Older engines also read host settings at the top level.
    let mut found = Vec::new();
    for settings in [body, any_case(body, "HostConfig")] {
        found.extend(privileges(settings).into_iter().map(str::to_owned));
        let mut outside = host_paths(settings);
        outside.retain(|path| !is_inside(path, is_in_workspace));
        found.extend(
            outside.iter().map(|path| {
                format!("mounts {}, which is outside the workspace", path.escape_debug())
            }),
        );
    }
    found.dedup();
    (!found.is_empty()).then(|| found.join("; "))
}

fn privileges(settings: &Value) -> Vec<&'static str> {
    let values = |names: &'static str| names.split('|').map(|name| any_case(settings, name));
    let mut found = Vec::new();
    let tightens = |value: &Value| {
        value.as_str().is_some_and(|text| {
            one_of("no-new-privileges|no-new-privileges:true|no-new-privileges=true", text)
        })
    };
    for (names, why) in SWITCHES {
        found.extend(values(names).any(is_set).then_some(why));
    }
    if values("SecurityOpt|security_opt")
        .any(|value| is_set(value) && !batch(value).iter().all(tightens))
    {
        found.push("changes security options");
    }
    if mounts(settings).any(is_unknown_mount) {
        found.push("has a mount of a kind, or with an option, that Paddock does not know");
    }
    for (names, usual, why) in CHOICES {
        found.extend(
            values(names).any(|value| is_set(value) && !one_of(usual, text(value))).then_some(why),
        );
    }
    // An empty list is how `systempaths=unconfined` arrives.
    if values("MaskedPaths|ReadonlyPaths").any(|value| !value.is_null()) {
        found.push("unmasks the kernel's files");
    }
    let is_shared =
        |mode: &str| one_of("host|container|path|ns", mode.split(':').next().unwrap_or(mode));
    let networks = [
        any_case(any_case(settings, "NetworkingConfig"), "EndpointsConfig"),
        any_case(settings, "Networks"),
    ];
    if values(NAMESPACES)
        .any(|mode| is_shared(text(mode)) || is_shared(text(any_case(mode, "nsmode"))))
        || networks.iter().any(|networks| networks.get("host").is_some())
    {
        found.push("shares a namespace with the host or another container");
    }
    let mut drivers =
        items(settings, "Mounts").map(|mount| text(any_case(volume_driver(mount), "Name")));
    if drivers.any(|driver| !one_of("|local", driver)) {
        found.push("uses a driver that reaches beyond the engine");
    }
    found
}

/// Whatever would be mounted from outside the engine's own storage.
fn host_paths(settings: &Value) -> Vec<&str> {
    let mut paths = Vec::new();
    // Podman reads the names of anonymous volumes as it reads binds.
    let anonymous = names(any_case(settings, "Volumes"));
    for bind in items(settings, "Binds").map(text).chain(anonymous) {
        // Without a colon it is an anonymous volume; without a slash or dot, a named one.
        let source = bind.split_once(':').map(|(source, _)| source);
        paths.extend(source.filter(|source| source.contains('/') || source.starts_with('.')));
        paths.extend(
            bind.splitn(3, ':')
                .skip(2)
                .flat_map(|options| options.split(','))
                .filter_map(overlay_folder),
        );
    }
    for mount in items(settings, "Mounts").chain(items(settings, "overlay_volumes")) {
        // A runtime binds a mount of any type when its options say so.
        let is_bind = options(mount).any(|option| one_of("bind|rbind", option));
        if is_bind || !one_of("volume|tmpfs|image", text(any_case(mount, "Type"))) {
            paths.push(text(any_case(mount, "Source")));
        }
        paths.extend(device(any_case(volume_driver(mount), "Options")));
    }
    paths.extend(mounts(settings).flat_map(options).filter_map(overlay_folder));
    paths.extend(
        ["DriverOpts", "Options"].into_iter().filter_map(|name| device(any_case(settings, name))),
    );
    let log = any_case(any_case(settings, "LogConfig"), "Config");
    let logs = [log, any_case(settings, "log_configuration")];
    paths
        .extend(logs.iter().map(|log| text(any_case(log, "path"))).filter(|path| !path.is_empty()));
    // Podman joins a log's option to its value, and splits them again.
    paths.extend(names(log).filter(|name| name.contains('=')));
    paths
}

fn mounts(settings: &Value) -> impl Iterator<Item = &Value> {
    ["Mounts", "overlay_volumes", "volumes"].into_iter().flat_map(|name| items(settings, name))
}

fn options(mount: &Value) -> impl Iterator<Item = &str> {
    items(mount, "Options").flat_map(|option| text(option).split(','))
}

fn is_unknown_mount(mount: &Value) -> bool {
    const SETTINGS: &str = "size|mode|uid|gid|nr_inodes|subpath|upperdir|workdir";
    // Podman joins these with commas, and reads them again as options.
    let joined = ["Source", "Target", "Consistency"].map(|name| any_case(mount, name));
    let nested = [("BindOptions", "Propagation"), ("VolumeOptions", "Subpath")]
        .map(|(group, name)| any_case(any_case(mount, group), name));
    !one_of("|bind|volume|tmpfs|image", text(any_case(mount, "Type")))
        || joined.iter().chain(&nested).any(|field| text(field).contains([',', '"']))
        || options(mount)
            .any(|option| option.split_once('=').is_some_and(|(name, _)| !one_of(SETTINGS, name)))
}

/// The local volume driver hands its options to `mount`, so a volume can be anything.
fn device(options: &Value) -> Option<&str> {
    let option = |name| text(any_case(options, name));
    let is_bind = option("o").split(',').any(|flag| one_of("bind|rbind", flag));
    match (option("type"), option("device")) {
        (_, device) if is_bind => Some(device),
        ("tmpfs", _) | ("", "") => None,
        _ => Some("a device or file system of its choice"),
    }
}

fn overlay_folder(option: &str) -> Option<&str> {
    option.strip_prefix("upperdir=").or(option.strip_prefix("workdir="))
}

fn is_inside(path: &str, is_in_workspace: InWorkspace) -> bool {
    let path = Path::new(path);
    path.is_absolute()
        && !path.components().any(|part| part == Component::ParentDir)
        && is_in_workspace(path)
}

fn volume_driver(mount: &Value) -> &Value {
    any_case(any_case(mount, "VolumeOptions"), "DriverConfig")
}

fn items<'a>(object: &'a Value, name: &str) -> impl Iterator<Item = &'a Value> {
    any_case(object, name).as_array().into_iter().flatten()
}

fn names(object: &Value) -> impl Iterator<Item = &str> {
    object.as_object().into_iter().flat_map(|members| members.keys().map(String::as_str))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
