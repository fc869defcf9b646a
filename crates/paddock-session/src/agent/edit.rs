//! Setting keys in a file of settings, with its comments and layout left as they are.

use jsonc_parser::cst::{CstInputValue, CstRootNode};
use paddock_policy::code::CodeFile;
use serde_json::Value;
use toml_edit::{DocumentMut, TableLike};

/// A key, level by level, and its new value. Without one it is removed.
pub type Setting<'a> = (&'a [String], Option<&'a Value>);

/// `None` if the file cannot be read.
pub fn set(kind: CodeFile, content: &[u8], settings: &[Setting]) -> Option<Vec<u8>> {
    if settings.is_empty() {
        return Some(content.to_vec());
    }
    let whole = str::from_utf8(content).ok()?;
    let text = whole.trim_start_matches('\u{feff}');
    let edited =
        if kind == CodeFile::AgentToml { toml(text, settings) } else { json(text, settings) };
    Some([&whole[..whole.len() - text.len()], &edited?].concat().into())
}

fn json(text: &str, settings: &[Setting]) -> Option<String> {
    let root = CstRootNode::parse(text, &Default::default()).ok()?;
    for (key, value) in settings {
        let (name, above) = key.split_last()?;
        let top = root.object_value_or_set();
        let object = above.iter().fold(top, |object, name| object.object_value_or_set(name));
        match (object.get(name), value) {
            (Some(member), Some(value)) => member.set_value(json_value(value)),
            (Some(member), None) => member.remove(),
            (None, Some(value)) => drop(object.append(name, json_value(value))),
            (None, None) => {}
        }
    }
    Some(root.to_string())
}

fn json_value(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_value).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(name, member)| (name.clone(), json_value(member))).collect(),
        ),
    }
}

fn toml(text: &str, settings: &[Setting]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    for (key, value) in settings {
        let (name, above) = key.split_last()?;
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for name in above {
            let mut new = toml_edit::Table::new();
            new.set_implicit(true);
            table = table.entry(name).or_insert(new.into()).as_table_like_mut()?;
        }
        match value {
            Some(value) => {
                *table.entry(name).or_insert(toml_edit::value(0)) = toml_value(value)?.into()
            }
            None => drop(table.remove(name)),
        }
    }
    Some(document.to_string())
}

fn toml_value(value: &Value) -> Option<toml_edit::Value> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(value) => (*value).into(),
        Value::Number(number) => number.to_string().parse().ok()?,
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(toml_value).collect::<Option<_>>()?,
        Value::Object(members) => {
            let member = |(name, member): (&String, _)| Some((name.clone(), toml_value(member)?));
            members.iter().map(member).collect::<Option<_>>()?
        }
    })
}
