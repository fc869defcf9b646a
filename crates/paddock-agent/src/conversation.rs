//! What has been said so far, in neither protocol's form, and how to make it shorter.

use serde_json::{Map, Value};

use crate::text::clip;

/// Shrinking leaves this many bytes of any text: enough to tell what it was.
const STUB_BYTES: usize = 300;

pub struct Conversation {
    pub system: String,
    task: String,
    pub turns: Vec<Turn>,
    dropped: usize,
}

/// A reply and our answer. They come and go together, so no call ever lacks its result.
pub struct Turn {
    pub parts: Vec<Part>,
    /// One for each call in `parts`, in order.
    pub results: Vec<ToolResult>,
    /// What we tell the model when it called no tool and yet must go on.
    pub nudge: Option<&'static str>,
}

pub enum Part {
    Text(String),
    Call(Call),
    /// Signed reasoning, which the provider wants back as it was.
    Thought(Value),
    /// Reasoning as plain text, which some servers want back too.
    Reasoning(String),
}

#[derive(Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// As the model wrote them: perhaps not JSON at all.
    pub arguments: String,
    /// What the server has attached and wants back, such as Gemini's `thought_signature`.
    pub extra: Value,
}

pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub failed: bool,
}

impl Conversation {
    pub fn new(system: String, task: &str) -> Self {
        Self { system, task: task.to_owned(), turns: Vec::new(), dropped: 0 }
    }

    /// The first message, which admits to any turns that are gone.
    pub fn opening(&self) -> String {
        match self.dropped {
            0 => self.task.clone(),
            turns => format!(
                "{}\n\n[Your first {turns} steps were removed to save room. \
                 Their effects remain, so check before you repeat one.]",
                self.task
            ),
        }
    }

    /// Aims to halve the history, oldest first. False if nothing is left to take.
    ///
    /// The task and the newest turn always stay: without them the model would start over.
    pub fn shrink(&mut self) -> bool {
        let before = self.size();
        let mut excess = before / 2;
        for turn in &mut self.turns {
            let size = turn.size();
            turn.shorten(excess);
            excess = excess.saturating_sub(size.saturating_sub(turn.size()));
        }
        // Forgetting a step is worse than forgetting its details, so it is the last resort.
        if self.size() > before / 4 * 3 {
            while self.turns.len() > 1 && self.size() > before / 2 {
                self.turns.remove(0);
                self.dropped += 1;
            }
        }
        self.size() < before
    }

    fn size(&self) -> usize {
        self.turns.iter().map(Turn::size).sum()
    }
}

impl Turn {
    /// Tries to free `excess` bytes.
    fn shorten(&mut self, mut excess: usize) {
        // A signature may vouch for the history before it, which is about to change.
        self.parts.retain(|part| !matches!(part, Part::Thought(_)));
        let mut cut = |text: &mut String| {
            let size = text.len();
            *text = clip(text, size.saturating_sub(excess).max(STUB_BYTES));
            excess = excess.saturating_sub(size - text.len());
        };
        self.results.iter_mut().for_each(|result| cut(&mut result.text));
        for part in &mut self.parts {
            match part {
                Part::Text(text) | Part::Reasoning(text) => cut(text),
                Part::Call(call) => {
                    let mut input = call.input();
                    for value in input.values_mut() {
                        if let Value::String(text) = value {
                            cut(text);
                        }
                    }
                    call.arguments = Value::Object(input).to_string();
                }
                Part::Thought(_) => {}
            }
        }
    }

    fn size(&self) -> usize {
        let parts = self.parts.iter().map(|part| match part {
            Part::Text(text) | Part::Reasoning(text) => text.len(),
            Part::Call(call) => call.name.len() + call.arguments.len(),
            Part::Thought(thought) => thought.to_string().len(),
        });
        parts.chain(self.results.iter().map(|result| result.text.len())).sum()
    }
}

impl Call {
    /// The arguments to send back. Servers reject a history whose arguments are not an object.
    pub fn input(&self) -> Map<String, Value> {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }
}
