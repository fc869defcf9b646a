//! Small pieces of output that several commands share.

use jiff::Timestamp;
use jiff::tz::TimeZone;

/// Microseconds since 1970 as local time.
pub fn time(micros: i64) -> String {
    let time = Timestamp::from_microsecond(micros).unwrap_or_default();
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// `512 B`, `3.4 MiB`.
pub fn size(bytes: u64) -> String {
    paddock_policy::settings::Size(bytes).to_string()
}

/// Rows with their columns aligned. Every cell is escaped.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows
        .into_iter()
        .map(|row| row.map(|cell| paddock_base::text::escape(&cell).into_owned()))
        .collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0).min(80)
    });
    let line = |row: &[String; N]| {
        let cells: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

/// The same, under a heading.
pub fn headed<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table([heading.map(String::from)].into_iter().chain(rows))
}

/// One line of JSON that is also safe to print in a terminal.
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    Ok(paddock_base::text::escape_json(&serde_json::to_string(value)?))
}
