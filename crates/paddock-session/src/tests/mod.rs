//! Each part of a session by itself, in a scratch home folder and with no process to supervise.

mod audit;
mod credentials;
mod decide;
mod inspect;
mod review;
mod workspace;

use std::fs;
use std::path::PathBuf;

use paddock_policy::places::SessionPaths;
use paddock_policy::settings::{Layer, Stack};
use paddock_policy::{Action, Attempt, Decider, Engine, Halt, Permit, Rule};
use paddock_store::audit::{Filter, Log, Record};

use crate::decide::Decisions;
use crate::dirs::Dirs;
use crate::inspect::HostFacts;
use crate::review::Asking;
use crate::session::{self, Mode, Session};
use crate::setup::{Request, Setup};

/// Made up, in no vendor's format.
const SECRET: &str = "q7Zp2Lx9Vb4Kn8Rt1Yc6Wd3Hs5Jf0Ga";

/// A session whose workspace is `~/ws`.
struct Scratch {
    session: Session,
    dirs: Dirs,
    _folder: tempfile::TempDir,
}

impl Scratch {
    /// Nobody can be asked in it.
    fn new(settings: &str) -> Self {
        Self::in_mode(settings, Mode { observe: false, asking: Asking::Never })
    }

    /// Its questions wait for an answer over the control socket.
    fn attended(settings: &str) -> Self {
        Self::in_mode(settings, Mode { observe: false, asking: Asking::Anywhere })
    }

    fn in_mode(settings: &str, mode: Mode) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap();
        let dirs = Dirs {
            config: home.join(".config/paddock"),
            state: home.join(".local/state/paddock"),
            support: home.join(".local/share/paddock"),
            home,
        };
        fs::create_dir(dirs.home.join("ws")).unwrap();
        let mut setup = setup(&dirs, settings);
        let facts = HostFacts::new(&mut setup).unwrap();
        facts.registries.discover(&setup.engine, None);
        let about = session::describe(&setup);
        let session =
            Session::begin(setup, facts, paddock_gateway::Uplink::new(Vec::new()), &about, mode)
                .unwrap();
        session.decisions.adaptation.learn();
        Self { session, dirs, _folder: folder }
    }

    fn parts(&self) -> &Decisions {
        &self.session.decisions
    }

    fn path(&self, in_home: &str) -> PathBuf {
        self.dirs.home.join(in_home)
    }

    fn write(&self, in_home: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(in_home);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn decide(&self, action: &Action) -> Result<Permit, Halt> {
        self.parts().decide(&[Attempt::bare(action)])
    }

    /// What a read is given in place of the file. It must be allowed.
    #[track_caller]
    fn served(&self, in_home: &str) -> Option<String> {
        let Ok(permit) = self.decide(&Action::FileRead { path: self.path(in_home) }) else {
            panic!("{in_home} may not be read");
        };
        permit.substitute.map(|content| String::from_utf8(content).unwrap())
    }

    /// Ends the session, and gives its log.
    fn records(&self) -> Vec<Record> {
        self.session.end(0).unwrap();
        let reader = Log::open(&self.dirs.state).unwrap().reader().unwrap();
        let mut records = Vec::new();
        let keep = |entry: paddock_store::audit::Entry| {
            records.push(entry.record);
            Ok::<_, paddock_store::Error>(())
        };
        reader.each(&Filter::default(), keep).unwrap();
        records.retain(|record| !record.kind.starts_with("session"));
        records
    }

    /// Ends the session, and gives each decision as `ENFORCEMENT RULE`.
    fn outcomes(&self) -> Vec<String> {
        let decisions = self.records().into_iter().filter(|record| record.kind == "decision");
        decisions.map(|record| format!("{} {}", record.enforcement.as_str(), record.rule)).collect()
    }
}

fn setup(dirs: &Dirs, settings: &str) -> Setup {
    let mut stack = Stack::default();
    stack.push(Layer::parse("the test", settings).unwrap());
    let site = SessionPaths {
        home: dirs.home.clone(),
        workspace: Some(dirs.home.join("ws")),
        paddocks: vec![dirs.config.clone(), dirs.state.clone()],
        variables: [("DEPLOY_TOKEN".into(), SECRET.into())].into(),
        ..SessionPaths::default()
    };
    Setup {
        runner: Default::default(),
        dirs: dirs.clone(),
        request: Request::default(),
        profile: "generic".into(),
        engine: Engine::new(stack.settings().unwrap(), site, &mut |path| (path.into(), true)),
        notices: Vec::new(),
        bundle: None,
        is_binding: false,
        reviewer: None,
        providers: Vec::new(),
        private: None,
        desktop: None,
    }
}

/// The rule that has refused. Anything else fails the test.
#[track_caller]
fn refusing_rule<T>(ruling: Result<T, Halt>) -> Rule {
    match ruling {
        Err(Halt::Refused(refusal)) => refusal.rule,
        Err(Halt::Wait(_)) => panic!("it was asked about"),
        Ok(_) => panic!("it was allowed"),
    }
}

fn connect(address: &str) -> Action {
    Action::NetConnect { address: address.into(), port: 443 }
}
