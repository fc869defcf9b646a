//! Reads server-sent events whose data is JSON.

use std::io::{self, BufRead};

use serde_json::{Value, json};

/// The next event, or `None` at the end of the stream.
///
/// Event names are skipped, since both protocols repeat them in the data.
pub fn next(stream: &mut impl BufRead) -> io::Result<Option<Value>> {
    let mut data = String::new();
    let mut is_error = false;
    loop {
        let mut line = String::new();
        let ended = stream.read_line(&mut line)? == 0;
        match line.trim_end_matches(['\r', '\n']).split_once(':') {
            // Older llama.cpp servers report failures in a field of their own.
            Some((field @ ("data" | "error"), piece)) => {
                is_error = field == "error";
                data.push_str(piece);
                data.push('\n');
            }
            None if line.trim().is_empty() => match data.trim() {
                "" if !ended => {}
                "" | "[DONE]" => return Ok(None),
                data => {
                    let event: Value = serde_json::from_str(data)?;
                    return Ok(Some(if is_error { json!({ "error": event }) } else { event }));
                }
            },
            _ => {}
        }
    }
}
