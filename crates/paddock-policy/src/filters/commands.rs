//! Starting programs: the user's `[exec]` rules, and what the command's text gives away.

use std::path::Path;

use super::files::Access;
use super::{Case, services, sockets};
use crate::attempt::Details;
use crate::decision::{Fact, Filter, Finding};
use crate::grant::Grant;
use crate::host::Origin;
use crate::rule::Rule;
use crate::shell::{self, Concern, Inspection, Kind, Touch, Unreadable};
use crate::target::Operation;
use paddock_base::text::{from_path, quote};
use paddock_services::glob as wildcard;

/// Variables that make the loader run other code in a program.
const LOADER_VARIABLES: [&str; 3] = ["LD_PRELOAD", "LD_AUDIT", "GCONV_PATH"];

const LINKERS: [&str; 8] = ["cc", "++", "clang", "ld", "mold", "ar", "collect2", "rustc"];

impl Case<'_> {
    pub(super) fn shell_line(&mut self, command: &str, args: &[String]) {
        let line = args.iter().fold(command.to_owned(), |line, arg| line + " " + &quote(arg));
        let Some(found) = self.inspect(&[&line], |place| shell::inspect_line(&line, place)) else {
            return;
        };
        self.exec_rules(line.trim());
        // In a session each of these is judged when it happens. A dry run has only the text.
        let before = self.decision.findings.len();
        for (path, touch) in &found.files {
            self.path(
                path,
                match touch {
                    Touch::Read => Access::Read,
                    Touch::Write => Access::Write,
                    Touch::Delete => Access::Remove,
                },
            );
        }
        for origin in found.urls.iter().filter_map(|url| Origin::parse(url)) {
            self.is_forbidden_host(&origin.host, origin.port);
            self.host_reputation(&origin.host, origin.port);
        }
        let mut foreseen = self.decision.findings.split_off(before);
        foreseen.retain(|f| f.filter != Filter::Capability || f.rule == Rule::WorkspaceOnly);
        self.decision.findings.append(&mut foreseen);
        self.decision.substitute = None;
    }

    pub(super) fn spawn(&mut self, command: &str, args: &[String]) {
        let target = self.attempt.target();
        let canonical = target.map(|target| from_path(&target.canonical_path));
        let interpreter = target.and_then(|target| target.interpreter.as_ref());
        if let Some(target) = target {
            if target.operation == Operation::Unknown {
                return self.forbid(
                    Filter::OperationRisk,
                    Rule::UnknownProgram,
                    "The program cannot be identified.",
                );
            }
            if target.format != crate::Format::Memory {
                self.runnable(&target.canonical_path);
            }
            interpreter.into_iter().for_each(|interpreter| self.runnable(&interpreter.0));
            target.environment.iter().for_each(|entry| self.loader_variable(entry));
        }

        // The session shows a link to the user itself, and the launcher then does nothing.
        if target.is_some_and(|target| target.link().is_some()) {
            return self.canaries(&args.iter().map(String::as_bytes).collect::<Vec<_>>());
        }
        // A program is judged by the name it was called by, and by what it really is.
        let base = |path: &str| shell::base_name(path).to_owned();
        let real_name = match self.attempt.details {
            Details::Spawn(spawn) => spawn.real_name,
            _ => None,
        };
        let mut names = vec![base(command)];
        for name in canonical.as_deref().into_iter().chain(real_name).map(base) {
            if !names.contains(&name) {
                names.push(name);
            }
        }
        let mut lines: Vec<Vec<String>> = names.into_iter().map(|name| vec![name]).collect();
        if let Some(shebang) = target.and_then(|target| target.shebang.as_deref()) {
            lines.push(shebang.split_whitespace().chain([command]).map(String::from).collect());
        }
        let texts: Vec<_> = args.iter().map(String::as_str).collect();
        for mut argv in lines {
            argv.extend_from_slice(args);
            // A linker's command line can be longer than any shell's, and holds no commands.
            let is_long = texts.iter().map(|text| text.len() + 1).sum::<usize>() > shell::MAX_BYTES;
            if is_long && target.is_some() && LINKERS.iter().any(|name| argv[0].ends_with(name)) {
                argv.truncate(1);
            }
            self.inspect(&texts, |place| shell::inspect_argv(&argv, place));
            // The reader looks through wrappers, and a rule may name the wrapper itself.
            if !(self.settings.exec.deny.is_empty() && self.settings.exec.ask.is_empty()) {
                self.exec_rules(&argv.join(" "));
            }
        }
        self.take_up_deferred(&base(command), args);
    }

    /// Adds what only the line around a command says about it, as in `curl … | sh`.
    fn take_up_deferred(&mut self, program: &str, args: &[String]) {
        let Some(caller) = self.attempt.caller else { return };
        let known: Vec<_> = self.decision.findings.iter().map(|finding| finding.rule).collect();
        for (shell, concern) in &self.state.deferred {
            let Some(command) = &concern.later else { continue };
            if command.foretells(program, args)
                && !known.contains(&Rule::Command(concern.rule))
                && self.facts.descends_from(caller, *shell)
            {
                self.concern(concern, &[command.to_string()]);
            }
        }
    }

    /// Injected code stays in the session, so this only adds weight to other findings.
    fn loader_variable(&mut self, entry: &str) {
        let (name, value) = entry.split_once('=').unwrap_or((entry, ""));
        let inherited =
            self.engine.places().site().variables.get(name).is_some_and(|users| users == value);
        if LOADER_VARIABLES.contains(&name) && !value.is_empty() && !inherited {
            let message = format!("{name} loads other code into the program.");
            self.add(Finding::new(Filter::Argument, Rule::LoaderInjection, 1.0, message));
        }
    }

    fn inspect(
        &mut self,
        texts: &[&str],
        read: impl FnOnce(&shell::Place) -> Result<Inspection, Unreadable>,
    ) -> Option<Inspection> {
        let site = self.engine.places().site();
        let workspace = site.workspace.as_deref().unwrap_or(Path::new("/tmp"));
        let cwd = self.facts.cwd(self.attempt.caller);
        let place =
            shell::Place { cwd: cwd.as_deref().unwrap_or(workspace), workspace, home: &site.home };
        let found = match read(&place) {
            _ if texts.iter().any(|text| text.contains('\0')) => {
                Err("it holds a zero byte".to_owned())
            }
            found => found.map_err(|limit| limit.to_string()),
        };
        let found = match found {
            Ok(found) => found,
            Err(cause) => {
                self.forbid(
                    Filter::Argument,
                    Rule::UnreadableCommand,
                    format!("Refused, because {cause}."),
                );
                return None;
            }
        };
        let rules = &self.settings.exec;
        let all = rules.deny.len() + rules.ask.len() + rules.allow.len() + rules.routine.len();
        let commands: Vec<_> =
            found.commands.iter().filter(|_| all > 0).map(ToString::to_string).collect();
        // In a session each command of a line meets its verdict when it starts.
        let shell = self.attempt.caller.filter(|_| self.attempt.target().is_some());
        for (command, text) in found.commands.iter().zip(&commands) {
            if shell.is_none() || !command.is_later {
                self.exec_rules(text);
            }
        }
        // The reader knows only the workspace and the usual temp folders.
        let mut deleted =
            found.files.iter().filter(|(_, touch)| *touch == Touch::Delete).peekable();
        let is_granted = deleted.peek().is_some()
            && deleted.all(|(path, _)| self.engine.places().is_writable_within(path));
        for concern in found.concerns.iter().filter(|concern| {
            !(is_granted && concern.rule == "mass-delete" && found.commands.len() == 1)
        }) {
            match shell.filter(|_| concern.later.is_some()) {
                Some(shell) => self.decision.deferred.push((shell, concern.clone())),
                None => self.concern(concern, &commands),
            }
        }
        if self.attempt.target().is_none() {
            for text in texts {
                text.split_ascii_whitespace().for_each(|word| self.loader_variable(word));
            }
        }
        self.arguments(texts, &found);
        Some(found)
    }

    fn exec_rules(&mut self, command: &str) {
        let rules = &self.settings.exec;
        if let Some(rule) = matching(&rules.deny, command) {
            self.deny_listed(Filter::Command, Rule::ExecDeny, rule);
        } else if let Some(rule) = matching(&rules.ask, command) {
            let finding = Finding::new(
                Filter::Command,
                Rule::ExecAsk,
                4.0,
                format!("`{rule}` is listed in exec.ask."),
            );
            self.add(
                finding.granted_by(Grant::rule(Rule::ExecAsk, format!("run {rule}"))).sensitive(),
            );
        }
    }

    fn concern(&mut self, concern: &Concern, commands: &[String]) {
        let rules = &self.settings.exec;
        let program = concern.family.split(' ').next().unwrap_or_default();
        let covers = |patterns: &[String]| {
            let allowed = |command: &String| matching(patterns, command).is_some();
            // The family of `docker-compose up` is `docker compose up`.
            let is_its = |command: &&String| {
                let name = command.split(' ').next().unwrap_or_default();
                name.strip_suffix("-compose").unwrap_or(name) == program
            };
            let mut its_commands = commands.iter().filter(is_its).peekable();
            allowed(&concern.family) || its_commands.peek().is_some() && its_commands.all(allowed)
        };
        let delegates = concern.kind == Kind::Delegation;
        // In a session each of its calls is judged, so a question here would only be a second one.
        if delegates && self.attempt.target().is_some() && sockets::is_dbus_client(program) {
            return;
        }
        let score = f64::from(concern.score);
        let deniable = score > self.settings.proxy.auto_deny_threshold;
        let liftable = !deniable && self.settings.proxy.filters.allowlist.enabled;
        if liftable && (covers(&rules.allow) || !delegates && covers(&rules.routine)) {
            return self.add(Finding::new(
                Filter::Allowlist,
                Rule::ExecAllow,
                0.0,
                "exec.allow covers this.",
            ));
        }
        let filter = if concern.kind == Kind::Destructive {
            Filter::DestructiveAction
        } else {
            Filter::Command
        };
        let mut finding =
            Finding::new(filter, Rule::Command(concern.rule), score, concern.message.clone());
        (finding.fact, finding.sensitive) = (Fact::Deed, !delegates);
        if delegates {
            finding.wider = Some(Grant::Command(format!("{program} *")));
            finding.also = match program {
                "docker" | "podman" => services::docker_family(&concern.family).map(Grant::Docker),
                _ => sockets::service_of_program(program).map(|name| Grant::SocketsOf(name.into())),
            };
            finding =
                finding.governed_if(self.settings.supervisor.enforce_authority_delegating_spawn);
        }
        // `docker *` must not cover the removal of a volume.
        let grant = match concern.kind {
            Kind::Delegation => Grant::Command(concern.family.clone()),
            _ => Grant::Risk(concern.family.clone()),
        };
        if !self
            .decision
            .findings
            .iter()
            .any(|known| known.rule.id() == concern.rule && known.grant.as_ref() == Some(&grant))
        {
            self.add(if deniable { finding } else { finding.granted_by(grant) });
        }
    }
}

/// The first pattern that matches `command`. A final ` *` also matches no arguments at all.
fn matching<'a>(patterns: &'a [String], command: &str) -> Option<&'a String> {
    patterns.iter().find(|p| {
        wildcard(p, command) || p.strip_suffix(" *").is_some_and(|p| wildcard(p, command))
    })
}
