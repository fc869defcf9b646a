//! The grammar of commands: lists, pipelines, compound commands and redirections.

use std::rc::Rc;

use super::{
    Body, Ending, Parser, Part, Pipeline, Redirect, Script, Stage, Target, Word, ends_word, in_name,
};

/// What ends a list of commands.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    End,
    Parenthesis,
    /// Any closing keyword, so that a missing one does not swallow the rest of the script.
    Keyword,
    /// The same, or `;;`.
    Arm,
}

impl<'a> Parser<'a> {
    pub(super) fn script(&mut self, until: Until) -> Script<'a> {
        let mut script = Script::new();
        let in_block = matches!(until, Until::Keyword | Until::Arm);
        loop {
            self.lines();
            let Some(next) = self.peek() else { return script };
            let ends_arm = next == b';' && matches!(self.peek_at(1), Some(b';' | b'&'));
            if (next == b')' && until != Until::End) || (ends_arm && until == Until::Arm) {
                return script;
            }
            match self.keyword() {
                "}" | "fi" | "done" | "esac" if in_block => return script,
                word @ ("}" | "fi" | "done" | "esac" | "then" | "elif" | "else" | "do") => {
                    self.at += word.len();
                }
                _ if matches!(next, b';' | b'&' | b'|' | b')') => self.at += 1,
                _ => script.push(self.pipeline()),
            }
        }
    }

    /// The next word if it is short enough to be a keyword.
    fn keyword(&self) -> &'a str {
        let length = self.rest().bytes().take(9).take_while(|b| !ends_word(*b)).count();
        if length < 9 { &self.rest()[..length] } else { "" }
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.keyword() == keyword && self.eat(keyword)
    }

    fn pipeline(&mut self) -> Pipeline<'a> {
        let mut stages = vec![self.stage()];
        let ending = loop {
            if self.eat("&&") || self.eat("||") {
                break Ending::Condition;
            } else if self.eat("&") {
                break Ending::Background;
            } else if !self.eat("|&") && !self.eat("|") {
                break Ending::Plain;
            }
            self.lines();
            stages.push(self.stage());
        };
        Pipeline { stages, ending }
    }

    fn stage(&mut self) -> Stage<'a> {
        while self.eat_keyword("!") || self.eat_keyword("coproc") || self.eat_time() {
            self.blanks();
        }
        let mut redirects = Vec::new();
        let body = self.compound().unwrap_or_else(|| self.simple(&mut redirects));
        self.blanks();
        while let Some(redirect) = self.redirect() {
            redirects.push(redirect);
            self.blanks();
        }
        Stage { body, redirects }
    }

    /// With options, `time` is left to be read as a wrapper.
    fn eat_time(&mut self) -> bool {
        !self.rest().starts_with("time -") && self.eat_keyword("time")
    }

    fn compound(&mut self) -> Option<Body<'a>> {
        if let Some(sum) = self.arithmetic() {
            return Some(Body::Test(vec![vec![sum]]));
        }
        if self.eat("(") {
            return Some(Body::Subshell(self.parenthesised()));
        }
        let keyword = self.keyword();
        let parse: fn(&mut Self) -> Body<'a> = match keyword {
            "{" => |parser| Body::Group(parser.block("}")),
            "if" => |parser| Body::Group(parser.block("fi")),
            "while" | "until" => |parser| Body::Group(parser.block("done")),
            "for" | "select" => Self::for_loop,
            "case" => |parser| Body::Group(parser.nested(Self::case)),
            "[[" => Self::test,
            "function" => |parser| {
                let name = parser.take_while(|b| !ends_word(b));
                parser.blanks();
                parser.empty_parentheses();
                parser.function(name)
            },
            _ => return None,
        };
        self.at += keyword.len();
        self.blanks();
        Some(parse(self))
    }

    /// The commands after an opening parenthesis, and the closing one.
    pub(super) fn parenthesised(&mut self) -> Script<'a> {
        let script = self.nested(|parser| parser.script(Until::Parenthesis));
        self.eat(")");
        script
    }

    fn block(&mut self, closer: &str) -> Script<'a> {
        let script = self.nested(|parser| parser.script(Until::Keyword));
        self.eat_keyword(closer);
        script
    }

    fn for_loop(&mut self) -> Body<'a> {
        let name = self.take_while(in_name);
        self.lines();
        let mut values = Vec::new();
        if let Some(header) = self.arithmetic() {
            values.push(vec![header]);
        } else if self.eat_keyword("in") {
            self.blanks();
            while let Some(word) = self.word() {
                values.push(word);
                self.blanks();
            }
        }
        self.blanks();
        self.eat(";");
        self.lines();
        let closer = if self.eat_keyword("{") { "}" } else { "done" };
        Body::For { name, values, body: self.block(closer) }
    }

    fn case(&mut self) -> Script<'a> {
        let mut tested: Vec<Word> = self.word().into_iter().collect();
        let mut script = Script::new();
        self.lines();
        let mut more = self.eat_keyword("in");
        while more {
            self.lines();
            if self.keyword() == "esac" {
                break;
            }
            self.eat("(");
            loop {
                self.blanks();
                match self.word() {
                    Some(pattern) => tested.push(pattern),
                    None if self.eat("|") => {}
                    None => break,
                }
            }
            self.eat(")");
            script.append(&mut self.script(Until::Arm));
            more = self.eat(";;&") || self.eat(";;") || self.eat(";&");
        }
        self.eat_keyword("esac");
        let stage = Stage { body: Body::Test(tested), redirects: Vec::new() };
        script.push(Pipeline { stages: vec![stage], ending: Ending::Plain });
        script
    }

    fn test(&mut self) -> Body<'a> {
        let mut words = Vec::new();
        while self.peek().is_some_and(|b| b != b';') && !self.eat_keyword("]]") {
            match self.word() {
                Some(word) => words.push(word),
                // An operator, of the test or of a regular expression, in which `#` is no comment.
                None => self.at += if self.peek_at(1) == Some(b'#') { 2 } else { 1 },
            }
            self.lines();
        }
        Body::Test(words)
    }

    fn simple(&mut self, redirects: &mut Vec<Redirect<'a>>) -> Body<'a> {
        let mut words = Vec::new();
        loop {
            if let Some(redirect) = self.redirect() {
                redirects.push(redirect);
            } else if let Some(word) = self.word() {
                words.push(word);
            } else {
                break;
            }
            self.blanks();
        }
        if let [word] = &words[..]
            && let [Part::Bare(name)] = word[..]
            && self.empty_parentheses()
        {
            return self.function(name);
        }
        Body::Simple(words)
    }

    fn empty_parentheses(&mut self) -> bool {
        let inside = self.rest().strip_prefix('(').map(|rest| rest.trim_start_matches(' '));
        let Some(after) = inside.and_then(|rest| rest.strip_prefix(')')) else { return false };
        self.at = self.source.len() - after.len();
        true
    }

    fn function(&mut self, name: &'a str) -> Body<'a> {
        self.lines();
        let start = self.at;
        match self.nested(|parser| Some(Box::new(parser.stage()))) {
            Some(body) => Body::Function { name, source: &self.source[start..self.at], body },
            None => Body::Test(Vec::new()),
        }
    }

    fn redirect(&mut self) -> Option<Redirect<'a>> {
        let digits = self.rest().bytes().take(3).take_while(u8::is_ascii_digit).count();
        let default = match (self.peek_at(digits)?, self.peek_at(digits + 1)) {
            (b'<' | b'>', Some(b'(')) => return None,
            (b'<', _) => 0,
            (b'>', _) => 1,
            (b'&', Some(b'>')) if digits == 0 => 1,
            _ => return None,
        };
        let descriptor = self.take(digits).parse().unwrap_or(default);
        let operators = ["<<<", "<<-", "<<", "<&", "<>", "<", "&>>", "&>", ">>", ">&", ">|", ">"];
        let operator = operators.into_iter().find(|operator| self.eat(operator))?;
        self.blanks();
        let start = self.at;
        let word = self.word().unwrap_or_default();
        let target = match operator {
            "<<<" => Target::HereString(word),
            "<<" | "<<-" => {
                const QUOTES: [char; 3] = ['\'', '"', '\\'];
                let written = &self.source[start..self.at];
                let body = Rc::default();
                self.pending
                    .push((written.replace(QUOTES, "").replace('\n', ""), Rc::clone(&body)));
                Target::HereDocument { body, expands: !written.contains(QUOTES) }
            }
            "<&" | ">&" => Target::Duplicate(word),
            "<" | "<>" => Target::Read(word),
            _ => Target::Write(word),
        };
        Some(Redirect { descriptor, target })
    }
}
