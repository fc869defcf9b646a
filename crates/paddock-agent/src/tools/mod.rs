//! The tools: one table that both describes them to the model and runs them.

mod bash;
mod files;
mod search;

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::conversation::Call;

pub const REFUSAL_ADVICE: &str = "Do not retry a refused action or work around it by other \
                                  means. Go on without it, and tell the user what was refused.";

/// About the most bytes in one result.
const OUTPUT_LIMIT: usize = 30_000;

pub const TOOLS: &[Tool] = &[files::READ, files::WRITE, files::EDIT, search::SEARCH, bash::BASH];

/// Either way, text for the model.
type Answer = Result<String, String>;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// The first one stands for the call in the log.
    required: &'static [Parameter],
    optional: &'static [Parameter],
    run: fn(&Tools, &str) -> Answer,
}

/// Name, JSON type and description.
type Parameter = (&'static str, &'static str, &'static str);

pub struct Tools {
    /// Where relative paths and commands start.
    pub directory: PathBuf,
    /// Kept from commands, which have no business with the model's account.
    pub key_variable: Option<&'static str>,
}

impl Tools {
    pub fn run(&self, call: &Call) -> Answer {
        let Some(tool) = find(call) else {
            let names = Vec::from_iter(TOOLS.iter().map(|tool| tool.name)).join(", ");
            return Err(format!("There is no tool {:?}. The tools are: {names}.", call.name));
        };
        (tool.run)(self, &call.arguments).map_err(|error| {
            // Going by the words also catches a refusal that a command reports.
            if error.to_lowercase().contains("permission denied") || error.contains("EACCES") {
                format!("{error}\nThis may be a refusal by the user's policy. {REFUSAL_ADVICE}")
            } else {
                error
            }
        })
    }

    /// The tool and what it acts on, for the log.
    pub fn describe(call: &Call) -> String {
        let input = call.input();
        let subject = find(call).and_then(|tool| input.get(tool.required.first()?.0)?.as_str());
        format!("{} {}", call.name, subject.unwrap_or(&call.arguments))
    }
}

impl Tool {
    /// The JSON Schema of the arguments.
    pub fn schema(&self) -> Value {
        let properties = self.required.iter().chain(self.optional).map(|&(name, kind, about)| {
            (name.to_owned(), json!({ "type": kind, "description": about }))
        });
        json!({
            "type": "object",
            "properties": Map::from_iter(properties),
            "required": Value::from_iter(self.required.iter().map(|parameter| parameter.0)),
        })
    }
}

fn find(call: &Call) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| tool.name == call.name)
}

fn parse<T: DeserializeOwned>(arguments: &str) -> Result<T, String> {
    // By way of a map, since serde would also fill a struct from an array.
    serde_json::from_str(arguments)
        .and_then(|object| serde_json::from_value(Value::Object(object)))
        .map_err(|error| format!("Invalid arguments, so nothing was run: {error}."))
}
