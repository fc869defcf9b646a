//! Measures output rate and keystroke delay on a pseudo-terminal, with and without the relay.
//!
//! `cargo run --release --example relay_speed`. Needs the `setsid` program.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::process::Command;
use std::time::Instant;

use paddock_terminal::PrivateTerminal;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, Winsize};

const TOTAL: usize = 128 << 20;
const KEYS: usize = 2000;

fn main() -> io::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [route, load] = &arguments[..] {
        return play_agent(route, load);
    }
    println!("route   output      MB/s   key and echo, µs (median, 99th percentile)");
    for load in ["text", "coloured", "alternate"] {
        for route in ["direct", "relay"] {
            measure(route, load)?;
        }
    }
    Ok(())
}

fn block(load: &str) -> Vec<u8> {
    let line = match load {
        "text" => "   Compiling some-crate v1.2.3, and then a few more words to fill up a line\r\n",
        "alternate" => "\x1b[?47h\x1b[9;1H\x1b[1;32m✓\x1b[0m a row of a full-screen program\x1b[K",
        _ => "\x1b[2K\x1b[1;32m✓\x1b[0m tests \x1b[38;2;10;20;30mpassed\x1b[39m │ in a while\r\n",
    };
    line.repeat(64 * 1024 / line.len()).into_bytes()
}

fn measure(route: &str, load: &str) -> io::Result<()> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut window = File::from(pty::openpt(flags)?);
    pty::unlockpt(&window)?;
    let slave = pty::ioctl_tiocgptpeer(&window, flags)?;
    let mut modes = termios::tcgetattr(&slave)?;
    modes.make_raw();
    termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    termios::tcsetwinsize(&slave, Winsize { ws_row: 50, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 })?;
    let mut child = Command::new("setsid")
        .arg("-c")
        .arg(std::env::current_exe()?)
        .args([route, load])
        .stdin(slave.try_clone()?)
        .stdout(slave.try_clone()?)
        .spawn()?;

    let mut delays = Vec::new();
    for _ in 0..KEYS {
        let start = Instant::now();
        window.write_all(b"k")?;
        window.read_exact(&mut [0])?;
        delays.push(start.elapsed().as_micros());
    }
    delays.sort_unstable();
    let (start, mut block) = (Instant::now(), block(load));
    for _ in 0..TOTAL / block.len() {
        window.read_exact(&mut block)?;
    }
    let rate = TOTAL as f64 / 1e6 / start.elapsed().as_secs_f64();
    println!("{route:7} {load:9} {rate:6.0}   {}, {}", delays[KEYS / 2], delays[KEYS * 99 / 100]);
    child.wait().map(drop)
}

fn play_agent(route: &str, load: &str) -> io::Result<()> {
    let mut terminal = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let mut relay = None;
    if route == "relay" {
        let start = Instant::now();
        let private = PrivateTerminal::open()?.ok_or(io::ErrorKind::NotFound)?;
        eprintln!("        (opening took {} µs)", start.elapsed().as_micros());
        terminal = private.slave().try_clone_to_owned()?.into();
        relay = Some(private.start()?);
    }
    for _ in 0..KEYS {
        terminal.read_exact(&mut [0])?;
        terminal.write_all(b"k")?;
    }
    let block = block(load);
    (0..TOTAL / block.len()).try_for_each(|_| terminal.write_all(&block))?;
    drop(relay);
    Ok(())
}
