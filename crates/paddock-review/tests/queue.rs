//! The queue, driven with real decisions and made-up times.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

use std::time::{Duration, Instant};

use paddock_policy::places::SessionPaths;
use paddock_policy::{Action, Attempt, Decision, Engine, Settings, State, Verdict};
use paddock_review::{Admission, Answer, Choice, Item, Open, Queue, Settled, Waiters};

const TIMEOUT: Duration = Duration::from_secs(60);

struct NoRepositories;

impl paddock_policy::Facts for NoRepositories {
    fn entry(&self, path: &std::path::Path) -> Option<paddock_policy::Entry> {
        (!path.ends_with(".git") && !path.ends_with("HEAD")).then_some(paddock_policy::Entry::File)
    }
}

struct Driver {
    engine: Engine,
    state: State,
    queue: Queue<()>,
    start: Instant,
}

impl Driver {
    fn new() -> Self {
        let site = SessionPaths { home: "/home/ada".into(), ..SessionPaths::default() };
        let engine = Engine::new(Settings::default(), site, &mut |path| (path.into(), true));
        Self { engine, state: State::default(), queue: Queue::default(), start: Instant::now() }
    }

    fn decision(&self, name: &str) -> Decision {
        self.engine.evaluate(
            Attempt::bare(&reading(name)),
            &NoRepositories,
            &self.state,
            Duration::ZERO,
        )
    }

    fn admit(&self, name: &str) -> Admission {
        self.queue.admit(&self.decision(name), &self.state, None)
    }

    /// Opens a new question about reading `name`, and gives its id.
    fn ask(&mut self, name: &str) -> String {
        let Admission::New(sweeps) = self.admit(name) else { panic!("{name} needs no question") };
        let offered = [Answer::Allow, Answer::Widen, Answer::Deny];
        let item = Item {
            session_id: "s".into(),
            choices: offered.map(|answer| Choice { answer, effect: String::new() }).into(),
            ..Item::default()
        };
        let open = Open {
            item,
            action: reading(name),
            decision: self.decision(name),
            expires: self.start + TIMEOUT,
            sweeps,
            waiters: Waiters::default(),
            context: (),
        };
        self.queue.add(open).item.id.clone()
    }

    /// Gives how many questions the answer has ended.
    fn answer(&mut self, id: &str, answer: Answer) -> Result<usize, String> {
        Ok(self.queue.answer(id, answer, &mut self.state, self.start)?.ended.len())
    }
}

fn reading(name: &str) -> Action {
    Action::FileRead { path: format!("/home/ada/{name}").into() }
}

#[test]
fn the_first_offered_answer_wins() {
    let mut driver = Driver::new();
    let id = driver.ask("notes/a");
    assert!(matches!(driver.admit("notes/a"), Admission::Joins(_)));
    assert!(driver.answer(&id, Answer::Mask).unwrap_err().contains("not offered"));
    assert_eq!(driver.answer(&id, Answer::Allow), Ok(1));
    assert!(driver.answer(&id, Answer::Deny).is_err());
    assert_eq!(driver.decision("notes/a").verdict, Verdict::Allow);
}

#[test]
fn a_wider_answer_settles_only_what_it_covers() {
    let mut driver = Driver::new();
    let [id, ..] = ["notes/a", "notes/b", "photos/c"].map(|name| driver.ask(name));
    let judged_before = driver.decision("notes/d");
    assert_eq!(driver.answer(&id, Answer::Widen), Ok(2));
    assert_eq!(driver.queue.open().len(), 1);
    assert!(matches!(driver.queue.admit(&judged_before, &driver.state, None), Admission::Outdated));
}

#[test]
fn the_third_denial_in_a_folder_is_for_all_of_it() {
    let mut driver = Driver::new();
    for name in ["notes/a", "notes/b", "notes/c"] {
        let id = driver.ask(name);
        driver.answer(&id, Answer::Deny).unwrap();
    }
    assert!(matches!(driver.admit("notes/d"), Admission::Settled(Settled::Denied)));
    assert!(matches!(driver.admit("photos/d"), Admission::New(None)));
}

#[test]
fn a_question_that_returns_after_expiring_keeps_its_id() {
    let mut driver = Driver::new();
    let id = driver.ask("notes/a");
    assert!(driver.queue.expire(driver.start + TIMEOUT / 2).is_empty());
    assert_eq!(driver.queue.expire(driver.start + TIMEOUT).len(), 1);
    assert_eq!(driver.ask("notes/a"), id);
}

#[test]
fn an_approval_is_taken_once_and_only_soon() {
    let mut driver = Driver::new();
    for name in ["notes/a", "notes/b"] {
        let id = driver.ask(name);
        driver.answer(&id, Answer::Allow).unwrap();
    }
    assert!(driver.queue.take_approval(&reading("notes/a"), driver.start).is_some());
    assert!(driver.queue.take_approval(&reading("notes/a"), driver.start).is_none());
    assert!(driver.queue.take_approval(&reading("notes/b"), driver.start + TIMEOUT).is_none());
}

#[test]
fn a_flood_of_questions_is_denied() {
    let mut driver = Driver::new();
    for number in 0..16 {
        driver.ask(&format!("folder{number}/a"));
    }
    assert!(matches!(driver.admit("notes/a"), Admission::Settled(Settled::Flooded)));
}
