//! GitHub's GraphQL API. Every operation in a document counts, whichever one is asked for.

use std::collections::{BTreeMap, BTreeSet};

use apollo_parser::Parser;
use apollo_parser::cst::{self, Definition, Selection, SelectionSet};
use http::Method;
use serde_json::{Map, Value};

use super::tables::{ABOUT_THE_API, MUTATIONS, NAMING, NEIGHBOURS};
use super::{ACCOUNT_READ, BRANCH_DELETE, FORCE_PUSH, OTHER_WRITE, READ, TAG_DELETE, repository};
use crate::call::{Call, Target};
use crate::json;
use crate::pattern::one_of;
use crate::request::{Refusal, Request, refuse};

// These bound the work that one request can cause.
const MAX_OPERATIONS: usize = 32;
const MAX_TOKENS: usize = 50_000;
const MAX_DEPTH: usize = 64;
const MAX_COPIED: usize = 10_000;
const MAX_CALLS: usize = 10_000;

/// Where in an operation a field stands.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    QueryRoot,
    MutationRoot,
    /// Within what a root field named.
    Inside,
    /// Within a person or another repository.
    Neighbour,
}

type Fragments = BTreeMap<String, Option<SelectionSet>>;

/// Whether a path is the endpoint, on the API's own host or on an Enterprise Server.
pub(crate) fn is_endpoint(path: &[&str]) -> bool {
    matches!(path, ["graphql"] | ["api", "graphql"] | ["api", "v3", "graphql"])
}

pub(crate) fn calls(request: &Request) -> Result<Vec<Call>, Refusal> {
    if *request.method != Method::POST || !request.query().is_empty() {
        return refuse("send GraphQL as a POST with everything in its JSON body");
    }
    let mut calls = Vec::new();
    for message in json::batch(&json::body(request, &[])?) {
        let variables = json::exact(message, "variables")?;
        let (Some(query), Value::Null | Value::Object(_)) =
            (json::exact(message, "query")?.as_str(), variables)
        else {
            return refuse("a GraphQL request needs a `query`, and `variables` must be an object");
        };
        document(query, variables, &mut calls)?;
    }
    if calls.is_empty() {
        return refuse("the GraphQL request holds no operation");
    }
    Ok(calls)
}

fn document(query: &str, variables: &Value, calls: &mut Vec<Call>) -> Result<(), Refusal> {
    // Parsers disagree on whether a lone carriage return ends a comment.
    if query.split('\r').skip(1).any(|rest| !rest.starts_with('\n')) {
        return refuse("the GraphQL document holds a lone carriage return");
    }
    let tree = Parser::new(query).recursion_limit(MAX_DEPTH).token_limit(MAX_TOKENS).parse();
    if tree.errors().next().is_some() {
        return refuse("the GraphQL document is malformed or too large");
    }
    let mut operations = Vec::new();
    let mut fragments = Fragments::new();
    for definition in tree.document().definitions() {
        match definition {
            Definition::OperationDefinition(operation) if operations.len() < MAX_OPERATIONS => {
                operations.push(operation)
            }
            Definition::FragmentDefinition(fragment) => {
                let name = text(fragment.fragment_name().and_then(|name| name.name()));
                if fragments.insert(name, fragment.selection_set()).is_some() {
                    return refuse("the GraphQL document defines a fragment twice");
                }
            }
            _ => return refuse("the GraphQL document holds a schema or too many operations"),
        }
    }
    operations.iter().try_for_each(|operation| walk(operation, &fragments, variables, calls))
}

fn walk(
    operation: &cst::OperationDefinition,
    fragments: &Fragments,
    given: &Value,
    calls: &mut Vec<Call>,
) -> Result<(), Refusal> {
    let mut scope = scope_of(operation, given)?;
    let is_query = operation.operation_type().is_none_or(|kind| kind.query_token().is_some());
    let root = if is_query { Place::QueryRoot } else { Place::MutationRoot };
    let mut pending = vec![(operation.selection_set(), root)];
    let mut spread = BTreeSet::new();
    let mut strays = false;
    while let Some((set, place)) = pending.pop() {
        for selection in set.iter().flat_map(SelectionSet::selections) {
            match selection {
                Selection::InlineFragment(inline) => pending.push((inline.selection_set(), place)),
                Selection::FragmentSpread(fragment) => {
                    let name = text(fragment.fragment_name().and_then(|name| name.name()));
                    let Some(set) = fragments.get(&name) else {
                        return refuse(
                            "the GraphQL document uses a fragment that it does not define",
                        );
                    };
                    if spread.insert((name, place)) {
                        pending.push((set.clone(), place));
                    }
                }
                Selection::Field(field) => {
                    let name = text(field.name());
                    let inner = field.selection_set();
                    match place {
                        Place::QueryRoot => calls.push(query(&name, &scope.arguments(&field)?)),
                        Place::MutationRoot => {
                            calls.extend(mutation(&name, &scope.arguments(&field)?["input"]))
                        }
                        Place::Inside => {
                            strays |= name == "repository" && field.arguments().is_some()
                        }
                        Place::Neighbour => strays |= inner.is_some() && !one_of(NAMING, &name),
                    }
                    if inner.is_some() {
                        let is_neighbour = place == Place::Neighbour || one_of(NEIGHBOURS, &name);
                        let place = if is_neighbour { Place::Neighbour } else { Place::Inside };
                        pending.push((inner, place));
                    }
                }
            }
        }
    }
    calls.extend(strays.then(|| Call::new(READ, Target::Unknown)));
    if calls.len() > MAX_CALLS {
        return refuse("the GraphQL request holds too many root fields");
    }
    Ok(())
}

/// The variables of an operation: those that were `given`, and its defaults for the rest.
fn scope_of<'a>(
    operation: &cst::OperationDefinition,
    given: &'a Value,
) -> Result<Scope<'a>, Refusal> {
    let mut scope = Scope { given, defaults: Map::new(), copied: 0 };
    let definitions = operation.variable_definitions();
    for variable in definitions.iter().flat_map(|list| list.variable_definitions()) {
        let name = text(variable.variable().and_then(|variable| variable.name()));
        let default = scope.value(variable.default_value().and_then(|default| default.value()))?;
        if scope.defaults.insert(name, default).is_some() {
            return refuse("the GraphQL document defines a variable twice");
        }
    }
    Ok(scope)
}

fn query(name: &str, arguments: &Value) -> Call {
    match (name, arguments["owner"].as_str(), arguments["name"].as_str()) {
        ("repository", Some(owner), Some(name)) => Call::new(READ, repository(owner, name)),
        _ if one_of(ABOUT_THE_API, name) || one_of(NEIGHBOURS, name) => {
            Call::new(ACCOUNT_READ, Target::None)
        }
        _ => Call::new(READ, Target::Unknown),
    }
}

fn mutation(name: &str, input: &Value) -> Vec<Call> {
    if name == "__typename" {
        return vec![Call::new(ACCOUNT_READ, Target::None)];
    }
    let mut actions: Vec<_> = MUTATIONS
        .iter()
        .filter(|(names, _)| one_of(names, name))
        .map(|(_, action)| *action)
        .collect();
    if actions.is_empty() {
        actions.push(OTHER_WRITE);
    }
    let updates = match name {
        "updateRefs" => json::batch(&input["refUpdates"]),
        "updateRef" | "updatePullRequestBranch" => json::batch(input),
        _ => &[],
    };
    if updates
        .iter()
        .any(|update| json::is_set(&update["force"]) || update["updateMethod"] == "REBASE")
    {
        actions.push(FORCE_PUSH);
    }
    let is_zero = |id: &Value| id.as_str().is_some_and(|id| id.bytes().all(|byte| byte == b'0'));
    if updates.iter().any(|update| is_zero(&update["afterOid"]) || is_zero(&update["oid"])) {
        actions.extend([BRANCH_DELETE, TAG_DELETE]);
    }
    // Only this mutation names its repository; a node id beside the name would win.
    let branch = &input["branch"];
    let target =
        match branch["repositoryNameWithOwner"].as_str().and_then(|full| full.split_once('/')) {
            Some((owner, repo)) if name == "createCommitOnBranch" && branch["id"].is_null() => {
                repository(owner, repo)
            }
            _ => Target::Unknown,
        };
    actions.into_iter().map(|action| Call::new(action, target.clone())).collect()
}

/// An operation's variables.
struct Scope<'a> {
    given: &'a Value,
    defaults: Map<String, Value>,
    copied: usize,
}

impl Scope<'_> {
    fn arguments(&mut self, field: &cst::Field) -> Result<Value, Refusal> {
        let arguments = field.arguments().into_iter().flat_map(|list| list.arguments());
        self.object(arguments.map(|argument| (argument.name(), argument.value())))
    }

    fn object(
        &mut self,
        members: impl Iterator<Item = (Option<cst::Name>, Option<cst::Value>)>,
    ) -> Result<Value, Refusal> {
        let mut object = Map::new();
        for (name, value) in members {
            if object.insert(text(name), self.value(value)?).is_some() {
                return refuse("the GraphQL document gives an argument twice");
            }
        }
        Ok(Value::Object(object))
    }

    fn value(&mut self, value: Option<cst::Value>) -> Result<Value, Refusal> {
        Ok(match value {
            Some(cst::Value::Variable(variable)) => {
                let name = text(variable.name());
                let value =
                    self.given.get(&name).or(self.defaults.get(&name)).unwrap_or(&Value::Null);
                return abridge(value, &mut self.copied);
            }
            Some(cst::Value::ObjectValue(object)) => {
                self.object(object.object_fields().map(|field| (field.name(), field.value())))?
            }
            Some(cst::Value::ListValue(list)) => {
                list.values().map(|item| self.value(Some(item))).collect::<Result<_, _>>()?
            }
            Some(cst::Value::StringValue(string)) => {
                // What JSON cannot read, such as a block string, becomes empty: that counts as an
                // unknown repository and as the id that deletes a ref.
                serde_json::from_str(cst::CstNode::source_string(&string).trim())
                    .unwrap_or_else(|_| Value::from(""))
            }
            Some(cst::Value::BooleanValue(flag)) => flag.true_token().is_some().into(),
            Some(cst::Value::EnumValue(word)) => text(word.name()).into(),
            Some(cst::Value::IntValue(_) | cst::Value::FloatValue(_)) => Value::from(1),
            Some(cst::Value::NullValue(_)) | None => Value::Null,
        })
    }
}

/// Copies a variable without its long texts, so that using it many times stays cheap.
fn abridge(value: &Value, copied: &mut usize) -> Result<Value, Refusal> {
    const MAX_STRING: usize = 256;
    *copied += 1;
    match value {
        _ if *copied > MAX_COPIED => refuse("the GraphQL request's variables are too large"),
        Value::String(text) if text.len() > MAX_STRING => Ok(Value::from("?")),
        Value::Array(items) => items.iter().map(|item| abridge(item, copied)).collect(),
        Value::Object(members) => {
            let short = members.iter().filter(|(key, _)| key.len() <= MAX_STRING);
            short.map(|(key, member)| Ok((key.clone(), abridge(member, copied)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

fn text(name: Option<cst::Name>) -> String {
    name.map(|name| name.text().to_string()).unwrap_or_default()
}
