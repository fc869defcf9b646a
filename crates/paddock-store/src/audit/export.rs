//! JSON Lines and CSV. Records hold text that the agent chose, so neither format lets it reach a
//! terminal or a spreadsheet as anything but text.

use std::io::{BufWriter, Write};

use paddock_base::text::escape_json;
use serde_json::{Value, json};

use super::reader::{Filter, Reader};
use super::record::{Entry, rfc3339};
use crate::error::{Error, Result};

const CSV_HEADER: &str = "position,session_id,seq,time,kind,severity,action,summary,process,\
    target,score,reason,rule,remedy,policy,enforcement,review,count\n";

/// The form of an export.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    /// One JSON object a line. Lossless.
    Jsonl,
    /// A header and one line a record, with the same fields.
    Csv,
}

impl Reader {
    /// Writes the matching records, oldest first. A failure of `out` is [`Error::Output`].
    pub fn export(&self, filter: &Filter, format: ExportFormat, out: impl Write) -> Result<()> {
        let mut out = BufWriter::new(out);
        if format == ExportFormat::Csv {
            out.write_all(CSV_HEADER.as_bytes()).map_err(Error::Output)?;
        }
        self.each(filter, |entry| {
            let line = match format {
                ExportFormat::Jsonl => serde_json::to_string(&entry).map(|line| escape_json(&line)),
                ExportFormat::Csv => Ok(csv_line(&entry)),
            };
            writeln!(out, "{}", line.map_err(|error| Error::Output(error.into()))?)
                .map_err(Error::Output)
        })?;
        out.flush().map_err(Error::Output)
    }
}

fn csv_line(Entry { position, session_id, seq, record }: &Entry) -> String {
    [
        position.to_string(),
        cell(session_id),
        seq.to_string(),
        rfc3339(record.time),
        cell(&record.kind),
        record.severity.as_str().into(),
        cell(&record.action.to_string()),
        cell(&record.summary),
        cell(&record.process.to_string()),
        cell(&record.target.as_ref().map(Value::to_string).unwrap_or_default()),
        json!(record.score).to_string(),
        cell(&record.reason),
        cell(&record.rule),
        cell(record.remedy.as_deref().unwrap_or_default()),
        record.policy.as_str().into(),
        record.enforcement.as_str().into(),
        cell(record.review.as_deref().unwrap_or_default()),
        record.count.to_string(),
    ]
    .join(",")
}

/// Spreadsheets run a cell that starts like a formula, quoted or not, unless an apostrophe leads.
fn cell(text: &str) -> String {
    let text = escape_json(text);
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if !is_formula && !text.contains([',', ';', '"']) {
        return text;
    }
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}
