//! The shell's own commands, as far as they change what later words mean.

use super::Walker;
use crate::shell::options::Args;
use crate::shell::text::{self, Output, UNKNOWN};

/// Longer paths cannot be entered, and would make every relative path costly.
const PATH_MAX: usize = 4096;

pub fn declares(name: &str) -> bool {
    matches!(name, "export" | "local" | "declare" | "typeset" | "readonly")
}

impl Walker<'_> {
    /// `None` if `name` is not a builtin that matters.
    pub fn builtin(&mut self, name: &str, args: &[String], input: &str) -> Option<Output> {
        match name {
            "echo" => return Some(echo(args).into()),
            "printf" => return Some(self.printf(args)),
            "pwd" => return Some(format!("{}\n", self.cwd).into()),
            "eval" => {
                let source = args.strip_prefix(&["--".to_owned()]).unwrap_or(args).join(" ");
                self.branched |= !text::is_known(&source);
                return Some(self.nested(|walker| walker.source(&source, input)));
            }
            "source" | "." => {
                self.branched = true;
                let source = self.script_file(args.first()?, input);
                return Some(self.nested(|walker| walker.source(&source, "")));
            }
            "trap" => {
                let handler = Args::leading(args, "").rest.first()?;
                self.subshell(|walker| walker.source(handler, ""));
            }
            "cd" | "pushd" => match Args::leading(args, "").rest.first() {
                Some(folder) if folder == "-" => self.enter(UNKNOWN),
                Some(folder) => self.enter(folder),
                None => self.cwd = (*self.home).into(),
            },
            "popd" => self.enter(UNKNOWN),
            "read" | "mapfile" | "readarray" => self.read_variables(args, input),
            "set"
                if args.first().is_some_and(|arg| arg == "--" || !arg.starts_with(['-', '+'])) =>
            {
                self.parameters = vec![UNKNOWN.to_owned()];
                self.parameters.extend_from_slice(Args::leading(args, "").rest);
            }
            "shift" => self.shift(args),
            "alias" => {
                for (name, source) in args.iter().filter_map(|arg| arg.split_once('=')) {
                    self.functions.insert(name.to_owned(), format!("{source} \"$@\"").into());
                }
            }
            _ if declares(name) || name == "unset" || name == "getopts" => {
                for arg in args.iter().filter(|arg| !arg.starts_with('-')) {
                    if arg.contains('=') {
                        self.assign(arg);
                    } else if name != "export" && name != "readonly" {
                        self.set(arg, text::unknown(arg));
                    }
                }
            }
            _ => return None,
        }
        Some(Output::default())
    }

    fn read_variables(&mut self, args: &[String], input: &str) {
        let line = input.lines().next().unwrap_or(UNKNOWN);
        let names = Args::leading(args, "-d -n -N -p -t -u").rest;
        for name in names {
            self.spend(line.len());
            self.set(name, if names.len() == 1 { line.into() } else { text::derived(line).into() });
        }
    }

    fn shift(&mut self, args: &[String]) {
        let count = args.first().map_or(Some(1), |count| count.parse::<usize>().ok());
        match count.filter(|count| *count < self.parameters.len() && self.can_repeat()) {
            Some(count) => _ = self.parameters.drain(1..=count),
            None => self.parameters.clear(),
        }
        self.spend(self.parameters.len());
    }

    pub fn enter(&mut self, folder: &str) {
        let path = self.resolve(folder);
        self.cwd = if path.len() > PATH_MAX { UNKNOWN.into() } else { path.into() };
    }

    fn printf(&mut self, args: &[String]) -> Output {
        let parsed = Args::leading(args, "-v");
        let Some((format, values)) = parsed.rest.split_first() else { return Output::default() };
        let format = text::unescape(format);
        let mut values = values.iter();
        let mut printed = String::new();
        while self.spend(format.len()) {
            let left = values.len();
            let mut rest = format.as_str();
            while let Some((before, directive)) = rest.split_once('%') {
                printed.push_str(before);
                let mut chars =
                    directive.trim_start_matches(|c| "-+#.0123456789".contains(c)).chars();
                match chars.next() {
                    Some('%') => printed.push('%'),
                    Some('b') => printed.extend(values.next().map(|value| text::unescape(value))),
                    _ => printed.extend(values.next().map(String::as_str)),
                }
                rest = chars.as_str();
            }
            printed.push_str(rest);
            // The format is used again for as long as it consumes values.
            if values.len() == 0 || values.len() == left || !self.can_repeat() {
                break;
            }
        }
        let Some(name) = parsed.value("-v") else { return printed.into() };
        self.set(name, printed);
        Output::default()
    }
}

fn echo(args: &[String]) -> String {
    let is_flag = |arg: &&String| matches!(arg.as_str(), "-n" | "-e" | "-E" | "-ne" | "-en");
    let (flags, words) = args.split_at(args.iter().take_while(is_flag).count());
    let has = |letter| flags.iter().any(|flag| flag.contains(letter));
    let line = words.join(" ") + if has('n') { "" } else { "\n" };
    if has('e') { text::unescape(&line) } else { line }
}
