//! Programs whose job is to run another command.

use super::Call;
use crate::shell::options::{Args, listed};
use crate::shell::rules;
use crate::shell::text::{self, Output};
use crate::shell::walk::Walker;

#[derive(Clone, Copy)]
struct Wrapper {
    /// If not empty, the program wraps only after one of these verbs.
    verbs: &'static str,
    /// Options that take a value.
    valued: &'static str,
    /// How many operands precede the command.
    skip: usize,
    /// Options whose value is a shell line.
    line: &'static str,
    /// Options whose value is the folder to run in.
    folder: &'static str,
    /// Options with which nothing is run.
    inert: &'static str,
    /// The command's words are joined and given to a shell.
    joins: bool,
    /// The command runs as another user.
    privileged: bool,
}

const PLAIN: Wrapper = Wrapper {
    verbs: "",
    valued: "",
    skip: 0,
    line: "",
    folder: "",
    inert: "",
    joins: false,
    privileged: false,
};
const COMMAND: &str = "-c --command";

fn describe(name: &str) -> Option<Wrapper> {
    let with = |valued| Wrapper { valued, ..PLAIN };
    let after = |verbs, valued| Wrapper { verbs, valued, ..PLAIN };
    Some(match name {
        "nohup" | "setsid" | "builtin" | "busybox" | "toybox" | "unbuffer" | "chronic"
        | "fakeroot" | "eatmydata" | "torsocks" | "proxychains" | "proxychains4" | "noglob"
        | "valgrind" | "prlimit" | "unshare" | "dbus-run-session" | "cross-env" => PLAIN,
        "command" => Wrapper { inert: "-v -V", ..PLAIN },
        "exec" => with("-a"),
        "nice" => with("-n --a|djustment"),
        "ionice" => with("-c -n --class --classdata"),
        "stdbuf" => with("-i -o -e --input --output --error"),
        "time" => with("-f -o --format --output"),
        "strace" | "ltrace" => with("-e -o -p -s -u -E -P"),
        "sshpass" => with("-p -f -d -P"),
        "xvfb-run" => with("-n -s -e -f --server-args"),
        "dotenv" => with("-e -f -v"),
        "timeout" => Wrapper { skip: 1, ..with("-k -s --k|ill-after --s|ignal") },
        "taskset" | "chrt" | "setarch" => Wrapper { skip: 1, ..PLAIN },
        "flock" => Wrapper { skip: 1, line: COMMAND, ..with("-c -w -E --command --timeout") },
        "script" => Wrapper { skip: 1, line: COMMAND, ..with(COMMAND) },
        "watch" => Wrapper { joins: true, ..with("-n --interval") },
        "env" => Wrapper {
            line: "-S --s|plit-string",
            folder: "-C --c|hdir",
            ..with("-u -C -S -a --u|nset --c|hdir --s|plit-string --argv0")
        },
        "sudo" | "doas" | "pkexec" | "run0" => Wrapper {
            privileged: true,
            folder: "-D --chdir",
            ..with("-u -g -p -C -D -R -T -U -r -t --user --group --prompt --chdir")
        },
        "su" | "runuser" | "sg" => Wrapper {
            privileged: true,
            skip: usize::from(name != "runuser"),
            line: COMMAND,
            ..with("-c -s -g -G -u --command --shell --group --user")
        },
        "chroot" | "gosu" | "su-exec" => Wrapper { privileged: true, skip: 1, ..PLAIN },
        "nsenter" => Wrapper { privileged: true, ..with("-t -S -G --target") },
        "npx" | "bunx" | "pnpx" => Wrapper { line: "-c --call", ..with("-p -c --package --call") },
        "uvx" => with("-p --python --from --with"),
        "npm" | "pnpm" | "yarn" | "bun" => after("exec x dlx", "-w -F --package --filter"),
        "uv" => after("run", "-p --python --with --project --directory --extra --group --env-file"),
        "poetry" | "pipenv" | "pdm" | "hatch" | "pipx" | "pixi" | "rye" => after("run", "--spec"),
        "conda" | "mamba" | "micromamba" => after("run", "-n -p --name --prefix"),
        "bundle" | "rbenv" | "pyenv" | "asdf" => after("exec", ""),
        "direnv" | "aws-vault" => Wrapper { skip: 1, ..after("exec", "") },
        _ => return None,
    })
}

impl Walker<'_> {
    /// `None` if the call wraps nothing.
    pub(super) fn wrapper(&mut self, call: Call) -> Option<Output> {
        if matches!(call.name, "xargs" | "parallel") {
            return self.xargs(call);
        }
        let wrapper = describe(call.name)?;
        let mut args = Args::leading(call.args, wrapper.valued);
        // A verb, a lone dash and each operand may be followed by more options.
        let read_on = |args: &mut Args<'_>| args.resume(wrapper.valued);
        if !wrapper.verbs.is_empty() {
            args.rest.first().filter(|verb| listed(verb, wrapper.verbs))?;
            read_on(&mut args);
        }
        if args.rest.first().is_some_and(|arg| arg == "-") {
            read_on(&mut args);
        }
        (0..wrapper.skip).for_each(|_| read_on(&mut args));
        let assigning = args.rest.iter().take_while(|arg| arg.contains('=') && !wrapper.joins);
        let (assignments, command) = args.rest.split_at(assigning.count());
        let line = args.value(wrapper.line);
        if wrapper.privileged {
            let user =
                args.values("-u --user").map(|user| format!("-u {user} ")).collect::<String>();
            let what = match command {
                [] => call.args.join(" "),
                _ => user + &command.join(" "),
            };
            self.raise(rules::PRIVILEGE, &format!("{} {what}", call.name));
        }
        if args.has(wrapper.inert) || (command.is_empty() && line.is_none() && !wrapper.privileged)
        {
            return None;
        }
        let inner = |walker: &mut Self| {
            assignments.iter().for_each(|assignment| walker.assign(assignment));
            args.values(wrapper.folder).for_each(|folder| walker.enter(folder));
            match (line, command) {
                (Some(line), []) => walker.source(line, call.input),
                (Some(line), _) => {
                    walker.source(&format!("{line} {}", command.join(" ")), call.input)
                }
                // `su` and `sudo -s` start a shell.
                (None, []) => {
                    walker.record(call.name, call.args);
                    walker.source(call.input, "")
                }
                _ if wrapper.joins => walker.source(&command.join(" "), call.input),
                _ => walker.run(command, call.input),
            }
        };
        // `command cd` changes the current shell's folder.
        let in_place = matches!(call.name, "command" | "builtin");
        Some(if in_place { self.nested(inner) } else { self.subshell(inner) })
    }

    fn xargs(&mut self, call: Call) -> Option<Output> {
        let valued =
            "-a -d -E -I -J -L -n -P -s -j --arg-file --delimiter --max-args --max-procs --jobs";
        let args = Args::leading(call.args, valued);
        let mut pieces = args.rest.splitn(2, |arg| arg == ":::");
        let command = pieces.next()?;
        let listed = pieces.next().map(|items| items.join("\n"));
        command.first()?;
        let file = args.value("-a --arg-file").map(|file| self.read(file));
        let input = listed.as_deref().or(file.as_deref()).unwrap_or(call.input);
        let input = if input.is_empty() { text::UNKNOWN } else { input };
        let through_shell = call.name == "parallel";
        let braces = through_shell || args.has("-i --replace");
        let marker = args.value("-I -J --replace").or(braces.then_some("{}"));
        let marker = marker.filter(|m| !m.is_empty() && command.iter().any(|arg| arg.contains(m)));
        let start = |walker: &mut Self, argv: &[String]| match through_shell {
            true => walker.child_shell(&argv.join(" "), &[], ""),
            false => walker.subshell(|walker| walker.run(argv, "")),
        };
        let mut items = input.split(['\n', '\0']).filter(|item| !item.is_empty());
        let Some(marker) = marker else {
            self.spend(input.len());
            let mut argv = command.to_vec();
            match args.has("-0 --null -d --delimiter") {
                true => argv.extend(items.map(str::to_owned)),
                false => argv.extend(items.flat_map(str::split_whitespace).map(str::to_owned)),
            }
            return Some(start(self, &argv));
        };
        let mut output = Output::default();
        items.all(|item| {
            let argv = self.substitute(command, marker, item);
            output += start(self, &argv);
            self.can_repeat()
        });
        Some(output)
    }

    /// `command` with `item` in place of each `marker`.
    pub(super) fn substitute(
        &mut self,
        command: &[String],
        marker: &str,
        item: &str,
    ) -> Vec<String> {
        let size = |arg: &String| arg.len() + arg.matches(marker).count() * item.len();
        match self.spend(command.iter().map(size).sum()) {
            true => command.iter().map(|arg| arg.replace(marker, item)).collect(),
            false => Vec::new(),
        }
    }
}
