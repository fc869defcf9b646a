//! XML, read as elements that hold only text.

use std::collections::HashMap;

use super::{Find, literal, offset};
use crate::escapes::Escapes;
use crate::names::is_secret_pair;
use crate::url::Url;

const REPOSITORIES: [&str; 3] = ["mirror", "repository", "pluginRepository"];
/// Elements whose text names the value in the next one, as in a property list.
const NAMING: [&str; 2] = ["name", "key"];

/// An opening tag, and the text that follows it.
struct Leaf<'t> {
    tag: &'t str,
    text: &'t str,
    escapes: Escapes,
    is_comment: bool,
}

pub(super) fn secrets(text: &str) -> Vec<Find<'_>> {
    if crate::search::find(text.as_bytes(), 0, b"</").is_none() {
        return Vec::new();
    }
    let leaves = leaves(text);
    let origins: HashMap<_, _> = repositories(text).into_iter().collect();
    let mut finds = Vec::new();
    // Maven ties a server to a repository by its id, wherever that stands in the server.
    for block in
        leaves.chunk_by(|_, next| next.tag != "server" && !REPOSITORIES.contains(&next.tag))
    {
        let is_server = block[0].tag == "server";
        let id = child(block, "id").filter(|_| is_server);
        let mut named = "";
        for leaf in block {
            let name =
                if named.is_empty() || NAMING.contains(&leaf.tag) { leaf.tag } else { named };
            named = if NAMING.contains(&leaf.tag) { leaf.text } else { "" };
            // In a server, a `value` is that of an HTTP header.
            let is_secret = is_secret_pair(name, leaf.text)
                || is_secret_pair(leaf.tag, leaf.text)
                || is_server && leaf.tag == "value";
            let token = leaf.text.strip_prefix("Bearer ").unwrap_or(leaf.text);
            let is_closed =
                text[offset(text, token) + token.len()..].trim_start().starts_with(['<', ']']);
            // Maven's encrypted passwords stand in braces.
            let is_literal = !literal::is_computed(token) || token.ends_with("=}");
            if is_secret && is_closed && is_literal && !token.contains("://") {
                let url = id.and_then(|id| Url::parse(origins.get(&Some(id))?));
                finds.push(Find {
                    origin: url.map(|url| url.origin()),
                    registry: id,
                    place: format!("element {}", leaf.tag),
                    ..Find::new(text, token, name, leaf.escapes)
                });
            }
        }
    }
    finds
}

/// The id and URL of each of Maven's mirrors and repositories that is not commented out.
pub fn repositories(text: &str) -> Vec<(Option<&str>, &str)> {
    let mut leaves = leaves(text);
    leaves.retain(|leaf| !leaf.is_comment);
    let blocks =
        leaves.chunk_by(|_, next| next.tag != "server" && !REPOSITORIES.contains(&next.tag));
    blocks
        .filter(|block| REPOSITORIES.contains(&block[0].tag))
        .filter_map(|block| Some((child(block, "id"), child(block, "url")?)))
        .collect()
}

/// The text of the first `tag` in a block, which is commented out only if the block is.
fn child<'t>(block: &[Leaf<'t>], tag: &str) -> Option<&'t str> {
    let is_it = |leaf: &&Leaf| leaf.tag == tag && leaf.is_comment == block[0].is_comment;
    block.iter().find(is_it).map(|leaf| leaf.text)
}

/// Each opening tag, in comments too.
fn leaves(text: &str) -> Vec<Leaf<'_>> {
    let mut leaves: Vec<Leaf> = Vec::new();
    let mut is_comment = false;
    // The last live element, while nothing but comments has followed its tag.
    let mut awaits_text = None;
    let mut rest = text;
    while let Some(start) = rest.find('<') {
        rest = &rest[start + 1..];
        if let Some(data) = rest.strip_prefix("![CDATA[") {
            let (data, after) = data.split_once("]]>").unwrap_or((data, &data[data.len()..]));
            if let Some(leaf) = leaves.last_mut().filter(|leaf| leaf.text.is_empty()) {
                leaf.text = data;
                leaf.escapes = Escapes::None;
            }
            is_comment &= !after.split('<').next().unwrap_or(after).contains("-->");
            rest = after;
            continue;
        }
        let piece = rest.split('<').next().unwrap_or(rest);
        is_comment |= piece.starts_with("!--");
        let (tag, content) = piece.split_once('>').unwrap_or((piece, &piece[..0]));
        let name = tag.split_whitespace().next().unwrap_or_default();
        if name.starts_with(char::is_alphabetic) && !tag.ends_with('/') {
            let content = content.split("-->").next().unwrap_or(content).trim();
            leaves.push(Leaf { tag: name, text: content, escapes: Escapes::Entities, is_comment });
            if !is_comment {
                awaits_text = content.is_empty().then_some(leaves.len() - 1);
            }
        } else if !is_comment {
            awaits_text = None;
        }
        if let Some((_, after)) = piece.split_once("-->").filter(|_| is_comment) {
            is_comment = false;
            if let Some(index) = awaits_text.filter(|_| !after.trim().is_empty()) {
                leaves[index].text = after.trim();
            }
        }
    }
    leaves
}
