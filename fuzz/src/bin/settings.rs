//! Settings files and variables: no project lifts a restriction, and no machine lifts its fleet's.
#![no_main]

use paddock_fuzz::texts;
use paddock_policy::settings::{Layer, Stack};

const STRICT: &str = "files.deny = ['/srv']\nexec.deny = ['ssh *']\nnetwork.deny = ['a.test']\n\
    proxy.auto_deny_threshold = 6\nsupervisor.trust.restrict_to_workspace = true";
const OWN: &str = "fleet.fail_closed = true\nllm.model = 'small'";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [text, value] = texts(data);
    let _ = Layer::from_variable(&text, &value);
    let Ok(layer) = Layer::parse("input", &text) else { return };
    let built_in = |text| Layer::built_in(text).unwrap();

    for trusted in [false, true] {
        let mut stack = Stack::default();
        stack.push(built_in(STRICT));
        stack.push(built_in(OWN));
        stack.push_project(&layer, trusted).unwrap();
        check(&stack, !trusted);
        if let Ok(settings) = stack.settings() {
            assert!(settings.fleet.fail_closed && settings.llm.model.as_deref() == Some("small"));
        }
    }
    let mut stack = Stack::default();
    stack.push(layer);
    stack.impose(&built_in(STRICT)).unwrap();
    check(&stack, true);
});

/// Settings that are invalid start no session.
fn check(stack: &Stack, binds_values: bool) {
    let Ok(settings) = stack.settings() else { return };
    assert!(settings.files.deny.iter().any(|path| path.as_str() == "/srv"));
    assert!(settings.exec.deny.iter().any(|command| command == "ssh *"));
    assert!(settings.network.deny.iter().any(|host| host.to_string() == "a.test"));
    let is_strict = settings.proxy.auto_deny_threshold <= 6.0
        && settings.supervisor.trust.restrict_to_workspace;
    assert!(is_strict || !binds_values);
}
