//! `read`, `write` and `edit`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;

use super::{Answer, OUTPUT_LIMIT, Parameter, Tool, Tools, parse};
use crate::text::clip;

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_LINE: usize = 2000;
const PATH: Parameter = ("path", "string", "Absolute, or relative to the working directory");

pub const READ: Tool = Tool {
    name: "read",
    description: "Read a text file. Each line is shown after its number and a tab.",
    required: &[PATH],
    optional: &[
        ("offset", "integer", "First line, counted from 1"),
        ("limit", "integer", "Number of lines"),
    ],
    run: read,
};

pub const WRITE: Tool = Tool {
    name: "write",
    description: "Create or overwrite a file, making its directories as needed.",
    required: &[PATH, ("content", "string", "The whole new content")],
    optional: &[],
    run: write,
};

pub const EDIT: Tool = Tool {
    name: "edit",
    description: "Replace exact text in a file. It must occur once, unless `all` is true.",
    required: &[
        PATH,
        ("old", "string", "The text to replace, without line numbers"),
        ("new", "string", "The text to put in its place"),
    ],
    optional: &[("all", "boolean", "Replace every occurrence")],
    run: edit,
};

fn read(tools: &Tools, arguments: &str) -> Answer {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
        offset: Option<usize>,
        limit: Option<usize>,
    }
    let Arguments { path, offset, limit } = parse(arguments)?;
    let bytes = load(&tools.directory.join(&path)).map_err(failed("read", &path))?;
    let text = String::from_utf8_lossy(&bytes);
    let first = offset.unwrap_or(1).max(1);
    let total = text.lines().count();
    if first > total {
        return Ok(format!("[the file has {total} lines]"));
    }
    let mut shown = String::new();
    for (number, line) in (1..).zip(text.lines()).skip(first - 1) {
        if shown.len() >= OUTPUT_LIMIT || limit == Some(number - first) {
            return Ok(format!("{shown}[{total} lines in all; continue at offset {number}]"));
        }
        shown += &format!("{number}\t{}\n", clip(line, MAX_LINE));
    }
    Ok(shown)
}

fn write(tools: &Tools, arguments: &str) -> Answer {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
        content: String,
    }
    let Arguments { path, content } = parse(arguments)?;
    store(&tools.directory.join(&path), &content).map_err(failed("write", &path))?;
    Ok(format!("Wrote {} bytes.", content.len()))
}

fn edit(tools: &Tools, arguments: &str) -> Answer {
    #[derive(Deserialize)]
    struct Arguments {
        path: String,
        old: String,
        new: String,
        all: Option<bool>,
    }
    let Arguments { path, mut old, mut new, all } = parse(arguments)?;
    if old.is_empty() {
        return Err("`old` is empty. To create a file, use write.".into());
    }
    let file = tools.directory.join(&path);
    let text = String::from_utf8(load(&file).map_err(failed("read", &path))?)
        .map_err(|_| format!("{path} is not UTF-8, and an edit would damage it."))?;
    // `read` hides carriage returns, so the model cannot know to send them.
    if text.matches("\r\n").count() * 2 > text.matches('\n').count() {
        [old, new] = [old, new].map(|text| text.replace("\r\n", "\n").replace('\n', "\r\n"));
    }
    match text.matches(&old).count() {
        0 => Err(format!("`old` does not occur in {path}. Read the file and copy it exactly.")),
        count if count > 1 && all != Some(true) => {
            Err(format!("`old` occurs {count} times in {path}. Add context, or set `all`."))
        }
        count => {
            store(&file, &text.replace(&old, &new)).map_err(failed("write", &path))?;
            Ok(format!("Replacements made: {count}."))
        }
    }
}

/// The content of a text file. Binary and huge files are `InvalidData`.
pub fn load(path: &Path) -> io::Result<Vec<u8>> {
    refuse_special(path)?;
    let mut file = File::open(path)?.take(8192);
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    if bytes.contains(&0) {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is a binary file"));
    }
    file.set_limit(MAX_FILE_BYTES);
    file.read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is over 16 MiB; use bash"));
    }
    Ok(bytes)
}

/// Writes in place, which keeps the file's mode and links and shows the policy its real name.
fn store(path: &Path, content: &str) -> io::Result<()> {
    refuse_special(path)?;
    if let Some(parent) = path.parent().filter(|parent| !parent.exists()) {
        fs::create_dir_all(parent)?;
    }
    fs::write(path, content)
}

/// A pipe would block for ever, and a terminal would bypass our escaping.
fn refuse_special(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
        Ok(found) if !found.is_file() => Err(io::Error::other("it is not a regular file")),
        _ => Ok(()),
    }
}

fn failed(verb: &str, path: &str) -> impl Fn(io::Error) -> String {
    move |error| format!("Cannot {verb} {path}: {error}")
}
