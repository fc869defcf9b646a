//! The public entry point, which takes its key and its directory from the process.

use std::process::{Command, Stdio};
use std::{env, io};

use super::has;
use super::server::{Server, reply};
use crate::{Config, Error, Provider};

/// Runs itself again in a child, as a test cannot safely change its own environment.
#[test]
fn the_key_goes_to_the_server_and_not_to_commands() {
    if env::var_os("PADDOCK_TEST_CHILD").is_none() {
        let directory = tempfile::tempdir().unwrap();
        let child = Command::new(env::current_exe().unwrap())
            .arg("the_key_goes_to_the_server_and_not_to_commands")
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .envs([("PADDOCK_TEST_CHILD", "kept"), ("OPENAI_API_KEY", "placeholder")])
            .current_dir(&directory)
            .stdin(Stdio::piped())
            .output()
            .unwrap();
        return has(&String::from_utf8_lossy(&child.stdout), "ok. 1 passed");
    }

    let provider = Provider::Openai;
    let command = "echo ${OPENAI_API_KEY-gone} $PADDOCK_TEST_CHILD $(readlink /proc/$$/fd/0)";
    let call = format!(r#"{{"command": "{command}"}}"#);
    let server =
        Server::start(vec![reply(provider, "", &[("bash", &call)]), reply(provider, "ok", &[])]);
    let named = Config { model: Some("m".into()), ..Config::default() };
    let config = Config { provider, base_url: Some(server.url.clone()), ..named.clone() };

    crate::run(&config, "task", &mut io::sink(), &mut io::sink()).unwrap();
    let requests = server.requests();
    has(&requests[0].head, "Bearer placeholder");
    assert_eq!(requests[1].results(), ["gone kept /dev/null\n"]);

    assert!(matches!(crate::key(&named), Err(Error::NoKey("ANTHROPIC_API_KEY"))));
    let empty = crate::run(&config, " ", &mut io::sink(), &mut io::sink());
    assert!(matches!(empty, Err(Error::EmptyTask)));
}
