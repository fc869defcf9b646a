//! The keys of settings that are known to run nothing.
//!
//! A pattern has a `/` between levels, may hold `*` within one, and covers all beneath it.

use serde_json::Value;

use super::text::is_loaded;
use super::{CodeFile, Entries, MAX_KEY_BYTES, is_name_part};
use paddock_services::glob as wildcard;

/// What an agent looks like, which model it uses, and who has logged in.
const PREFERENCES: &str = "$schema model small_model theme language editorMode verbose outputStyle
    effortLevel alwaysThinkingEnabled includeCoAuthoredBy attribution spinnerTipsEnabled
    autoCompactEnabled respectGitignore numStartups firstStartTime userID oauthAccount tipsHistory
    hasCompletedOnboarding lastOnboardingVersion lastReleaseNotesSeen
    $version firstLaunchAt lastChangelogVersion defaultModel defaultThinkingLevel
    model_reasoning_* model_verbosity personality notice/model_migrations tui/theme
    ui/theme ui/hide* ui/show* general/vimMode security/auth/selectedType";

/// In a project these can only tighten what the user's own settings allow.
const RESTRICTIONS: &str = "permissions/deny permissions/ask tools/exclude";

/// The editor reads each dot in a key as a level.
const EDITOR: &str = "editor files search explorer window diffEditor workbench/color*
    workbench/*Theme workbench/editor* workbench/tree workbench/list workbench/startupEditor
    cSpell/*words cSpell/*Words cSpell/language python/analysis python/testing/*Enabled
    */preferences */inlayHints */format eslint/validate";

/// Its other commands run inside the container.
const DEV_CONTAINER: &str = "$schema name image build/dockerfile build/args build/target features
    forwardPorts portsAttributes otherPortsAttributes containerEnv remoteEnv containerUser remoteUser
    workspaceFolder hostRequirements waitFor shutdownAction overrideCommand customizations/*/extensions
    onCreateCommand updateContentCommand postCreateCommand postStartCommand postAttachCommand";

/// Whether an agent outside a session may safely get this key of its settings from one inside.
pub fn is_preference(key: &[impl AsRef<str>]) -> bool {
    is_listed(PREFERENCES, key)
}

/// The values in `settings` that are not known to be harmless. `None` if their keys take too much.
pub(super) fn unknown(kind: CodeFile, settings: &Value) -> Option<Entries> {
    let mut walk = Walk { kind, key: Vec::new(), found: Entries::new(), room: MAX_KEY_BYTES };
    walk.visit(settings)?;
    Some(walk.found)
}

struct Walk<'a> {
    kind: CodeFile,
    key: Vec<&'a str>,
    found: Entries,
    room: usize,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, value: &'a Value) -> Option<()> {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    self.key.push(name);
                    self.visit(member)?;
                    self.key.pop();
                }
            }
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            _ => {
                let length = self.key.iter().map(|name| name.len()).sum();
                self.room = self.room.checked_sub(length)?;
                if !is_harmless(self.kind, &self.key, value) {
                    self.note(value);
                }
            }
        }
        Some(())
    }

    /// The order of a command's arguments matters, and that of permissions does not.
    fn note(&mut self, value: &Value) {
        let key = self.key.join(".");
        match value {
            Value::Array(items) if key == "permissions.allow" => {
                self.found.extend(items.iter().map(|item| (key.clone(), item.to_string())));
            }
            _ => drop(self.found.insert((key, value.to_string()))),
        }
    }
}

fn is_harmless(kind: CodeFile, key: &[&str], value: &Value) -> bool {
    match (kind, key) {
        (CodeFile::Editor, _) => is_editors(key),
        (CodeFile::DevContainer, ["customizations", _, "settings", ..]) => true,
        (CodeFile::DevContainer, _) => {
            let text = value.to_string();
            is_listed(DEV_CONTAINER, key) && !text.contains("${localEnv") && !text.contains("${env")
        }
        // OpenCode adds this to a project at each start.
        (CodeFile::AgentJson, ["dependencies", "@opencode-ai/plugin"]) => is_version(value),
        (CodeFile::Mise, _) => is_mises(key, value),
        _ => is_listed(PREFERENCES, key) || is_listed(RESTRICTIONS, key),
    }
}

fn is_editors(key: &[&str]) -> bool {
    match key {
        ["folders" | "extensions", ..] => true,
        ["settings", rest @ ..] => is_editors(rest),
        [language, rest @ ..] if language.starts_with('[') => is_editors(rest),
        _ => is_listed(EDITOR, &key.iter().flat_map(|name| name.split('.')).collect::<Vec<_>>()),
    }
}

fn is_mises(key: &[&str], value: &Value) -> bool {
    match key {
        // A template is filled in as the file is loaded.
        _ if ["exec(", "exec (", "{%"].iter().any(|code| value.to_string().contains(code)) => false,
        // Directives, such as a script to source.
        ["vars" | "env", "_", ..] => false,
        ["tasks" | "min_version", ..] | ["vars", _] => true,
        ["tools", tool] | ["tools", tool, "version"] => {
            let versions = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            is_word(tool) && versions.iter().all(is_version)
        }
        ["env", name] => !is_loaded(name, &value.to_string()) && !value.to_string().contains("{{"),
        _ => false,
    }
}

fn is_version(value: &Value) -> bool {
    value.as_str().is_some_and(is_word) || value.is_number()
}

fn is_word(text: &str) -> bool {
    !text.starts_with('.') && text.chars().all(is_name_part)
}

fn is_listed(list: &str, key: &[impl AsRef<str>]) -> bool {
    list.split_ascii_whitespace().any(|pattern| {
        let mut names = key.iter();
        pattern
            .split('/')
            .all(|level| names.next().is_some_and(|name| wildcard(level, name.as_ref())))
    })
}
