//! What a path's name says about it, wherever it lies and whether or not it exists.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::code::CodeFile;
use crate::pattern::bytes;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Name {
    Plain,
    /// A folder with guarded names beneath it, so a link must not stand in for it.
    Holder,
    RunsLater,
    PartlyCode(CodeFile),
    /// `.env` and kin.
    Env,
    Secret,
    /// A secret only if its content says so, like a `.pem` file.
    MaybeSecret,
    /// Runs later, and often holds secrets.
    EnvScript,
}

/// Whether a file of this name can be a project secret.
pub fn is_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_lowercase();
    secret(&name) != Name::Plain
}

/// The git directory that `path` is or lies in, going by names.
pub(crate) fn git_dir_of(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| bytes(folder).ends_with(b".git"))
}

/// Whether an entry of this name can be the last that a folder needs to be a repository.
pub fn marks_repository(path: &Path) -> bool {
    let name = bytes(path).rsplit(|&byte| byte == b'/').next();
    matches!(name, Some(b"HEAD" | b"objects" | b"commondir"))
}

/// Whether git could take `folder` for a git directory, whatever it is called.
pub(crate) fn is_repository(folder: &Path, exists: impl Fn(&Path) -> bool) -> bool {
    exists(&folder.join("HEAD"))
        && (exists(&folder.join("objects")) || exists(&folder.join("commondir")))
}

/// What `path` is to the repository that it lies in, if that has no telling name.
pub(super) fn within_repository(path: &Path, exists: impl Fn(&Path) -> bool) -> Option<Name> {
    let path = bytes(path);
    let slashes = (0..path.len()).rev().filter(|&at| path[at] == b'/');
    slashes.take(2).find_map(|at| {
        let name = within_git_itself(&path[at + 1..])?;
        let folder = Path::new(OsStr::from_bytes(&path[..at]));
        is_repository(folder, &exists).then_some(name)
    })
}

/// Whether `/NAME` is what programs call a lock, or a file that they will rename into place.
pub(super) fn is_draft_or_lock(path: &[u8]) -> bool {
    fast_glob::glob_match("/{*.lock,*.tmp,*.tmp.*[0-9a-f],.tmp??????}", path)
}

/// Classifies the part of a path that lies beneath the workspace, or beneath a git directory.
/// Case is ignored, because some file systems do.
pub(super) fn classify(path: &[u8], mut in_git_dir: bool) -> Name {
    let path = path.to_ascii_lowercase();
    let mut rest = path.strip_prefix(b"/").unwrap_or(&path);
    let mut third_party = false;
    loop {
        if std::mem::take(&mut in_git_dir) {
            // Anything else in there may be a work tree of its own, so the walk goes on.
            if let Some(name) = within_git(rest) {
                return name;
            }
        }
        let (part, after) = split_first(rest);
        if part.ends_with(b".git") {
            match after {
                None if part == b".git" => return Name::PartlyCode(CodeFile::GitPointer),
                None => return Name::Holder,
                Some(_) => in_git_dir = true,
            }
        } else if !third_party && let Some(name) = within_tool_folder(part, after) {
            return name;
        }
        match after {
            Some(after) => rest = after,
            None if third_party => return Name::Plain,
            None => return file(part),
        }
        third_party |= is_third_party(part);
    }
}

/// Whether a path beneath the workspace passes no folder of git's, of dependencies or of a build.
pub(super) fn is_source(path: &[u8]) -> bool {
    let mut folders = path.split(|&byte| byte == b'/').rev().skip(1);
    !folders.any(|folder| folder == b".git" || folder == b"Pods" || is_third_party(folder))
}

/// The same for a relative path. That of a folder ends in a slash.
pub fn is_source_path(path: &Path) -> bool {
    is_source(bytes(path))
}

fn split_first(path: &[u8]) -> (&[u8], Option<&[u8]>) {
    match path.iter().position(|&b| b == b'/') {
        Some(at) => (&path[..at], Some(&path[at + 1..])),
        None => (path, None),
    }
}

/// Dependency and build folders.
#[rustfmt::skip]
fn is_third_party(folder: &[u8]) -> bool {
    matches!(folder,
        b"node_modules" | b"bower_components" | b"site-packages" | b"dist-packages" | b".venv"
        | b"venv" | b".tox" | b".nox" | b"vendor" | b"target" | b"build" | b"dist" | b".next"
        | b"__pycache__" | b".yarn" | b".pnpm-store" | b"_build" | b"_deps" | b"pods")
}

fn within_git(path: &[u8]) -> Option<Name> {
    let (first, _) = split_first(path);
    if !matches!(first, b"modules" | b"worktrees") {
        return within_git_itself(path);
    }
    // A submodule's name may hold slashes, so its directory can start at any depth.
    let rests = std::iter::successors(Some(path), |rest| split_first(rest).1);
    let is_ref = |rest: &&[u8]| rest.starts_with(b"remotes") || rest.starts_with(b"branches");
    rests.filter(|rest| !is_ref(rest)).find_map(within_git_itself).or(Some(Name::Holder))
}

fn within_git_itself(path: &[u8]) -> Option<Name> {
    Some(match split_first(path) {
        (
            b"hooks" | b"remotes" | b"branches" | b"rebase-merge" | b"rebase-apply" | b"sequencer",
            None,
        ) => Name::Holder,
        (b"hooks", Some(hook)) if !hook.ends_with(b".sample") => Name::RunsLater,
        // Old ways to name a remote, and what to push there.
        (b"remotes" | b"branches", Some(_)) => Name::RunsLater,
        (b"config" | b"config.worktree", None) | (b"sequencer", Some(b"opts")) => {
            Name::PartlyCode(CodeFile::GitConfig)
        }
        (b"commondir", None) => Name::PartlyCode(CodeFile::GitCommonDir),
        (b"rebase-merge", Some(b"git-rebase-todo")) | (b"sequencer", Some(b"todo")) => {
            Name::PartlyCode(CodeFile::GitPlan)
        }
        (b"rebase-apply", Some(b"apply-opt")) => Name::PartlyCode(CodeFile::GitPatchOptions),
        (b"rebase-merge", Some(b"strategy")) => Name::PartlyCode(CodeFile::GitStrategy),
        _ => return None,
    })
}

/// Globs, each with what its matches are.
type Entries = &'static [(&'static str, Name)];

const AGENT_JSON: Name = Name::PartlyCode(CodeFile::AgentJson);

/// What the folders of all agents have in common.
#[rustfmt::skip]
const AGENTS: Entries = &[
    ("package-lock.json", Name::Plain),
    ("{*.json,*.jsonc}", AGENT_JSON),
    ("{skill,agent,command,mode}{,s}/**/{hooks,.claude-plugin}/**", Name::RunsLater),
    ("{skill,agent,command,mode}{,s}/**/*.md", Name::PartlyCode(CodeFile::FrontMatter)),
    ("{skill,agent,command,mode}{,s}{,/*}", Name::Holder),
    ("{hooks,plugin,plugins,tool,tools,extensions,policies}/**", Name::RunsLater),
    ("{hooks,plugin,plugins,tool,tools,extensions,policies}", Name::Holder),
    ("{.env,rules/*.rules}", Name::RunsLater),
    ("{*.toml,agents/*.toml}", Name::PartlyCode(CodeFile::AgentToml)),
];

/// Editors' and agents' folders, with what in them runs later. A folder may have several rows.
#[rustfmt::skip]
const TOOL_FOLDERS: &[(&[u8], Entries)] = &[
    (b".claude", AGENTS), (b".codex", AGENTS), (b".gemini", AGENTS), (b".opencode", AGENTS),
    (b".agents", AGENTS), (b".qwen", AGENTS), (b".crush", AGENTS),
    (b".pi", AGENTS), (b".pi", &[("{npm,git}/**", Name::RunsLater), ("{npm,git}", Name::Holder)]),
    (b".cline", AGENTS),
    (b".cline", &[("{cron,tasks}/**", Name::RunsLater), ("{cron,tasks}", Name::Holder)]),
    (b".clinerules", &[("hooks/**", Name::RunsLater), ("hooks", Name::Holder)]),
    // Copilot's part of it.
    (b".github", &[
        ("copilot/*.json", AGENT_JSON),
        ("{lsp.json,hooks/**,extensions/**}", Name::RunsLater),
        ("{agents,skills}/**/*.md", Name::PartlyCode(CodeFile::FrontMatter)),
        ("{copilot,hooks,extensions,agents,skills,skills/*}", Name::Holder),
    ]),
    (b".husky", &[("_", Name::Holder), ("{[!._]*,_/[!.]*}", Name::RunsLater)]),
    (b".cursor", &[("{environment,cli}.json", Name::RunsLater)]),
    (b".vscode", &[
        ("{tasks,launch}.json", Name::RunsLater), ("settings.json", Name::PartlyCode(CodeFile::Editor)),
    ]),
    (b".zed", &[("{tasks,settings,debug}.json", Name::RunsLater)]),
    (b".idea", &[
        ("{workspace.xml,watchertasks.xml,runconfigurations/**}", Name::RunsLater),
        ("runconfigurations", Name::Holder),
    ]),
    (b".devcontainer", &[]),
    (b".direnv", &[("*.rc", Name::RunsLater)]),
    (b".lefthook-local", &[("*/**", Name::RunsLater)]),
    (b".mise", &[("{config*.toml,conf.d/*.toml}", Name::PartlyCode(CodeFile::Mise))]),
];

/// What runs later in the hidden folder of any tool.
#[rustfmt::skip]
const ANY_TOOL: Entries = &[
    ("{,settings/}{mcp,hooks}.json", Name::RunsLater),
    ("hooks/*.{json,hook}", Name::RunsLater),
    ("mise/{config*.toml,conf.d/*.toml}", Name::PartlyCode(CodeFile::Mise)),
];

fn within_tool_folder(folder: &[u8], path: Option<&[u8]>) -> Option<Name> {
    if !folder.starts_with(b".") {
        return None;
    }
    let mut rows = TOOL_FOLDERS.iter().filter(|(name, _)| *name == folder);
    let Some(path) = path else { return rows.next().map(|_| Name::Holder) };
    let mut entries = ANY_TOOL.iter().chain(rows.flat_map(|(_, entries)| *entries));
    entries.find(|(glob, _)| fast_glob::glob_match(glob, path)).map(|(_, name)| *name)
}

fn file(name: &[u8]) -> Name {
    let bare = name.strip_prefix(b".").unwrap_or(name);
    match name {
        b".paddock.toml" | b".aider.conf.yml" | b".exrc" | b".nvim.lua" | b".nvimrc" => {
            Name::RunsLater
        }
        b".mcp.json" | b"opencode.json" | b"opencode.jsonc" | b"tui.json" | b"tui.jsonc" => {
            AGENT_JSON
        }
        _ if bare == b"crush.json" => AGENT_JSON,
        _ if bare.starts_with(b"lefthook-local.") => Name::RunsLater,
        _ if bare == b"devcontainer.json" => Name::PartlyCode(CodeFile::DevContainer),
        _ if bare.starts_with(b"mise.") && bare.ends_with(b".toml") => {
            Name::PartlyCode(CodeFile::Mise)
        }
        _ if name.ends_with(b".code-workspace") => Name::PartlyCode(CodeFile::Editor),
        _ => secret(name),
    }
}

#[rustfmt::skip]
fn secret(name: &[u8]) -> Name {
    let extension = name.iter().rposition(|&b| b == b'.').map_or(&[][..], |at| &name[at + 1..]);
    let kind = match (name, extension) {
        (_, b"js" | b"mjs" | b"cjs" | b"ts" | b"py" | b"md") => Name::Plain,
        _ if name.starts_with(b".envrc") => Name::EnvScript,
        (b".dev.vars", _) | (_, b"env") => Name::Env,
        _ if name.starts_with(b".env.") || name.starts_with(b".env-") || name.starts_with(b".env_") => Name::Env,
        (b"id_rsa" | b"id_dsa" | b"id_ecdsa" | b"id_ed25519" | b".netrc" | b".pgpass" | b".pypirc"
            | b".git-credentials" | b".htpasswd" | b"kubeconfig" | b"master.key" | b"credentials.json"
            | b"secrets.json" | b"secrets.yaml" | b"secrets.yml" | b"secrets.toml", _)
        | (_, b"p12" | b"pfx" | b"jks" | b"keystore" | b"ppk" | b"kdbx" | b"tfstate" | b"tfvars") => Name::Secret,
        _ if name.ends_with(b".tfstate.backup") => Name::Secret,
        (b".npmrc" | b".yarnrc.yml", _) | (_, b"pem" | b"key" | b"p8") => Name::MaybeSecret,
        (_, b"json") if [&b"service-account"[..], b"service_account", b"serviceaccount", b"client_secret"]
            .iter().any(|start| name.starts_with(start)) => Name::MaybeSecret,
        _ => Name::Plain,
    };
    if kind != Name::Plain && says_example(name) { Name::Plain } else { kind }
}

pub(crate) fn is_example(path: &Path) -> bool {
    says_example(&path.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_lowercase())
}

#[rustfmt::skip]
fn says_example(name: &[u8]) -> bool {
    name.split(|b| b"._-".contains(b)).any(|word| matches!(word,
        b"example" | b"examples" | b"sample" | b"template" | b"tpl" | b"dist" | b"defaults" | b"schema"))
}

/// Whether a file of this name may hold certificates.
pub fn is_certificates_name(path: &Path) -> bool {
    matches!(
        bytes(path),
        [.., b'.', b'p', b'e', b'm'] | [.., b'.', b'c', b'r', b't'] | [.., b'.', b'c', b'e', b'r']
    )
}
