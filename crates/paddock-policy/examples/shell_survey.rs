//! Shows what the shell reader makes of many commands, and how fast. It runs none of them.
//!
//! `shell_survey < commands.txt` reads a command per line.
//! `shell_survey FILE…` reads whole scripts.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use paddock_policy::shell::{Place, inspect_line};

fn main() -> io::Result<()> {
    let mut times = Vec::new();
    for path in env::args().skip(1) {
        times.push(survey(&path, &String::from_utf8_lossy(&fs::read(&path)?)));
    }
    if times.is_empty() {
        for line in io::stdin().lines() {
            let line = line?;
            times.push(survey(&line, &line));
        }
    }
    let Some(first) = times.first().copied() else { return Ok(()) };
    times.sort();
    let [median, p99, most] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    eprintln!(
        "{} read: first {first:?}, median {median:?}, p99 {p99:?}, most {most:?}",
        times.len()
    );
    Ok(())
}

/// Prints a row for each concern, and returns the time taken.
fn survey(label: &str, source: &str) -> Duration {
    let project = Path::new("/home/user/project");
    let place = Place { cwd: project, workspace: project, home: Path::new("/home/user") };
    let start = Instant::now();
    let outcome = inspect_line(source, &place);
    let taken = start.elapsed();
    match outcome {
        Ok(inspection) => {
            for concern in inspection.concerns {
                println!("{}\t{}\t{label}\t{:?}", concern.rule, concern.score, concern.family);
            }
        }
        Err(limit) => println!("unreadable\t\t{label}\t{limit}"),
    }
    taken
}
