//! Profiles: settings that say what one agent needs.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Result, bail};
use paddock_policy::settings::Layer;

use crate::dirs::Dirs;
use crate::setup::read_layer;

/// The profile that all others add to.
pub const GENERIC: &str = "generic";

/// Name, the command that selects it, and its text.
const BUILT_IN: [(&str, &str, &str); 11] = [
    (GENERIC, "", include_str!("../../profiles/generic.toml")),
    ("claude-code", "claude", include_str!("../../profiles/claude-code.toml")),
    ("codex", "codex", include_str!("../../profiles/codex.toml")),
    ("gemini", "gemini", include_str!("../../profiles/gemini.toml")),
    ("opencode", "opencode", include_str!("../../profiles/opencode.toml")),
    ("aider", "aider", include_str!("../../profiles/aider.toml")),
    ("copilot", "copilot", include_str!("../../profiles/copilot.toml")),
    ("qwen", "qwen", include_str!("../../profiles/qwen.toml")),
    ("pi", "pi", include_str!("../../profiles/pi.toml")),
    ("crush", "crush", include_str!("../../profiles/crush.toml")),
    ("cline", "cline", include_str!("../../profiles/cline.toml")),
];

/// The packages that those commands come in.
const PACKAGES: [(&str, &str); 10] = [
    ("@anthropic-ai/claude-code", "claude"),
    ("@openai/codex", "codex"),
    ("@google/gemini-cli", "gemini"),
    ("opencode-ai", "opencode"),
    ("aider-chat", "aider"),
    ("@github/copilot", "copilot"),
    ("@qwen-code/qwen-code", "qwen"),
    ("@earendil-works/pi-coding-agent", "pi"),
    ("@charmland/crush", "crush"),
    ("cline", "cline"),
];
/// Programs that start the program or package that their arguments name, and the words for that.
const LAUNCHERS: &str =
    "npx npm pnpm pnpx yarn bun bunx node deno uv uvx pipx python python3 env mise
    exec dlx x run tool";

/// The place in `command` at which a known agent is named, and that agent's usual command.
pub(crate) fn find_agent(command: &[OsString]) -> Option<(usize, &'static str)> {
    let at = launched(command)?;
    Some((at, agent_named(command[at].to_str()?)?))
}

/// The place in `command` of the program that its launchers, if it has any, would start.
pub(crate) fn launched(command: &[OsString]) -> Option<usize> {
    let mut words = command.iter().take(8).map_while(|word| word.to_str()).enumerate();
    words.position(|(at, word)| {
        let name = word.rsplit('/').next().unwrap_or(word);
        let is_option = at > 0 && (word.starts_with('-') || word.contains('='));
        !is_option && !LAUNCHERS.split_ascii_whitespace().any(|launcher| launcher == name)
    })
}

/// The agent that `word` names as a command, as a package, or by a file of its installation.
fn agent_named(word: &str) -> Option<&'static str> {
    let real = Path::new(word).canonicalize().ok().filter(|_| word.contains('/'));
    let real = real.map(|real| real.display().to_string()).unwrap_or_default();
    let is_it = |(package, command): &&(&str, &str)| {
        let is_package =
            word.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('@'));
        let is_installed = [format!("/node_modules/{package}"), format!("/{command}/versions/")]
            .iter()
            .any(|part| real.contains(part));
        word.rsplit('/').next() == Some(command) || is_package || is_installed
    };
    PACKAGES.iter().find(is_it).map(|(_, command)| *command)
}

/// All profiles, the user's own last.
pub fn names(dirs: &Dirs) -> Vec<String> {
    let mut names: Vec<_> = BUILT_IN.iter().map(|(name, ..)| (*name).to_owned()).collect();
    let users: Vec<_> = own_names(dirs).into_iter().filter(|name| !names.contains(name)).collect();
    names.extend(users);
    names
}

/// The text of a profile that ships with Paddock.
pub fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, ..)| *known == name).map(|(.., text)| *text)
}

/// Whether `command` starts one of the agents that Paddock knows.
pub(crate) fn is_agent(command: &str) -> bool {
    BUILT_IN.iter().any(|(_, known, _)| *known == command)
}

/// Where the user's profile of this name is, or would be. It adds to a built-in one of that name.
pub fn own_file(dirs: &Dirs, name: &str) -> std::path::PathBuf {
    dirs.config.join("profiles").join(format!("{name}.toml"))
}

/// The profile that a program's name selects.
pub(crate) fn choose(dirs: &Dirs, program: Option<&OsStr>) -> Result<String> {
    let Some(command) = program.and_then(|program| Path::new(program).file_name()?.to_str()) else {
        return Ok(GENERIC.into());
    };
    for name in own_names(dirs) {
        let layer = read_layer(&own_file(dirs, &name))?.unwrap_or_default();
        let commands = layer.get("agent.commands").and_then(|list| list.as_array());
        if commands.is_some_and(|list| list.iter().any(|listed| listed.as_str() == Some(command))) {
            return Ok(name);
        }
    }
    Ok(BUILT_IN
        .iter()
        .find(|(_, known, _)| *known == command)
        .map_or(GENERIC, |(name, ..)| name)
        .into())
}

/// The layers of a profile and of those that it extends, the base first.
pub fn layers(dirs: &Dirs, name: &str) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    let mut seen = Vec::new();
    let mut next = Some(name.to_owned());
    while let Some(name) = next.take() {
        if seen.contains(&name) {
            bail!("the profile `{name}` extends itself; remove one `agent.extends`");
        }
        let users = if name.contains('/') { None } else { read_layer(&own_file(dirs, &name))? };
        let shipped =
            built_in(&name).map(Layer::built_in).transpose().map_err(anyhow::Error::msg)?;
        if users.is_none() && shipped.is_none() {
            bail!("there is no profile `{name}`; choose one of {}", names(dirs).join(", "));
        }
        let extends = users.as_ref().and_then(|layer| layer.get("agent.extends")?.as_str());
        next = extends
            .filter(|base| *base != name)
            .or((name != GENERIC).then_some(GENERIC))
            .map(String::from);
        layers.extend(users.into_iter().chain(shipped));
        seen.push(name);
    }
    layers.reverse();
    Ok(layers)
}

fn own_names(dirs: &Dirs) -> Vec<String> {
    let files = std::fs::read_dir(dirs.config.join("profiles")).into_iter().flatten().flatten();
    let mut names: Vec<_> = files
        .filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()))
        .collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_profiles_are_valid_and_name_the_command_that_selects_them() {
        for (name, command, text) in BUILT_IN {
            let layer = Layer::parse(name, text).unwrap();
            let listed = layer.get("agent.commands").and_then(|list| list.get(0)?.as_str());
            assert_eq!(listed.unwrap_or_default(), command);
        }
    }
}
