//! A forgiving, linear-time parser for POSIX sh and bash.
//!
//! It keeps what decides which commands can run with which words, and drops the rest: an `if` is
//! just the list of commands in it. It never backtracks, and what it cannot place it skips.

mod commands;
mod words;

use std::borrow::Cow;
use std::cell::Cell;
use std::rc::Rc;

use super::{MAX_NESTING, Unreadable};

/// Parses `source`, which is already `depth` levels deep in another command.
pub fn parse(source: &str, depth: usize) -> Result<Script<'_>, Unreadable> {
    let mut parser = Parser::new(source, depth);
    let script = parser.script(commands::Until::End);
    parser.finish(script)
}

/// Parses text in which only expansions are special: a here-document, or arithmetic.
pub fn parse_text(source: &str, depth: usize) -> Result<Word<'_>, Unreadable> {
    let mut parser = Parser::new(source, depth);
    let mut word = Word::new();
    parser.quoted(&mut word, None);
    parser.finish(word)
}

pub type Script<'a> = Vec<Pipeline<'a>>;

pub struct Pipeline<'a> {
    pub stages: Vec<Stage<'a>>,
    pub ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Plain,
    Background,
    /// `&&` or `||`.
    Condition,
}

pub struct Stage<'a> {
    pub body: Body<'a>,
    pub redirects: Vec<Redirect<'a>>,
}

impl Stage<'_> {
    /// The first word of a simple command, if it is written plainly.
    pub fn literal_program(&self) -> Option<&str> {
        let Body::Simple(words) = &self.body else { return None };
        let [Part::Bare(name)] = words.first()?[..] else { return None };
        Some(name)
    }
}

pub enum Body<'a> {
    Simple(Vec<Word<'a>>),
    /// Braces, `if`, `while` or `case`.
    Group(Script<'a>),
    Subshell(Script<'a>),
    For {
        name: &'a str,
        values: Vec<Word<'a>>,
        body: Script<'a>,
    },
    Function {
        name: &'a str,
        source: &'a str,
        body: Box<Stage<'a>>,
    },
    /// Words that are expanded but not run: `[[ … ]]`, `(( … ))` and the patterns of a `case`.
    Test(Vec<Word<'a>>),
}

pub struct Redirect<'a> {
    pub descriptor: u8,
    pub target: Target<'a>,
}

pub enum Target<'a> {
    Read(Word<'a>),
    Write(Word<'a>),
    /// `>&` or `<&`.
    Duplicate(Word<'a>),
    HereString(Word<'a>),
    /// The body is filled in when the parser reaches the end of the line.
    HereDocument {
        body: Rc<Cell<&'a str>>,
        expands: bool,
    },
}

pub type Word<'a> = Vec<Part<'a>>;

pub enum Part<'a> {
    /// Unquoted, so braces and tildes count.
    Bare(&'a str),
    Quoted(Cow<'a, str>),
    Variable {
        name: &'a str,
        operator: Operator,
        operand: Word<'a>,
        quoted: bool,
    },
    Substitution {
        script: Script<'a>,
        quoted: bool,
    },
    /// Parsed later, because its escapes must be resolved first.
    Backticks {
        source: &'a str,
        quoted: bool,
    },
    /// `<(…)` or `>(…)`.
    Process(Script<'a>),
    Arithmetic(&'a str),
    Array(Vec<Word<'a>>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    /// The value as it is.
    None,
    /// The operand stands in for a missing value.
    Default,
    /// Anything that changes the value.
    Other,
}

struct Parser<'a> {
    source: &'a str,
    at: usize,
    depth: usize,
    too_deep: bool,
    /// Here-documents that start after the current line, with their delimiters.
    pending: Vec<(String, Rc<Cell<&'a str>>)>,
}

impl<'a> Parser<'a> {
    fn new(source: &'a str, depth: usize) -> Self {
        Self { source, at: 0, depth, too_deep: false, pending: Vec::new() }
    }

    fn finish<T>(self, parsed: T) -> Result<T, Unreadable> {
        if self.too_deep { Err(Unreadable::TooDeep) } else { Ok(parsed) }
    }

    /// Every recursion passes through here. Past the limit the input ends, which unwinds them all.
    fn nested<T: Default>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        if self.depth >= MAX_NESTING {
            self.too_deep = true;
            self.at = self.source.len();
            return T::default();
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn peek(&self) -> Option<u8> {
        self.peek_at(0)
    }

    fn peek_at(&self, offset: usize) -> Option<u8> {
        self.source.as_bytes().get(self.at + offset).copied()
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.source.as_bytes()[self.at..].starts_with(token.as_bytes());
        if found {
            self.at += token.len();
        }
        found
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken = &self.rest()[..length];
        self.at += length;
        taken
    }

    /// `keep` must treat all bytes beyond ASCII alike, so that no character is cut.
    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        self.take(self.rest().bytes().take_while(|b| keep(*b)).count())
    }

    fn take_char(&mut self) -> &'a str {
        self.take(self.rest().chars().next().map_or(0, char::len_utf8))
    }

    /// Skips blanks, continued lines and a comment.
    fn blanks(&mut self) {
        loop {
            match self.peek() {
                Some(b' ' | b'\t') => self.at += 1,
                Some(b'\\') if self.peek_at(1) == Some(b'\n') => self.at += 2,
                Some(b'#') => _ = self.take_while(|b| b != b'\n'),
                _ => return,
            }
        }
    }

    /// Skips blank lines too, and collects the here-documents that start after them.
    fn lines(&mut self) {
        self.blanks();
        while self.eat("\n") {
            for (delimiter, body) in std::mem::take(&mut self.pending) {
                body.set(self.here_document(&delimiter));
            }
            self.blanks();
        }
    }

    fn here_document(&mut self, delimiter: &str) -> &'a str {
        let start = self.at;
        while self.peek().is_some() {
            let end = self.at;
            self.take_while(|b| b == b'\t');
            // Inside `$(…)`, bash lets the parenthesis follow the delimiter.
            let ended = self.eat(delimiter)
                && (self.eat("\n") || self.peek().is_none_or(|b| b == b')' && self.depth > 0));
            if ended {
                return &self.source[start..end];
            }
            self.take_while(|b| b != b'\n');
            self.eat("\n");
        }
        &self.source[start..]
    }
}

fn ends_word(b: u8) -> bool {
    matches!(b, b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')' | b'<' | b'>')
}

pub fn in_name(b: u8) -> bool {
    b.is_ascii_alphanumeric() || b == b'_'
}
