//! What is known of the line so far. It only ever moves forward, so a long line is read once.

use crate::config::value::Context;
use crate::config::{Syntax, first_line, offset, one_of};

/// Words after which the shell takes `NAME=value`.
const DECLARES: &str = "export|declare|typeset|local|readonly|env|alias|setuvar";
/// Words after which a name and its value are apart.
const SETTERS: &str = "set|setenv|set-environment|setx|setq|setopt|define|env|arg|set-env";
/// Words after which a name is a command's.
const DEFINERS: &str = "alias|abbr|function|unalias|compdef";
/// Only the start of a long line is searched for the program that it runs.
const MAX_WORDS: usize = 32;

pub(super) struct Line<'t> {
    text: &'t str,
    start: usize,
    /// How far quotes and brackets have been counted.
    counted: usize,
    quote: Option<u8>,
    depth: usize,
    is_in_url: bool,
    /// The first words of the line, or of all arguments, without flags.
    words: Vec<&'t str>,
    /// The last word before the current one that is no flag.
    previous: &'t str,
    current: &'t str,
    first: &'t str,
    is_comment: bool,
}

impl<'t> Line<'t> {
    pub fn new(text: &'t str, start: usize) -> Self {
        let none = &text[..0];
        Self {
            text,
            start,
            counted: start,
            quote: None,
            depth: 0,
            is_in_url: false,
            words: Vec::new(),
            previous: none,
            current: none,
            first: none,
            is_comment: false,
        }
    }

    /// Moves on to `word`.
    pub fn pass(&mut self, syntax: Syntax, word: &'t str) {
        self.count_to(syntax, offset(self.text, word));
        if !self.current.starts_with('-') {
            self.previous = self.current;
        }
        self.current = word;
        // A dash alone starts an item of a list, and PowerShell's `$env:` is part of a name.
        let is_prefix = word == "env" && self.text[..offset(self.text, word)].ends_with('$');
        if self.first.is_empty() && word != "-" && !is_prefix {
            self.first = word;
            let before = &self.text[self.start..offset(self.text, word).max(self.start)];
            self.is_comment = before.trim_start().starts_with(['#', ';'])
                || before.trim() == "//" && syntax != Syntax::Npm;
        }
        if self.words.len() < MAX_WORDS && !word.starts_with('-') {
            self.words.push(word);
        }
    }

    fn count_to(&mut self, syntax: Syntax, end: usize) {
        let bytes = self.text.as_bytes();
        while self.counted < end {
            let at = self.counted;
            self.counted += 1;
            match bytes[at] {
                b'\n' | b'\r' => self.begin(syntax),
                b'\\' if !matches!(bytes.get(at + 1), Some(b'\n' | b'\r')) => self.counted += 1,
                b' ' | b'\t' => self.is_in_url = false,
                b':' => self.is_in_url |= bytes[at..].starts_with(b"://"),
                byte if self.quote == Some(byte) => self.quote = None,
                _ if self.quote.is_some() => {}
                // An apostrophe opens nothing.
                b'\'' if at > 0 && bytes[at - 1].is_ascii_alphabetic() => {}
                byte @ (b'"' | b'\'') => self.quote = Some(byte),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn begin(&mut self, syntax: Syntax) {
        let mut words = std::mem::take(&mut self.words);
        if syntax != Syntax::Arguments {
            words.clear();
        }
        *self = Self { words, ..Self::new(self.text, self.counted) };
    }

    /// What surrounds the value that `rest` starts with.
    pub fn context(&mut self, syntax: Syntax, rest: &str, is_word: bool) -> Context<'t> {
        let end = offset(self.text, rest);
        self.count_to(syntax, end);
        Context {
            syntax,
            line: &self.text[self.start.min(end)..end],
            quote: self.quote,
            is_word,
            is_inline: self.depth > 0 || syntax == Syntax::Json,
        }
    }

    pub fn runs(&self, program: &str) -> bool {
        self.words.contains(&program)
    }

    pub fn is_shell(&self, syntax: Syntax) -> bool {
        syntax == Syntax::Shell || self.starts_with_any(DECLARES) && !self.is_at_first_word()
    }

    pub fn starts_with_any(&self, words: &str) -> bool {
        one_of(words, self.first)
    }

    pub fn is_at_first_word(&self) -> bool {
        self.is_first(self.current)
    }

    pub fn is_comment(&self) -> bool {
        self.is_comment
    }

    pub fn is_in_string(&self) -> bool {
        self.quote.is_some()
    }

    pub fn is_in_url(&self) -> bool {
        self.is_in_url
    }

    pub fn is_first(&self, word: &str) -> bool {
        std::ptr::eq(self.first, word)
    }

    /// Whether `word` is the first on its line, or the name in one of fish's saved variables.
    pub fn starts_statement(&self, word: &str) -> bool {
        let follows_slash = self.text[..offset(self.text, word)].ends_with(['/', '@']);
        self.is_first(word) && !follows_slash || self.previous == "SETUVAR"
    }

    pub fn follows_setter(&self) -> bool {
        let is_lisp = self.text[..offset(self.text, self.previous)].ends_with('(');
        let is_variable = !self.current.bytes().any(|byte| byte.is_ascii_lowercase());
        one_of(SETTERS, self.previous)
            && (is_lisp || is_variable || self.is_first(self.previous) && !self.is_comment)
    }

    pub fn defines_command(&self) -> bool {
        (one_of(DEFINERS, self.previous) || self.first == "alias") && self.quote.is_none()
    }

    /// Whether `rest` opens a list, here or in the lines below.
    pub fn is_list(&self, rest: &str) -> bool {
        let front = rest[..rest.floor_char_boundary(128)].trim_start();
        let is_below =
            first_line(rest.trim_start_matches([' ', '\t']).get(..1).unwrap_or("x")).is_empty();
        let inner = front.strip_prefix(['[', '(']).map(str::trim_start);
        is_below && front.starts_with("- ")
            || inner.is_some_and(|inner| inner.starts_with(['"', '\'', '[', '{']))
    }

    /// Whether `rest` holds one word or one string, up to the end of the line.
    pub fn is_one_value(&self, rest: &str) -> bool {
        let rest = Syntax::Other.without_comment(first_line(rest)).trim_end();
        rest.starts_with(['"', '\'']) || !rest.contains([' ', '\t', '{', '\\'])
    }
}
