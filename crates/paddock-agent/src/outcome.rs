//! How a task ended and what it used.

use std::fmt;
use std::ops::AddAssign;

/// The result of a task. Its `Display` is the one-line closing summary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Why the loop stopped.
    pub ending: Ending,
    /// Complete replies from the model.
    pub rounds: u32,
    /// Tool calls answered, failed ones included.
    pub tool_calls: u32,
    /// Tokens as the server reported them, broken replies included.
    pub usage: Usage,
}

/// Why the loop stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// The model replied without calling a tool.
    #[default]
    Finished,
    /// `max_rounds` ran out first.
    RoundLimit,
    /// The model or the provider's content filter declined.
    Declined,
}

/// Token counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// All prompt tokens, cached or not.
    pub input: u64,
    /// The part of `input` that was read from the provider's cache.
    pub cached: u64,
    /// Generated tokens.
    pub output: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cached = self.cached.saturating_add(other.cached);
        self.output = self.output.saturating_add(other.output);
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ending, rounds, tool_calls, usage } = *self;
        let ending = match ending {
            Ending::Finished => "finished",
            Ending::RoundLimit => "stopped unfinished at llm.max_rounds",
            Ending::Declined => "declined by the model",
        };
        let s = |count| if count == 1 { "" } else { "s" };
        write!(f, "{ending}: {rounds} round{}, ", s(rounds))?;
        write!(f, "{tool_calls} tool call{}, {usage}", s(tool_calls))
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { input: 0, output: 0, .. } => f.write_str("token use not reported"),
            Self { input, cached: 0, output } => write!(f, "{input} tokens in, {output} out"),
            Self { input, cached, output } => {
                write!(f, "{input} tokens in ({cached} cached), {output} out")
            }
        }
    }
}
