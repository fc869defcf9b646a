//! JSON that every parser reads the same way.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::pattern::fold;
use crate::request::{Refusal, Request, refuse};

/// Parses a request's body, refusing keys that repeat, also in another letter case.
///
/// Objects under the keys in `maps` hold the user's own names, where case does count.
pub(crate) fn body(request: &Request, maps: &[&str]) -> Result<Value, Refusal> {
    // A server would read the same bytes as a form, and find other fields in them.
    let content_type = request.content_type();
    if content_type.contains("form-") || content_type.contains("multipart") {
        return refuse("send this body with Content-Type: application/json");
    }
    parse(request.plain_body()?, maps)
}

pub(crate) fn parse(bytes: &[u8], maps: &[&str]) -> Result<Value, Refusal> {
    let mut parser = serde_json::Deserializer::from_slice(bytes);
    match (Strict { maps, is_map: false }).deserialize(&mut parser) {
        Ok(value) if parser.end().is_ok() => Ok(value),
        Err(error) if error.is_data() => {
            refuse("the JSON body repeats a key, perhaps in another letter case")
        }
        _ => refuse("the body is not one well-formed JSON value in UTF-8"),
    }
}

/// A member as Go finds it, in any letter case; `null` when it is missing.
pub(crate) fn any_case<'a>(object: &'a Value, name: &str) -> &'a Value {
    let is_name =
        |key: &str| key.eq_ignore_ascii_case(name) || (!key.is_ascii() && fold(key) == fold(name));
    let mut members = object.as_object().into_iter().flatten();
    members.find(|(key, _)| is_name(key)).map_or(&Value::Null, |(_, value)| value)
}

/// A member that only some servers would find if it were in another letter case.
pub(crate) fn exact<'a>(object: &'a Value, name: &str) -> Result<&'a Value, Refusal> {
    if object.get(name).is_none() && !any_case(object, name).is_null() {
        return refuse("a key of the JSON body is in the wrong letter case");
    }
    Ok(&object[name])
}

/// The items of an array, or the value itself.
pub(crate) fn batch(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Whether a value is anything but null, false or empty.
pub(crate) fn is_set(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(true) | Value::Number(_) => true,
    }
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    maps: &'a [&'a str],
    is_map: bool,
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<Value, D::Error> {
        parser.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($visit:ident: $type:ty),*) => {
        $(fn $visit<E>(self, value: $type) -> Result<Value, E> { Ok(value.into()) })*
    };
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| access.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        let mut seen = BTreeSet::new();
        while let Some(key) = access.next_key::<String>()? {
            let name = if self.is_map { key.clone() } else { fold(&key) };
            let inner = Strict { is_map: self.maps.contains(&name.as_str()), ..self };
            if !seen.insert(name) {
                return Err(de::Error::custom("repeated key"));
            }
            members.insert(key, access.next_value_seed(inner)?);
        }
        Ok(Value::Object(members))
    }
}
