//! Audit rows: each reads back as it was written, and exports as one printable line.
#![no_main]

use std::cell::RefCell;

use paddock_fuzz::texts;
use paddock_store::audit::{
    Cursor, ExportFormat, Filter, Log, Reader, Record, SessionInfo, Writer,
};

thread_local! {
    static LOG: RefCell<(Writer, Reader, tempfile::TempDir)> = {
        let folder = tempfile::tempdir().unwrap();
        let log = Log::open(folder.path()).unwrap();
        RefCell::new((log.begin(&SessionInfo::default()).unwrap(), log.reader().unwrap(), folder))
    };
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [summary, key, value] = texts(data);
    let action = serde_json::json!({ "type": key, &key: value });
    let time = data.first_chunk().map_or(0, |bytes| i64::from_le_bytes(*bytes));
    let record = Record { time, action, summary, review: Some(value), ..Record::default() };
    LOG.with_borrow_mut(|(writer, reader, _)| {
        writer.append(std::slice::from_ref(&record)).unwrap();
        let page = reader.page(&Filter::default(), Cursor::NEWEST, 1).unwrap();
        assert_eq!(page.entries[0].record, record);
        let newest = Filter { after: Some(page.last - 1), ..Filter::default() };
        for (format, lines) in [(ExportFormat::Jsonl, 1), (ExportFormat::Csv, 2)] {
            let mut out = Vec::new();
            reader.export(&newest, format, &mut out).unwrap();
            assert_eq!(String::from_utf8(out).unwrap().matches(char::is_control).count(), lines);
        }
    });
});
