//! A forgiving outline of INI, TOML, YAML, JSON and shell files: keys, and the blocks that hold them.

use super::value::closing_quote;
use super::{Syntax, offset};

/// Blocks that are nested more deeply count as part of the one around them.
const MAX_DEPTH: usize = 32;

/// The keys of a file, in order.
pub struct Outline<'a> {
    /// Each key, and each item of a list under the list's key.
    pub entries: Vec<Entry<'a>>,
    /// The first stands for the whole file.
    blocks: Vec<Block<'a>>,
}

/// One key with its value.
pub struct Entry<'a> {
    /// Where it starts in the file.
    pub start: usize,
    /// Equal for the entries of one section or mapping.
    pub block: usize,
    /// Without quotes.
    pub key: &'a str,
    /// The rest of the line, without quotes or a comment.
    pub value: &'a str,
    /// Whether its line is commented out.
    pub is_comment: bool,
}

/// A section, or a mapping under its key.
struct Block<'a> {
    name: &'a str,
    parent: usize,
    depth: usize,
}

impl<'a> Outline<'a> {
    /// Reads what it can of `text`.
    pub fn read(syntax: Syntax, text: &'a str) -> Self {
        let whole = Block { name: &text[..0], parent: 0, depth: 0 };
        let mut outline = Self { entries: Vec::new(), blocks: vec![whole] };
        let start = text.trim_start_matches('\u{feff}').trim_start();
        if syntax == Syntax::Json || start.starts_with('{') {
            outline.read_json(text);
        } else {
            outline.read_lines(syntax, text);
        }
        outline
    }

    /// `block` and those around it, from the inside out, each with its name.
    pub fn around(&self, block: usize) -> impl Iterator<Item = (usize, &'a str)> {
        let outer = |block: &usize| (*block != 0).then(|| self.blocks[*block].parent);
        std::iter::successors(Some(block), outer).map(|block| (block, self.blocks[block].name))
    }

    /// The name of the outermost section or mapping around `entry`.
    pub fn section(&self, entry: &Entry) -> &'a str {
        let named = self.around(entry.block).filter(|(block, _)| *block != 0);
        named.last().map_or("", |(_, name)| name)
    }

    /// The entry that the byte at `position` belongs to.
    pub(super) fn entry_at(&self, position: usize) -> Option<&Entry<'a>> {
        self.entries[..self.entries.partition_point(|entry| entry.start <= position)].last()
    }

    fn open(&mut self, name: &'a str, parent: usize) -> usize {
        let depth = self.blocks[parent].depth + 1;
        if depth > MAX_DEPTH {
            return parent;
        }
        self.blocks.push(Block { name, parent, depth });
        self.blocks.len() - 1
    }

    fn read_lines(&mut self, syntax: Syntax, text: &'a str) {
        let has_sections = !syntax.is_yaml() && !matches!(syntax, Syntax::Shell | Syntax::Code);
        // Each open block, with the indentation of its key.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let mut commented_section = None;
        let mut live_key = "";
        for line in text.trim_start_matches('\u{feff}').split(['\n', '\r']) {
            let content = line.trim_start_matches([' ', '\t', '#', ';']).trim_end();
            let indent = offset(line, content);
            let is_comment = line[..indent].contains(['#', ';']);
            if content.is_empty() {
                continue;
            }
            if let Some(header) = content.strip_prefix('[').filter(|_| has_sections) {
                let section = self.open_section(header, open.last().map(|(_, block)| *block));
                commented_section = is_comment.then_some(section);
                if !is_comment {
                    open = vec![(0, section)];
                }
                continue;
            }
            let item = content.trim_start_matches("- ");
            let pair = split(syntax, item);
            if syntax.is_yaml() && !is_comment {
                let is_item = item.len() < content.len();
                // A list may be indented as little as its key.
                let column = indent + usize::from(is_item);
                open.truncate(open.partition_point(|(outer, _)| *outer < column));
                if is_item && pair.is_some() {
                    let list = open.last().map_or(0, |(_, block)| *block);
                    open.push((column, self.open(&item[..0], list)));
                }
            }
            // A token under a commented-out header is not the live section's.
            let live_block = open.last().map_or(0, |(_, block)| *block);
            let block = commented_section.filter(|_| is_comment).unwrap_or(live_block);
            let (key, value) = pair.unwrap_or((live_key, item));
            let key = unquote(key);
            let value = unquote(syntax.without_comment(value));
            self.entries.push(Entry { start: offset(text, line), block, key, value, is_comment });
            if !is_comment {
                live_key = key;
            }
            if syntax.is_yaml() && !is_comment && value.is_empty() && pair.is_some() {
                open.push((offset(line, item), self.open(key, block)));
            }
        }
    }

    /// `[a.b.headers]` lies in `[a.b]`, if that is the section before it or around that.
    fn open_section(&mut self, header: &'a str, before: Option<usize>) -> usize {
        let name = header.trim_start_matches('[');
        let name =
            name.rsplit_once(']').map_or(name, |(name, _)| name).trim_end_matches(']').trim();
        let outer = name.rsplit_once('.').map(|(outer, _)| outer);
        let parent = self.around(before.unwrap_or(0)).find(|(_, block)| Some(*block) == outer);
        self.open(name, parent.map_or(0, |(block, _)| block))
    }

    fn read_json(&mut self, text: &'a str) {
        let mut open = vec![0];
        let mut key = &text[..0];
        let mut rest = text;
        while let Some(at) = rest.find(['"', '{', '}']) {
            let mark = rest.as_bytes()[at];
            let block = open.last().copied().unwrap_or(0);
            rest = &rest[at + 1..];
            match mark {
                b'{' => open.push(self.open(key, block)),
                b'}' => {
                    open.pop();
                    key = self.blocks[block].name;
                }
                _ => {
                    let string = &rest[..closing_quote(rest, "\"").unwrap_or(rest.len())];
                    rest = rest.get(string.len() + 1..).unwrap_or_default();
                    let is_key = rest.trim_start().starts_with(':');
                    if is_key {
                        key = string;
                    }
                    let value = if is_key { "" } else { string };
                    let start = offset(text, string);
                    self.entries.push(Entry { start, block, key, value, is_comment: false });
                }
            }
        }
    }
}

fn split(syntax: Syntax, line: &str) -> Option<(&str, &str)> {
    if syntax.is_yaml() {
        let pair = line.split_once(": ").or_else(|| line.strip_suffix(':').map(|key| (key, "")));
        // Yarn 1 writes `key "value"`.
        return pair.or_else(|| line.split_once(' ').filter(|_| syntax == Syntax::Yarn));
    }
    if let Some(rest) = line.strip_prefix("set ").or_else(|| line.strip_prefix("setenv ")) {
        let name = rest.split(' ').find(|word| !word.is_empty() && !word.starts_with('-'))?;
        return Some((name, &rest[offset(rest, name) + name.len()..]));
    }
    let at = if syntax.keeps_quotes() { line.find(['=', ':']) } else { line.find('=') }?;
    let key = line[..at].trim_end();
    let value = &line[at + 1..];
    let is_url = line[at..].starts_with("://") || key.contains("://");
    // The last word, as in `export NAME`.
    let key = if syntax == Syntax::Git { key } else { key.rsplit(' ').next().unwrap_or(key) };
    (!is_url).then_some((key, value))
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}
