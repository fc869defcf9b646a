//! `review`: the questions of all sessions.

use std::io::{self, IsTerminal};

use anyhow::Result;
use paddock_base::Trace;
use paddock_base::text::escape;
use paddock_session::Dirs;
use paddock_session::review::{self, Answer, Item};

use crate::cli::Review;
use crate::output::Out;
use crate::show::table;

pub fn review(dirs: &Dirs, command: Option<Review>, out: Out) -> Result<i32> {
    match command {
        None if io::stdin().is_terminal() && io::stdout().is_terminal() => {
            paddock_terminal::review_queue(
                || {
                    Ok(review::list(dirs)
                        .iter()
                        .map(|item| item.question(paddock_store::now()))
                        .collect())
                },
                // It may just have been answered elsewhere, and then leaves the list anyway.
                |id, answer, message| {
                    review::answer(dirs, id, answer, message).or_trace("answering a question");
                    Ok(())
                },
            )?
        }
        Some(Review::List { json: true }) => {
            writeln!(out, "{}", crate::show::json(&review::list(dirs))?)?
        }
        None | Some(Review::List { .. }) => match &review::list(dirs)[..] {
            [] => writeln!(out, "No question is open.")?,
            items => write!(out, "{}", rows(items))?,
        },
        Some(Review::Approve { id, remember, project, widen, masked, any_public_host }) => {
            let flags = [
                (project && widen, Answer::WidenInProject),
                (project, Answer::Project),
                (remember, Answer::Remember),
                (widen, Answer::Widen),
                (masked, Answer::Mask),
                (any_public_host, Answer::AnyPublicHost),
            ];
            let chosen = flags.into_iter().find_map(|(is_set, answer)| is_set.then_some(answer));
            let outcome = review::answer(dirs, &id, chosen.unwrap_or(Answer::Allow), "")?;
            writeln!(out, "{}", escape(&outcome))?;
        }
        Some(Review::Deny { id, terminate, message }) => {
            let answer = if terminate { Answer::Terminate } else { Answer::Deny };
            let outcome = review::answer(dirs, &id, answer, &message.unwrap_or_default())?;
            writeln!(out, "{}", escape(&outcome))?;
        }
    }
    Ok(0)
}

pub fn rows(items: &[Item]) -> String {
    table(items.iter().flat_map(|item| {
        let asks = [
            item.id.clone(),
            item.priority.clone(),
            format!("{} wants to {}", item.who, item.wants),
        ];
        let grants = item.choices.first().map(|allow| format!("Approving would {}.", allow.effect));
        [asks].into_iter().chain(
            item.why.iter().cloned().chain(grants).map(|line| [String::new(), String::new(), line]),
        )
    }))
}
