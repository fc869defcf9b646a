//! The text of a question, laid out for a window of any size.
#![no_main]

use paddock_fuzz::texts;
use paddock_terminal::{Answer, Question, fuzzing};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [rows, columns, text @ ..] = data else { return };
    let [wants, who, why, grant, priority] = texts(text);
    let choices = Answer::ALL.iter().map(|answer| (*answer, grant.clone())).collect();
    let details = vec![(who.clone(), why.clone())];
    let why = vec![why];
    let question = Question { wants, who, why, details, choices, priority, ..Question::default() };
    fuzzing::question(&question, [*rows, *columns]);
});
