//! The home, and a user who answers its sessions' questions.

use std::ops::Deref;

use paddock_testkit::{Ran, Running, World, quote, require_tool, world};
use serde_json::Value;

pub struct Home(World);

impl Home {
    /// With linked dotfiles, and the further `parts` that `home.sh` knows.
    pub fn with(parts: &str) -> Self {
        require_tool("conda");
        let world = world!();
        world.ok(&format!("bash $FIXTURES/lived_in/home.sh dotfiles {parts}"));
        Self(world)
    }

    /// Runs a script outside any session, as from the user's shell.
    #[track_caller]
    pub fn outside(&self, script: &str) -> String {
        self.ok(&format!(". ~/.bashrc\n{script}"))
    }

    pub fn start(&self, flags: &str, script: &str) -> Running {
        let script = quote(&format!("set -e -o pipefail\n{script}\nexit"));
        self.spawn(&format!(". ~/.bashrc; paddock exec {flags} -- bash -c {script}; exit"))
    }

    /// Runs a script in a session in which nobody can be asked.
    pub fn unattended(&self, script: &str) -> Ran {
        self.start("", script).wait()
    }

    /// The same, where it must succeed with no question and no refusal.
    #[track_caller]
    pub fn quietly(&self, script: &str) -> String {
        let earlier = self.objections().len();
        let ran = self.unattended(script);
        assert_eq!(self.objections()[earlier..], [""; 0], "{ran:#?}");
        ran.ok()
    }

    /// Runs a script in a session, and gives each question `paddock review VERB`. `approve --project`
    /// falls back on `approve` where it is not offered.
    pub fn answering(&self, verb: &str, flags: &str, script: &str) -> (Ran, Vec<Value>) {
        let mut session = self.start(&format!("--wait-for-review {flags}"), script);
        let mut questions = Vec::new();
        while session.is_running() {
            let open: Vec<Value> =
                serde_json::from_str(&self.ok("paddock review list --json")).unwrap();
            if let Some(question) = open.into_iter().next() {
                let id = &question["id"];
                self.ok(&format!("paddock review {verb} {id} || paddock review approve {id}"));
                questions.push(question);
            }
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        (session.wait(), questions)
    }

    /// The script must succeed after exactly one approved question, which is given.
    #[track_caller]
    pub fn after_one_question(&self, script: &str) -> String {
        let (ran, questions) = self.answering("approve", "", script);
        assert_eq!((ran.status, questions.len()), (0, 1), "{:#?}\n{ran:#?}", wants(&questions));
        questions[0].to_string()
    }
}

impl Deref for Home {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

pub fn wants(questions: &[Value]) -> Vec<&str> {
    questions.iter().map(|question| question["wants"].as_str().unwrap()).collect()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
