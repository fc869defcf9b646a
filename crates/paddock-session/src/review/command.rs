//! `review.command`: handing it a question, and reading its answer.

use std::path::Path;

use paddock_base::text::shorten;
use paddock_policy::Engine;
use paddock_review::{Answer, Item};
use paddock_terminal::MAX_NOTE;

use crate::outside::helper::Helper;
use crate::outside::reviewer::Job;
use crate::outside::{runner, search_path};

/// An empty one switches off that of an earlier layer.
pub fn line(engine: &Engine) -> Option<&str> {
    engine.settings().review.command.as_deref().filter(|line| !line.trim().is_empty())
}

/// Starts the command on `item`, if there is one.
pub fn consult(
    engine: &Engine,
    helper: Option<&Helper>,
    socket: &Path,
    item: &Item,
) -> Result<(), String> {
    let Some(line) = line(engine) else { return Ok(()) };
    let places = engine.places();
    runner::check(line, places).map_err(|why| why.replacen("its helper", "it", 1))?;
    let job = Job {
        line: line.into(),
        search_path: search_path(places).display().to_string(),
        socket: socket.into(),
        item: item.clone(),
    };
    match helper {
        Some(helper) => helper.send(&job).map_err(|error| error.to_string()),
        None if places.site().private.overlaid.is_empty() => {
            job.start().map(drop).ok_or_else(|| "it could not be started".into())
        }
        None => Err("it is newer than this session, so start another".into()),
    }
}

/// The answer and its message, if `printed` is one and nothing more.
pub fn parse(printed: &str) -> Result<(Answer, String), String> {
    let printed = printed.trim();
    if let Some(message) = printed.strip_prefix("deny --message ") {
        return Ok((Answer::Deny, message.chars().take(MAX_NOTE).collect()));
    }
    let answer = match printed.split_whitespace().collect::<Vec<_>>()[..] {
        ["approve"] => Answer::Allow,
        ["approve", "--remember"] => Answer::Remember,
        ["approve", "--project"] => Answer::Project,
        ["approve", "--widen"] => Answer::Widen,
        ["approve", "--widen", "--project"] | ["approve", "--project", "--widen"] => {
            Answer::WidenInProject
        }
        ["approve", "--masked"] => Answer::Mask,
        ["approve", "--any-public-host"] => Answer::AnyPublicHost,
        ["deny"] => Answer::Deny,
        ["deny", "--terminate"] => Answer::Terminate,
        [] => return Err("it printed nothing".into()),
        _ => return Err(format!("it printed `{}`", shorten(printed, 200))),
    };
    Ok((answer, String::new()))
}
