//! Collects the findings of a walk.

use std::collections::BTreeSet;

use super::Walker;
use crate::shell::paths::{self, Zone};
use crate::shell::rules::{self, ASK_AT_MOST, Rule};
use crate::shell::text::{self, DECODED, DOWNLOADED, Output, SOCKET};
use crate::shell::{Command, Concern, Inspection, Touch, Unreadable};

impl Walker<'_> {
    pub fn finish(self) -> Result<Inspection, Unreadable> {
        if let Some(limit) = self.failure {
            return Err(limit);
        }
        let mut found = self.found;
        found.concerns.sort_by(|a, b| b.score.total_cmp(&a.score));
        keep_first(&mut found.concerns, |concern| {
            (concern.rule, concern.family.clone(), concern.later.as_ref().map(ToString::to_string))
        });
        keep_first(&mut found.files, |(path, touch)| (path.as_os_str().to_owned(), *touch));
        keep_first(&mut found.urls, Clone::clone);
        Ok(found)
    }

    pub fn record(&mut self, program: &str, args: &[String]) {
        let args = args.iter().map(|arg| text::show(arg)).collect();
        let is_later = self.started.as_ref().is_some_and(|started| started.is_later);
        self.found.commands.push(Command { program: text::show(program), args, is_later });
    }

    pub fn raise(&mut self, rule: &Rule, family: &str) {
        let mut family = text::show(family.trim_end());
        if let Some(place) = &self.elsewhere {
            family = format!("{place}: {family}");
        }
        if self.spend(family.len() / 2) {
            let message = format!("`{}` {}.", text::brief(&family), rule.says);
            let Rule { kind, id, score, .. } = *rule;
            let later = self.started.clone().filter(|started| started.is_later);
            self.found.concerns.push(Concern { kind, rule: id, score, message, family, later });
        }
    }

    /// Text of the given `origin` that remembers its `source`.
    pub fn labelled(&mut self, origin: &str, source: &str) -> String {
        let mut marked = origin.to_owned();
        marked.extend(text::label(self.sources.len()));
        self.sources.push((text::show(source), self.started.clone()));
        marked
    }

    /// Raises a concern if `code`, about to be run, comes from somewhere it should not.
    pub fn check_origin(&mut self, code: &str) -> bool {
        let Some(origin) = text::origin(code) else { return false };
        let concerns = [
            (SOCKET, rules::REVERSE_SHELL, "shell for"),
            (DOWNLOADED, rules::DOWNLOAD, "run"),
            (DECODED, rules::DECODED, "run decoded"),
        ];
        let Some((_, rule, action)) = concerns.iter().find(|(mark, ..)| origin.starts_with(mark))
        else {
            return false;
        };
        let source = origin.chars().find_map(text::label_number).and_then(|n| self.sources.get(n));
        let (source, fetcher) = source.cloned().unwrap_or_default();
        // A shell runs such code without starting a program, so what fetches it is the one to stop.
        let outer = std::mem::replace(&mut self.started, fetcher);
        self.raise(rule, &format!("{action} {source}"));
        self.started = outer;
        true
    }

    /// Reads commands about which we may be wrong, so that none of them is denied unasked.
    pub fn doubtfully(&mut self, walk: impl FnOnce(&mut Self) -> Output) -> Output {
        let known = self.found.concerns.len();
        let outer = std::mem::replace(&mut self.is_untraceable, true);
        let output = self.nested(walk);
        self.is_untraceable = outer;
        for concern in &mut self.found.concerns[known..] {
            concern.score = concern.score.min(ASK_AT_MOST);
        }
        output
    }

    /// Reads commands that run at `place`, out of undo's reach, starting in `cwd`.
    pub fn away(
        &mut self,
        place: &str,
        cwd: &str,
        walk: impl FnOnce(&mut Self) -> Output,
    ) -> Output {
        let outer = self.elsewhere.replace(text::show(place));
        let output = self.subshell(|walker| {
            walker.cwd = cwd.into();
            walk(walker)
        });
        self.elsewhere = outer;
        output
    }

    pub fn url(&mut self, url: &str) {
        self.found.urls.push(text::show(url));
    }

    pub fn resolve(&mut self, path: &str) -> String {
        self.spend(self.cwd.len() / 16);
        if self.failure.is_some() { String::new() } else { paths::resolve(&self.cwd, path) }
    }

    pub fn zone(&self, resolved: &str) -> Zone {
        paths::zone(resolved, self.elsewhere.is_none().then_some(&self.workspace), &self.home)
    }

    /// Whether whatever happens at `path` can be repaired or does not matter.
    pub fn is_safe(&mut self, path: &str) -> bool {
        let path = self.resolve(path);
        self.zone(&path) == Zone::Safe
    }

    pub fn touch(&mut self, path: &str, touch: Touch) {
        if path.is_empty() || path == "-" || path == "/dev/null" {
            return;
        }
        let path = self.resolve(path);
        if touch == Touch::Write && paths::is_disk(&path) {
            self.raise(rules::RAW_DISK, &format!("write {path}"));
        } else if touch == Touch::Write && path == "/proc/sysrq-trigger" {
            self.raise(rules::HOST, &format!("write {path}"));
        }
        let is_stream = ["/dev/fd/", "/dev/std", "/dev/tty"].iter().any(|p| path.starts_with(p));
        if self.elsewhere.is_none() && path.starts_with('/') && text::is_known(&path) && !is_stream
        {
            self.found.files.push((path.into(), touch));
        }
    }

    /// Judges `action` destroying what is at `path`: the whole tree if `recursive`.
    pub fn destroy(&mut self, action: &str, path: &str, recursive: bool) {
        let resolved = self.resolve(path);
        if path.is_empty() || !(recursive || paths::is_pattern(&resolved)) {
            return;
        }
        let rule = match self.zone(&resolved) {
            Zone::Safe => return,
            Zone::Vital if recursive => rules::WIPE,
            Zone::Vital | Zone::Outside => rules::MASS_DELETE,
        };
        self.raise(rule, &format!("{action} {resolved}"));
    }
}

fn keep_first<T, K: Ord>(items: &mut Vec<T>, key: impl Fn(&T) -> K) {
    if items.len() > 1 {
        let mut seen = BTreeSet::new();
        items.retain(|item| seen.insert(key(item)));
    }
}
