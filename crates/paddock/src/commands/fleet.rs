//! `policy`: signing and fetching a fleet's bundle, and exporting its records.

use anyhow::{Context, Result};
use paddock_base::text::count;
use paddock_session::{Dirs, fleet};
use paddock_store::now;

use crate::cli::Policy;
use crate::output::{Out, notice};

pub fn policy(dirs: Dirs, command: Policy, out: Out) -> Result<i32> {
    match command {
        Policy::Keygen { file } => {
            writeln!(out, "{}", paddock_fleet::keygen(&file)?)?;
            let file = file.display();
            notice(format_args!(
                "the private key is in {file}; list the public one under fleet.keys"
            ));
        }
        Policy::Sign { source, key, out: bundle } => {
            let bundle = bundle.unwrap_or_else(|| source.with_extension("bundle"));
            let version = paddock_fleet::sign(&source, &key, &bundle, now(), &fleet::check_rules)?;
            writeln!(out, "Signed version {version} as {}.", bundle.display())?;
        }
        Policy::Pull => writeln!(out, "{}", fleet::pull(&dirs)?)?,
        Policy::Status => writeln!(out, "{}", fleet::status(&dirs)?)?,
        Policy::Export => {
            let exported = fleet::export(&dirs)?
                .context("no collector is set; name one in fleet.otlp_endpoint")?;
            writeln!(
                out,
                "Sent {}; the collector dropped {}.",
                count(exported.sent, "event"),
                exported.rejected
            )?;
        }
    }
    Ok(0)
}
