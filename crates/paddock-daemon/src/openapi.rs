//! Completes the description that the routes make with what they all share.

use axum::Json;
use serde_json::{Map, Value, json};
use utoipa::PartialSchema;
use utoipa::openapi::{Object, OpenApi, RefOr, Schema};

use crate::error::Problem;

/// One action of each kind, with all its fields.
const ACTIONS: &str = include_str!("actions.json");

pub fn describe(title: &str, routes: OpenApi) -> Json<Value> {
    let mut all = json!(routes);
    all["info"] = json!({ "title": title, "version": env!("CARGO_PKG_VERSION") });
    all["security"] = json!([{ "token": [] }]);
    all["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    all["components"]["schemas"]["Problem"] = json!(Problem::schema());
    let problem =
        json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    let paths = all["paths"].as_object_mut().into_iter().flat_map(Map::values_mut);
    let mut names = std::collections::HashSet::new();
    for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
        // One handler may serve two methods, and each needs an id of its own.
        let name = operation["operationId"].as_str().unwrap_or_default().to_owned();
        if !names.insert(name.clone()) {
            operation["operationId"] = format!("{name}_by_{method}").into();
        }
        let responses = &mut operation["responses"];
        responses["4XX"] = json!({ "description": "The request is refused", "content": problem });
        responses["503"] =
            json!({ "description": "The rules or the audit log are unusable", "content": problem });
    }
    Json(all)
}

/// The schema of an action. The policy crate knows nothing of OpenAPI, so it comes from examples.
pub fn action() -> RefOr<Schema> {
    let kinds: Vec<_> = examples().iter().map(kind_of_action).collect();
    serde_json::from_value(json!({ "oneOf": kinds })).unwrap_or_else(|_| Object::new().into())
}

fn examples() -> Vec<Map<String, Value>> {
    serde_json::from_str(ACTIONS).unwrap_or_default()
}

fn kind_of_action(example: &Map<String, Value>) -> Value {
    let field = |(name, value): (&String, &Value)| {
        let schema = match value {
            _ if name == "type" => json!({ "type": "string", "enum": [value] }),
            Value::Number(_) => json!({ "type": "integer", "minimum": 0 }),
            Value::Bool(_) => json!({ "type": "boolean" }),
            Value::Array(_) => json!({ "type": "array", "items": { "type": "string" } }),
            Value::Object(_) => {
                json!({ "type": "object", "additionalProperties": { "type": "string" } })
            }
            _ => json!({ "type": "string" }),
        };
        (name.clone(), schema)
    };
    let is_required = |name: &&String| {
        let mut without = example.clone();
        without.remove(*name);
        serde_json::from_value::<paddock_policy::Action>(without.into()).is_err()
    };
    json!({
        "type": "object",
        "properties": example.iter().map(field).collect::<Map<_, _>>(),
        "required": example.keys().filter(is_required).collect::<Vec<_>>(),
        "examples": [example],
    })
}

#[cfg(test)]
mod tests {
    use paddock_policy::Action;

    use super::*;

    #[test]
    fn every_kind_of_action_is_described() {
        // The message for an unknown kind lists the known ones.
        let refusal = serde_json::from_str::<Action>(r#"{"type": "?"}"#).unwrap_err().to_string();
        let mut kinds: Vec<_> = refusal.split('`').skip(3).step_by(2).collect();
        for example in examples() {
            let action: Action = serde_json::from_value(example.clone().into()).unwrap();
            assert_eq!(json!(action), json!(example));
            kinds.retain(|kind| example["type"] != *kind);
        }
        assert_eq!(kinds, [""; 0]);
        assert_eq!(json!(action())["oneOf"][0]["required"], json!(["path", "type"]));
    }
}
