//! Which origin a token belongs to, as far as its file says.

use std::collections::HashMap;

use super::outline::{Entry, Outline};
use super::{Find, Syntax, one_of};
use crate::url::Url;

/// Keys that name the server of the block that they stand in, as [`plain`] spells them.
const SERVER_KEYS: &str = "url|baseurl|apiurl|apibase|httpurl|serverurl|server|endpoint|host|addr|\
    index|registry|repository|repourl|contexturl|npmregistryserver|npmpublishregistry";
/// What is left off a name to get the stem that it shares with its server's: `JIRA_API_TOKEN`.
const SECRET_ENDINGS: [&str; 10] =
    ["token", "password", "secret", "key", "pat", "api", "auth", "access", "personal", "private"];
/// Blocks that only group the settings of the one around them.
const PARTS: [&str; 5] = ["headers", "auth", "credentials", "options", "authentication"];
/// Bundler's settings with a dot in their name, which are no hosts.
const BUNDLER_SETTINGS: &str = "build|local|mirror|gem|override_gem";
/// No real key or section has a longer name.
const MAX_NAME: usize = 256;

/// The servers that a file names.
pub(super) struct Bindings<'t> {
    syntax: Syntax,
    outline: Outline<'t>,
    /// By block and by key, as [`plain`] spells it: the origin, and whether its line is live.
    servers: HashMap<(usize, String), (String, bool)>,
}

impl<'t> Bindings<'t> {
    pub fn new(syntax: Syntax, text: &'t str) -> Self {
        let outline = Outline::read(syntax, text);
        let mut servers = HashMap::new();
        for entry in outline.entries.iter().filter(|entry| entry.key.len() <= MAX_NAME) {
            let Some(url) = Url::parse(&entry.value.replace("\\:", ":")).map(|url| url.origin())
            else {
                continue;
            };
            // The last live line counts, as it does for the tools.
            let server =
                servers.entry((entry.block, plain(entry.key))).or_insert((url.clone(), false));
            if !entry.is_comment || !server.1 {
                *server = (url, !entry.is_comment);
            }
        }
        Self { syntax, outline, servers }
    }

    pub fn is_comment(&self, position: usize) -> bool {
        self.outline.entry_at(position).is_some_and(|entry| entry.is_comment)
    }

    /// Adds where `find` stands, and the origin and registry that follow from that.
    pub fn complete(&self, mut find: Find<'t>) -> Find<'t> {
        let Some(entry) = self.outline.entry_at(find.span.start) else { return find };
        // A URL or a netrc entry has said all that there is to say, also where it names no host.
        let is_bound = !find.place.is_empty() || find.origin.is_some();
        let sections = self.outline.around(entry.block).map(|(_, name)| name);
        for name in [entry.key].into_iter().chain(sections) {
            find.place.extend(["\n", &name[..name.floor_char_boundary(MAX_NAME)]]);
        }
        if !is_bound && entry.key.len() <= MAX_NAME {
            find.origin = self.by_tool(entry).or_else(|| self.by_neighbours(entry, find.name));
        }
        if self.syntax == Syntax::Toml {
            find.registry = match self.outline.around(entry.block).next() {
                Some((_, "registry")) => Some("crates-io"),
                Some((_, section)) => {
                    section.strip_prefix("registries.").map(|name| name.trim_matches(['"', '\'']))
                }
                None => None,
            };
        }
        find
    }

    fn by_tool(&self, entry: &Entry) -> Option<String> {
        match self.syntax {
            _ if entry.key.starts_with("//") => self.npm_scope(entry.key),
            Syntax::Bundler => bundler_origin(entry.key),
            // An inline table.
            Syntax::Toml => {
                let quoted = entry.value.get(..entry.value.floor_char_boundary(4096))?.split('"');
                quoted.filter_map(Url::parse).map(|url| url.origin()).next()
            }
            _ => None,
        }
    }

    /// `//host/path/:_authToken` names no scheme: it is HTTPS unless the file uses the host without.
    fn npm_scope(&self, key: &str) -> Option<String> {
        let secure = Url::parse_bare(key.rsplit_once(':')?.0)?.origin();
        let insecure = secure.replacen("https:", "http:", 1);
        let mut live = self.servers.values().filter(|(_, is_live)| *is_live).take(MAX_NAME);
        Some(if live.any(|(origin, _)| *origin == insecure) { insecure } else { secure })
    }

    /// The server whose key shares a stem with `name`, or else the server of the block.
    fn by_neighbours(&self, entry: &Entry, name: &str) -> Option<String> {
        let server = |block: usize, stem: &str| {
            let keys = SERVER_KEYS.split('|').map(|key| (block, format!("{stem}{key}")));
            let mut named = keys.filter_map(|key| self.servers.get(&key));
            named
                .find(|(_, is_live)| *is_live || entry.is_comment)
                .map(|(origin, _)| origin.clone())
        };
        let stem = stem(&plain(&name[..name.floor_char_boundary(MAX_NAME)]));
        if let Some(origin) = server(entry.block, &stem) {
            return Some(origin);
        }
        // Variables stand side by side without having anything to do with each other.
        let is_variable = name.contains('_') && !name.bytes().any(|byte| byte.is_ascii_lowercase());
        if is_variable || matches!(self.syntax, Syntax::Shell | Syntax::Code | Syntax::Properties) {
            return None;
        }
        for (block, block_name) in self.outline.around(entry.block) {
            if let Some(origin) = server(block, "") {
                return Some(origin);
            }
            if !PARTS.iter().any(|part| block_name.to_ascii_lowercase().ends_with(part)) {
                break;
            }
        }
        // A section's dots part its name, so only a mapping can be named after a bare host.
        let is_mapping = self.syntax == Syntax::Json || self.syntax.is_yaml();
        let blocks = self.outline.around(entry.block).map(|(_, name)| name);
        let key = Some(entry.key).filter(|key| !key.ends_with(name));
        blocks.chain(key).find_map(|name| host_in(name, is_mapping))
    }
}

/// The origin that a block or key is named after, as in `[http "URL"]` or `"auths": {"HOST": …`.
fn host_in(name: &str, may_be_bare: bool) -> Option<String> {
    let name = name.split('"').nth(1).unwrap_or(name);
    let url = Url::parse_bare(name.get(..name.floor_char_boundary(MAX_NAME))?)?;
    (name.contains("//") || may_be_bare && url.host.contains('.')).then(|| url.origin())
}

/// `BUNDLE_GEMS__MY___HOST__TEST` holds the credentials for `gems.my-host.test`.
pub(super) fn bundler_origin(key: &str) -> Option<String> {
    let name =
        key.strip_prefix("BUNDLE_")?.replace("___", "-").replace("__", ".").to_ascii_lowercase();
    let is_host = name.contains(['.', ':']) && !one_of(BUNDLER_SETTINGS, name.split('.').next()?);
    Url::parse_bare(&name).filter(|_| is_host).map(|url| url.origin())
}

/// A key in lower case, without punctuation.
fn plain(key: &str) -> String {
    key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn stem(mut name: &str) -> String {
    while let Some(rest) = SECRET_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending)) {
        name = rest;
    }
    name.to_owned()
}
