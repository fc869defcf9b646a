//! Telling the user: desktop notifications, the webhook, and links that the agent wants opened.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use paddock_base::text::escape;
use paddock_policy::{Operation, Origin, Target};
use paddock_store::audit::Severity;
use paddock_terminal::{Answer, Question};

use crate::judge::Process;
use crate::review::Item;
use crate::{Session, desktop, programs};

const MAX_MUTED: usize = 64;
/// The seconds before each try at the webhook.
const WEBHOOK_PAUSES: [u64; 3] = [0, 2, 10];

/// The web link that a launcher script is asked to open.
pub fn link_in(target: &Target) -> Option<&str> {
    let [_, url] = &target.arguments[..] else { return None };
    let is_web = || {
        url.len() < 8192
            && Origin::parse(url)
                .is_some_and(|origin| matches!(origin.scheme.as_str(), "http" | "https"))
    };
    (target.operation == Operation::LaunchApplication && target.kind == "script" && is_web())
        .then_some(url)
}

impl Session {
    /// A link carries whatever the agent put in it, so it opens only when the user says so.
    pub(crate) fn show_link(&self, url: &str, process: &Process, launcher: &Target) {
        {
            let mut muted = self.muted.lock();
            muted.truncate(MAX_MUTED);
            muted.insert(0, (process.pid, launcher.canonical_path.clone()));
        }
        self.record_event(
            "link_shown",
            Severity::Info,
            &format!("show the link {}", url.split('?').next().unwrap_or(url)),
        );
        let (engine, url) = (self.engine(), url.to_owned());
        let has_desktop = desktop::has_browser(engine.places().site());
        let opener = programs::trusted(engine.places(), "xdg-open").filter(|_| has_desktop);
        let terminal = self
            .terminal
            .get()
            .filter(|terminal| terminal.is_open() && self.mode.asking != crate::Asking::Never);
        let (Some(terminal), Some(opener)) = (terminal, opener) else {
            return self.tell(&format!("the session wants you to open {url}"));
        };
        let host = Origin::parse(&url).map(|origin| origin.host.to_string()).unwrap_or_default();
        let question = Question {
            id: "link".into(),
            priority: "link".into(),
            who: process.name().into(),
            wants: format!("open {url}"),
            // A long link can hide its host behind a user name.
            why: vec![format!(
                "Your browser would load this from {host}, with your logins. The session carries on either way."
            )],
            choices: vec![
                (Answer::Allow, "open it in your browser".into()),
                (Answer::Deny, "dismiss".into()),
            ],
            ..Question::default()
        };
        let desktop = self.machine.desktop.clone();
        terminal.withdraw(&question.id);
        terminal.ask(
            question,
            Box::new(move |answer| {
                if answer == Some(Answer::Allow) {
                    desktop::launch(desktop.as_deref(), &opener, vec![url], engine.places());
                }
            }),
        );
    }

    /// Whether `path` is a launcher script whose link has been shown, and which is to do nothing.
    pub(crate) fn is_muted(&self, path: &Path, caller: Option<i32>) -> bool {
        let is_launcher = path
            .file_name()
            .and_then(|name| name.to_str())
            .is_some_and(paddock_policy::shell::is_launcher);
        is_launcher
            && self
                .muted
                .lock()
                .extract_if(.., |(pid, script)| Some(*pid) == caller && script == path)
                .count()
                > 0
    }

    /// Prints a line for the user. At a terminal it waits until no question shows.
    pub(crate) fn tell(&self, text: &str) {
        let line = format!("paddock: {}", escape(text));
        match self.terminal.get() {
            Some(terminal) => terminal.print(&line),
            // A closed standard error is no reason to fail a call.
            None => drop(writeln!(std::io::stderr(), "{line}")),
        }
    }

    /// Posts a new question to the webhook, and shows it on the desktop if `notify` is set.
    pub(crate) fn announce(self: &Arc<Self>, item: Item, notify: bool) {
        let engine = self.engine();
        let (review, places) = (&engine.settings().review, engine.places());
        let text = escape(&format!("{} wants to {}", item.who, item.wants)).into_owned();
        if notify
            && review.notify
            && desktop::has_notifications(places.site())
            && let Some(program) = programs::trusted(places, "notify-send")
        {
            // `notify-send` reads backslashes.
            let body = without_markup(&text).replace('\\', "\\\\");
            let arguments = ["--app-name=Paddock", "--", "Paddock has a question", &body];
            let arguments = arguments.map(String::from).into();
            desktop::launch(self.machine.desktop.as_deref(), &program, arguments, places);
        }
        let Some(url) = review.webhook.clone() else { return };
        let session = Arc::clone(self);
        std::thread::spawn(move || {
            let mut json = serde_json::to_value(&item).unwrap_or_default();
            // The field that chat services show.
            json["text"] = format!("Paddock {}: {}", item.id, without_markup(&text)).into();
            for pause in WEBHOOK_PAUSES.map(Duration::from_secs) {
                std::thread::sleep(pause);
                let Err(error) = session.gateway().errand(&url, Some(json.to_string())) else {
                    return;
                };
                let summary = format!("the webhook was not told of {}: {error}", item.id);
                session.record_event("webhook_failed", Severity::Low, &summary);
            }
        });
    }
}

/// Notification servers and chat services would make links and mentions of the agent's text.
fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
