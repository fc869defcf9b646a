//! Finds package registries in the user's own settings, and the hosts that serve their files.

mod links;

use std::path::Path;

use paddock_secrets::config::outline::Outline;
use paddock_secrets::config::{Syntax, urls, xml};
use paddock_secrets::url::Url;

pub use self::links::{is_index, linked_origins};
use crate::pattern::folded_glob;

/// A registry that a package manager is set to use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registry {
    /// Without credentials, a query, a prefix such as `sparse+` or a final slash.
    pub url: String,
    /// `scheme://host[:port]`, without a default port.
    pub origin: String,
    /// Cargo's or Maven's name for it.
    pub name: Option<String>,
}

/// Keys whose values are registries, with `_` as `-`.
#[rustfmt::skip]
const KEYS: &[(Syntax, &str)] = &[
    (Syntax::Npm, "registry|@*:registry"),
    (Syntax::Yarn, "npmRegistryServer|registry|@*:registry"),
    (Syntax::Python, "index-url|extra-index-url|find-links"),
    (Syntax::Toml, "index|registry|url|index-url|extra-index-url|find-links"),
    (Syntax::Conda, "channels|default-channels|channel-alias|custom-channels|custom-multichannels|mirrored-channels"),
    (Syntax::Go, "GOPROXY|GOSUMDB"),
    (Syntax::Properties, "*repo*url|*maven*url|*mirror*url"),
    (Syntax::Bundler, "BUNDLE-MIRROR--*"),
];

#[rustfmt::skip]
const VARIABLES: &[&str] = &[
    "NPM_CONFIG_REGISTRY", "NPM_CONFIG_@*:REGISTRY", "PNPM_CONFIG_REGISTRY", "BUN_CONFIG_REGISTRY",
    "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY",
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS",
    "UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS",
    "CARGO_REGISTRIES_*_INDEX", "RUSTUP_DIST_SERVER", "GOPROXY", "GOSUMDB",
    "CONDA_CHANNELS", "CONDA_CHANNEL_ALIAS", "BUNDLE_MIRROR__*", "MVNW_REPOURL",
];

/// The registries named in user-level `files`, given as path and content, and in `environment`.
pub fn configured<'a>(
    files: impl IntoIterator<Item = (&'a Path, &'a str)>,
    environment: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Vec<Registry> {
    let mut found = Vec::new();
    for (path, content) in files {
        let syntax = Syntax::of(path);
        if syntax == Syntax::Xml {
            xml::repositories(content).into_iter().for_each(|(id, url)| add(&mut found, url, id));
        }
        let Some((_, keys)) = KEYS.iter().find(|(of, _)| *of == syntax) else { continue };
        let is_key = |key: &&str| {
            keys.split('|').any(|pattern| folded_glob(pattern, &key.replace('_', "-")))
        };
        let outline = Outline::read(syntax, content);
        for entry in outline.entries.iter().filter(|entry| !entry.is_comment) {
            let section = outline.section(entry);
            if is_key(&entry.key)
                || (syntax == Syntax::Conda && is_key(&section))
                || (syntax == Syntax::Toml && section == "registries")
            {
                let name =
                    section.strip_prefix("registries.").map(|name| name.trim_matches(['"', '\'']));
                add(
                    &mut found,
                    &entry.value.replace("\\:", ":"),
                    name.or((section == "registries").then_some(entry.key)),
                );
            }
        }
    }
    for (variable, value) in environment {
        if VARIABLES.iter().any(|pattern| folded_glob(pattern, variable)) {
            let name = variable
                .strip_prefix("CARGO_REGISTRIES_")
                .and_then(|rest| rest.strip_suffix("_INDEX"));
            add(
                &mut found,
                value,
                name.map(|name| name.to_lowercase().replace('_', "-")).as_deref(),
            );
        }
    }
    found
}

fn add(found: &mut Vec<Registry>, text: &str, name: Option<&str>) {
    for url in urls(text).into_iter().filter_map(Url::parse) {
        // Conda puts a token in the path.
        let path = url.path.split("/t/").next().unwrap_or_default();
        let registry = Registry {
            url: url.origin() + path,
            origin: url.origin(),
            name: name.map(str::to_owned),
        };
        if !found.contains(&registry) {
            found.push(registry);
        }
    }
}
