//! Actions in JSON: each reads back as it is written, and gets a verdict and a reason.
#![no_main]

use paddock_base::text::{escape, is_deceptive};
use paddock_fuzz::{ENGINE, judge};
use paddock_policy::{Action, Attempt};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Ok(action) = serde_json::from_slice::<Action>(data) else { return };
    assert_eq!(serde_json::from_value::<Action>(serde_json::json!(action)).unwrap(), action);
    let decision = judge(&ENGINE, Attempt::bare(&action), &());
    decision.remedy(&str::to_owned);
    assert!(!escape(&format!("{action} {}", decision.reason())).contains(is_deceptive));
});
