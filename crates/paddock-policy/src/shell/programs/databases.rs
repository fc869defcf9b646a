//! Database clients, and the statements that destroy data wholesale.

use super::Call;
use crate::shell::options::{Args, Opt, listed};
use crate::shell::rules;
use crate::shell::walk::Walker;

#[derive(Clone, Copy)]
struct Client {
    /// Options whose value is statements.
    inline: &'static str,
    /// Options whose value is a file of statements.
    file: &'static str,
    /// Other options that take a value.
    other: &'static str,
    /// Describes each loss in some statements.
    losses: fn(&str) -> Vec<String>,
}

fn describe(name: &str) -> Option<Client> {
    let sql = |inline, file, other| Client { inline, file, other, losses: sql_losses };
    Some(match name {
        "psql" | "pgcli" => sql(
            "-c --c|ommand",
            "-f --file",
            "-h -p -U -d -v -o -F --host --port --username --dbname",
        ),
        "mysql" | "mariadb" | "mycli" => {
            sql("-e --exec|ute", "", "-h -P -u -D -S --host --port --user --database")
        }
        "cockroach" | "cqlsh" => sql("-e --execute", "-f --file", "-u -p -k -d --url --host"),
        "clickhouse" | "clickhouse-client" | "snowsql" => sql("-q --query", "", "-h -d -u --host"),
        "sqlcmd" => sql("-Q -q", "-i", "-S -U -P -d"),
        "sqlite3" | "duckdb" | "sqlplus" => sql("", "", ""),
        "mongo" | "mongosh" => {
            Client { losses: mongo_losses, ..sql("--eval", "-f --file", "-u -p --host --port") }
        }
        "redis-cli" | "valkey-cli" | "keydb-cli" => {
            Client { losses: redis_losses, ..sql("", "", "-h -p -a -n -u -s --user --pass") }
        }
        _ => return None,
    })
}

/// Options that choose the server or the database.
const TARGET: &str = "-h -P -d -D -S -n -k --host --port --dbname --database --url";

impl Walker<'_> {
    pub(super) fn database_client(&mut self, call: Call) {
        let Some(client) = describe(call.name) else { return };
        let args = Args::all(call.args, &[client.inline, client.file, client.other].join(" "));
        let mut operands: Vec<_> = args.texts().collect();
        let mut scripts: Vec<String> = args.values(client.inline).map(str::to_owned).collect();
        match call.name {
            // The database is a file, which undo covers like any other.
            "sqlite3" | "duckdb" => {
                if operands.first().is_none_or(|file| self.is_safe(file)) {
                    return;
                }
                scripts.extend(operands.drain(1..).map(str::to_owned));
            }
            name if name.ends_with("-cli") => scripts.push(std::mem::take(&mut operands).join(" ")),
            _ => {}
        }
        scripts.extend(args.values(client.file).map(|file| self.read(file).to_string()));
        if self.spend(call.input.len()) {
            scripts.push(call.input.to_owned());
        }
        let port_or_url = |option: &Opt| {
            let Opt { name, value, .. } = *option;
            value.is_some_and(|value| {
                (name == "p" && value.parse::<u16>().is_ok()) || value.contains("://")
            })
        };
        let mut target = args
            .spelled(|option| option.value.is_some() && (option.is(TARGET) || port_or_url(option)));
        target.extend(operands.into_iter().map(str::to_owned));
        target.insert(0, call.name.to_owned());
        let target = target.join(" ");
        for loss in scripts.iter().flat_map(|script| (client.losses)(script)) {
            if !self.spend(target.len()) {
                return;
            }
            self.raise(rules::DATABASE, &format!("{target}: {loss}"));
        }
    }
}

fn sql_losses(script: &str) -> Vec<String> {
    let plain = without_literals(script).to_lowercase();
    let statements =
        plain.split(';').map(|statement| statement.split_whitespace().collect::<Vec<_>>());
    statements.filter(|words| destroys(words)).map(|words| words.join(" ")).collect()
}

fn destroys(statement: &[&str]) -> bool {
    let every_row = || match statement.iter().position(|word| *word == "where") {
        Some(at) => matches!(statement[at + 1..].concat().as_str(), "1" | "1=1" | "true"),
        None => !statement.contains(&"limit"),
    };
    match statement {
        ["drop", what, ..] => {
            listed(what, "database schema table tables keyspace owned tablespace")
        }
        ["truncate", _, ..] => true,
        ["delete" | "update", _, ..] => every_row(),
        ["alter", "table", rest @ ..] => rest.windows(2).any(|pair| {
            pair[0] == "drop"
                && !listed(pair[1], "constraint index key default not foreign primary check")
        }),
        _ => false,
    }
}

/// Drops strings and comments, whose words are not statements, and a client's own `\` commands.
fn without_literals(script: &str) -> String {
    let mut plain = String::with_capacity(script.len());
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        let skipped = [("'", "'"), ("--", "\n"), ("/*", "*/"), ("\\", "\n")]
            .into_iter()
            .find_map(|(opener, closer)| Some((rest.strip_prefix(opener)?, closer)));
        match skipped {
            Some((inside, closer)) => {
                plain.push(if next == '\\' { ';' } else { ' ' });
                rest = inside.split_once(closer).map_or("", |(_, after)| after);
            }
            None => {
                plain.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    plain
}

fn mongo_losses(script: &str) -> Vec<String> {
    const CALLS: &[&str] =
        &[".dropDatabase(", ".drop(", ".deleteMany({})", ".deleteMany()", ".remove({})"];
    let statements =
        script.split([';', '\n']).map(|text| text.split_whitespace().collect::<String>());
    statements.filter(|statement| CALLS.iter().any(|call| statement.contains(call))).collect()
}

fn redis_losses(script: &str) -> Vec<String> {
    let verbs = script.lines().filter_map(|line| line.split_whitespace().next());
    verbs.map(str::to_lowercase).filter(|verb| verb == "flushall" || verb == "flushdb").collect()
}
