//! Which origin each tool sends a token to, as far as its file says.

use super::entries::Entry;
use super::format::Format;
use crate::pattern::one_of;
use crate::url::Url;

/// Bundler's settings with a dot in their name, which are no hosts.
const BUNDLER_SETTINGS: &str = "build|local|mirror|gem|override_gem";

/// The origin and the registry's name for a token in `entry`.
pub(super) fn of<'a>(
    format: Format,
    entries: &[Entry<'a>],
    entry: &Entry<'a>,
) -> (Option<String>, Option<&'a str>) {
    let siblings = || {
        entries
            .iter()
            .filter(|other| other.group == entry.group && (entry.is_comment || !other.is_comment))
    };
    let sibling = |keys: &str| {
        let named = || siblings().filter(|other| one_of(keys, other.key));
        // The last live line counts, as it does for the tools.
        Url::parse(named().rfind(|other| !other.is_comment).or_else(|| named().next_back())?.value)
    };
    let parent = |depth: usize| entry.parents.get(depth).copied();
    let url = match format {
        Format::Npm | Format::Yarn if entry.key.starts_with("//") => npm_scope(entries, entry.key),
        Format::Npm if entry.key.starts_with('_') => sibling("registry"),
        Format::Yarn if parent(0) == Some("npmRegistries") => parent(1).and_then(Url::parse_bare),
        Format::Yarn => sibling("npmRegistryServer|npmPublishRegistry"),
        Format::Gh => Url::parse_bare(parent(0).unwrap_or(entry.key))
            .filter(|url| !entry.parents.is_empty() || url.host.contains('.')),
        Format::Docker if parent(1) == Some("auths") => parent(2).and_then(Url::parse_bare),
        Format::Python => sibling("repository"),
        Format::Toml => {
            Url::parse(entry.value.split('"').find(|part| part.contains("://")).unwrap_or_default())
                .or_else(|| sibling("index|url"))
        }
        Format::Git => parent(0).and_then(|section| section.split('"').nth(1)).and_then(Url::parse),
        Format::Gradle => gradle_url(siblings(), entry.key),
        _ => None,
    };
    let registry = match parent(0) {
        _ if format != Format::Toml => None,
        Some("registry") => Some("crates-io"),
        section => section
            .and_then(|section| section.strip_prefix("registries."))
            .map(|name| name.trim_matches(['"', '\''])),
    };
    (url.map(|url| url.origin()), registry)
}

/// `BUNDLE_GEMS__MY___HOST__TEST` holds the credentials for `gems.my-host.test`.
pub(super) fn bundler_origin(key: &str) -> Option<String> {
    let name =
        key.strip_prefix("BUNDLE_")?.replace("___", "-").replace("__", ".").to_ascii_lowercase();
    let is_host = name.contains(['.', ':']) && !one_of(BUNDLER_SETTINGS, name.split('.').next()?);
    Url::parse_bare(&name).filter(|_| is_host).map(|url| url.origin())
}

/// `//host/path/:_authToken` names no scheme: it is HTTPS unless the file uses the host without.
fn npm_scope<'a>(entries: &[Entry<'a>], key: &'a str) -> Option<Url<'a>> {
    let scope = Url::parse_bare(key.rsplit_once(':')?.0)?;
    let registries =
        entries.iter().filter(|entry| !entry.is_comment && entry.key.ends_with("registry"));
    let mut used = registries.filter_map(|entry| Url::parse(entry.value));
    used.find(|url| url.host == scope.host && url.port == scope.port).or(Some(scope))
}

/// By custom, `fooPassword` goes with `fooUrl`.
fn gradle_url<'a: 'b, 'b>(
    mut entries: impl Iterator<Item = &'b Entry<'a>>,
    key: &str,
) -> Option<Url<'a>> {
    let key = key.to_ascii_lowercase();
    let stem = ["password", "token"].iter().find_map(|ending| key.strip_suffix(ending))?;
    let is_url = |other: &&Entry| {
        other
            .key
            .to_ascii_lowercase()
            .strip_prefix(stem)
            .is_some_and(|rest| one_of("url|repourl|contexturl", rest))
    };
    Url::parse(entries.find(is_url)?.value)
}
