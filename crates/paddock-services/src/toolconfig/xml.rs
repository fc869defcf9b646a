//! Maven's `settings.xml`, read as elements that hold only text.

use super::find::is_secret_name;
use super::{Escapes, Found, offset};
use crate::url::Url;

const REPOSITORIES: [&str; 3] = ["mirror", "repository", "pluginRepository"];

pub(super) fn secrets(content: &str) -> Vec<Found<'_>> {
    let repositories = repositories(content);
    let servers = blocks(content, "server");
    let mut found = Vec::new();
    for (name, text) in leaves(content) {
        let server =
            servers.iter().find(|server| server.as_bytes().as_ptr_range().contains(&text.as_ptr()));
        // In a server, a `value` is that of an HTTP header. `privateKey` is only a path.
        if is_secret_name(name) && name != "privateKey" || name == "value" && server.is_some() {
            let id = server.and_then(|server| leaf(server, "id"));
            let url = repositories
                .iter()
                .find(|(other, _)| id.is_some() && *other == id)
                .and_then(|(_, url)| Url::parse(url));
            let escapes = if content[..offset(content, text)].trim_end().ends_with("CDATA[") {
                Escapes::None
            } else {
                Escapes::Entities
            };
            let token = text.strip_prefix("Bearer ").unwrap_or(text);
            found.push(Found {
                registry: id,
                ..Found::new(content, token, url.map(|url| url.origin()), escapes)
            });
        }
    }
    found
}

/// The id and URL of each mirror and repository that is not commented out.
pub(crate) fn repositories(content: &str) -> Vec<(Option<&str>, &str)> {
    let all = REPOSITORIES.iter().flat_map(|name| blocks(content, name));
    all.filter_map(|block| {
        Some((live_leaf(content, block, "id"), live_leaf(content, block, "url")?))
    })
    .collect()
}

pub(crate) fn unescape(text: &str) -> String {
    let entities =
        [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain))
}

fn blocks<'a>(content: &'a str, name: &str) -> Vec<&'a str> {
    let close = format!("</{name}>");
    content
        .split(&format!("<{name}>"))
        .skip(1)
        .filter_map(|rest| rest.split(&close).next())
        .collect()
}

fn leaf<'a>(block: &'a str, wanted: &str) -> Option<&'a str> {
    live_leaf(block, block, wanted)
}

fn live_leaf<'a>(content: &str, block: &'a str, wanted: &str) -> Option<&'a str> {
    let is_live = |text: &str| {
        let before = &content[..offset(content, text)];
        before.rfind("<!--") <= before.rfind("-->")
    };
    leaves(block).find(|(name, text)| *name == wanted && is_live(text)).map(|(_, text)| text)
}

/// Each opening tag's name and the text that follows it, in comments too.
fn leaves(content: &str) -> impl Iterator<Item = (&str, &str)> {
    content.match_indices('<').filter_map(|(at, _)| {
        let (tag, rest) = content[at + 1..].split_once('>')?;
        let mut rest = rest.trim_start();
        while let Some((_, after)) =
            rest.strip_prefix("<!--").and_then(|comment| comment.split_once("-->"))
        {
            rest = after.trim_start();
        }
        let text = match rest.strip_prefix("<![CDATA[") {
            Some(data) => data.split("]]>").next()?,
            None => rest.split('<').next()?.trim_end(),
        };
        let is_opening = !tag.starts_with(['/', '!', '?']) && !tag.ends_with('/');
        (is_opening && !text.is_empty()).then_some((tag.split_whitespace().next()?, text))
    })
}
