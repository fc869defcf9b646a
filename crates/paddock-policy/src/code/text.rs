//! Formats that are read line by line.

use super::Entries;
use paddock_services::glob as wildcard;

/// Keys of a skill, subagent or command that only describe it, or narrow what it may do.
const DESCRIPTIVE: &str = "name description when_to_use argument-hint arguments model effort color
    tools disallowedTools disallowed-tools disable-model-invocation user-invocable context agent
    skills paths globs license version author compatibility metadata tags title kind mode
    temperature maxTurns max_turns";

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
        return value.contains(['/', '$', '`']);
    }
    let is_plain = ["_API_KEY", "_MODEL"].iter().any(|ending| name.ends_with(ending));
    let is_prompt = matches!(name.as_bytes(), [b'P', b'S', b'0'..=b'4']);
    is_prompt || !is_plain && LOADED.split_whitespace().any(|known| wildcard(known, &name))
}

/// The assignments in a `.env` that are more than a setting of the project's own program.
pub(super) fn variables(text: &str) -> Entries {
    // Node's readers end a line at these too, and look for a name's value on the next line.
    let assignments = text.split(['\n', '\r', '\u{2028}', '\u{2029}']).filter_map(|line| {
        let (before, value) = line.split_once(['=', ':']).unwrap_or((line, ""));
        let name = before.split_whitespace().next_back()?.trim_matches(['\'', '"', '\u{feff}']);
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
    for line in text.split(['\n', '\r']).take_while(|line| line.trim_end() != "---") {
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
    keys.into_iter().filter(|(key, _)| !is_known(key)).collect()
}
