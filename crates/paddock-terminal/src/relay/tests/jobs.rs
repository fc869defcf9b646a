//! Under a shell with job control. The test starts a copy of itself there, as the job.

use std::process::{Command, Stdio};

use super::*;

const NAME: &str = "relay::tests::jobs::a_background_job_waits_for_the_foreground";
const AS_THE_JOB: &str = "PADDOCK_TEST_AS_THE_JOB";

#[test]
fn a_background_job_waits_for_the_foreground() {
    if std::env::var_os(AS_THE_JOB).is_some() {
        return job();
    }
    let mut window = Window::new();
    let modes = window.modes();
    let script = r#"exec </dev/tty >/dev/tty 2>&1
        "$0" --exact "$1" 2>/dev/null &
        read line; echo "shell read $line"; read line; fg"#;
    let mut shell = Command::new("setsid")
        .args(["-c", "sh", "-mc", script])
        .arg(std::env::current_exe().unwrap())
        .arg(NAME)
        .env(AS_THE_JOB, "1")
        .stdin(window.tty.try_clone().unwrap())
        .stdout(Stdio::null())
        .stderr(window.tty.try_clone().unwrap())
        .spawn()
        .unwrap();
    window.until_it_shows("job has asked");
    window.send(b"a\r");
    window.until_it_shows("shell read a");
    assert!(window.modes() == modes && !window.text().contains("key.pem"));
    window.send(b"\r");
    window.answer(b"d");
    assert!(shell.wait().unwrap().success());
    assert_eq!(window.modes(), modes);
}

fn job() {
    let private = PrivateTerminal::open().unwrap().unwrap();
    assert_eq!(private.replaces(), [true, true, false]);
    let mut agent = File::from(private.slave().try_clone_to_owned().unwrap());
    let relay = private.start().unwrap();
    let question = ask(&relay, "key");
    agent.write_all(b"job has asked\n").unwrap();
    assert_eq!(answer_to(&question), Some(Answer::Deny));
}
