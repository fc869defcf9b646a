//! What an answer has done, for the person who gave it and for the record.

use paddock_base::text::shorten;
use paddock_review::{Answer, Item};

/// Who has answered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answerer {
    User,
    Command,
}

impl Answerer {
    pub fn name(self) -> &'static str {
        match self {
            Self::User => "the user",
            Self::Command => "review.command",
        }
    }
}

pub struct Outcome<'a> {
    pub answer: Answer,
    /// The question, and then those that were settled with it.
    pub ended: Vec<&'a Item>,
    pub had_expired: bool,
    /// Why an answer that was to last could not be saved.
    pub not_saved: Option<String>,
}

impl Outcome<'_> {
    pub fn describe(&self) -> String {
        let Some((item, others)) = self.ended.split_first() else { return String::new() };
        let wants = |item: &&Item| shorten(&item.wants, 120).into_owned();
        let is_denial = matches!(self.answer, Answer::Deny | Answer::Terminate);
        let mut sentences = vec![match self.answer {
            Answer::Terminate => format!("Denied, and the session ends: {}.", wants(item)),
            Answer::Deny => format!("Denied: {}.", wants(item)),
            _ if self.had_expired => {
                format!("Too late, the call was denied. Its next try may {}.", wants(item))
            }
            Answer::Mask => format!("Allowed, with a masked copy: {}.", wants(item)),
            _ => format!("Allowed: {}.", wants(item)),
        }];
        if !others.is_empty() {
            let verb = if is_denial { "denied" } else { "allowed" };
            let others: Vec<_> = others.iter().map(wants).collect();
            sentences.push(format!(
                "This also {verb} {} more: {}.",
                others.len(),
                others.join("; ")
            ));
        }
        sentences.extend(match (&self.not_saved, self.answer) {
            (Some(cause), _) => Some(format!("It holds for this session only: {cause}.")),
            (None, Answer::Remember) => Some("That is saved for the profile.".into()),
            (None, Answer::Project | Answer::WidenInProject) => {
                Some("That is saved for the project.".into())
            }
            _ => None,
        });
        sentences.join(" ")
    }
}
