//! Reading the unsent part of the log, a bounded piece at a time.

use paddock_store::audit::{Cursor, Filter, Reader};

use super::events::{self, Event};
use crate::error::Result;

/// At most this many records, and as many starts of sessions, are in memory at once.
const BATCH_RECORDS: usize = 256;

/// The next events after the position `after` and up to `last`, in order, and the position up
/// to which they are complete.
pub fn next(reader: &Reader, after: i64, last: i64) -> Result<(Vec<Event>, i64)> {
    let page = reader.page(&Filter::default(), Cursor::After(after), BATCH_RECORDS)?;
    let mut end = match page.next {
        Cursor::After(position) if page.more => position.min(last),
        _ => last,
    };

    // Sessions come newest first. Keep the oldest piece, and leave the others for later.
    let mut starts = Vec::new();
    let mut before = end + 1;
    loop {
        let mut older = reader.sessions(None, Some(before), BATCH_RECORDS)?;
        older.retain(|start| start.position > after);
        let Some(oldest) = older.last() else { break };
        (end, before) = (before - 1, oldest.position);
        starts = older;
        if starts.len() < BATCH_RECORDS {
            break;
        }
    }

    let records = page.entries.iter().filter(|entry| entry.position <= end).map(events::record);
    let mut events: Vec<_> = records.chain(starts.iter().map(events::session)).collect();
    events.sort_by_key(|event| event.position);
    Ok((events, end))
}
