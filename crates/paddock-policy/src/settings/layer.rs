//! Reading one source of settings: a file, a variable or a flag.

use toml::de::DeTable;
use toml::{Table, Value};

use super::Settings;

/// The largest settings file that is read.
const MAX_BYTES: usize = 1 << 20;

/// The keys of one file, variable or flag, checked but not yet merged.
#[derive(Clone, Debug, Default)]
pub struct Layer(pub(super) Table);

impl Layer {
    /// Reads a settings file. `source` names it in errors.
    pub fn parse(source: &str, text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("{source}: a settings file may be at most 1 MiB"));
        }
        let place = |at: usize| {
            format!("{source}:{}", text.get(..at).unwrap_or("").matches('\n').count() + 1)
        };
        let explain = |error: toml::de::Error| {
            let at = error.span().map_or(0, |span| span.start);
            format!("{}: {}", place(at), with_nearest_key(error.message()))
        };
        let settings = toml::from_str::<Settings>(text).map_err(explain)?;
        settings.validate_each().map_err(|(key, problem)| {
            format!("{}: `{key}`: {problem}", place(position(text, key).unwrap_or(0)))
        })?;
        let table = text.parse().map_err(explain)?;
        let usual = Table::try_from(Settings::default()).map_err(|error| error.to_string())?;
        match misshapen(&table, &usual) {
            Some((key, problem)) => {
                Err(format!("{}: `{key}`: {problem}", place(position(text, &key).unwrap_or(0))))
            }
            None => Ok(Self(table)),
        }
    }

    /// Reads settings that have been checked before: a built-in profile, or a fleet's bundle.
    pub fn built_in(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|error| error.to_string())
    }

    /// A layer that sets the one dotted `key`.
    pub fn with(key: &str, value: impl Into<Value>) -> Self {
        let nest = |value, part: &str| Value::Table(Table::from_iter([(part.into(), value)]));
        match key.rsplit('.').fold(value.into(), nest) {
            Value::Table(table) => Self(table),
            _ => Self::default(),
        }
    }

    /// Reads `PADDOCK_<TABLE>_<KEY>`. A variable that is nothing like a setting is not ours.
    pub fn from_variable(name: &str, text: &str) -> Result<Option<Self>, String> {
        let is_ours = name.get(..8).is_some_and(|prefix| prefix.eq_ignore_ascii_case("PADDOCK_"));
        if !is_ours {
            return Ok(None);
        }
        let wanted = name[8..].replace("__", "_").to_ascii_uppercase();
        let all = every_setting()?;
        let spell = |key: &str| key.replace(['.', '-'], "_").to_uppercase();
        let keys = leaves("", &all);
        let is_capitals = !name.contains(|c: char| c.is_ascii_lowercase());
        let Some((key, default)) = keys.iter().find(|(key, _)| is_capitals && spell(key) == wanted)
        else {
            let nearest = nearest(&wanted, keys.iter().map(|(key, _)| spell(key)));
            let is_meant =
                all.keys().any(|table| wanted.starts_with(&format!("{}_", table.to_uppercase())))
                    || wanted.split('_').any(|word| matches!(word, "DENY" | "ASK"))
                    || strsim::damerau_levenshtein(&wanted, &nearest) <= 2;
            if !is_meant {
                return Ok(None);
            }
            return Err(format!("{name} names no setting; the nearest is PADDOCK_{nearest}"));
        };
        let value = variable_value(default, text).map_err(|fix| format!("{name}: {fix}"))?;
        let Some(value) = value else { return Ok(None) };
        let layer = Self::with(key, value);
        let checked = layer.0.clone().try_into::<Settings>();
        checked.map(|_| Some(layer)).map_err(|error| format!("{name}: {}", error.message().trim()))
    }

    /// The value of a dotted key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let (first, rest) = key.split_once('.')?;
        rest.split('.').try_fold(self.0.get(first)?, |value, part| value.get(part))
    }
}

/// Every value with its dotted key. Tables whose keys are the user's own count as one value.
pub(super) fn leaves<'a>(prefix: &str, table: &'a Table) -> Vec<(String, &'a Value)> {
    let entry = |(name, value): (&String, &'a Value)| match value {
        Value::Table(inner)
            if name != "resolve" && name != "variables" && prefix != "services." =>
        {
            leaves(&format!("{prefix}{name}."), inner)
        }
        _ => vec![(format!("{prefix}{name}"), value)],
    };
    table.iter().flat_map(entry).collect()
}

/// The first key that is a table in only one of the two, and what to write.
///
/// Serde also fills a table from a list, and takes a table for a word. Layers are stacked by key,
/// so `files = []` would wipe every key beneath it and meet the rule for none of them.
fn misshapen(table: &Table, usual: &Table) -> Option<(String, &'static str)> {
    table.iter().find_map(|(name, value)| match (value, usual.get(name)?) {
        (Value::Table(table), Value::Table(usual)) => {
            misshapen(table, usual).map(|(key, problem)| (format!("{name}.{key}"), problem))
        }
        (_, Value::Table(_)) => Some((name.clone(), "it must be a table")),
        (Value::Table(_), _) => Some((name.clone(), "it cannot be a table")),
        _ => None,
    })
}

/// Where in `text` the value of a dotted key starts.
fn position(text: &str, key: &str) -> Option<usize> {
    let root = DeTable::parse(text).ok()?;
    let mut parts = key.split('.');
    let first = root.get_ref().get(parts.next()?)?;
    let value = parts.try_fold(first, |value, part| value.get_ref().get(part))?;
    Some(value.span().start)
}

/// Rewords serde's list of all valid keys as the one that was probably meant.
fn with_nearest_key(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => {
            let nearest = nearest(key, quoted.map(String::from));
            format!("unknown key `{key}`; the nearest valid key is `{nearest}`")
        }
        _ => {
            let plain = [
                ("\n", "; "),
                ("a sequence", "a list in [brackets]"),
                ("expected f64", "expected a number"),
            ];
            plain.iter().fold(message.trim().to_owned(), |text, (from, to)| text.replace(from, to))
        }
    }
}

pub(super) fn nearest(wanted: &str, known: impl Iterator<Item = String>) -> String {
    let likeness = |key: &String| strsim::jaro_winkler(wanted, key);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}

/// The defaults, with a value for each key that is unset by default and so would be left out.
fn every_setting() -> Result<Table, String> {
    let mut all = Settings::default();
    all.review.webhook = Some(String::new());
    all.review.command = Some(String::new());
    all.llm.model = Some(String::new());
    all.llm.base_url = Some(String::new());
    all.llm.max_tokens = Some(1);
    all.limits.memory = Some(Default::default());
    all.limits.timeout = Some(Default::default());
    all.limits.max_tokens = Some(1);
    all.listen.socket = Some(crate::pattern::PathPattern::literal("/".as_ref()));
    Table::try_from(all).map_err(|error| error.to_string())
}

/// Reads a variable's text as a value of the same type as `default`.
fn variable_value(default: &Value, text: &str) -> Result<Option<Value>, &'static str> {
    let value = match (default, text.trim()) {
        (Value::Array(_), text) => match text.parse() {
            Ok(Value::Array(list)) => list.into(),
            // `[::1]:80` also starts like a TOML list.
            _ if text.starts_with('[') && text.contains(['"', '\'']) => {
                return Err(r#"write a list like a,b or ["a", "b"]"#);
            }
            _ => {
                let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
                items.collect::<Vec<_>>().into()
            }
        },
        // CI systems set a variable that has no value to the empty string.
        (_, "") => return Ok(None),
        (Value::String(_), text) => text.into(),
        (Value::Boolean(_), text) => match text.to_ascii_lowercase().as_str() {
            "true" | "1" | "yes" | "on" => true.into(),
            "false" | "0" | "no" | "off" => false.into(),
            _ => return Err("write true or false"),
        },
        (_, text) => text.parse().unwrap_or_else(|_| Value::from(text)),
    };
    Ok(Some(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_other_shape_stands_in_for_a_table_or_a_word() {
        for (text, problem) in [
            ("\nfiles = []", "test:2: `files`: it must be a table"),
            ("llm = ['openai', 'https://a.test']", "test:1: `llm`: it must be a table"),
            ("[supervisor]\ntrust = []", "test:2: `supervisor.trust`: it must be a table"),
            (
                "audit.completeness.decisions = []",
                "test:1: `audit.completeness`: it cannot be a table",
            ),
        ] {
            assert_eq!(Layer::parse("test", text).unwrap_err(), problem);
        }
    }
}
