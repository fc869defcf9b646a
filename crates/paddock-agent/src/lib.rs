//! The built-in agent: a model, five tools and the loop between them.
//!
//! Nothing here contains anything. [`run`] is meant to be the command of an ordinary session,
//! whose walls then apply to the loop and to every tool alike.

mod agent;
mod conversation;
mod error;
mod model;
mod outcome;
mod screen;
#[cfg(test)]
mod tests;
mod text;
mod tools;

use std::env;
use std::io::Write;

pub use error::Error;
#[cfg(fuzzing)]
pub use model::fuzzing;
pub use outcome::{Ending, Outcome, Usage};
pub use paddock_policy::settings::llm::{Config, Provider};

/// Works on `task` in the current directory until the model is done or the rounds are used up.
///
/// The model's text streams to `out`; tool activity and retries go to `log`.
pub fn run(
    config: &Config,
    task: &str,
    out: &mut dyn Write,
    log: &mut dyn Write,
) -> Result<Outcome, Error> {
    config.check().map_err(Error::Config)?;
    if task.trim().is_empty() {
        return Err(Error::EmptyTask);
    }
    let agent = agent::Agent {
        model: model::Model::new(config, key(config)?)?,
        tools: tools::Tools {
            directory: env::current_dir().map_err(Error::Directory)?,
            key_variable: config.key_variable(),
        },
        max_rounds: config.max_rounds,
    };
    agent.run(task, &mut screen::Screen::new(out, log))
}

fn key(config: &Config) -> Result<Option<String>, Error> {
    let Some(variable) = config.key_variable() else { return Ok(None) };
    match env::var(variable).unwrap_or_default().trim() {
        // A server of one's own often needs no key, and answers 401 if it does.
        "" if config.base_url.is_some() => Ok(None),
        "" => Err(Error::NoKey(variable)),
        key => Ok(Some(key.to_owned())),
    }
}
