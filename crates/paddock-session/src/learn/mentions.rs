//! The paths that a text names, in whatever syntax.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use paddock_policy::places::SessionPaths;

/// Words after which a path is read as more of the same.
const INCLUDING: [&str; 9] =
    ["source", ".", "\\.", "include", "!include", "import", "source-file", "load", "dofile"];
const MAX_LINE: usize = 4096;

pub struct Mentions<'a> {
    site: &'a SessionPaths,
    /// The folder of the file, which scripts have many ways to name.
    folder: &'a Path,
    /// Where a relative name after `include` starts.
    base: &'a Path,
    /// The variables that the text has set to a path so far.
    assigned: HashMap<String, String>,
}

pub struct Mention {
    pub path: PathBuf,
    pub line: String,
    /// It is sourced or included, by name or in a loop.
    pub is_included: bool,
    /// It stands in a line that hands over to another program.
    pub is_in_command: bool,
    /// The line speaks of a password or a key, which such a file may hold with no name beside it.
    pub is_near_secret: bool,
}

impl<'a> Mentions<'a> {
    pub fn new(site: &'a SessionPaths, file: &'a Path) -> Self {
        let folder = file.parent().unwrap_or(file);
        Self { site, folder, base: folder, assigned: HashMap::new() }
    }

    pub fn including_from(self, base: &'a Path) -> Self {
        Self { base, ..self }
    }

    pub fn in_text(mut self, text: &str) -> Vec<Mention> {
        let lines = text.lines().map(str::trim);
        let lines: Vec<_> = lines
            .filter(|line| {
                line.len() < MAX_LINE && (!line.starts_with('#') || line.starts_with("#!"))
            })
            .collect();
        let mut mentions = Vec::new();
        for (number, line) in lines.iter().enumerate() {
            let body = &lines[number..lines.len().min(number + 4)];
            self.in_line(line, is_sourcing_loop(line, body), &mut mentions);
        }
        mentions
    }

    fn in_line(&mut self, line: &str, sources_all: bool, mentions: &mut Vec<Mention>) {
        let plain = without_script_folder(line).replace(['"', '\''], "");
        let mut before = "";
        let is_list = plain.get(..8).is_some_and(|start| start.eq_ignore_ascii_case("include "));
        for word in plain
            .split(|c: char| c.is_whitespace() || ";&|()[]`<>".contains(c))
            .filter(|word| !word.is_empty())
        {
            let (name, value) = word.split_once('=').unwrap_or(("", word));
            let is_listed = is_list && !before.is_empty();
            let is_included = sources_all
                || is_listed
                || INCLUDING.iter().any(|known| before.eq_ignore_ascii_case(known));
            for part in value.split(':') {
                let part = part.trim_start_matches(['#', '!', '@']).trim_end_matches(',');
                let relative = || is_listed.then(|| format!("{}/{part}", self.base.display()));
                let Some(path) = self.expand(part).or_else(relative) else { continue };
                if !name.is_empty() {
                    self.assigned.insert(name.to_owned(), path.clone());
                }
                mentions.push(Mention {
                    path: path.into(),
                    line: line.to_owned(),
                    is_included,
                    is_in_command: line.contains("exec ") || line.contains("$@"),
                    is_near_secret: paddock_secrets::speaks_of_secrets(line),
                });
            }
            if word != "=" {
                before = word;
            }
        }
    }

    /// `word` as an absolute path, if it is one.
    fn expand(&self, word: &str) -> Option<String> {
        if word.starts_with('/') {
            return (!word.starts_with("//")).then(|| word.to_owned());
        }
        let (first, rest) = word.split_once('/').unwrap_or((word, ""));
        let name =
            if first == "~" { "HOME" } else { first.strip_prefix('$')?.trim_matches(['{', '}']) };
        let base = match self.assigned.get(name).or(self.site.variables.get(name)) {
            _ if name == HERE => self.folder.to_owned(),
            _ if name == "HOME" || name.starts_with("XDG_") => {
                self.site.expand(&format!("${name}")).0
            }
            value => value?.into(),
        };
        base.is_absolute()
            .then(|| format!("{}/{rest}", base.display()).trim_end_matches('/').to_owned())
    }
}

/// Stands for the script's own folder.
const HERE: &str = "HERE_";

/// `line` with `$(dirname …)` and `${0:h}` as one variable, and `${NAME:-default}` as its default.
fn without_script_folder(line: &str) -> String {
    let mut line = line.to_owned();
    for (start, end) in
        [("$(dirname ", ")/"), ("$(cd ", "pwd)"), ("${0:", "}"), ("${BASH_SOURCE", "}")]
    {
        let span = line.find(start).and_then(|at| Some(at..at + line[at..].find(end)? + end.len()));
        if let Some(span) = span {
            line.replace_range(
                span,
                &format!("${HERE}{}", if end.ends_with('/') { "/" } else { "" }),
            );
        }
    }
    while let Some((start, middle, end)) = default_in(&line) {
        line = format!("{}{}{}", &line[..start], &line[middle + 2..end], &line[end + 1..]);
    }
    line
}

fn default_in(line: &str) -> Option<(usize, usize, usize)> {
    let middle = line.find(":-")?;
    let start = line[..middle].rfind("${")?;
    Some((start, middle, middle + line[middle..].find('}')?))
}

/// Whether `line` begins a loop whose `body` sources each of its files.
fn is_sourcing_loop(line: &str, body: &[&str]) -> bool {
    let Some(variable) = line.strip_prefix("for ").and_then(|rest| rest.split_whitespace().next())
    else {
        return false;
    };
    let body = body.join(" ").replace(['"', '{', '}'], "");
    ["source", " ."].iter().any(|command| body.contains(&format!("{command} ${variable}")))
}
