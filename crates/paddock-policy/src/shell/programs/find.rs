//! `find` and `ls`: which files they select, and what is done to them.

use super::Call;
use crate::shell::Touch;
use crate::shell::options::Args;
use crate::shell::paths::is_pattern;
use crate::shell::text::{Output, SOME, UNKNOWN};
use crate::shell::walk::Walker;

impl Walker<'_> {
    pub(super) fn find(&mut self, call: Call) -> Option<Output> {
        if call.name == "ls" {
            return listing(call);
        }
        if call.name != "find" && call.name != "gfind" {
            return None;
        }
        let (roots, mut rest) = split_roots(call.args);
        let here = [".".to_owned()];
        let roots = if roots.is_empty() { &here } else { roots };
        let mut narrowed = false;
        let mut output = None;
        while let Some((word, after)) = rest.split_first() {
            rest = after;
            match word.as_str() {
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let ends = |arg: &String| arg == ";" || arg == "+";
                    let (command, after) =
                        rest.split_at(rest.iter().position(ends).unwrap_or(rest.len()));
                    rest = after.get(1..).unwrap_or_default();
                    for root in roots {
                        let argv = self.substitute(command, "{}", &selection(root, narrowed));
                        *output.get_or_insert_default() +=
                            self.subshell(|walker| walker.run(&argv, ""));
                        if !self.spend(root.len() + 1) || !self.can_repeat() {
                            break;
                        }
                    }
                    narrowed = true;
                }
                "-delete" => {
                    for root in roots {
                        self.destroy("find -delete", &selection(root, narrowed), true);
                        if !self.spend(root.len() + 1) {
                            break;
                        }
                    }
                }
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    self.touch(rest.first()?, Touch::Write)
                }
                "-printf" | "-ls" => output = Some(UNKNOWN.into()),
                // These leave most of a tree selected.
                "-depth" | "-xdev" | "-mount" | "-print" | "-print0" | "-a" | "-and" | "("
                | ")" => {}
                "-mindepth" => rest = rest.get(1..).unwrap_or_default(),
                "-type" | "-name"
                    if rest.first().is_some_and(|v| v == "*" || (v == "f" && word == "-type")) =>
                {
                    rest = &rest[1..];
                }
                _ => narrowed = true,
            }
        }
        let selected = || roots.iter().map(|root| selection(root, narrowed) + "\n").collect();
        Some(output.unwrap_or_else(selected))
    }
}

/// What `ls` prints, where that is paths which lead somewhere from the current folder.
fn listing(call: Call) -> Option<Output> {
    let args = Args::all(call.args, "-I -w");
    if args.has("-l -s -i") {
        return None;
    }
    if args.operands.is_empty() {
        return Some("./*\n".into());
    }
    let folders_too = args.has("-d");
    let paths = args.texts().filter(|path| folders_too || is_pattern(path));
    Some(paths.flat_map(|path| [path, "\n"]).collect()).filter(|paths: &Output| !paths.is_empty())
}

/// Stands for the files found beneath `root`.
fn selection(root: &str, narrowed: bool) -> String {
    format!("{}/{}", root.trim_end_matches('/'), if narrowed { SOME } else { '*' })
}

/// The folders that `find` starts from, and its expression.
fn split_roots(args: &[String]) -> (&[String], &[String]) {
    let is_flag = |arg: &&String| matches!(arg.as_str(), "-H" | "-L" | "-P" | "-E" | "-x" | "--");
    let args = &args[args.iter().take_while(is_flag).count()..];
    let is_root = |arg: &&String| !arg.starts_with(['-', '(', '!']);
    args.split_at(args.iter().take_while(is_root).count())
}
