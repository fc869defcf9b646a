//! The records of an undo journal, and git's index.
#![no_main]

use std::io::{Seek, Write};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    paddock_undo::fuzzing::records(data);
    if data.starts_with(b"DIRC") {
        let mut index = tempfile::tempfile().unwrap();
        index.write_all(data).and(index.rewind()).unwrap();
        paddock_undo::fuzzing::git_index(&index);
    }
});
