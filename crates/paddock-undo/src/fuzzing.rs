//! Entries for the fuzz targets. They touch none of the paths that a journal names.

use std::fs::File;

use crate::record::{Reader, Record, VERSION};

/// Reads what follows a log's version line. Written out again, it must read the same.
pub fn records(bytes: &[u8]) {
    let rewrite = |log: &[u8]| {
        let (header, mut reader) = Reader::start(log).ok()??;
        let rest = std::iter::from_fn(|| reader.next().ok()?);
        let mut out = VERSION.to_vec();
        for record in [Record::Header(header)].into_iter().chain(rest) {
            record.encode(&mut out).ok()?;
        }
        Some(out)
    };
    if let Some(log) = rewrite(&[VERSION, bytes].concat()) {
        assert_eq!(rewrite(&log), Some(log));
    }
}

/// Digests what an index stages.
pub fn git_index(index: &File) {
    crate::git::staged(index);
}
