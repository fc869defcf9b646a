//! Turns words into arguments: braces, tildes, variables, substitutions and field splitting.

use std::mem;

use super::Walker;
use crate::shell::syntax::{self, Operator, Part, Word, in_name};
use crate::shell::text::{self, NEXT, UNKNOWN};

/// What handling one argument costs beyond its length, in bytes of the budget.
const ARGUMENT_COST: usize = 4;
const LONG_VALUE: usize = 256;

// While a word is put together, these stand for the characters that were not quoted.
const LEFT: char = '\u{FDE0}';
const COMMA: char = '\u{FDE1}';
const RIGHT: char = '\u{FDE2}';
const TILDE: char = '\u{FDE3}';
/// Keeps an argument that is empty but quoted.
const KEEP: char = '\u{FDE4}';

pub fn is_assignment(word: &Word) -> bool {
    let Some(Part::Bare(start)) = word.first() else { return false };
    let (name, rest) = start.split_at(start.bytes().take_while(|b| in_name(*b)).count());
    let has_equals = |part: &Part| matches!(part, Part::Bare(text) if text.contains('='));
    let element = rest.starts_with('[') && word.iter().any(has_equals);
    !name.is_empty() && (rest.starts_with('=') || rest.starts_with("+=") || element)
}

impl Walker<'_> {
    /// Appends the arguments that `word` becomes.
    pub(super) fn expand(&mut self, word: &Word, input: &str, argv: &mut Vec<String>) {
        let plain = match &word[..] {
            [Part::Bare(text)] if !text.bytes().any(|b| b == b'{' || b == b'~') => Some(*text),
            [Part::Quoted(text)] => Some(&**text),
            _ => None,
        };
        if let Some(text) = plain {
            self.spend(text.len() + ARGUMENT_COST);
            return argv.push(text.to_owned());
        }
        let mut pending = vec![self.join(word, input, true)];
        while let Some(joined) = pending.pop() {
            if let Some((before, choices, after)) = first_braces(&joined) {
                for choice in choices.iter().rev() {
                    if !self.spend(joined.len()) {
                        return;
                    }
                    pending.push([before, choice, after].concat());
                }
                continue;
            }
            for field in joined.split(NEXT).filter(|field| !field.is_empty()) {
                argv.push(self.settle(field));
            }
        }
    }

    /// Expands a word that is not split: an assignment, or the target of a redirection.
    pub(super) fn expand_whole(&mut self, word: &Word, input: &str) -> String {
        let joined = self.join(word, input, false);
        self.settle(&joined)
    }

    /// Expands the body of a here-document.
    pub(super) fn expand_text(&mut self, source: &str) -> String {
        if !self.spend(source.len()) {
            return String::new();
        }
        match syntax::parse_text(source, self.depth) {
            Ok(word) => self.nested(|walker| walker.expand_whole(&word, "").into()).into_owned(),
            Err(limit) => self.fail(limit),
        }
    }

    fn join(&mut self, word: &Word, input: &str, split: bool) -> String {
        let mut joined = String::new();
        for part in word {
            let (value, quoted) = match part {
                Part::Bare(text) => {
                    self.spend(text.len());
                    joined.extend(text.chars().map(|c| match c {
                        '{' if split => LEFT,
                        ',' if split => COMMA,
                        '}' if split => RIGHT,
                        '~' => TILDE,
                        c => c,
                    }));
                    continue;
                }
                Part::Quoted(text) => {
                    self.spend(text.len());
                    joined.push_str(text);
                    joined.extend(text.is_empty().then_some(KEEP));
                    continue;
                }
                Part::Variable { name, operator, operand, quoted } => {
                    (self.variable(name, *operator, operand), *quoted)
                }
                Part::Substitution { script, quoted } => {
                    let output = self.subshell(|walker| walker.script(script, input));
                    (output.trim_end_matches('\n').to_owned(), *quoted)
                }
                Part::Backticks { source, quoted } => {
                    let source =
                        source.replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\");
                    let output = self.subshell(|walker| walker.source(&source, input));
                    (output.trim_end_matches('\n').to_owned(), *quoted)
                }
                Part::Process(script) => {
                    let output = self.subshell(|walker| walker.script(script, input));
                    let path = format!("/dev/fd/{}", 63 + self.contents.len());
                    self.contents.insert(path.clone(), output.into());
                    (path, true)
                }
                Part::Arithmetic(source) => {
                    self.expand_text(source);
                    (UNKNOWN.to_owned(), true)
                }
                Part::Array(words) => {
                    let elements = self.nested(|walker| {
                        let mut elements = Vec::new();
                        words.iter().for_each(|word| walker.expand(word, input, &mut elements));
                        join_elements(&elements).into()
                    });
                    (elements.into_owned(), true)
                }
            };
            if !self.spend(value.len() + ARGUMENT_COST) {
                return String::new();
            }
            if split && !quoted {
                joined
                    .extend(value.chars().map(|c| if c.is_ascii_whitespace() { NEXT } else { c }));
            } else {
                let keeps = value.is_empty() && !matches!(part, Part::Variable { name: "@", .. });
                joined.push_str(&value);
                joined.extend(keeps.then_some(KEEP));
            }
        }
        joined
    }

    /// Expands a leading tilde and turns our stand-ins back into characters.
    fn settle(&mut self, field: &str) -> String {
        self.spend(ARGUMENT_COST);
        if field.is_ascii() {
            return field.to_owned();
        }
        let mut settled = String::with_capacity(field.len());
        // bash also expands the tilde in `name=~/path`.
        let start = field.find(['=', TILDE]).filter(|at| field[*at..].starts_with('='));
        let (name, mut value) = field.split_at(start.map_or(0, |at| at + 1));
        let mut folder = String::new();
        if let Some(rest) = value.strip_prefix(TILDE) {
            let (user, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            let home = match user {
                "" => Some(self.variable("HOME", Operator::None, &Word::new())),
                "+" => Some(self.cwd.to_string()),
                "root" => Some("/root".to_owned()),
                _ if self.home.rsplit('/').next() == Some(user) => Some(self.home.to_string()),
                _ => user.bytes().all(in_name).then(|| format!("/home/{user}")),
            };
            if let Some(home) = home.filter(|home| self.spend(home.len() / 4)) {
                (folder, value) = (home, path);
            }
        }
        settled.extend([name, &folder, value].into_iter().flat_map(str::chars).filter_map(|c| {
            match c {
                LEFT => Some('{'),
                COMMA => Some(','),
                RIGHT => Some('}'),
                TILDE => Some('~'),
                KEEP => None,
                c => Some(c),
            }
        }));
        settled
    }

    fn variable(&mut self, name: &str, operator: Operator, operand: &Word) -> String {
        let operand = match operand[..] {
            [] => String::new(),
            _ => self.nested(|walker| walker.expand_whole(operand, "").into()).into_owned(),
        };
        let value = self.lookup(name).filter(|value| !value.is_empty() || !self.branched);
        self.spend(value.as_ref().map_or(0, String::len) / 4);
        match (operator, value) {
            (Operator::None, Some(value)) => value,
            (Operator::Default, Some(value)) if !value.is_empty() => value,
            (Operator::Default, _) if !operand.is_empty() => operand,
            (Operator::Other, Some(value)) => text::derived(&value).into_owned(),
            _ => text::unknown(name),
        }
    }

    fn lookup(&self, name: &str) -> Option<String> {
        if self.failure.is_some() {
            return None;
        }
        if let Some(value) = self.variables.get(name) {
            return Some(value.clone());
        }
        match name {
            "HOME" => Some(self.home.to_string()),
            "PWD" => Some(self.cwd.to_string()),
            "IFS" => Some(" ".to_owned()),
            "SHELL" | "BASH" => Some("/bin/sh".to_owned()),
            "@" | "*" => self.parameters.get(1..).map(join_elements),
            _ => self.parameters.get(name.parse::<usize>().ok()?).cloned(),
        }
    }

    /// Carries out `name=value` or `name+=value`.
    pub fn assign(&mut self, assignment: &str) {
        let Some((name, value)) = assignment.split_once('=') else { return };
        let Some(name) = name.strip_suffix('+') else { return self.set(name, value.to_owned()) };
        let start = self.lookup(name).unwrap_or_else(|| text::unknown(name));
        self.spend(start.len() / 4);
        self.set(name, start + value);
    }

    pub(super) fn set(&mut self, name: &str, mut value: String) {
        // Following a list that a script grows piece by piece takes quadratic time.
        let grows = |old: &String| value.starts_with(old) && value.len() < old.len() + LONG_VALUE;
        if value.len() > LONG_VALUE
            && !self.can_repeat()
            && self.variables.get(name).is_some_and(grows)
        {
            value = text::derived(&value).into_owned();
        }
        self.spend(name.len());
        let old = match self.variables.get_mut(name) {
            Some(slot) => Some(mem::replace(slot, value)),
            None => self.variables.insert(name.to_owned(), value),
        };
        self.replaced.push((name.to_owned(), old));
    }
}

fn join_elements(elements: &[String]) -> String {
    elements.join(NEXT.encode_utf8(&mut [0; 4]))
}

/// The first innermost `{a,b}` or `{a..z}`, with the text around it. A range gives only its ends:
/// what lies between them is no more dangerous.
fn first_braces(word: &str) -> Option<(&str, Vec<&str>, &str)> {
    let mut left = None;
    for (at, brace) in word.match_indices([LEFT, RIGHT]) {
        if brace.starts_with(LEFT) {
            left = Some(at);
        } else if let Some(left) = left.take() {
            let inside = &word[left + LEFT.len_utf8()..at];
            let choices: Vec<_> = match inside.contains(COMMA) {
                true => inside.split(COMMA).collect(),
                false => inside.split("..").take(2).collect(),
            };
            if choices.len() > 1 {
                return Some((&word[..left], choices, &word[at + RIGHT.len_utf8()..]));
            }
        }
    }
    None
}
