//! The words of those lines. All that they are given must be free of secrets.

use paddock_base::text::shorten;
use paddock_review::Settled;

pub const MORE: &str = "more was refused; `paddock why` lists it";

/// A refused call.
pub struct Refused {
    /// The action in words.
    pub action: String,
    pub reason: String,
    /// What would allow it, or what to do instead.
    pub advice: Option<String>,
}

impl Refused {
    /// `review` is how its question ended, if it needed one, and `note` is what the user said.
    pub fn line(&self, review: Option<Settled>, note: &str) -> String {
        let action = shorten(&self.action, 200);
        let reason = shorten(&self.reason, 240);
        let advice = self.advice.as_deref().map(|advice| shorten(advice, 240));
        let advice =
            advice.as_deref().unwrap_or("Go on without it, or tell the user what you need.");
        match review {
            Some(Settled::Denied) if note.is_empty() => format!(
                "denied by the user: {action}. Do not retry it or work around it; ask them how to go on."
            ),
            Some(Settled::Denied) => format!("denied by the user: {action}. They say: {note}"),
            Some(Settled::Expired) => {
                format!(
                    "refused, since the user did not answer in time: {action}. {reason} A retry asks again."
                )
            }
            Some(Settled::Flooded) => {
                format!("refused, since too many questions are open: {action}. Retry it later.")
            }
            Some(_) => format!("refused, since nobody can be asked: {action}. {reason} {advice}"),
            None => format!("refused by a rule: {action}. {reason} {advice}"),
        }
    }

    pub fn waiting(&self) -> String {
        format!("waiting for the user to allow this: {}", shorten(&self.action, 200))
    }
}
