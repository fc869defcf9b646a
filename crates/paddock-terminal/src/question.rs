//! What a person is asked, and what they can answer.

use std::time::Instant;

use serde::{Deserialize, Serialize};

/// Receives the answer, or `None` when nobody can give one any more, and what the person said with it.
pub type OnAnswer = Box<dyn FnOnce(Option<Answer>, String) + Send>;

/// One decision for a person. Any of its text may be hostile: it is escaped when drawn.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Question {
    /// Names the question, so that it can be replaced or withdrawn.
    pub id: String,
    /// Shown in the title. `high` and `critical` turn the frame red.
    pub priority: String,
    /// The program and its parents: `curl ← bash ← claude`.
    pub who: String,
    /// What follows the words "wants to": `read ~/.ssh/id_ed25519`.
    pub wants: String,
    /// Why it matters, the weightiest reason first.
    pub why: Vec<String>,
    /// Labelled facts behind the `i` key.
    pub details: Vec<(String, String)>,
    /// The answers on offer, each with what it would grant.
    pub choices: Vec<(Answer, String)>,
    /// Whether a denial can come with a message.
    pub takes_note: bool,
    /// Drawn as a countdown. It is the asker who withdraws the question then.
    pub expires: Option<Instant>,
}

/// What a person decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    /// `a`: allow for this session.
    Allow,
    /// `l`: allow, and remember for this profile.
    Remember,
    /// `p`: allow, and remember for this project.
    Project,
    /// `s`: widen to a folder, domain or command family.
    Widen,
    /// `w`: widen, and remember that for this project.
    WidenInProject,
    /// `m`: give a masked copy of a secret file.
    Mask,
    /// `g`: allow any public host.
    AnyPublicHost,
    /// `d`: deny.
    Deny,
    /// `t`: deny and end the session.
    Terminate,
}

impl Answer {
    /// Every answer, in the order in which they are offered.
    pub const ALL: &[Self] = &[
        Self::Allow,
        Self::Remember,
        Self::Project,
        Self::Widen,
        Self::WidenInProject,
        Self::Mask,
        Self::AnyPublicHost,
        Self::Deny,
        Self::Terminate,
    ];
}

/// What a key does at a question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Answer(Answer),
    /// Deny, with a message.
    Explain,
    Details,
}

impl Question {
    pub(crate) fn choice(&self, key: char) -> Option<Choice> {
        self.offered().find(|choice| choice.key() == key)
    }

    pub(crate) fn offered(&self) -> impl Iterator<Item = Choice> {
        let details = (!self.details.is_empty()).then_some(Choice::Details);
        let answers = self.choices.iter().map(|(answer, _)| Choice::Answer(*answer));
        answers.chain(self.takes_note.then_some(Choice::Explain)).chain(details)
    }

    /// Whether a person would read the same in both, the countdown aside.
    pub(crate) fn reads_like(&self, other: &Self) -> bool {
        (&self.id, &self.who, &self.wants, &self.why, &self.choices)
            == (&other.id, &other.who, &other.wants, &other.why, &other.choices)
    }
}

impl Choice {
    pub fn key(self) -> char {
        self.key_and_label().0
    }

    pub fn key_and_label(self) -> (char, &'static str) {
        match self {
            Self::Answer(Answer::Allow) => ('a', "Allow"),
            Self::Answer(Answer::Remember) => ('l', "Remember"),
            Self::Answer(Answer::Widen) => ('s', "Widen"),
            Self::Answer(Answer::Project) => ('p', "Project"),
            Self::Answer(Answer::WidenInProject) => ('w', "Widen here"),
            Self::Answer(Answer::Mask) => ('m', "Mask"),
            Self::Answer(Answer::AnyPublicHost) => ('g', "Any host"),
            Self::Answer(Answer::Deny) => ('d', "Deny"),
            Self::Answer(Answer::Terminate) => ('t', "End session"),
            Self::Explain => ('e', "Explain"),
            Self::Details => ('i', "Details"),
        }
    }

    pub fn grants(self) -> bool {
        !matches!(
            self,
            Self::Details | Self::Explain | Self::Answer(Answer::Deny | Answer::Terminate)
        )
    }
}

#[cfg(test)]
pub(crate) fn example(id: &str) -> Question {
    Question {
        id: id.into(),
        priority: "high".into(),
        who: "cat ← bash ← claude".into(),
        wants: format!("read /home/ada/projects/shop/deploy/{id}.pem"),
        why: vec!["It is a private key".into()],
        details: vec![("rule".into(), "secrets.keys".into())],
        choices: vec![
            (Answer::Allow, "this file, for this session".into()),
            (Answer::Deny, String::new()),
        ],
        takes_note: false,
        expires: None,
    }
}
