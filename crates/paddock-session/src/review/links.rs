//! Links that the agent wants opened. One carries whatever the agent put in it, so it opens only
//! when the user says so.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use paddock_policy::{Origin, Target, shell};
use paddock_store::audit::Severity;
use paddock_terminal::{Answer, Question};
use parking_lot::Mutex;

use super::questions::Asking;
use crate::audit::Audit;
use crate::inspect::Process;
use crate::outside::desktop::{self, Desktop};
use crate::outside::trusted;
use crate::rules::Rules;
use crate::screen::Screen;

const MAX_MUTED: usize = 64;

pub struct Links {
    pub asking: Asking,
    pub desktop: Option<Arc<Desktop>>,
    pub rules: Arc<Rules>,
    pub audit: Arc<Audit>,
    pub screen: Arc<Screen>,
    /// Launcher scripts that are to do nothing, each with the process that will read it.
    pub muted: Mutex<Vec<(i32, PathBuf)>>,
}

impl Links {
    pub fn show(&self, url: &str, process: &Process, launcher: &Target) {
        self.mute(process.pid, &launcher.canonical_path);
        let summary = format!("show the link {}", url.split('?').next().unwrap_or(url));
        self.audit.event("link_shown", Severity::Info, &summary);
        let engine = self.rules.engine();
        let has_browser = desktop::has_browser(engine.places().site());
        let opener = trusted(engine.places(), "xdg-open").filter(|_| has_browser);
        let terminal = self
            .screen
            .open_terminal()
            .filter(|_| matches!(self.asking, Asking::Terminal | Asking::Anywhere));
        let (Some(terminal), Some(opener)) = (terminal, opener) else {
            return self.screen.tell(&format!("the session wants you to open {url}"));
        };
        let question = question(url, process);
        let desktop = self.desktop.clone();
        let arguments = vec![url.to_owned()];
        let on_answer = move |answer, _| {
            if answer == Some(Answer::Allow) {
                desktop::launch(desktop.as_deref(), &opener, arguments, engine.places());
            }
        };
        terminal.withdraw(&question.id);
        terminal.ask(question, Box::new(on_answer));
    }

    /// Whether `path` is a launcher script whose link has been shown, and which is to do nothing.
    pub fn is_muted(&self, path: &Path, caller: Option<i32>) -> bool {
        let is_it = |(pid, script): &mut (i32, PathBuf)| Some(*pid) == caller && script == path;
        path.file_name().and_then(|name| name.to_str()).is_some_and(shell::is_launcher)
            && self.muted.lock().extract_if(.., is_it).count() > 0
    }

    fn mute(&self, pid: i32, script: &Path) {
        let mut muted = self.muted.lock();
        muted.truncate(MAX_MUTED);
        muted.insert(0, (pid, script.into()));
    }
}

fn question(url: &str, process: &Process) -> Question {
    // A long link can hide its host behind a user name.
    let host = Origin::parse(url).map(|origin| origin.host.to_string()).unwrap_or_default();
    Question {
        id: "link".into(),
        priority: "link".into(),
        who: process.name().into(),
        wants: format!("open {url}"),
        why: vec![format!(
            "Your browser would load this from {host}, with your logins. The session carries on either way."
        )],
        choices: vec![
            (Answer::Allow, "open it in your browser".into()),
            (Answer::Deny, "dismiss".into()),
        ],
        ..Question::default()
    }
}
