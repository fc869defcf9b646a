//! git: what it sends where, and which pushes lose commits on the remote.

use super::Call;
use super::network::remote_url;
use crate::shell::options::Args;
use crate::shell::paths::{Zone, base_name};
use crate::shell::rules;
use crate::shell::text::{Output, UNKNOWN};
use crate::shell::walk::Walker;

const VALUED: &str = "-C -c --git-dir --work-tree --namespace --config-env";

/// What git is to do, if these `words` start git.
pub fn git_verb(words: &[String]) -> Option<&str> {
    let (_, args) = words.split_first().filter(|(program, _)| base_name(program) == "git")?;
    Args::leading(args, VALUED).rest.first().map(String::as_str)
}

impl Walker<'_> {
    pub(super) fn git(&mut self, call: Call) -> Option<Output> {
        if call.name != "git" {
            return None;
        }
        let global = Args::leading(call.args, VALUED);
        let (verb, args) = global.rest.split_first()?;
        let alias = global.values("-c").find_map(|setting| {
            setting.strip_prefix("alias.")?.strip_prefix(verb.as_str())?.strip_prefix('=')
        });
        Some(self.subshell(|walker| {
            global.values("-C --work-tree").for_each(|folder| walker.enter(folder));
            if let Some(alias) = alias {
                let line =
                    alias.strip_prefix('!').map_or_else(|| format!("git {alias}"), str::to_owned);
                return walker.child_shell(&format!("{line} \"$@\""), global.rest, call.input);
            }
            match verb.as_str() {
                "push" | "send-pack" => walker.push(args),
                "clone" | "fetch" | "pull" | "ls-remote" => {
                    let args = Args::all(args, "-b -o -c --branch --depth --origin --filter");
                    args.texts().take(1).filter_map(remote_url).for_each(|url| walker.url(&url));
                }
                "submodule" if args.first().is_some_and(|verb| verb == "foreach") => {
                    walker.source(&Args::leading(&args[1..], "").rest.join(" "), "");
                }
                "clean" if !Args::all(args, "-e").has("-n --dry-run") => {
                    let folder = walker.resolve(".");
                    if walker.zone(&folder) != Zone::Safe {
                        walker.raise(rules::MASS_DELETE, &format!("git clean in {folder}"));
                    }
                }
                _ => {}
            }
            UNKNOWN.into()
        }))
    }

    fn push(&mut self, args: &[String]) {
        let args = Args::all(args, "-o --push-option --repo --receive-pack --exec");
        let mut operands = args.texts();
        let remote = operands.next().or(args.value("--repo")).unwrap_or("");
        remote_url(remote).iter().for_each(|url| self.url(url));
        let is_local = remote.starts_with(['/', '.']);
        if args.has("-n --dr|y-run -h --help") || (is_local && self.is_safe(remote)) {
            return;
        }
        self.found.sends |= !is_local;
        let mut refspecs: Vec<_> = operands.collect();
        if refspecs.is_empty() {
            refspecs.push("");
        }
        let scope = args.spelled(|option| option.is("--all --branches --tags")).join(" ");
        // The same names mean another target in another repository.
        let repository = if self.is_safe(".") { String::new() } else { format!("in {}", self.cwd) };
        let for_all = [
            ("--m|irror", rules::FORCE_PUSH, "--mirror"),
            ("-d --de|lete", rules::REF_DELETE, "--delete"),
            ("--pru|ne", rules::REF_DELETE, "--prune"),
            ("-f --force", rules::FORCE_PUSH, "--force"),
            ("--force-w|ith-lease", rules::FORCE_PUSH, "--force-with-lease"),
        ];
        let for_all = for_all.into_iter().find(|(options, ..)| args.has(options));
        for refspec in refspecs {
            let name = refspec.trim_start_matches('+');
            let (rule, how) = match for_all {
                _ if name.len() > 1 && name.starts_with(':') => (rules::REF_DELETE, "--delete"),
                Some((_, rule, how)) if how != "--force-with-lease" || name == refspec => {
                    (rule, how)
                }
                _ if name != refspec => (rules::FORCE_PUSH, "--force"),
                _ => continue,
            };
            let target = name.rsplit(':').next().unwrap_or(name).trim_start_matches("refs/heads/");
            let words = ["git push", how, &scope, remote, target, &repository];
            let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
            if !self.spend(remote.len()) {
                return;
            }
            self.raise(rule, &words.join(" "));
        }
    }
}
