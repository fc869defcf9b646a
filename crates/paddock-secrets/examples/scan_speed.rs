//! Prints what secret scanning costs: the first call of a process, and throughput.
//!
//! `cargo run --release --example scan_speed [FILE…]` also measures each FILE and counts what is
//! found in it.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::time::{Duration, Instant};

use paddock_secrets::{Watchlist, is_secret_variable, redact, scan};

const COMMAND: &str = "claude --model opus --add-dir ../common/generated-protocol-buffers -p \
    'Read https://docs.example.com/guides/migration, then fix the failing tests in \
    crates/server/src/handlers/accounts.rs and commit'";

const PROSE: &str = "A queued call waits, while every other process keeps running. With a \
    terminal, the question is asked there: who wants what, through which parents, and why.\n";

const JSON: &str = r#"{"id":"7d444840-9dc0-11d1-b245-5ffdce74fad2","role":"user","content":[{"type":"text","text":"Why does src/server/routes.ts fail?\nSee the log."}],"url":"https://api.example.com/v1/items?page=2","created_at":"2025-03-01T12:00:00Z"},"#;

fn main() -> std::io::Result<()> {
    black_box(Instant::now().elapsed());
    let start = Instant::now();
    black_box(scan(black_box(COMMAND.as_bytes())).count());
    println!("first scan, {} bytes: {:?}", COMMAND.len(), start.elapsed());
    println!("later scans: {:?}", best(1000, || scan(black_box(COMMAND.as_bytes())).count()));
    println!("redact: {:?}", best(1000, || redact(black_box(COMMAND)).len()));

    let variables: Vec<_> = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect();
    let all = best(100, || variables.iter().filter(|(k, v)| is_secret_variable(k, v)).count());
    println!("per variable: {:?}", all / variables.len().max(1) as u32);

    let mut watchlist = Watchlist::default();
    for seed in 1..=5u128 {
        let value = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15_F39C_C060_5CED_C835);
        watchlist.insert("value", &format!("{value:032x}"));
    }
    let start = Instant::now();
    black_box(watchlist.find(COMMAND.as_bytes()).count());
    println!("first search for five values: {:?}", start.elapsed());

    let source = [include_str!("../src/scan.rs"), include_str!("../src/fields.rs")];
    for (name, sample) in [("prose", PROSE), ("source", &source.concat()), ("JSON", JSON)] {
        report(name, &shuffled(sample), &watchlist);
    }
    for path in std::env::args().skip(1) {
        report(&path, &std::fs::read(&path)?, &watchlist);
    }
    Ok(())
}

/// Eight megabytes of the sample's words. Plain repetition would train the branch predictor.
fn shuffled(sample: &str) -> Vec<u8> {
    let words: Vec<_> = sample.split_inclusive([' ', ',']).collect();
    let (mut text, mut state) = (Vec::new(), 1u64);
    while text.len() < 8 << 20 {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        text.extend(words[(state >> 33) as usize % words.len()].bytes());
    }
    text
}

fn report(name: &str, text: &[u8], watchlist: &Watchlist) {
    let speed = |time: Duration| text.len() as f64 / time.as_secs_f64() / 1e9;
    let mut found = BTreeMap::new();
    for secret in scan(text) {
        *found.entry(secret.format.vendor()).or_insert(0) += 1;
    }
    println!(
        "{name}: scan {:.2} GB/s, watchlist {:.2} GB/s, found {found:?}",
        speed(best(1, || scan(black_box(text)).count())),
        speed(best(1, || watchlist.find(black_box(text)).count())),
    );
}

/// The time of one call, from the best of five rounds.
fn best(calls: u32, work: impl Fn() -> usize) -> Duration {
    let round = |_| {
        let start = Instant::now();
        for _ in 0..calls {
            black_box(work());
        }
        start.elapsed() / calls
    };
    (0..5).map(round).min().unwrap_or_default()
}
