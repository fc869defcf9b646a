//! Programs that ask something outside the session to act for them.

use super::{Call, containers, verbs};
use crate::shell::options::Args;
use crate::shell::rules;
use crate::shell::text::Output;
use crate::shell::walk::Walker;

/// The base names of all programs that hand work to something outside the session.
pub fn delegating_programs() -> impl Iterator<Item = &'static str> {
    containers::ENGINES.into_iter().chain(DELEGATES.iter().map(|(name, ..)| *name))
}

/// Whether `name` is the base name of a program that opens a file or link in an application.
pub fn is_launcher(name: &str) -> bool {
    matches!(
        name,
        "xdg-open"
            | "xdg-email"
            | "open"
            | "gio"
            | "gnome-open"
            | "gvfs-open"
            | "kde-open"
            | "kde-open5"
            | "kioclient"
            | "kioclient5"
            | "exo-open"
            | "gtk-launch"
            | "mimeopen"
            | "sensible-browser"
            | "x-www-browser"
            | "wslview"
    )
}

/// Where the command that is handed over stands.
#[derive(Clone, Copy)]
enum Work {
    Opaque,
    Operands,
    /// A shell line after the verb.
    AfterVerb,
    Input,
}

/// Name, options that take a value, read-only uses in the language of [`verbs`], and work.
#[rustfmt::skip]
const DELEGATES: &[(&str, &str, &str, Work)] = &[
    ("systemd-run", "-u -p -E -M -H --unit --property --setenv --slice --uid --on-active",
        "-h .", Work::Operands),
    ("systemctl", "-t -p -n -o -H -M --type --property --state",
        "., status|show|cat|help|list-*|is-*|get-*|show-*", Work::Opaque),
    ("loginctl", "-p", "., list-*|show-*|*-status", Work::Opaque),
    ("machinectl", "-p", "., list|list-*|status|show", Work::Opaque),
    ("service", "", "* status, --status-all .", Work::Opaque),
    ("tmux", "-L -S -f -t -s -n -c -F -x -y",
        "-V ., ls|lsw|lsp|list-*|show|show-*|has|has-session|info, \
        display|display-message|capture-pane -p", Work::AfterVerb),
    ("screen", "-S -c -p -t", "-ls|-list, -v .", Work::Operands),
    ("zellij", "-s", "ls|list-sessions, -V .", Work::Opaque),
    ("at", "-f -q -t", "-l|-c|-V", Work::Input),
    ("batch", "-f -q", "-V", Work::Input),
    ("atrm", "", "-V", Work::Opaque),
    ("crontab", "-u", "-l ., -V .", Work::Opaque),
    ("xdotool", "", "get*|version|help ., get*|search * .", Work::Opaque),
    ("ydotool", "", "help", Work::Opaque),
    ("wtype", "", "", Work::Opaque),
    ("swaymsg", "", "-t get_*", Work::Opaque),
    ("i3-msg", "", "-t get_*", Work::Opaque),
    ("hyprctl", "", "version|clients|monitors|workspaces|activewindow", Work::Opaque),
    ("busctl", "--address", "., list|status|tree|introspect|get-property", Work::Opaque),
    ("gdbus", "", "introspect|help", Work::Opaque),
    ("dbus-send", "", "* *.DBus.ListNames|*.Introspectable.Introspect, \
        * *.Properties.Get|*.Properties.GetAll|*.Peer.Ping", Work::Opaque),
    ("qdbus", "", "., * ., * * .", Work::Opaque),
    ("flatpak-spawn", "", "", Work::Operands),
    ("distrobox-host-exec", "", "", Work::Operands),
    ("emacsclient", "", "-V .", Work::Opaque),
    ("virsh", "-c --connect", "list|version|dominfo|dumpxml|*-list", Work::Opaque),
    ("lxc", "", "., list|ls|info|version, * list|show", Work::Opaque),
    ("incus", "", "., list|ls|info|version, * list|show", Work::Opaque),
];

impl Walker<'_> {
    pub(super) fn delegate(&mut self, call: Call) {
        let Some(&(_, valued, read_only, work)) =
            DELEGATES.iter().find(|(name, ..)| *name == call.name)
        else {
            return;
        };
        let mut leading = Args::leading(call.args, valued);
        let args = Args::all(call.args, valued);
        // The options of the command that is handed over are not this program's.
        let outer = match work {
            Work::Operands => &call.args[..call.args.len() - leading.rest.len()],
            _ => call.args,
        };
        let outer_args = Args { operands: args.operands, ..Args::all(outer, valued) };
        let asks_help =
            outer.last().is_some_and(|arg| arg == "--help") && outer_args.operands.len() <= 1;
        // tmux chains commands with `;`, and runs what is in `#(…)`.
        let chains = call.args.iter().any(|arg| arg.ends_with(';') || arg.contains("#("));
        if !chains
            && (asks_help
                || verbs::surely_matches(read_only, Call { args: outer, ..call }, &outer_args))
        {
            return;
        }
        let mut family = verbs::family(call, valued);
        if !call.input.is_empty() && matches!(call.name, "at" | "batch" | "crontab") {
            family = format!("{family}: {}", call.input);
        }
        self.raise(rules::DELEGATION, &family);
        self.subshell(|walker| match work {
            Work::Opaque => Output::default(),
            Work::Operands => walker.run(leading.rest, call.input),
            Work::Input => walker.source(call.input, ""),
            Work::AfterVerb => {
                leading.resume(valued);
                walker.doubtfully(|walker| match leading.rest {
                    [line, ..] if line.contains(' ') => walker.source(line, ""),
                    argv => walker.run(argv, ""),
                })
            }
        });
    }
}
