//! What the agent's user-level settings link to, run and connect to.

use std::path::Path;

use paddock_policy::code::{self, CodeFile};
use paddock_policy::places::{Learned, Zone};
use paddock_policy::{HostRule, Origin};
use serde_json::Value;

use super::Learner;
use super::mentions::Mentions;
use crate::files::read_file;

/// The keys that hold a command or its arguments. No session can change them for real unasked.
const COMMANDS: [&str; 6] = ["command", "args", "notify", "cwd", "plugin", "instructions"];
const SERVERS: [&str; 3] = ["mcpServers", "mcp_servers", "mcp"];
const MAX_INSTRUCTIONS: usize = 256 << 10;

impl Learner<'_> {
    pub(super) fn follow_agents_settings(&mut self) {
        let agent = self.engine.settings().agent.clone();
        let site = self.places().site().clone();
        for folder in &agent.folders {
            let Some(folder) = self.resolve(&site.expand(folder.as_str()).0) else { continue };
            self.search_folder(&folder, 1);
            for (file, _) in self.list(&folder) {
                if file.extension().is_some_and(|extension| extension == "md") {
                    self.follow_imports(&file);
                }
            }
        }
        for file in agent.settings.iter().chain(&agent.state) {
            let Ok(file) = site.expand(file.as_str()).0.canonicalize() else { continue };
            let Some(kind) = self.places().split_settings(&file) else { continue };
            if let Some(settings) = settings_in(&file, kind) {
                self.follow_value(&file, "", false, &settings);
            }
        }
    }

    /// As in `@~/notes/style.md`.
    fn follow_imports(&mut self, file: &Path) {
        let Some(text) = self.resolve(file).and_then(|file| self.text(&file, MAX_INSTRUCTIONS))
        else {
            return;
        };
        let imports: Vec<_> = text
            .split_whitespace()
            .filter(|word| word.starts_with('@') && word.ends_with(".md"))
            .collect();
        for mention in Mentions::new(self.places().site(), file).in_text(&imports.join("\n")) {
            if let Some(import) =
                mention.path.is_file().then(|| self.note(&mention.path, Learned::Config)).flatten()
            {
                self.follow_imports(&import);
            }
        }
    }

    fn follow_value(&mut self, file: &Path, key: &str, is_server: bool, value: &Value) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    let is_ours =
                        key != "projects" || self.places().zone(Path::new(name)) == Zone::Workspace;
                    if is_ours && !code::is_preference(&[name]) {
                        self.follow_value(file, name, is_server || SERVERS.contains(&key), member);
                    }
                }
            }
            Value::Array(items) => {
                items.iter().for_each(|item| self.follow_value(file, key, is_server, item))
            }
            Value::String(text) if COMMANDS.contains(&key) => {
                for mention in Mentions::new(self.places().site(), file).in_text(text) {
                    self.program(&mention.path);
                    self.script(&mention.path);
                }
            }
            Value::String(url) if is_server && (key == "url" || key == "httpUrl") => {
                self.found
                    .hosts
                    .extend(Origin::parse(url).map(|to| HostRule::exactly(&to.host, to.port)));
            }
            _ => {}
        }
    }
}

fn settings_in(file: &Path, kind: CodeFile) -> Option<Value> {
    code::settings(kind, &read_file(file, code::MAX_BYTES).ok()?)
}
