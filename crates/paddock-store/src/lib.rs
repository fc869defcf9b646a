//! What lasts between sessions. Everything lives in one private state folder that many
//! processes use at once. Times are microseconds since the Unix epoch.

#![forbid(unsafe_code)]

pub mod audit;
pub mod canaries;
pub mod events;
pub mod marks;
pub mod memory;
pub mod private;
pub mod seats;
pub mod trust;
pub mod vault;

mod error;
mod files;
mod sqlite;
mod table;

pub use error::{Error, Result};
pub use files::{Format, by_short_name};

/// The current time, in microseconds since the Unix epoch.
pub fn now() -> i64 {
    jiff::Timestamp::now().as_microsecond()
}

const DAY: i64 = 24 * 60 * 60 * 1_000_000;

/// `N` bytes from the kernel's generator.
fn random<const N: usize>() -> [u8; N] {
    use rustix::rand::{GetRandomFlags, getrandom};
    const { assert!(N <= 256, "only short reads are always complete") };
    let mut bytes = [0; N];
    rustix::io::retry_on_intr(|| getrandom(&mut bytes[..], GetRandomFlags::empty()))
        .expect("every supported kernel has getrandom");
    bytes
}

/// Names end up in lists on a terminal.
fn check_name(what: &str, name: &str) -> Result<()> {
    if name.is_empty() || name.len() > 256 || name.contains(char::is_control) {
        return Err(Error::Invalid(format!("{what} needs 1 to 256 bytes of printable text")));
    }
    Ok(())
}

/// A duration in the unit of our times.
fn micros(duration: std::time::Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

/// A short name for what is stored about `path`.
pub fn name_for(path: &std::path::Path) -> String {
    let digest = <sha2::Sha256 as sha2::Digest>::digest(path.as_os_str().as_encoded_bytes());
    paddock_base::text::hex(&digest[..8])
}
