//! A shell line, or the arguments of one `execve`, through the syntax, the walk and the programs.
#![no_main]

use paddock_policy::shell::{Place, inspect_argv, inspect_line};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (home, workspace) = ("/home/ada".as_ref(), "/home/ada/shop".as_ref());
    let place = Place { cwd: workspace, workspace, home };
    let found = match text.contains('\x1e') {
        true => inspect_argv(&Vec::from_iter(text.split('\x1e').map(String::from)), &place),
        false => inspect_line(text, &place),
    };
    assert!(found.iter().flat_map(|found| &found.files).all(|(path, _)| path.is_absolute()));
});
