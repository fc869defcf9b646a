//! Secrets beside a secret-sounding name, in any syntax: each word is looked at, and what follows it.

mod line;

use std::ops::Range;

use self::line::Line;
use super::value::{self, Context, Value};
use super::{Evidence, Find, Form, Syntax, binding, from_base64, literal, offset, one_of, urls};
use crate::escapes::Escapes;
use crate::looks;
use crate::names::{self, Meaning};

/// Programs that take a password after a flag which says nothing of it.
const SHORT_FLAGS: [(&str, &str); 5] = [
    ("mysql|mysqldump|mysqladmin|mariadb|sshpass|login|mongo|mongosh|7z", "-p"),
    ("redis-cli|valkey-cli", "-a"),
    ("ldapsearch|ldapadd|ldapmodify", "-w"),
    ("sqlcmd|mosquitto_pub|mosquitto_sub|zip|unzip", "-P"),
    ("openssl", "-k"),
];
/// How far from a name a random word still belongs to it, where no syntax ties the two.
const MAX_DISTANCE: usize = 48;
const BLANK: [char; 2] = [' ', '\t'];

/// What a name says of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// As secret as its meaning says.
    Named(Meaning),
    /// `user:password`, or base64 of it, or a token alone.
    Login,
    /// Only if it is `user:password`.
    User,
    /// `[user:password@]host`, without a scheme.
    Address,
}

/// What stands before the token in a header's value.
#[derive(Default)]
struct Front<'t> {
    header: Option<&'t str>,
    is_basic: bool,
}

pub(super) fn secrets(syntax: Syntax, evidence: Evidence, text: &str) -> Vec<Find<'_>> {
    // A value that is no secret is read again for the names in it. Text that nests without end,
    // such as `key=key=…`, would take quadratic time, so past this budget values count unread.
    let budget = 16 * text.len() + (1 << 16);
    let mut reader = Reader {
        syntax,
        evidence,
        text,
        line: Line::new(text, 0),
        budget,
        finds: Vec::new(),
        members: Vec::new(),
    };
    if evidence == Evidence::Name {
        reader.read_all(0..text.len());
        reader.finds.append(&mut reader.members);
        return reader.finds;
    }
    // Whole source trees are searched this way, and few of their lines assign a token.
    let mut done = 0;
    for joint in memchr::memchr2_iter(b'=', b':', text.as_bytes()) {
        if joint >= done && is_token_ahead(&text[joint + 1..]) {
            let start = text[done..joint].rfind('\n').map_or(done, |at| done + at + 1);
            done = joint + super::first_line(&text[joint..]).len();
            reader.line = Line::new(text, start);
            reader.read_all(start..done);
        }
    }
    reader.finds
}

/// Whether `rest` starts with what could be a token, perhaps after a quote or a header's scheme.
fn is_token_ahead(rest: &str) -> bool {
    let bytes = &rest.as_bytes()[..rest.len().min(MAX_DISTANCE)];
    let mut words =
        bytes.split(|&byte| !looks::is_token_byte(byte)).filter(|word| !word.is_empty());
    let is_long = |word: &[u8]| word.len() >= looks::SHORTEST_RANDOM;
    words.next().is_some_and(|first| {
        is_long(first)
            || one_of(names::SCHEMES, str::from_utf8(first).unwrap_or_default())
                && words.next().is_some_and(is_long)
    })
}

fn opens_object(rest: &str) -> bool {
    rest.trim_start().strip_prefix('{').is_some_and(|inside| inside.trim_start().starts_with('"'))
}

fn ends_before_statement(text: &str) -> bool {
    let text = text.trim_end_matches(BLANK);
    let starts = ["\n", "\r", "\u{feff}", "#", ";", "my", "our"];
    text.is_empty() || starts.iter().any(|start| text.ends_with(start))
}

fn next_name(text: &str, from: usize) -> Option<&str> {
    let is_name_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let bytes = text.as_bytes();
    let start = from + bytes[from..].iter().position(is_name_byte)?;
    Some(&text[start..start + bytes[start..].iter().take_while(|byte| is_name_byte(byte)).count()])
}

struct Reader<'t> {
    syntax: Syntax,
    evidence: Evidence,
    text: &'t str,
    line: Line<'t>,
    budget: usize,
    finds: Vec<Find<'t>>,
    /// What only the name of the object around it tells of. A member's own name says more.
    members: Vec<Find<'t>>,
}

impl<'t> Reader<'t> {
    /// Looks at each name that starts in `range`.
    fn read_all(&mut self, range: Range<usize>) {
        let mut at = range.start;
        while let Some(name) =
            next_name(self.text, at).filter(|name| offset(self.text, name) < range.end)
        {
            at = offset(self.text, name) + name.len();
            self.line.pass(self.syntax, name);
            let count = self.finds.len();
            let Some(value) = self.read(name) else { continue };
            self.budget = self.budget.saturating_sub(value.len());
            if self.budget == 0 && self.finds.len() == count {
                self.finds.push(Find::new(self.text, value, "secret", Escapes::None));
            }
            // The lines after an unclosed quote may hold names of their own.
            if let Some(find) = self.finds[count..].last() {
                at = at
                    .max(find.span.start + super::first_line(&self.text[find.span.clone()]).len());
            }
        }
    }

    /// Adds the secrets that belong to `name`. Gives the value that it had to read for that.
    fn read(&mut self, name: &'t str) -> Option<&'t str> {
        let after = &self.text[offset(self.text, name) + name.len()..];
        if let Some(rest) = self.after_short_flag(name, after) {
            return Some(self.read_value("password", Role::Named(Meaning::Password), rest, true));
        }
        if let Some(rest) = self.after_bundler_host(name) {
            return Some(self.read_value(name, Role::Login, rest, false));
        }
        // What a URL holds is found with its host. Git's keys can hold a URL, and go on after it.
        let is_in_query = self.text[..offset(self.text, name)].ends_with(['?', '&']);
        if self.line.is_in_url()
            && (is_in_query || !after.starts_with('='))
            && !after.starts_with(['"', '\''])
        {
            return None;
        }
        // Base64 spells `Key` and `Pw` by chance, and what follows is more of the same word.
        let word_goes_on = after.starts_with(['+', '/']) && !after.starts_with("+=");
        let role = self.role(name).filter(|_| !word_goes_on)?;
        let Some((rest, is_word)) = self.after_joint(name, after) else {
            self.read_nearby(name, role, after);
            return None;
        };
        if self.line.is_list(rest) {
            self.read_nearby(name, role, rest);
            return None;
        }
        if opens_object(rest)
            && matches!(role, Role::Named(Meaning::Credential | Meaning::Password))
        {
            let count = self.finds.len();
            self.read_nearby(name, role, rest);
            self.members.extend(self.finds.drain(count..));
        }
        Some(self.read_value(name, role, rest, is_word))
    }

    fn role(&self, name: &str) -> Option<Role> {
        let ends_in = |endings: &[&str]| {
            let tail = |length| name.get(name.len().saturating_sub(length)..);
            endings
                .iter()
                .any(|end| tail(end.len()).is_some_and(|tail| tail.eq_ignore_ascii_case(end)))
        };
        let is_curls = self.syntax == Syntax::Curl || self.line.runs("curl");
        let role = match names::meaning(name) {
            _ if self.line.defines_command() => return None,
            _ if is_curls && (one_of("-u|user|--user", name) || ends_in(&["proxy-user"])) => {
                Role::User
            }
            _ if ends_in(&["_auth", "authident", "auth_ident"]) && self.syntax != Syntax::Shell => {
                Role::Login
            }
            meaning if meaning >= Meaning::Ambiguous => Role::Named(meaning),
            _ if ends_in(&["proxy", "url", "uri"]) => Role::Address,
            _ => return None,
        };
        let is_enough = matches!(role, Role::Named(Meaning::Credential | Meaning::Password));
        (is_enough || self.evidence == Evidence::Name).then_some(role)
    }

    /// What follows `-p` in `mysql -pSECRET` or `sshpass -p SECRET`.
    fn after_short_flag(&self, name: &'t str, after: &'t str) -> Option<&'t str> {
        let (programs, flag) = SHORT_FLAGS.iter().find(|(_, flag)| name.starts_with(flag))?;
        let program = programs.split('|').find(|program| self.line.runs(program))?;
        if name.len() > flag.len() {
            return Some(&self.text[offset(self.text, name) + flag.len()..]);
        }
        // MySQL's clients prompt for the password then, and the next word is the database.
        let is_attached = after.starts_with(['"', '\'']);
        let prompts = program.starts_with("mysql") || program == "mariadb";
        if is_attached { Some(after) } else { self.after_flag(after).filter(|_| !prompts) }
    }

    /// Bundler's keys for credentials are named after their hosts, whose URL they may spell out.
    fn after_bundler_host(&self, name: &'t str) -> Option<&'t str> {
        let from_name = &self.text[offset(self.text, name)..];
        let is_bundlers = name.starts_with("BUNDLE_") && self.line.is_first(name);
        let line = is_bundlers.then(|| super::first_line(from_name))?;
        let (key, _) = line.split_once(": ")?;
        binding::bundler_origin(key).map(|_| &from_name[key.len() + 1..])
    }

    /// What follows the joint between `name` and its value, and whether a space ends that value.
    fn after_joint(&self, name: &'t str, after: &'t str) -> Option<(&'t str, bool)> {
        let before = &self.text[..offset(self.text, name)];
        let closed = after.trim_start_matches("\\\"").trim_start_matches(['"', '\'', ']']);
        let is_quoted = closed.len() < after.len();
        let joint = closed.trim_start_matches(BLANK);
        let is_flag = name.starts_with('-');
        let is_shell = self.line.is_shell(self.syntax);
        // That is a use of a variable, but for `$name = …` in PowerShell, Nushell, Perl and PHP.
        if let Some(before) = before.strip_suffix('$')
            && (is_shell || !joint.starts_with('=') || !ends_before_statement(before))
        {
            return None;
        }
        if let Some(rest) = after_value_key(closed) {
            return Some((rest, false));
        }
        let rest = match joint.as_bytes() {
            [b'=', b'=' | b'~', ..] | [b':', b':' | b'/', ..] => return None,
            // `TOKEN= command` sets nothing, and `[ "$1" = x ]` compares.
            [b'=', b' ', ..] if is_shell && !self.line.is_in_string() => return None,
            [b'=', b' ', ..] if self.line.is_in_string() && after.starts_with('=') => return None,
            [b':', b'-' | b'=', ..] if before.ends_with("${") => &joint[2..],
            _ if before.ends_with("${") => return None,
            [b':' | b'?' | b'+', b'=', ..] | [b'=', b'>', ..] => &joint[2..],
            [b'=', ..] => &joint[1..],
            [b':', b' ' | b'\t' | b'"' | b'\'' | b'\r' | b'\n', ..] => &joint[1..],
            // Not the port of a host called `auth`, an npm scope or `cargo:token`.
            [b':', ..] if is_quoted || is_header(name) || self.line.starts_statement(name) => {
                &joint[1..]
            }
            // `["--token", "…"]` and `setenv("TOKEN", "…")`.
            [b',', ..]
                if is_quoted
                    && (is_flag || before.trim_end_matches(['"', '\'']).ends_with('(')) =>
            {
                return Some(joint[1..].trim_start())
                    .filter(|rest| !rest.starts_with("\"-"))
                    .map(|rest| (rest, true));
            }
            _ if is_flag => return self.after_flag(after).map(|rest| (rest, true)),
            _ if joint.len() == closed.len() => return None,
            _ if self.line.follows_setter() => return Some((joint, true)),
            _ if !is_shell && self.line.is_first(name) && self.line.is_one_value(joint) => joint,
            _ => return None,
        };
        // JSON allows a line break there.
        let rest = if self.syntax == Syntax::Json { rest.trim_start() } else { rest };
        let is_whole_argument = self.syntax == Syntax::Arguments && self.line.is_first(name);
        let is_word = is_shell
            || !self.line.starts_statement(name)
                && joint.starts_with('=')
                && closed.len() == joint.len()
                && !before.ends_with(':');
        Some((rest, is_word && !is_whole_argument))
    }

    /// The next word, unless it is another flag.
    fn after_flag(&self, after: &'t str) -> Option<&'t str> {
        let rest = match after.strip_prefix('\n') {
            Some(next) if self.syntax == Syntax::Arguments => next,
            _ => after.strip_prefix(BLANK)?.trim_start_matches(BLANK),
        };
        (!rest.starts_with('-')).then_some(rest)
    }

    fn read_value(&mut self, name: &'t str, role: Role, rest: &'t str, is_word: bool) -> &'t str {
        let is_argument = self.syntax == Syntax::Arguments
            && self.text[..offset(self.text, rest)].ends_with('\n');
        let context = self.line.context(self.syntax, rest, is_word && !is_argument);
        let mut value = value::read(context, rest);
        let mut front = Front::default();
        if matches!(role, Role::Named(_) | Role::Login) {
            (value, front) = self.after_front(context, name, value);
        }
        let found = self.secrets_in(context, name, role, &value, front.is_basic);
        self.finds.extend(
            found.into_iter().map(|find| Find { name: front.header.unwrap_or(name), ..find }),
        );
        value.text
    }

    /// The token in `[Header:] [Scheme] token`, and what stands before it.
    fn after_front(
        &self,
        context: Context,
        name: &str,
        mut value: Value<'t>,
    ) -> (Value<'t>, Front<'t>) {
        let mut front = Front::default();
        let is_whole = value.is_quoted || value.text.contains(' ');
        let mut rest =
            if is_whole { value.text } else { &self.text[offset(self.text, value.text)..] };
        let start = rest;
        if name.to_ascii_lowercase().ends_with("header") {
            let header = rest.split_once(':').filter(|(header, _)| {
                header.len() < MAX_DISTANCE && !header.contains(char::is_whitespace)
            });
            if let Some((header, after)) = header {
                front.header = Some(header);
                rest = after.trim_start_matches(BLANK);
            }
        }
        let scheme = rest
            .get(..rest.floor_char_boundary(MAX_DISTANCE))
            .and_then(|front| front.split_once(' '))
            .map(|(word, _)| word);
        let scheme = scheme.filter(|word| {
            one_of(names::SCHEMES, word) && names::meaning(name) != Meaning::Password
        });
        rest = rest[scheme.map_or(0, str::len)..].trim_start_matches(BLANK);
        if rest.len() < start.len() {
            value.text = if is_whole { rest } else { value::read(context, rest).text };
        }
        front.is_basic = scheme.is_some_and(|scheme| scheme.eq_ignore_ascii_case("basic"));
        (value, front)
    }

    fn secrets_in(
        &self,
        context: Context,
        name: &'t str,
        role: Role,
        value: &Value<'t>,
        is_basic: bool,
    ) -> Vec<Find<'t>> {
        let text = value.text;
        let find = |token: &'t str| {
            let variable = literal::variable(token).filter(|_| !value.is_verbatim);
            let is_literal = value.is_verbatim || !literal::is_computed(token);
            (is_literal || variable.is_some())
                .then(|| Find { variable, ..Find::new(self.text, token, name, value.escapes) })
        };
        let logins = |login| urls::secrets_of_login(login).filter_map(find).collect();
        let is_encoded_login = || from_base64(text).is_some_and(|login| login.contains(':'));
        let with_form = |form| find(text).map(|find| Find { form, ..find }).into_iter().collect();
        match role {
            _ if text.contains("://") && !name.to_ascii_lowercase().ends_with("dsn") => Vec::new(),
            _ if self.evidence == Evidence::Value && !looks::like_token(text) => Vec::new(),
            _ if !value.is_quoted && self.is_code(context, text) => Vec::new(),
            _ if literal::is_syntax(text) && self.is_script(value) => Vec::new(),
            Role::Address => {
                let login = text.rsplit_once('@').map(|(login, _)| login);
                login
                    .filter(|login| login.contains(':') && !login.contains([' ', '/']))
                    .map_or(Vec::new(), logins)
            }
            Role::User | Role::Login if text.replace(":-", "").contains(':') => logins(text),
            Role::User => Vec::new(),
            Role::Login if literal::variable(text).is_some() => with_form(Form::Base64Login),
            _ if (is_basic || name.to_ascii_lowercase().contains("auth")) && is_encoded_login() => {
                with_form(Form::Base64Login)
            }
            Role::Login if matches!(self.syntax, Syntax::Npm | Syntax::Yarn | Syntax::Bundler) => {
                with_form(Form::Plain)
            }
            _ if !names::is_secret_pair(name, text) && literal::variable(text).is_none() => {
                Vec::new()
            }
            _ if literal::is_public(name, text) || self.is_prose(context, name, value) => {
                Vec::new()
            }
            _ if name == "_password" => with_form(Form::Base64Password),
            _ => with_form(Form::Plain),
        }
    }

    /// Whether a value may be a piece of a script, rather than what a setting is set to.
    fn is_script(&self, value: &Value) -> bool {
        let is_export = self.line.starts_with_any("export|declare|typeset|setenv");
        let is_setting = is_export || value.is_quoted && self.syntax != Syntax::Shell;
        !is_setting
            && (self.line.is_in_string()
                || !self.line.is_at_first_word()
                || self.syntax == Syntax::Shell)
            || !value.text.contains(char::is_alphanumeric) && value.text.len() < 4
    }

    /// Whether a bare value is an expression, or opens a block.
    fn is_code(&self, context: Context, text: &str) -> bool {
        let is_call = text.split_once('(').is_some_and(|(function, arguments)| {
            function.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.:".contains(&byte))
                && (arguments.starts_with(['"', '\'', ')'])
                    || function.is_empty() && context.is_word)
        });
        let is_outside_strings = context.quote.is_none() && !self.line.is_comment();
        let is_identifier =
            self.syntax == Syntax::Code && is_outside_strings && !looks::like_token(text);
        let opens_members = context.is_inline
            && context.quote.is_none()
            && matches!(text.as_bytes(), [b'{' | b'[', b'"' | b'{' | b'[', ..]);
        is_call
            || is_identifier
            || opens_members
            || text.starts_with("<<")
            || matches!(text, "{" | "[" | "(" | "{}" | "[]" | "\\")
    }

    /// Whether this is a sentence in a message or comment, such as "Wrong password: try again".
    fn is_prose(&self, context: Context, name: &str, value: &Value) -> bool {
        let joint = context.line.trim_end();
        let is_in_message = context.quote.is_some() && joint.ends_with(':');
        let is_in_comment =
            self.line.is_comment() && !joint.ends_with('=') && !name.starts_with('-');
        let first_word =
            value.text.split(' ').next().unwrap_or_default().trim_end_matches([',', '.']);
        (is_in_message || is_in_comment)
            && !value.is_quoted
            && !is_header(name)
            && first_word.chars().all(char::is_alphabetic)
            && !looks::like_random(first_word)
    }

    /// Where no syntax ties a value to the name, a random word close by is taken for it.
    fn read_nearby(&mut self, name: &'t str, role: Role, mut rest: &'t str) {
        let is_list = rest.trim_start().starts_with(['[', '(', '-']) || opens_object(rest);
        let is_strong = matches!(role, Role::Named(Meaning::Credential | Meaning::Password));
        if self.evidence == Evidence::Value
            || !(is_strong || is_list && matches!(role, Role::Named(_)))
        {
            return;
        }
        let is_gap = |c: char| c.is_whitespace() || "\"'`,;:()[]{}<>".contains(c);
        let mut budget = MAX_DISTANCE;
        while let Some(start) = rest.find(|c| !is_gap(c)).filter(|&start| start < budget) {
            let (gap, word) = rest.split_at(start);
            let word = word.split(is_gap).next().unwrap_or(word);
            let leaves = !is_list && gap.contains(['\n', '\r']) || gap.contains([']', '}']);
            // An item may have a name of its own, as in `- vendor=KEY`.
            let pair =
                word.trim_end_matches('=').find('=').map(|at| (&word[..at], &word[at + 1..]));
            let (name, token) = pair.unwrap_or((name, word));
            if leaves
                || pair.is_some() && !is_list
                || names::meaning(pair.map_or(word, |_| name)) == Meaning::Description
            {
                return;
            }
            budget -= start;
            if looks::like_token(token)
                && !token.starts_with("//")
                && !literal::is_public(name, token)
            {
                self.finds.push(Find::new(self.text, token, name, Escapes::None));
                budget = if is_list { MAX_DISTANCE } else { 0 };
            } else {
                budget = budget.saturating_sub(word.len());
            }
            rest = &rest[start + word.len()..];
        }
    }
}

/// Some files pair names and values as data: `name: TOKEN, value: …`, `key="Password" value="…"`.
fn after_value_key(after_name: &str) -> Option<&str> {
    let front = &after_name[..after_name.floor_char_boundary(2 * MAX_DISTANCE)];
    let key = front.trim_start_matches([',', ' ', '\t', '\r', '\n']).trim_start_matches('"');
    let rest = &after_name[offset(after_name, key)..];
    let rest = rest.strip_prefix("value").or_else(|| rest.strip_prefix("Value"))?;
    rest.trim_start_matches(['"', ' ']).strip_prefix([':', '='])
}

fn is_header(name: &str) -> bool {
    one_of("authorization|proxy-authorization|cookie|private-token|api-key|apikey", name)
        || name.get(..2).is_some_and(|start| start.eq_ignore_ascii_case("x-"))
}
