//! Placeholders on the way in, and real values on the way out.

use paddock_gateway::Credentials;
use paddock_policy::{Action, Attempt, Decider, Details, FileUse, Origin};
use paddock_store::vault::Vault;

use super::{Scratch, connect};

const TOKEN: &str = "kQ7vX2mZ9pL4wR8tN3bY6cH1jF5sD0aG";

fn origin(url: &str) -> Origin {
    Origin::parse(url).unwrap()
}

#[test]
fn a_token_is_served_as_a_placeholder_and_bound_to_its_host_alone() {
    let scratch = Scratch::new("");
    scratch.write(".npmrc", format!("//registry.test/:_authToken={TOKEN}\n"));
    let served = scratch.served(".npmrc").unwrap();
    assert!(served.starts_with("//registry.test/:_authToken=") && !served.contains(TOKEN));
    let hooks = crate::gateway_hooks::new(&scratch.session.decisions);
    let count = |url| Credentials::at(&*hooks.credentials, &origin(url)).unwrap().len();
    assert_eq!([count("https://registry.test"), count("https://other.test")], [1, 0]);
}

#[test]
fn a_rewritten_file_gets_its_real_values_back() {
    let scratch = Scratch::new("files.write = ['~/.npmrc']");
    let path = scratch.write(".npmrc", format!("//registry.test/:_authToken={TOKEN}\n"));
    let written = scratch.served(".npmrc").unwrap() + "fund=false\n";
    let details =
        Details::File(FileUse { content: Some(written.as_bytes()), ..FileUse::default() });
    let action = Action::FileWrite { path };
    let permit = scratch.parts().decide(&[Attempt { details, ..Attempt::bare(&action) }]);
    let stored = permit.ok().and_then(|permit| permit.substitute).unwrap();
    assert_eq!(stored, format!("//registry.test/:_authToken={TOKEN}\nfund=false\n").as_bytes());
}

#[test]
fn the_first_request_to_a_service_may_meet_readers_of_config_and_connections() {
    for _ in 0..20 {
        let scratch =
            Scratch::new("services.api = { url = 'https://api.test', credential = 'api' }");
        Vault::open(&scratch.dirs.state).set("api", &TOKEN.into()).unwrap();
        let lines = (0..20).map(|n| format!("//r{n}.test/:_authToken={n}{TOKEN}\n"));
        scratch.write(".npmrc", lines.collect::<String>());
        let hooks = crate::gateway_hooks::new(&scratch.session.decisions);
        let start = std::sync::Barrier::new(6);
        std::thread::scope(|threads| {
            for _ in 0..2 {
                threads.spawn(|| {
                    start.wait();
                    assert_eq!(hooks.credentials.at(&origin("https://api.test")).unwrap().len(), 1);
                });
                threads.spawn(|| {
                    start.wait();
                    assert!(!scratch.served(".npmrc").unwrap().contains(TOKEN));
                });
                threads.spawn(|| {
                    start.wait();
                    assert!(scratch.decide(&connect("api.test")).is_ok());
                });
            }
        });
    }
}
