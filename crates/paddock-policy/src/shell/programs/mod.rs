//! What each program does with its arguments. A module holds one table and its interpreter.

mod code;
mod containers;
mod databases;
mod delegates;
mod files;
mod find;
mod git;
mod losses;
mod network;
mod system;
mod verbs;
mod wrappers;

pub use code::{is_interpreter, is_shell};
pub use delegates::{delegating_programs, is_launcher};
pub(crate) use git::git_verb;

use std::sync::Arc;

use super::Command;
use super::paths::base_name;
use super::text::{self, Output};
use super::walk::Walker;

/// What a shell does without starting a program, and wrappers that do nothing but start one.
const IN_PLACE: &str = ". source eval exec command builtin time trap kill echo printf read cd \
    env nice nohup setsid stdbuf timeout";
/// So many arguments tell one command of a line from another.
const MAX_COMPARED: usize = 16;

/// One run of a program.
#[derive(Clone, Copy)]
struct Call<'a> {
    /// The program's base name.
    name: &'a str,
    args: &'a [String],
    /// Standard input, as far as it is known.
    input: &'a str,
}

impl Call<'_> {
    /// The whole command, for concerns that any change of argument makes new.
    fn line(&self) -> String {
        format!("{} {}", self.name, self.args.join(" "))
    }

    fn only_asks_for_help(&self) -> bool {
        matches!(self.args, [only] if only == "--help" || only == "--version")
    }
}

impl Walker<'_> {
    /// Reads one command whose words are already expanded, and gives its output.
    pub fn run(&mut self, argv: &[String], input: &str) -> Output {
        let Some((program, args)) = argv.split_first() else { return Output::default() };
        if !self.spend(argv.len() + input.len() / 16) {
            return Output::default();
        }
        if text::starts_unknown(program) && self.check_origin(program) {
            return self.nested(|walker| walker.run(args, input));
        }
        if text::is_known(base_name(program)) {
            return self.program(program, args, input);
        }
        // Unset variables are empty, as in `$SUDO rm` and `r${x}m`.
        self.doubtfully(|walker| match &*text::without_unknowns(program) {
            "" => {
                walker.record(program, args);
                let known = args.iter().position(|arg| !text::starts_unknown(arg));
                walker.run(&args[known.unwrap_or(args.len())..], input);
                text::derived(input)
            }
            program => walker.program(program, args, input),
        })
    }

    /// Reads a program, and notes which start of a process its concerns hang on.
    fn program(&mut self, path: &str, args: &[String], input: &str) -> Output {
        let is_later = !std::mem::take(&mut self.is_first) && !self.is_untraceable;
        let name = base_name(path);
        if self.started.is_some()
            || is_shell(name)
            || IN_PLACE.split(' ').any(|known| known == name)
        {
            return self.interpret(path, args, input);
        }
        let shown = args.iter().take(MAX_COMPARED).map(|arg| text::show(arg));
        let rest = (args.len() > MAX_COMPARED).then(|| "…".to_owned());
        let command =
            Command { program: text::show(name), args: shown.chain(rest).collect(), is_later };
        self.started = Some(Arc::new(command));
        let output = self.interpret(path, args, input);
        self.started = None;
        output
    }

    fn interpret(&mut self, path: &str, args: &[String], input: &str) -> Output {
        let call = Call { name: base_name(path), args, input };
        if path.contains('/')
            && let Some(script) = self.stored(path)
        {
            self.record(call.name, args);
            return self.own_program(&script, call);
        }
        let wrapped = if call.only_asks_for_help() { None } else { self.wrapper(call) };
        if let Some(output) = wrapped.or_else(|| self.shell(call)) {
            return output;
        }
        self.record(call.name, args);
        if call.only_asks_for_help() {
            return text::UNKNOWN.into();
        }
        let output = self
            .builtin(call.name, args, input)
            .or_else(|| self.find(call))
            .or_else(|| self.file_tool(call))
            .or_else(|| self.git(call))
            .or_else(|| self.interpreter(call))
            .or_else(|| self.network_client(call));
        output.unwrap_or_else(|| {
            self.system_tool(call);
            self.database_client(call);
            self.container_engine(call);
            self.delegate(call);
            self.losses(call);
            text::derived(input)
        })
    }
}
