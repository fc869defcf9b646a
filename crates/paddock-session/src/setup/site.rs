//! Finding out where a session runs: its workspace, git directories, and the command's own files.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use paddock_policy::pattern::normalize;
use paddock_policy::places::SessionPaths;
use paddock_store::marks::PathSet;

use crate::dirs::{Dirs, SERVED};
use crate::files::read_file;
use crate::links::Links;
use crate::workspace::git;

/// Where distributions keep the bundle of trusted certificates.
const SYSTEM_ROOTS: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Variables that name such a bundle. Node's names only certificates to add to its own.
pub const ROOT_VARIABLES: [&str; 11] = [
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "DENO_CERT",
    "NIX_SSL_CERT_FILE",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

/// The git work tree around `folder`, else `folder`. Never `/`, the home folder, or one above that.
pub fn workspace_around(folder: &Path, dirs: &Dirs) -> anyhow::Result<Option<PathBuf>> {
    // Anyone, an earlier session too, can leave a `.git` in a shared folder.
    let is_shared =
        |folder: &Path| fs::metadata(folder).is_ok_and(|about| about.mode() & 0o1002 == 0o1002);
    let mut candidates = folder.ancestors().take_while(|above| !dirs.home.starts_with(above));
    let Some(nearest) = candidates.clone().next() else { return Ok(None) };
    let top = candidates
        .clone()
        .find(|above| above.join(".git").symlink_metadata().is_ok() && !is_shared(above))
        .unwrap_or(nearest);
    // A work tree does not become part of the one around it because a session removed its `.git`.
    let boundaries = if top == nearest { None } else { PathSet::boundaries(&dirs.state).read()? };
    let is_top =
        |above: &&Path| *above == top || boundaries.iter().flatten().any(|root| root == above);
    Ok(candidates.find(is_top).map(Path::to_owned))
}

pub fn find(
    dirs: &Dirs,
    workspace: Option<PathBuf>,
    program: Option<&OsStr>,
    links: &mut Links,
) -> SessionPaths {
    let variables: HashMap<_, _> = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect();
    // Other sessions may run with other XDG variables, or none.
    let usual = [".config/paddock", ".local/state/paddock"].map(|path| dirs.home.join(path));
    let paddocks = [&dirs.config, &dirs.state]
        .into_iter()
        .chain(&usual)
        .flat_map(|path| [path.clone(), links.resolve(path).0]);
    let mut paddocks: Vec<_> = paddocks.collect();
    paddocks.push(links.resolve(&dirs.config_file()).0);
    paddocks.sort_unstable();
    paddocks.dedup();
    let named = ROOT_VARIABLES
        .iter()
        .filter_map(|name| variables.get(*name))
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let mut roots: Vec<_> =
        system_roots().into_iter().chain([dirs.authority_file()]).chain(named).collect();
    roots.dedup();
    let support = links.resolve(&dirs.support).0;
    let mut site = SessionPaths {
        home: dirs.home.clone(),
        git_dirs: workspace.as_deref().map(git_dirs).unwrap_or_default(),
        paddocks,
        served: SERVED.iter().map(|(name, served)| (support.join(name), *served)).collect(),
        support: [support].into_iter().chain(std::env::current_exe()).collect(),
        command: Vec::new(),
        workspace,
        providers: Vec::new(),
        roots,
        variables,
        private: Default::default(),
        by_project: Vec::new(),
        fork: None,
    };
    site.command = program.map(|program| command_files(program, &site)).unwrap_or_default();
    site
}

pub fn system_roots() -> Option<PathBuf> {
    SYSTEM_ROOTS.iter().map(PathBuf::from).find(|path| path.exists())
}

/// The git directory of a linked work tree or submodule. The `.git` file is the project's own, so
/// it counts only if the directory that it names points back.
fn git_dirs(workspace: &Path) -> Vec<PathBuf> {
    let follow = |base: &Path, file: &Path, prefix: &str| {
        let text = String::from_utf8(read_file(file, 8192).ok()?).ok()?;
        base.join(text.trim_end_matches(['\r', '\n']).strip_prefix(prefix)?).canonicalize().ok()
    };
    let pointer = workspace.join(".git");
    let Some(dir) = follow(workspace, &pointer, "gitdir: ") else { return Vec::new() };
    if follow(&dir, &dir.join("gitdir"), "").is_some_and(|back| back == pointer) {
        let common = follow(&dir, &dir.join("commondir"), "")
            .filter(|common| dir.parent() == Some(&common.join("worktrees")));
        return common.into_iter().collect();
    }
    let work_tree =
        git::entries(&dir.join("config")).into_iter().find(|(key, _)| key == "core.worktree");
    work_tree
        .filter(|(_, path)| normalize(&dir, Path::new(path)) == workspace)
        .map(|_| dir)
        .into_iter()
        .collect()
}

/// The program that the user starts, with the package or virtual environment that it is part of.
pub fn command_files(program: &OsStr, site: &SessionPaths) -> Vec<PathBuf> {
    let SessionPaths { variables, home, .. } = site;
    let workspace = site.workspace.as_deref();
    let found = match program.as_encoded_bytes().contains(&b'/') {
        true => Some(PathBuf::from(program)),
        false => {
            paddock_base::find_program(program, variables.get("PATH").map_or("", String::as_str))
        }
    };
    let Some(found) = found.filter(|path| !path.starts_with("/usr/bin")) else { return Vec::new() };
    // A link in the workspace may be an earlier session's, and widens nothing.
    let named = std::path::absolute(&found).map(|path| normalize(&path, &path)).unwrap_or_default();
    let Some(real) = found
        .canonicalize()
        .ok()
        .filter(|_| !workspace.is_some_and(|root| named.starts_with(root)))
    else {
        return Vec::new();
    };
    let modules = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let environment = real.ancestors().nth(2).filter(|prefix| prefix.join("pyvenv.cfg").exists());
    let python = environment.and_then(|prefix| {
        prefix.join("bin/python").canonicalize().ok()?.ancestors().nth(2).map(Path::to_owned)
    });
    let package = modules.or(environment).map(Path::to_owned);
    package
        .into_iter()
        .chain(python)
        .filter(|folder| !home.starts_with(folder) && !folder.ends_with(".local"))
        .chain([real])
        .collect()
}
