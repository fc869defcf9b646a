//! Measures what a stored bundle adds to the start of a session. Each sample is the first call
//! in a new process, as it is in `paddock exec`.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use paddock_fleet::{Config, keygen, load, sign};

fn main() -> Result<(), Box<dyn Error>> {
    if let [_, state, key] = &env::args().collect::<Vec<_>>()[..] {
        let (url, audience) = (Some("https://policy.test".into()), Some("all".into()));
        let config = Config { url, audience, keys: vec![key.clone()], ..Config::default() };
        let start = Instant::now();
        load(Path::new(state), &config, 0)?.ok_or("no bundle")?;
        print!("{}", start.elapsed().as_micros());
        return Ok(());
    }

    let state = tempfile::tempdir()?;
    let [key, source, bundle] =
        ["key", "source", "fleet/bundle"].map(|name| state.path().join(name));
    fs::create_dir(state.path().join("fleet"))?;
    let public = keygen(&key)?;
    for rules in [20, 200, 1000, 5000] {
        let hosts: Vec<_> = (0..rules).map(|number| format!("host{number}.example.com")).collect();
        let head = "version = 1\naudience = 'all'\nexpires = 2100-01-01T00:00:00Z";
        fs::write(&source, format!("{head}\n[rules.network]\ndeny = {hosts:?}"))?;
        sign(&source, &key, &bundle, 0, &|_| Ok(()))?;
        let mut samples = Vec::new();
        for _ in 0..201 {
            let output =
                Command::new(env::current_exe()?).arg(state.path()).arg(&public).output()?;
            samples.push(String::from_utf8(output.stdout)?.parse::<u64>()?);
        }
        samples.sort_unstable();
        let bytes = fs::metadata(&bundle)?.len();
        println!(
            "{rules} rules, {bytes} bytes: median {} µs, p90 {} µs",
            samples[100], samples[180]
        );
    }
    Ok(())
}
