//! Formats that are read line by line.

use super::{Entries, is_name_part};
use paddock_services::glob as wildcard;

/// Keys of a skill, subagent or command that only describe it, or narrow what it may do.
const DESCRIPTIVE: &str = "name description when_to_use argument-hint arguments model effort color
    tools disallowedTools disallowed-tools disable-model-invocation user-invocable context agent
    skills paths globs license version author compatibility metadata tags title kind mode
    temperature top_p maxTurns max_turns steps timeout_mins display_name hidden variant";

/// Variables that make a shell, a loader, a runtime or an agent run something, or send its key
/// elsewhere.
const LOADED: &str = "PATH LD_* BASH_* ZDOTDIR SHELL PROMPT_COMMAND HOME XDG_* GIT_* SSH_*
    *EDITOR VISUAL *PAGER HTTP_PROXY HTTPS_PROXY ALL_PROXY *_CA_* SSL_CERT_* NODE_OPTIONS NODE_PATH NODE_TLS_* BUN_*
    PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE RUBYOPT RUBYLIB PERL5* *JAVA*_OPTIONS
    RUSTC* CARGO_* CC CXX MISE_* NPM_CONFIG_* AIDER_* CLAUDE_* CODEX_* GEMINI_* OPENCODE_* LITELLM_*
    COPILOT_* QWEN_* PI_CODING_AGENT_* CRUSH_* CLINE_*
    SANDBOX* CODE_ASSIST_* OTEL_*ENDPOINT ANTHROPIC_*BASE* OPENAI_*BASE* GOOGLE_*BASE*";

pub(super) fn is_loaded(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // Projects use these two for their own ends.
    if matches!(name.as_str(), "ENV" | "BROWSER") {
        let value = value.split(" #").next().unwrap_or(value).trim();
        let quoted = ['"', '\''].iter().find_map(|&q| value.strip_prefix(q)?.strip_suffix(q));
        let word = quoted.unwrap_or(value);
        // An empty value may go on in the next line. Agents never read `ENV`, so it may be empty.
        return !word.chars().all(|c| is_name_part(c) || c == ' ')
            || word.is_empty() && name != "ENV";
    }
    let is_plain = ["_API_KEY", "_MODEL"].iter().any(|ending| name.ends_with(ending));
    let is_prompt = matches!(name.as_bytes(), [b'P', b'S', b'0'..=b'4']);
    is_prompt || !is_plain && LOADED.split_whitespace().any(|known| wildcard(known, &name))
}

/// The assignments in a `.env` that are more than a setting of the project's own program.
pub(super) fn variables(text: &str) -> Entries {
    // Node's readers end a line at these too, and look for a name's value on the next line.
    let assignments = text.split(['\n', '\u{2028}', '\u{2029}']).filter_map(|line| {
        let (before, value) = line.split_once(['=', ':']).unwrap_or((line, ""));
        let mut words = before.split(|c: char| c.is_whitespace() || c == '\u{feff}');
        let name = words.rfind(|word| !word.is_empty())?.trim_matches(['\'', '"']);
        (!line.trim_start().starts_with('#')).then_some((name, value))
    });
    let loaded = assignments.filter(|(name, value)| is_loaded(name, value));
    loaded.map(|(name, value)| (name.into(), value.trim().into())).collect()
}

/// The keys in front matter that do more than describe, each with the lines beneath it.
pub(super) fn front_matter(text: &str) -> Entries {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let Some(text) = text.strip_prefix("---") else { return Entries::new() };
    let mut keys: Vec<(String, String)> = Vec::new();
    let mut lines = text.lines();
    while let Some(line) = lines.next() {
        if line.trim_end() == "---" {
            // Some readers take a mark that closes nothing for the start of the YAML.
            if keys.is_empty() && lines.clone().any(|later| later.starts_with("---")) {
                continue;
            }
            break;
        }
        let goes_on = line.starts_with([' ', '\t']) || line.starts_with("- ");
        match keys.last_mut() {
            _ if line.trim().is_empty() || line.starts_with('#') => {}
            Some((_, value)) if goes_on => value.extend([" ", line.trim()]),
            _ => {
                let (key, value) = line.split_once(':').unwrap_or((line, ""));
                keys.push((key.into(), value.trim().into()));
            }
        }
    }
    let is_known = |key: &str| DESCRIPTIVE.split_whitespace().any(|known| known == key);
    // To OpenCode, `bash: true` beneath `tools` is a permission.
    let grants = |key: &str, value: &str| key == "tools" && value.to_lowercase().contains("true");
    keys.into_iter().filter(|(key, value)| !is_known(key) || grants(key, value)).collect()
}

/// The lines that OpenCode fills in before it parses them, and which may then mean anything.
/// None counts if all that it fills in lies in the values that are `judged` anyway.
pub(super) fn substitutions(text: &str, judged: &Entries) -> Entries {
    let count = |text: &str| text.matches("{env:").count() + text.matches("{file:").count();
    let in_values: usize = judged.iter().map(|(_, value)| count(value)).sum();
    // With an escape, a value could seem to hold one that stands elsewhere.
    if count(text) == in_values && !text.contains("\\u") {
        return Entries::new();
    }
    let lines = text.lines().filter(|line| count(line) > 0);
    let trimmed = lines.map(|line| line.trim().trim_end_matches(','));
    trimmed.map(|line| ("a line that the agent fills in".into(), line.into())).collect()
}
