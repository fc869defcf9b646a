//! Stacking sources of settings so that the later wins, and what a project or a machine may change.

use toml::{Table, Value};

use super::layer::{Layer, leaves};
use super::{Period, Settings, Size};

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
const NEVER_FROM_PROJECT: [&str; 15] = [
    "keys.",
    "private.",
    "server.",
    "agent.",
    "services.",
    "network.resolve",
    "network.extra_ca",
    "review.webhook",
    "review.command",
    "audit.retain_days",
    "undo.max_size",
    "supervisor.max_concurrent_sessions",
    "llm.",
    "fleet.",
    "listen.",
];

/// Lists of grants, each with the lists that would give the same grant under another name.
const ALIASES: [(&str, &str); 4] = [
    ("network.allow", "network.passthrough"),
    ("files.read", "files.write"),
    ("files.read", "files.delete"),
    ("files.write", "files.delete"),
];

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
        let current = Layer(current);
        let mut ignored = Vec::new();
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
        for (key, alias) in ALIASES {
            if bundle.get(key).is_some() && bundle.get(alias).is_none() {
                replace(&mut floor, alias, Value::Array(Vec::new()));
            }
        }
        let local = Layer(self.merged.clone());
        let mut overruled = Vec::new();
        for (key, value) in leaves("", &floor) {
            let is_free = ["timeout", "noise_reduction", "max_concurrent"]
                .iter()
                .any(|part| key.contains(part));
            let value = match (local.get(&key), value) {
                _ if is_free && bundle.get(&key).is_none() => continue,
                (Some(Value::Array(ours)), Value::Array(theirs))
                    if RESTRICTIONS.contains(&key.as_str()) =>
                {
                    [&ours[..], theirs].concat().into()
                }
                (Some(ours), _) if ours == value || tightens(&key, Some(value), ours) => continue,
                (ours, _) => {
                    let is_subset =
                        ours.and_then(Value::as_array).zip(value.as_array()).is_some_and(
                            |(ours, theirs)| ours.iter().all(|item| theirs.contains(item)),
                        );
                    overruled.extend(ours.filter(|_| !is_subset).map(|_| key.clone()));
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

    /// Takes the `[fleet]` table out of a machine's settings, and puts it in place of all others.
    /// Says whether anything else is left to [`impose`](Self::impose).
    pub fn pin_fleet(&mut self, machine: &mut Layer) -> bool {
        if let Some(fleet) = machine.0.remove("fleet") {
            self.merged.insert("fleet".into(), fleet);
        }
        !machine.0.is_empty()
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
        // `allowlist` is the one filter that only ever allows.
        Value::Boolean(on) if name == "enabled" => *on != key.contains(".allowlist."),
        Value::Boolean(true) => name.contains("enforce") || name == "restrict_to_workspace",
        Value::Boolean(false) => matches!(name, "gpu" | "learn" | "ignore_read_only"),
        _ if key.starts_with("limits.") => {
            old.is_none_or(|old| amount(key, new) <= amount(key, old))
        }
        _ if name.ends_with("_threshold") || name.ends_with("_per_minute") => {
            number(new) <= old.and_then(number)
        }
        _ if name.ends_with("score") || matches!(name, "weight" | "duration_seconds") => {
            number(new) >= old.and_then(number)
        }
        _ if name == "completeness" => level(new) >= old.and_then(level),
        _ => false,
    }
}

/// The value of one of the `[limits]`, in its own unit.
fn amount(key: &str, value: &Value) -> Option<u128> {
    match (key, value) {
        ("limits.memory", Value::String(text)) => Some(text.parse::<Size>().ok()?.0.into()),
        (_, Value::String(text)) => Some(text.parse::<Period>().ok()?.0.as_nanos()),
        _ => value.as_integer()?.try_into().ok(),
    }
}
