//! Runs the scrubber over the files named on standard input, and prints each line that it would
//! change. On files that hold no secrets, those are its false alarms.

use std::io::BufRead;
use std::path::Path;
use std::time::{Duration, Instant};

use paddock_secrets::Watchlist;
use paddock_secrets::config::{Evidence, Scrubber, Syntax};

fn main() -> std::io::Result<()> {
    let by_value = std::env::args().any(|argument| argument == "--scripts");
    let evidence = if by_value { Evidence::Value } else { Evidence::Name };
    let known = &Watchlist::default();
    let (mut files, mut changed, mut bytes, mut time) = (0, 0, 0, Duration::ZERO);
    for path in std::io::stdin().lock().lines() {
        let path = path?;
        let content = std::fs::read(&path)?;
        let scrubber = Scrubber { syntax: Syntax::of(Path::new(&path)), evidence, known };
        let started = Instant::now();
        let Ok(secrets) = scrubber.find(&content) else { continue };
        time += started.elapsed();
        files += 1;
        bytes += content.len();
        changed += usize::from(!secrets.is_empty());
        for secret in secrets {
            let before = content[..secret.span.start].rsplit(|&byte| byte == b'\n').next();
            let before = String::from_utf8_lossy(before.unwrap_or_default());
            let before = &before[before.ceil_char_boundary(before.len().saturating_sub(60))..];
            println!("{path}: {}«{:.60}»", before.trim_start(), secret.value.replace('\n', " "));
        }
    }
    let speed = bytes as f64 / 1e6 / time.as_secs_f64();
    println!("{changed} of {files} text files would change; {bytes} bytes at {speed:.0} MB/s");
    Ok(())
}
