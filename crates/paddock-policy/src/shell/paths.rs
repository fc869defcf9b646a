//! Lexical paths, and what losing each would mean.

use super::options::listed;
use super::text::{self, SOME};

const TEMP_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];
const SYSTEM_FOLDERS: &str =
    "/bin /boot /dev /etc /home /lib /lib64 /root /sbin /usr /usr/bin /usr/lib /var /var/lib";
const DISKS: &str = "sd* hd* vd* xvd* nvme* mmcblk* md* dm-* disk* rdisk* mapper/* block/* nbd* \
    mtd* root mem kmem";

/// How bad it is to lose everything at a path, from best to worst.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Zone {
    /// Undo repairs it, it is scratch space, or only run time tells where it is.
    Safe,
    Outside,
    /// The whole system or the whole home folder.
    Vital,
}

pub fn zone(path: &str, workspace: Option<&str>, home: &str) -> Zone {
    if !path.starts_with('/') {
        return Zone::Safe;
    }
    let mut whole = path;
    while let Some((parent, "*" | "**" | ".*" | "?*" | ".[!.]*")) = whole.rsplit_once('/') {
        whole = parent;
    }
    if whole.is_empty() || whole == "/" || whole == home || listed(whole, SYSTEM_FOLDERS) {
        return Zone::Vital;
    }
    if workspace.is_some_and(|workspace| within(path, workspace)) {
        return Zone::Safe;
    }
    // A home folder may itself lie in a temp folder.
    if let Some(inside) = path.strip_prefix(home).filter(|_| within(path, home)) {
        return if within(inside, "/.cache") { Zone::Safe } else { Zone::Outside };
    }
    match TEMP_FOLDERS.iter().any(|temp| within(path, temp)) {
        true => Zone::Safe,
        false if within(home, whole) => Zone::Vital,
        false => Zone::Outside,
    }
}

pub fn within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `path` stands for many files.
pub fn is_pattern(path: &str) -> bool {
    path.contains(['*', '?', '[', SOME])
}

pub fn is_disk(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| listed(name, DISKS))
}

/// Joins and normalises. The result starts with `/` unless its beginning is unknown.
pub fn resolve(cwd: &str, path: &str) -> String {
    if text::starts_unknown(path) {
        return path.to_owned();
    }
    let mut resolved = String::with_capacity(cwd.len() + path.len() + 1);
    if !path.starts_with('/') {
        resolved.push_str(cwd.trim_end_matches('/'));
    }
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => resolved.truncate(resolved.rfind('/').unwrap_or(resolved.len())),
            _ => resolved.extend(["/", name]),
        }
    }
    if resolved.is_empty() {
        resolved.push('/');
    }
    resolved
}

pub fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
