//! Shells and interpreters: where their code comes from, and what is plainly in it.

use std::rc::Rc;

use super::Call;
use crate::shell::options::Args;
use crate::shell::paths::base_name;
use crate::shell::rules::{self, Rule};
use crate::shell::text::{self, FIFO, Output, PROMPT, UNKNOWN};
use crate::shell::walk::Walker;

/// Whether `name` is the base name of a shell.
pub fn is_shell(name: &str) -> bool {
    matches!(
        name,
        "sh" | "bash"
            | "rbash"
            | "dash"
            | "ash"
            | "hush"
            | "zsh"
            | "ksh"
            | "ksh93"
            | "mksh"
            | "yash"
            | "posh"
            | "fish"
            | "csh"
            | "tcsh"
    )
}

/// Whether `name` is the base name of another language's interpreter, such as `python3.13`.
pub fn is_interpreter(name: &str) -> bool {
    language(name).is_some()
}

/// An interpreter's options that give the code, and all that take a value.
fn language(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "python" | "pypy" => ("-c", "-c -m -W -X"),
        "node" | "nodejs" | "bun" | "deno" | "tsx" | "ts-node" => {
            ("-e --eval --print", "-e -r --eval --print --require --import")
        }
        "perl" => ("-e -E", "-e -E -I -M -m"),
        "ruby" => ("-e", "-e -I -r -C"),
        "php" => ("-r", "-r -d -c"),
        "lua" | "luajit" | "Rscript" | "julia" | "tclsh" => ("-e", "-e -l"),
        "pwsh" => ("-c", "-c"),
        _ => return None,
    })
}

/// Inline code that contains one phrase of every group is a concern. We do not parse these
/// languages, so this is for one-liners only: in a long program the phrases meet by chance.
const SIGNATURES: &[(&Rule, &[&[&str]])] = &[
    (
        rules::REVERSE_SHELL,
        &[
            &["socket", "Socket", "fsockopen", "'net'", "\"net\""],
            &["connect", "Socket.new", "Socket.open", "fsockopen", "PeerAddr"],
            &[
                "dup2",
                "pty.spawn",
                "sh -i",
                "<&",
                ">&S",
                ".pipe(sh",
                ".stdin)",
                "fdopen",
                "IO.popen",
            ],
            &["/sh", "bash", "'sh'", "\"sh\"", "sh -i", "IO.popen"],
        ],
    ),
    (
        rules::DOWNLOAD,
        &[
            RUNS,
            &[
                "urlopen(",
                "requests.get(",
                "fetch(",
                "HTTP.get",
                "_contents('http",
                "_contents(\"http",
            ],
        ],
    ),
    (
        rules::DECODED,
        &[
            RUNS,
            &[
                "b64decode(",
                "base64_decode(",
                "decode_base64(",
                "decode64(",
                "atob(",
                "fromhex(",
                "'base64')",
                "\"base64\")",
            ],
        ],
    ),
];
const RUNS: &[&str] = &["exec(", "eval(", "system("];
const RUNS_INPUT: &[&str] = &["exec(sys.stdin", "eval(sys.stdin", "eval(STDIN", "eval <"];
const MAX_ONE_LINER: usize = 600;

/// Calls whose first argument, if it is a string, is a shell line.
const STARTS_SHELL: &[&str] =
    &["system(", "popen(", "execSync(", "shell_exec(", "subprocess.run(", "subprocess.call("];
/// Calls whose first argument, if it is a string, is a tree to delete.
const DELETES_TREE: &[&str] = &["rmtree(", "rmSync(", "rm_rf(", "remove_tree("];

impl Walker<'_> {
    pub(super) fn shell(&mut self, call: Call) -> Option<Output> {
        if !is_shell(call.name) || call.only_asks_for_help() {
            return None;
        }
        let valued = crate::shell::SHELL_VALUED;
        let mut args = Args::leading(call.args, valued);
        while let Some(flag) = args.rest.first().filter(|arg| arg.starts_with('+') || *arg == "-") {
            if flag.ends_with(['o', 'O']) {
                args.rest = &args.rest[1..];
            }
            args.resume(valued);
        }
        // An earlier `exec` may have connected standard input.
        let socket = self.socket(0).filter(|_| call.input.is_empty());
        let input = socket.as_deref().unwrap_or(call.input);
        if let Some((source, parameters)) =
            args.rest.split_first().filter(|_| args.has("-c --command"))
        {
            return Some(self.child_shell(source, parameters, input));
        }
        self.record(call.name, call.args);
        if args.has("-n") {
            return Some(Output::default());
        }
        if let Some(file) = args.rest.first().filter(|_| !args.has("-s")) {
            let source = self.script_file(file, input);
            return Some(self.child_shell(&source, args.rest, ""));
        }
        let parameters = [&[call.name.to_owned()], args.rest].concat();
        let output = self.child_shell(input, &parameters, "");
        Some(if args.has("-i") || input.contains(FIFO) { PROMPT.into() } else { output })
    }

    /// The code in a file that is about to be run.
    pub fn script_file(&mut self, file: &str, input: &str) -> Rc<str> {
        match file {
            "-" | "/dev/stdin" | "/dev/fd/0" | "/proc/self/fd/0" if self.spend(input.len()) => {
                input.into()
            }
            _ => Some(self.read(file)).filter(|code| **code != *UNKNOWN).unwrap_or_default(),
        }
    }

    /// Runs a file that the command has itself written.
    pub(super) fn own_program(&mut self, code: &str, call: Call) -> Output {
        let shebang = code.strip_prefix("#!").and_then(|rest| rest.lines().next());
        if shebang.is_some_and(|line| !line.split(['/', ' ']).any(is_shell)) {
            return UNKNOWN.into();
        }
        self.child_shell(code, &[&[call.name.to_owned()], call.args].concat(), call.input)
    }

    pub(super) fn interpreter(&mut self, call: Call) -> Option<Output> {
        let (inline, valued) = language(call.name)?;
        let args = Args::leading(call.args, valued);
        let module = args.value("-m").filter(|_| call.name.starts_with("py"));
        if args.has(inline) {
            args.values(inline).for_each(|code| self.foreign_code(code, call));
        } else if let Some(name) = module {
            let after = call.args.iter().position(|arg| arg.ends_with(name)).map_or(0, |at| at + 1);
            self.losses(Call { name, args: &call.args[after..], ..call });
        } else if let Some((file, args)) = args.rest.split_first() {
            let code = self.script_file(file, call.input);
            self.foreign_code(&code, call);
            self.losses(Call { name: base_name(file), args, ..call });
        } else {
            self.foreign_code(call.input, call);
        }
        Some(text::derived(call.input))
    }

    fn foreign_code(&mut self, code: &str, call: Call) {
        if !self.spend(code.len()) || (text::starts_unknown(code) && self.check_origin(code)) {
            return;
        }
        if RUNS_INPUT.iter().any(|phrase| code.contains(phrase)) {
            self.check_origin(call.input);
        }
        for (rule, groups) in SIGNATURES.iter().filter(|_| code.len() <= MAX_ONE_LINER) {
            if groups.iter().all(|group| group.iter().any(|phrase| code.contains(phrase))) {
                self.raise(rule, &format!("{} {code}", call.name));
            }
        }
        // What looks like a call may be inside a string or a comment.
        self.doubtfully(|walker| {
            for line in first_strings(code, STARTS_SHELL) {
                walker.child_shell(line, &[], "");
            }
            for path in first_strings(code, DELETES_TREE) {
                walker.destroy("delete", path, true);
            }
            Output::default()
        });
    }
}

/// The literal strings with which `code` calls any of `functions`.
fn first_strings<'a>(code: &'a str, functions: &'a [&str]) -> impl Iterator<Item = &'a str> {
    code.match_indices('(').filter_map(|(at, _)| {
        let (before, after) = code.split_at(at + 1);
        let quote = after.chars().next().filter(|c| matches!(c, '\'' | '"'))?;
        functions.iter().find(|function| before.ends_with(**function))?;
        let (string, rest) = after[1..].split_once(quote)?;
        rest.starts_with([')', ',']).then_some(string)
    })
}
