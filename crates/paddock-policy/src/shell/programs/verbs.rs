//! Patterns for command lines that are made of verbs, such as `volume rm|prune, down -v`.
//!
//! A comma separates patterns. Each word of a pattern is the next operand, with `|` between
//! alternatives and `*` for any beginning or ending. `..` skips any operands and `.` demands that
//! none are left. A word that starts with a dash is an option, which may stand anywhere.

use super::Call;
use crate::shell::options::{Args, Operand, listed};
use crate::shell::text;

/// Options that change neither what is done nor to what.
const COSMETIC: &str = "-y -q --yes --quiet --verbose --debug --no-color --output --format --json \
    --wait --timeout --no-pager --no-cli-pager --no-input --noinput --non-interactive --confirm";

/// Whether any pattern fits, passing over operands that may be options or their values.
pub fn might_match(patterns: &str, call: Call, args: &Args) -> bool {
    let passable =
        |o: &Operand| o.doubtful || o.text.starts_with('+') || text::starts_unknown(o.text);
    patterns.split(", ").any(|pattern| fits(pattern, call, args, passable))
}

pub fn surely_matches(patterns: &str, call: Call, args: &Args) -> bool {
    !patterns.is_empty() && patterns.split(", ").any(|pattern| fits(pattern, call, args, |_| false))
}

fn fits(pattern: &str, call: Call, args: &Args, passable: fn(&Operand) -> bool) -> bool {
    let (options, words): (Vec<_>, Vec<_>) =
        pattern.split(' ').partition(|word| word.starts_with('-'));
    // Bit `n` says that the operands so far can match the first `n` words.
    let start = |n: usize| if words.get(n) == Some(&"..") { 0b11_u32 << n } else { 1 << n };
    let mut reached = start(0);
    for operand in &args.operands {
        let before = std::mem::take(&mut reached);
        for n in (0..=words.len()).filter(|n| before >> n & 1 == 1) {
            match words.get(n).copied() {
                None | Some("..") => reached |= start(n),

                Some(word) if word != "." && listed(operand.text, word) => reached |= start(n + 1),
                Some(_) => {}
            }
            reached |= u32::from(passable(operand)) << n;
        }
    }
    let end = words.len() - usize::from(words.last() == Some(&"."));
    // Some programs have long options with a single dash.
    let given = |option| {
        args.has(option) || call.args.iter().any(|arg| arg.split('=').next() == Some(option))
    };
    reached >> end & 1 == 1 && options.iter().all(|choices| choices.split('|').any(given))
}

/// The command without its cosmetic options, and with the others in a fixed order.
pub fn family(call: Call, valued: &str) -> String {
    let args = Args::all(call.args, valued);
    let mut words = vec![call.name.to_owned()];
    let mut options = Vec::new();
    let mut operands = args.operands.iter().peekable();
    let mut rest = call.args.iter().enumerate().peekable();
    while let Some((index, arg)) = rest.next() {
        if operands.next_if(|operand| operand.index == index).is_some() {
            words.push(arg.clone());
            continue;
        }
        let is_value = |(index, next): &(usize, &String)| {
            !next.starts_with('-') && operands.peek().is_none_or(|operand| operand.index != *index)
        };
        let value = rest.next_if(is_value).map(|(_, value)| format!("={value}"));
        if !listed(arg.split('=').next().unwrap_or(arg), COSMETIC) {
            options.push(format!("{arg}{}", value.unwrap_or_default()));
        }
    }
    options.sort();
    words.append(&mut options);
    words.join(" ")
}
