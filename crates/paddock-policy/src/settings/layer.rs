//! Reading one source of settings, and stacking sources so that the later wins.

use toml::{Table, Value};

use super::Settings;

/// The largest settings file that is read.
const MAX_BYTES: usize = 1 << 20;

/// Lists of restrictions. They only ever grow, and an untrusted project may add to them.
const RESTRICTIONS: [&str; 6] = [
    "files.deny",
    "exec.ask",
    "exec.deny",
    "sockets.deny",
    "network.deny",
    "proxy.filters.reputation.drop_sites",
];

/// What a project never decides, trusted or not: where credentials and records go.
const NEVER_FROM_PROJECT: [&str; 12] = [
    "server.",
    "agent.",
    "services.",
    "network.resolve",
    "network.extra_ca",
    "review.webhook",
    "audit.retain_days",
    "undo.max_size",
    "supervisor.max_concurrent_sessions",
    "llm.",
    "fleet.",
    "listen.",
];

/// The keys of one file, variable or flag, checked but not yet merged.
#[derive(Clone, Debug, Default)]
pub struct Layer(Table);

impl Layer {
    /// Reads a settings file. `source` names it in errors.
    pub fn parse(source: &str, text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("{source}: a settings file may be at most 1 MiB"));
        }
        let explain = |error: toml::de::Error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or("");
            let line = before.matches('\n').count() + 1;
            format!("{source}:{line}: {}", with_nearest_key(error.message()))
        };
        toml::from_str::<Settings>(text).map_err(explain)?;
        text.parse().map(Self).map_err(explain)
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

    /// Reads `PADDOCK_<TABLE>_<KEY>`. Variables that name no table of settings are not ours.
    pub fn from_variable(name: &str, text: &str) -> Result<Option<Self>, String> {
        let Some(wanted) = name.strip_prefix("PADDOCK_").map(|n| n.replace("__", "_")) else {
            return Ok(None);
        };
        let mut all = Settings::default();
        // Keys that are unset by default would be left out.
        (all.review.webhook, all.llm.model, all.llm.base_url) =
            (Some(String::new()), Some(String::new()), Some(String::new()));
        (all.llm.max_tokens, all.listen.socket) =
            (Some(1), Some(crate::pattern::PathPattern::literal("/".as_ref())));
        let all = Table::try_from(all).map_err(|error| error.to_string())?;
        if !all.keys().any(|table| wanted.starts_with(&format!("{}_", table.to_uppercase()))) {
            return Ok(None);
        }
        let spell = |key: &str| key.replace(['.', '-'], "_").to_uppercase();
        let keys = leaves("", &all);
        let Some((key, default)) = keys.iter().find(|(key, _)| spell(key) == wanted) else {
            let nearest = nearest(&wanted, keys.iter().map(|(key, _)| spell(key)));
            return Err(format!("{name} names no setting; the nearest is PADDOCK_{nearest}"));
        };
        let value = match default {
            Value::String(_) => text.into(),
            Value::Array(_) if !text.starts_with('[') => {
                text.split(',').map(str::trim).filter(|s| !s.is_empty()).collect::<Vec<_>>().into()
            }
            _ => text.parse().unwrap_or_else(|_| Value::from(text)),
        };
        let layer = Self::with(key, value);
        let checked = layer.0.clone().try_into::<Settings>();
        checked.map(|_| Some(layer)).map_err(|error| format!("{name}: {}", error.message()))
    }

    /// The value of a dotted key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let (first, rest) = key.split_once('.')?;
        rest.split('.').try_fold(self.0.get(first)?, |value, part| value.get(part))
    }
}

/// Layers, merged in order. Lists add up, except that an empty list of grants clears them.
#[derive(Debug, Default)]
pub struct Stack {
    merged: Table,
    routine_commands: Vec<String>,
    routine_sockets: Vec<String>,
}

impl Stack {
    /// Adds a layer that the user stands behind.
    pub fn push(&mut self, layer: Layer) {
        merge("", &mut self.merged, layer.0);
    }

    /// Adds a profile. Its commands and sockets are kept apart from the user's own grants.
    pub fn push_profile(&mut self, mut layer: Layer) {
        let lists = [("exec", &mut self.routine_commands), ("sockets", &mut self.routine_sockets)];
        for (table, routine) in lists {
            let allow = layer.0.get_mut(table).and_then(|t| t.as_table_mut()?.remove("allow"));
            routine
                .extend(allow.and_then(|v| v.try_into::<Vec<String>>().ok()).unwrap_or_default());
        }
        self.push(layer);
    }

    /// Adds a project's file, and returns the keys that were left out.
    pub fn push_project(&mut self, layer: &Layer, trusted: bool) -> Result<Vec<String>, String> {
        let current = Table::try_from(self.settings()?).map_err(|error| error.to_string())?;
        let (current, mut ignored) = (Layer(current), Vec::new());
        for (key, value) in leaves("", &layer.0) {
            let barred = NEVER_FROM_PROJECT.iter().any(|never| key.starts_with(never));
            if !barred && (trusted || tightens(&key, current.get(&key), value)) {
                self.push(Layer::with(&key, value.clone()));
            } else if current.get(&key) != Some(value) {
                ignored.push(key);
            }
        }
        Ok(ignored)
    }

    /// Lays a fleet's rules over all others, and returns the local keys that they overrule.
    ///
    /// Where the bundle speaks, a local value stays only if it is stricter. So it is for all that
    /// could switch the bundle's rules off, also where the bundle leaves the default.
    pub fn impose(&mut self, bundle: &Layer) -> Result<Vec<String>, String> {
        let mut floor = Table::try_from(Settings::default()).map_err(|error| error.to_string())?;
        floor.retain(|table, _| table == "proxy" || table == "supervisor");
        merge("", &mut floor, bundle.0.clone());
        floor.remove("fleet");
        let (local, mut overruled) = (Layer(self.merged.clone()), Vec::new());
        for (key, value) in leaves("", &floor) {
            let is_free = ["timeout", "noise_reduction", "max_concurrent"]
                .iter()
                .any(|part| key.contains(part));
            let value = match (local.get(&key), value) {
                _ if is_free && bundle.get(&key).is_none() => continue,
                (Some(Value::Array(own)), Value::Array(theirs))
                    if RESTRICTIONS.contains(&key.as_str()) =>
                {
                    [&own[..], theirs].concat().into()
                }
                (Some(own), _) if own == value || tightens(&key, Some(value), own) => continue,
                (own, _) => {
                    let is_subset = own
                        .and_then(Value::as_array)
                        .zip(value.as_array())
                        .is_some_and(|(own, theirs)| own.iter().all(|item| theirs.contains(item)));
                    overruled.extend(own.filter(|_| !is_subset).map(|_| key.clone()));
                    value.clone()
                }
            };
            replace(&mut self.merged, &key, value);
        }
        for (key, routine) in [
            ("exec.allow", &mut self.routine_commands),
            ("sockets.allow", &mut self.routine_sockets),
        ] {
            routine.retain(|_| bundle.get(key).is_none());
        }
        Ok(overruled)
    }

    /// The result.
    pub fn settings(&self) -> Result<Settings, String> {
        let merged = self.merged.clone().try_into::<Settings>();
        let mut settings = merged.map_err(|error| error.message().to_owned())?;
        settings.exec.routine.clone_from(&self.routine_commands);
        settings.sockets.routine.clone_from(&self.routine_sockets);
        settings.validate().map(|()| settings)
    }
}

fn merge(prefix: &str, base: &mut Table, layer: Table) {
    for (name, value) in layer {
        let key = format!("{prefix}{name}");
        match (base.get_mut(&name), value) {
            (Some(Value::Table(old)), Value::Table(new)) => merge(&format!("{key}."), old, new),
            (Some(Value::Array(old)), Value::Array(new))
                if !new.is_empty() || RESTRICTIONS.contains(&key.as_str()) =>
            {
                old.extend(new);
            }
            (_, value) => drop(base.insert(name, value)),
        }
    }
}

fn replace(table: &mut Table, key: &str, value: Value) {
    match key.split_once('.') {
        Some((name, rest)) => {
            if let Value::Table(inner) = table.entry(name).or_insert(Table::new().into()) {
                replace(inner, rest, value);
            }
        }
        None => drop(table.insert(key.into(), value)),
    }
}

/// Whether changing `key` from `old` to `new` can only make a session stricter.
fn tightens(key: &str, old: Option<&Value>, new: &Value) -> bool {
    let number = |value: &Value| value.as_float().or(value.as_integer().map(|n| n as f64));
    let level = |value: &Value| value.clone().try_into::<super::Completeness>().ok();
    let name = key.rsplit('.').next().unwrap_or(key);
    match new {
        Value::Array(list) => {
            RESTRICTIONS.contains(&key) || list.is_empty() && name != "meta_rules"
        }
        Value::Boolean(true) => name.contains("enforce") || name == "restrict_to_workspace",
        Value::Boolean(false) => matches!(name, "gpu" | "learn" | "ignore_read_only"),
        _ if name.ends_with("_threshold") => number(new) <= old.and_then(number),
        _ if name == "completeness" => level(new) >= old.and_then(level),
        _ => false,
    }
}

/// Every value with its dotted key. Tables whose keys are the user's own count as one value.
fn leaves<'a>(prefix: &str, table: &'a Table) -> Vec<(String, &'a Value)> {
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

/// Rewords serde's list of all valid keys as the one that was probably meant.
fn with_nearest_key(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match quoted.next() {
        Some(key) if message.starts_with("unknown field") => {
            let nearest = nearest(key, quoted.map(String::from));
            format!("unknown key `{key}`; the nearest valid key is `{nearest}`")
        }
        _ => message.trim().replace('\n', "; "),
    }
}

fn nearest(wanted: &str, known: impl Iterator<Item = String>) -> String {
    let likeness = |key: &String| strsim::jaro_winkler(wanted, key);
    known.max_by(|a, b| likeness(a).total_cmp(&likeness(b))).unwrap_or_default()
}
