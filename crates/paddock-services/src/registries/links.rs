//! Reads an index's answer for the hosts that serve its files.

use crate::pattern::one_of;
use paddock_secrets::url::Url;

/// Whether a registry's answer for `path` is its index. A file whose type comes from its name may be
/// one that a package's author has published, as Maven's repositories allow.
pub fn is_index(path: &str, content_type: &str) -> bool {
    const TYPES: [&str; 4] =
        ["application/json", "text/html", "application/vnd.npm.", "application/vnd.pypi.simple."];
    let path = crate::request::decode(path).to_ascii_lowercase();
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_file = name.rsplit_once('.').is_some_and(|(_, ending)| {
        ["json", "htm"].iter().any(|kind| ending.contains(kind)) || ending == "map"
    });
    // Static hosts serve cargo's `config.json` under any type.
    name == "config.json" || !is_file && TYPES.iter().any(|known| content_type.starts_with(known))
}

/// The origins that an index's answer names for downloads.
///
/// Only the fields that the registry itself fills count, never what a package's author writes.
/// The body must be decompressed, and may be cut off anywhere. Pass only what [`is_index`] accepts.
pub fn linked_origins(content_type: &str, body_prefix: &[u8]) -> Vec<String> {
    let body = String::from_utf8_lossy(body_prefix);
    let media_type = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    let links = if media_type.ends_with("html") {
        simple_links(&body)
    } else if media_type.ends_with("json") {
        json_links(&body, false)
    } else if one_of("|text/plain|application/octet-stream|binary/octet-stream", &media_type) {
        // Static hosts serve cargo's `config.json` under any type.
        json_links(&body, true)
    } else {
        Vec::new()
    };
    let mut origins: Vec<_> =
        links.iter().filter_map(|link| Url::parse(link)).map(|url| url.origin()).collect();
    origins.sort();
    origins.dedup();
    origins
}

/// A single npm version is its author's manifest, in which only `dist` is the registry's. So no
/// field counts unless the document is of the kind that defines it.
fn json_links(body: &str, is_cargo_only: bool) -> Vec<String> {
    let Fields { is_whole, top_keys, cargo, simple, versions, dist } = json_fields(body);
    let is_cargo = is_whole && top_keys.iter().all(|key| one_of("dl|api|auth-required", key));
    let is_package = !is_cargo && !top_keys.contains(&"version");
    let is_simple = top_keys.iter().all(|key| {
        key.starts_with('_')
            || one_of("files|meta|name|versions|alternate-locations|project-status", key)
    });
    let kinds = [
        (dist, !is_cargo_only),
        (cargo, is_cargo),
        (versions, !is_cargo_only && is_package),
        (simple, !is_cargo_only && is_simple),
    ];
    kinds.into_iter().filter(|(_, counts)| *counts).flat_map(|(links, _)| links).collect()
}

/// The fields in which each kind of registry puts its links.
#[derive(Default)]
struct Fields<'a> {
    is_whole: bool,
    top_keys: Vec<&'a str>,
    cargo: Vec<String>,
    simple: Vec<String>,
    versions: Vec<String>,
    dist: Vec<String>,
}

/// Follows the nesting by hand, because a parser gives nothing for a body that is cut off.
fn json_fields(mut rest: &str) -> Fields<'_> {
    const ITEM: &str = "[";
    let mut fields = Fields::default();
    let mut path = Vec::new();
    while let Some(at) = rest.find(['"', '{', '}', '[', ']']) {
        let (mark, after) = rest[at..].split_at(1);
        match mark {
            "{" => path.push(""),
            "[" => path.push(ITEM),
            "}" | "]" => drop(path.pop()),
            _ => {
                let mut strings = serde_json::Deserializer::from_str(&rest[at..])
                    .into_iter::<serde::de::IgnoredAny>();
                let Some(Ok(_)) = strings.next() else { break };
                let (string, after) = rest[at..].split_at(strings.byte_offset());
                rest = after;
                let text = || serde_json::from_str::<String>(string).ok();
                let is_key = after.trim_start().starts_with(':');
                match path.as_mut_slice() {
                    [outer @ .., key] if is_key => {
                        *key = &string[1..string.len() - 1];
                        fields.top_keys.extend(outer.is_empty().then_some(*key));
                    }
                    ["dl"] => fields.cargo.extend(text()),
                    ["files", ITEM, "url"] => fields.simple.extend(text()),
                    ["versions", _, "dist", "tarball"] => fields.versions.extend(text()),
                    ["dist", "tarball"] => fields.dist.extend(text()),
                    _ => {}
                }
                continue;
            }
        }
        rest = after;
    }
    Fields { is_whole: path.is_empty(), ..fields }
}

/// The file links of a simple index. A page with any other markup could hold a description.
fn simple_links(body: &str) -> Vec<String> {
    const MARKUP: &str = "html|head|meta|title|body|h1|a|br|";
    let mut links = Vec::new();
    for (tag, text) in body.split('<').skip(1).filter_map(|piece| piece.rsplit_once('>')) {
        let name = tag
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        if !one_of(MARKUP, &name) {
            return Vec::new();
        }
        let link =
            tag.split_once("href=").and_then(|(_, rest)| rest.get(1..)?.split(['"', '\'']).next());
        // The standard has a link's text be the name of its file.
        let names_file = |link: &&str| {
            let file = link
                .split(['#', '?'])
                .next()
                .and_then(|path| path.rsplit('/').next())
                .unwrap_or_default();
            file.contains('.') && crate::request::decode(file) == text.trim()
        };
        links.extend(link.filter(|link| name == "a" && names_file(link)).map(str::to_owned));
    }
    links
}
