//! Path patterns and wildcards: the literal pattern of a path covers that path.
#![no_main]

use std::path::Path;

use paddock_fuzz::{engine, judge, texts};
use paddock_policy::pattern::{PathPattern, normalize};
use paddock_policy::{Action, Attempt, Settings, Verdict};
use paddock_services::glob as wildcard;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [pattern, name] = texts(data);
    wildcard(&pattern, &name);
    assert!(wildcard(&pattern, &pattern.replace('*', &name[..name.floor_char_boundary(16)])));

    let path = normalize(Path::new("/home/ada/shop"), Path::new(&name));
    let mut settings = Settings::default();
    settings.files.read.extend(PathPattern::try_from(pattern));
    settings
        .files
        .deny
        .push(PathPattern::try_from(PathPattern::literal(&path).as_str().to_owned()).unwrap());
    let rules = engine(settings);
    let reading = Action::FileRead { path };
    assert_eq!(judge(&rules, Attempt::bare(&reading), &()).verdict, Verdict::Deny);
});
