//! `generate`: files that are made from the definitions of commands and settings.

use anyhow::{Context, Result};
use clap::CommandFactory;
use paddock_policy::Settings;

use crate::cli::{Cli, Generate};
use crate::output::Out;

pub fn generate(command: Generate, out: Out) -> Result<i32> {
    match command {
        Generate::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "paddock", &mut script);
            out.write_all(&script)?;
        }
        Generate::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
        Generate::Schema => writeln!(out, "{:#}", schemars::schema_for!(Settings).as_value())?,
    }
    Ok(0)
}
