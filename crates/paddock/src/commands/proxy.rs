//! `proxy test`: what policy would say.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result};
use paddock_base::text::escape;
use paddock_policy::{Action, Verdict};
use paddock_session::dry::{DryRun, Evaluation, MAX_ACTION};
use paddock_session::{Dirs, Setup};

use crate::cli::Proxy;
use crate::output::{Out, stream};
use crate::show::{json, table};

pub fn test(
    dirs: Dirs,
    Proxy::Test { action, json: as_json, rules }: Proxy,
    out: Out,
) -> Result<i32> {
    let dry = DryRun::new(Setup::load(dirs, rules.request()?)?)?;
    let state = dry.fresh_state()?;
    let judge = |text: &[u8]| -> Result<Evaluation> {
        anyhow::ensure!(text.len() <= MAX_ACTION, "an action may take at most 4 MiB");
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let mut action: Action = serde_json::from_slice(text).context(
            r#"that is not an action; write it like {"type": "FileRead", "path": ".env"}"#,
        )?;
        Ok(dry.evaluate(&mut action, &state, true).1)
    };
    if action == "-" {
        return stream(io::stdout(), |out| each_line(judge, out)).map(|()| 0);
    }
    let evaluation = judge(action.as_bytes())?;
    if as_json {
        writeln!(out, "{}", json(&evaluation)?)?
    } else {
        report(&evaluation, out)?
    }
    Ok(match evaluation.verdict {
        Verdict::Allow => 0,
        Verdict::Queue(_) => 1,
        Verdict::Deny => 2,
    })
}

/// One line out for each line in. A line that cannot be read is denied, and the rest go on.
fn each_line(judge: impl Fn(&[u8]) -> Result<Evaluation>, out: Out) -> Result<()> {
    let mut input = io::BufReader::with_capacity(64 << 10, io::stdin());
    let mut line = Vec::new();
    while input.by_ref().take(MAX_ACTION as u64 + 1).read_until(b'\n', &mut line)? > 0 {
        if line.len() > MAX_ACTION && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
        }
        if line.len() > MAX_ACTION || !line.trim_ascii().is_empty() {
            let evaluation =
                judge(&line).unwrap_or_else(|error| Evaluation::refused(&format!("{error:#}")));
            writeln!(out, "{}", json(&evaluation)?)?;
        }
        // Another program may be waiting for this answer before it sends more.
        if input.buffer().is_empty() {
            out.flush()?;
        }
        line.clear();
    }
    Ok(())
}

fn report(evaluation: &Evaluation, out: Out) -> io::Result<()> {
    let verdict = match evaluation.verdict {
        Verdict::Allow => "allow".into(),
        Verdict::Queue(priority) => format!("queue ({priority})"),
        Verdict::Deny => "deny".into(),
    };
    writeln!(
        out,
        "Verdict:   {verdict}\nScore:     {:.1}\nReason:    {}",
        evaluation.composite_score,
        escape(&evaluation.decision_reason)
    )?;
    if let Some(remedy) = &evaluation.remedy {
        writeln!(out, "To allow:  {}", escape(remedy))?;
    }
    let rows = evaluation.filter_results.iter().chain(&evaluation.meta_rules).map(|row| {
        let score = if row.matched { format!("{:.1}", row.score) } else { "-".into() };
        [format!("  {}", row.filter_name), score, row.rule_id.clone(), row.message.clone()]
    });
    writeln!(out, "\n{}\nEval time: {:.3} ms", table(rows), evaluation.evaluation_time_ms)
}
