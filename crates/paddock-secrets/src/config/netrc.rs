//! `.netrc` and `.pgpass`, whose values are just words in a row.

use super::value::closing_quote;
use super::{Find, Syntax, urls};
use crate::escapes::Escapes;
use crate::looks;
use crate::url::Url;

const KEYWORDS: [&str; 5] = ["machine", "login", "password", "passwd", "account"];

pub(super) fn secrets(syntax: Syntax, text: &str) -> Vec<Find<'_>> {
    let lines = text.trim_start_matches('\u{feff}').lines();
    if syntax == Syntax::Pgpass {
        let passwords = lines.filter_map(|line| line.splitn(5, ':').nth(4));
        return passwords
            .map(|password| Find::new(text, password, "password", Escapes::Backslash))
            .collect();
    }
    let mut starts = lines.clone().map(str::trim_start);
    if syntax != Syntax::Netrc
        && !starts.any(|line| line.starts_with("machine ") && line.contains('.'))
    {
        return Vec::new();
    }
    // A machine named in a comment must not take over the live one's password.
    let mut live = Machine::default();
    let mut commented = Machine::default();
    let mut finds = Vec::new();
    for line in lines {
        // A value may stand on the line after its keyword, but prose in a comment has none there.
        commented.keyword = None;
        let mut rest = line.trim_start();
        let mut is_comment = false;
        while !rest.is_empty() {
            if rest.starts_with('#') && (live.keyword.is_none() || rest == line.trim_start()) {
                commented.host = commented.host.or(live.host);
                is_comment = true;
                rest = rest[1..].trim_start();
                continue;
            }
            let (word, length, escapes) = next_word(rest);
            rest = rest.get(length..).unwrap_or_default().trim_start();
            let machine = if is_comment { &mut commented } else { &mut live };
            machine.read(text, word, escapes, &mut finds);
        }
    }
    finds
}

fn next_word(rest: &str) -> (&str, usize, Escapes) {
    if let Some(inner) = rest.strip_prefix('"') {
        let word = &inner[..closing_quote(inner, "\"").unwrap_or(inner.len())];
        return (word, word.len() + 2, Escapes::Backslash);
    }
    let word = rest.split(char::is_whitespace).next().unwrap_or(rest);
    (word, word.len(), Escapes::None)
}

/// The entry that is being read.
#[derive(Default)]
struct Machine<'t> {
    host: Option<&'t str>,
    /// The keyword whose value comes next.
    keyword: Option<&'static str>,
    /// The login, until it turns out to be a token.
    login: Option<Find<'t>>,
    has_filler: bool,
}

impl<'t> Machine<'t> {
    fn read(&mut self, text: &str, word: &'t str, escapes: Escapes, finds: &mut Vec<Find<'t>>) {
        let find = |name| Find {
            origin: self.host.and_then(Url::parse_bare).map(|url| url.origin()),
            place: format!("machine {}", self.host.unwrap_or_default()),
            ..Find::new(text, word, name, escapes)
        };
        match self.keyword {
            Some("machine") => *self = Self { host: Some(word), ..Self::default() },
            Some("login") if looks::like_random(word) => finds.push(find("login")),
            Some("login") => self.login = Some(find("login")),
            Some(_) if urls::is_filler(word) => self.has_filler = true,
            Some(keyword) => finds.push(find(keyword)),
            None if word.eq_ignore_ascii_case("default") => *self = Self::default(),
            None => {
                self.keyword =
                    KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word));
                return;
            }
        }
        self.keyword = None;
        if self.has_filler {
            finds.extend(self.login.take());
        }
    }
}
