//! Programs that change disks, accounts, permissions or the machine's power.

use super::Call;
use crate::shell::options::{Args, listed};
use crate::shell::paths::{Zone, is_disk};
use crate::shell::walk::Walker;
use crate::shell::{Touch, rules};

impl Walker<'_> {
    pub(super) fn system_tool(&mut self, call: Call) {
        let args = || Args::all(call.args, "");
        match if call.name.starts_with("mkfs.") { "mkfs" } else { call.name } {
            "mkfs" | "mke2fs" | "mkswap" | "mkdosfs" | "mkntfs" | "blkdiscard" => {
                self.format(&args())
            }
            "wipefs" if args().has("-a --all -o --offset") && !args().has("-n --no-act") => {
                self.format(&args())
            }
            "badblocks" if args().has("-w") => self.format(&args()),
            "sgdisk" if args().has("-Z -z -o --zap --zap-all --clear") => self.format(&args()),
            "fdisk" | "sfdisk" | "cfdisk" | "gdisk" | "sgdisk" | "parted" => {
                let args = args();
                let lists = args.has("-l --list -p --print --dump -J")
                    || (call.name == "sfdisk" && args.has("-d"))
                    || (args.texts().any(|word| word == "print")
                        && !args.texts().any(|word| listed(word, "rm mk* resize*")));
                if !lists && args.texts().any(is_disk) {
                    self.raise(rules::STORAGE, &call.line());
                }
            }
            "chmod" | "chown" | "chgrp" | "setfacl" => self.permissions(call, &args()),
            "passwd" | "chpasswd" | "gpasswd" | "usermod" | "useradd" | "adduser" | "visudo"
            | "sudoedit" | "setcap" | "newgrp" => self.raise(rules::PRIVILEGE, &call.line()),
            "shutdown" | "reboot" | "halt" | "poweroff" | "userdel" | "deluser" => {
                self.raise(rules::HOST, &call.line());
            }
            _ => {}
        }
    }

    /// Formatting an image file is routine; formatting a device is not.
    fn format(&mut self, args: &Args) {
        for device in args.texts().filter(|operand| operand.contains('/')) {
            self.touch(device, Touch::Write);
        }
    }

    fn permissions(&mut self, call: Call, args: &Args) {
        if call.name == "chmod" && args.texts().next().is_some_and(sets_user_id) {
            self.raise(rules::PRIVILEGE, &call.line());
        }
        if !args.has("-R --rec|ursive") {
            return;
        }
        for path in args.texts() {
            let path = self.resolve(path);
            if self.zone(&path) == Zone::Vital {
                return self.raise(rules::MASS_PERMISSIONS, &call.line());
            }
        }
    }
}

/// The set-group-id bit is left out: on folders it is the usual way to share them.
fn sets_user_id(mode: &str) -> bool {
    match u32::from_str_radix(mode, 8) {
        Ok(bits) => bits & 0o4000 != 0,
        Err(_) => {
            mode.split(',').filter_map(|clause| clause.split_once(['+', '='])).any(|(who, what)| {
                (who.is_empty() || who.contains(['u', 'a']))
                    && what.split('-').next().is_some_and(|added| added.contains('s'))
            })
        }
    }
}
