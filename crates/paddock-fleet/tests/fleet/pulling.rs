//! Machines that pull from nginx.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::{fs, thread};

use paddock_fleet::{Config, Error, InForce, Pulled, Refusal, Result, load, pull, status};
use tempfile::TempDir;

use crate::nginx::Nginx;
use crate::publisher::{EXPIRES, NOW, Publisher, mode, source};

struct Fleet {
    publisher: Publisher,
    nginx: Nginx,
    config: Config,
}

impl Fleet {
    fn new() -> Self {
        let publisher = Publisher::new();
        let nginx = Nginx::serve(publisher.folder.path());
        let config = Config {
            url: Some(format!("https://127.0.0.1:{}/bundle", nginx.port)),
            keys: publisher.keys[..2].to_vec(),
            audience: Some("laptops".into()),
            ..Config::default()
        };
        Self { publisher, nginx, config }
    }

    /// A machine that has pulled `version`.
    fn machine(&self, version: u64) -> TempDir {
        let state = TempDir::new().unwrap();
        self.publisher.publish(0, &source(version));
        assert_eq!(self.pull(&state).unwrap(), Pulled::Updated(version));
        state
    }

    fn pull(&self, state: &TempDir) -> Result<Pulled> {
        let check =
            |rules: &str| if rules.contains("novel") { Err("novel".into()) } else { Ok(()) };
        pull(state.path(), &self.config, &[self.nginx.ca()], NOW, &check)
    }

    fn load(&self, state: &TempDir) -> Result<Option<InForce>> {
        load(state.path(), &self.config, NOW)
    }

    /// Pulls in vain, checks that the policy stays and that status tells, and returns the reason.
    fn refusal(&self, state: &TempDir) -> Refusal {
        let before = self.load(state).unwrap().unwrap();
        let Err(Error::NotPulled { why, .. }) = self.pull(state) else { panic!("not refused") };
        assert_eq!(self.load(state).unwrap().unwrap(), before);
        let report = status(state.path(), &self.config, NOW).unwrap().to_string();
        assert!(report.ends_with(&format!("{why}. Version {} stays in force", before.version)));
        why
    }
}

#[test]
fn a_bundle_reaches_every_machine() {
    let fleet = Fleet::new();
    let machines = [1, 2, 3].map(|version| fleet.machine(version));
    fleet.publisher.publish(1, &(source(4) + "[revoke]\ntokens = ['ci']\nservices = ['github']"));
    for state in &machines {
        assert_eq!(fleet.pull(state).unwrap(), Pulled::Updated(4));
        assert_eq!(fleet.pull(state).unwrap(), Pulled::Unchanged(4));
        assert_eq!(fleet.load(state).unwrap().unwrap().rules, "[network]\ndeny = [\"v4.test\"]\n");
        let expected = format!(
            "Audience:  laptops\nIn force:  version 4, signed by {}\n\
             Expires:   2030-01-02T00:00:00Z\nRevoked:   token ci\nRevoked:   service github\n\
             Last pull: 2030-01-01T00:00:00Z: Unchanged at version 4",
            fleet.publisher.keys[1]
        );
        assert_eq!(status(state.path(), &fleet.config, NOW).unwrap().to_string(), expected);
        let folder = state.path().join("fleet");
        assert_eq!(mode(&folder), 0o700);
        assert!(fs::read_dir(folder).unwrap().all(|file| mode(&file.unwrap().path()) == 0o600));
    }
}

#[test]
fn a_wrong_bundle_leaves_the_last_one_in_force() {
    let fleet = Fleet::new();
    let machines = [5, 5].map(|version| fleet.machine(version));
    let signed = |key, source: String| fleet.publisher.publish(key, &source);
    let good = signed(0, source(6));
    for (bundle, why) in [
        (good.replace("v6.test", "v7.test"), Refusal::Tampered),
        (good[..good.len() / 2].into(), Refusal::Malformed),
        (good.replace("bundle 1", "bundle 2"), Refusal::Format(2)),
        ("<html>Sign in</html>".into(), Refusal::Malformed),
        (signed(0, source(6).replace("01-02", "01-01")), Refusal::Expired(NOW)),
        (signed(1, source(4)), Refusal::Older { found: 4, newest: 5 }),
        (signed(0, source(5) + "allow = []"), Refusal::Conflict(5)),
        (signed(2, source(6)), Refusal::UnknownKey(fleet.publisher.keys[2].clone())),
        (signed(0, source(6).replace("laptops", "ci")), Refusal::Audience("ci".into())),
        (signed(0, source(9) + "novel = 1"), Refusal::Rules("novel".into())),
    ] {
        fs::write(fleet.publisher.path("bundle"), bundle).unwrap();
        machines.iter().for_each(|state| assert_eq!(fleet.refusal(state), why));
    }
    fs::write(fleet.publisher.path("bundle"), good).unwrap();
    machines.iter().for_each(|state| assert_eq!(fleet.pull(state).unwrap(), Pulled::Updated(6)));
}

#[test]
fn a_failing_source_leaves_the_last_one_in_force() {
    let mut fleet = Fleet::new();
    let state = fleet.machine(1);
    fleet.publisher.publish(0, &source(2));
    let untrusted = pull(state.path(), &fleet.config, &[], NOW, &|_| Ok(())).unwrap_err();
    assert!(untrusted.to_string().contains("certificate"), "{untrusted}");

    fs::write(fleet.publisher.path("huge"), vec![0; 2 << 20]).unwrap();
    for (path, hint) in [("gone?token=hush", "404"), ("huge", "limit"), ("downgraded", "https")] {
        fleet.config.url = Some(format!("https://127.0.0.1:{}/{path}", fleet.nginx.port));
        let why = fleet.refusal(&state).to_string();
        assert!(why.contains(hint) && !why.contains("hush"), "{why}");
    }
    fleet.config.url = Some(format!("https://127.0.0.1:{}/moved", fleet.nginx.port));
    assert_eq!(fleet.pull(&state).unwrap(), Pulled::Updated(2));
    fleet.nginx.stop();
    assert!(matches!(fleet.refusal(&state), Refusal::Download(_)));
}

#[test]
fn a_download_that_breaks_off_installs_nothing() {
    let mut fleet = Fleet::new();
    let state = fleet.machine(1);
    let bundle = fleet.publisher.publish(0, &source(2));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    fleet.config.url = Some(format!("http://{}/", listener.local_addr().unwrap()));
    let server = thread::spawn(move || {
        for body in [&bundle[..100], &bundle] {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", bundle.len())
                .unwrap();
        }
    });
    assert!(matches!(fleet.refusal(&state), Refusal::Download(_)));
    assert_eq!(fleet.pull(&state).unwrap(), Pulled::Updated(2));
    server.join().unwrap();
}

#[test]
fn a_revoked_key_stays_revoked() {
    let fleet = Fleet::new();
    let state = fleet.machine(1);
    let stolen = &fleet.publisher.keys[0];
    for source in [source(2) + &format!("[revoke]\nkeys = ['{stolen}']"), source(3)] {
        fleet.publisher.publish(1, &source);
        fleet.pull(&state).unwrap();
    }
    assert!(fleet.load(&state).unwrap().unwrap().revoked.keys.contains(stolen));
    fleet.publisher.publish(0, &source(4));
    assert_eq!(fleet.refusal(&state), Refusal::RevokedKey(stolen.clone()));
}

#[test]
fn unpinning_a_key_discards_its_bundle_and_its_version() {
    let mut fleet = Fleet::new();
    let state = fleet.machine(1_000_000);
    fleet.config.keys.remove(0);
    assert!(matches!(fleet.load(&state), Err(Error::Unusable { .. })));
    fleet.publisher.publish(1, &source(2));
    assert_eq!(fleet.pull(&state).unwrap(), Pulled::Updated(2));
}

#[test]
fn stale_or_absent_refuses_sessions_only_when_failing_closed() {
    let fleet = Fleet::new();
    let (state, fresh) = (fleet.machine(1), TempDir::new().unwrap());
    assert!(load(state.path(), &fleet.config, EXPIRES).unwrap().unwrap().stale);
    assert_eq!(fleet.load(&fresh).unwrap(), None);

    let strict = Config { fail_closed: true, ..fleet.config.clone() };
    assert!(!load(state.path(), &strict, EXPIRES - 1).unwrap().unwrap().stale);
    assert!(matches!(load(state.path(), &strict, EXPIRES), Err(Error::Stale { version: 1, .. })));
    assert!(matches!(load(fresh.path(), &strict, NOW), Err(Error::Absent)));
    let report = status(state.path(), &strict, EXPIRES).unwrap().to_string();
    assert!(report.contains("(stale)") && report.contains("Sessions:  refused"), "{report}");
}

#[test]
fn damage_is_an_error_and_its_repair_is_no_rollback() {
    let fleet = Fleet::new();
    let state = fleet.machine(2);
    let stored = state.path().join("fleet/bundle");
    let [old, good] = [1, 2].map(|version| fleet.publisher.publish(0, &source(version)));
    for damage in [Some(good.replace("v2", "v3")), Some(String::new()), Some(old), None] {
        damage.map_or_else(|| fs::remove_file(&stored), |text| fs::write(&stored, text)).unwrap();
        assert!(matches!(fleet.load(&state), Err(Error::Unusable { .. })));
        assert!(status(state.path(), &fleet.config, NOW).unwrap().refusal.is_some());
        fleet.publisher.publish(0, &source(1));
        assert!(matches!(fleet.pull(&state), Err(Error::NotPulled { kept: None, .. })));
        fleet.publisher.publish(0, &source(2));
        assert_eq!(fleet.pull(&state).unwrap(), Pulled::Updated(2));
    }

    let ledger = state.path().join("fleet/ledger");
    fs::write(&ledger, "").unwrap();
    assert!(matches!(fleet.load(&state), Err(Error::Damaged { .. })));
    // As after a crash between a pull's two writes, the bundle alone now holds the line.
    fs::remove_file(&ledger).unwrap();
    fleet.publisher.publish(0, &source(1));
    assert_eq!(fleet.refusal(&state), Refusal::Older { found: 1, newest: 2 });
    assert!(ledger.exists());
}

#[test]
fn racing_pulls_and_loads_never_go_back() {
    let fleet = Fleet::new();
    let state = fleet.machine(1);
    thread::scope(|scope| {
        let pulls: Vec<_> = (2..=12)
            .map(|version| {
                fleet.publisher.publish(0, &source(version));
                scope.spawn(|| fleet.pull(&state).unwrap())
            })
            .collect();
        let mut seen = 1;
        while !pulls.iter().all(|pull| pull.is_finished()) {
            let version = fleet.load(&state).unwrap().unwrap().version;
            assert!(version >= seen);
            seen = version;
        }
    });
    assert_eq!(fleet.load(&state).unwrap().unwrap().version, 12);
}
