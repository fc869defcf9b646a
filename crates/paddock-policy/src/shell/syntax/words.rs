//! The grammar of words: quotes, escapes and expansions.

use super::{Operator, Parser, Part, Word, ends_word, in_name};
use crate::shell::text::unescape;

/// How far to look for the `))` that tells arithmetic from two subshells. Without a bound,
/// unbalanced parentheses would cost quadratic time.
const ARITHMETIC_LOOKAHEAD: usize = 400;

impl<'a> Parser<'a> {
    pub(super) fn word(&mut self) -> Option<Word<'a>> {
        let start = self.at;
        let mut word = Word::new();
        // Open parentheses of a pattern such as `@(a|b)`.
        let mut groups = 0_usize;
        while let Some(next) = self.peek() {
            let previous = self.source.as_bytes()[start..self.at].last();
            match next {
                b'<' | b'>' if self.peek_at(1) == Some(b'(') => {
                    self.at += 2;
                    word.push(Part::Process(self.parenthesised()));
                }
                b'(' if previous == Some(&b'=') => word.push(Part::Array(self.nested(Self::array))),
                b'(' if groups > 0 || previous.is_some_and(|b| b"?*+@!".contains(b)) => {
                    groups += 1;
                    word.push(Part::Bare(self.take(1)));
                }
                b')' | b'|' | b' ' if groups > 0 => {
                    groups -= usize::from(next == b')');
                    word.push(Part::Bare(self.take(1)));
                }
                _ if ends_word(next) => break,
                _ => self.unquoted(&mut word, ends_word),
            }
        }
        (self.at > start).then_some(word)
    }

    fn array(&mut self) -> Vec<Word<'a>> {
        let mut elements = Vec::new();
        self.eat("(");
        self.lines();
        while let Some(element) = self.word() {
            elements.push(element);
            self.lines();
        }
        self.eat(")");
        elements
    }

    /// One part outside double quotes. The next byte must not satisfy `stop`.
    fn unquoted(&mut self, word: &mut Word<'a>, stop: impl Fn(u8) -> bool) {
        if self.eat("'") {
            word.push(Part::Quoted(self.take_while(|b| b != b'\'').into()));
            self.eat("'");
        } else if self.eat("\"") || self.eat("$\"") {
            self.quoted(word, Some(b'"'));
        } else if self.eat("$'") {
            word.push(Part::Quoted(unescape(self.escaped_until(b'\'')).into()));
        } else if self.eat("\\") {
            if !self.eat("\n") {
                word.push(Part::Quoted(self.take_char().into()));
            }
        } else if let Some(expansion) = self.expansion(false) {
            word.push(expansion);
        } else {
            let special = |b| matches!(b, b'\'' | b'"' | b'\\' | b'$' | b'`');
            word.push(Part::Bare(self.take_while(|b| !special(b) && !stop(b))));
        }
    }

    /// The inside of double quotes, up to and including `closer`.
    pub(super) fn quoted(&mut self, word: &mut Word<'a>, closer: Option<u8>) {
        let parts = word.len();
        while let Some(next) = self.peek() {
            if Some(next) == closer {
                self.at += 1;
                break;
            }
            if self.eat("\\\n") {
                continue;
            }
            let part = if self.eat("\\") {
                let escapes =
                    self.peek().is_some_and(|b| b"$`\\".contains(&b) || Some(b) == closer);
                Part::Quoted(if escapes { self.take(1) } else { "\\" }.into())
            } else if let Some(expansion) = self.expansion(true) {
                expansion
            } else {
                let plain = |b| !matches!(b, b'\\' | b'$' | b'`') && Some(b) != closer;
                Part::Quoted(self.take_while(plain).into())
            };
            word.push(part);
        }
        if word.len() == parts {
            word.push(Part::Quoted("".into()));
        }
    }

    fn escaped_until(&mut self, closer: u8) -> &'a str {
        let start = self.at;
        loop {
            self.take_while(|b| b != closer && b != b'\\');
            if !self.eat("\\") {
                break;
            }
            self.take_char();
        }
        let inside = &self.source[start..self.at];
        self.take_char();
        inside
    }

    fn expansion(&mut self, quoted: bool) -> Option<Part<'a>> {
        if self.eat("`") {
            return Some(Part::Backticks { source: self.escaped_until(b'`'), quoted });
        }
        if !self.eat("$") {
            return None;
        }
        if let Some(sum) = self.arithmetic() {
            return Some(sum);
        }
        if self.eat("(") {
            return Some(Part::Substitution { script: self.parenthesised(), quoted });
        }
        if self.eat("[") {
            return Some(Part::Arithmetic(self.escaped_until(b']')));
        }
        if self.eat("{") {
            return Some(self.braced_variable(quoted));
        }
        let name = match self.peek() {
            Some(b'0'..=b'9' | b'@' | b'*' | b'#' | b'?' | b'$' | b'!' | b'-') => self.take(1),
            _ => self.take_while(in_name),
        };
        Some(match name {
            "" => Part::Quoted("$".into()),
            _ => Part::Variable { name, operator: Operator::None, operand: Word::new(), quoted },
        })
    }

    fn braced_variable(&mut self, quoted: bool) -> Part<'a> {
        let name = match self.peek() {
            Some(b'@' | b'*') => self.take(1),
            _ => self.take_while(in_name),
        };
        let _whole_array = self.eat("[@]") || self.eat("[*]");
        let operator = if [":-", ":=", "-", "="].iter().any(|sign| self.eat(sign)) {
            Operator::Default
        } else if [":?", "?", "%/}", "}"].iter().any(|sign| self.rest().starts_with(sign)) {
            Operator::None
        } else {
            Operator::Other
        };
        let operand = self.nested(|parser| {
            let mut operand = Word::new();
            while parser.peek().is_some() && !parser.eat("}") {
                // In "${x:-it's}" the apostrophe opens nothing.
                if !(quoted && operator == Operator::Default && parser.eat("'")) {
                    parser.unquoted(&mut operand, |b| b == b'}');
                }
            }
            operand
        });
        Part::Variable { name, operator, operand, quoted }
    }

    /// `(( … ))`, if that is what follows.
    pub(super) fn arithmetic(&mut self) -> Option<Part<'a>> {
        let inside = self.rest().strip_prefix("((")?;
        let mut open = 1;
        let length = inside.bytes().take(ARITHMETIC_LOOKAHEAD).position(|b| {
            open += i32::from(b == b'(') - i32::from(b == b')');
            open == 0
        })?;
        inside[length..].starts_with("))").then(|| {
            self.at += length + 4;
            Part::Arithmetic(&inside[..length])
        })
    }
}
