//! The options of the commands that start a session.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser};
use paddock_policy::HostRule;
use paddock_policy::settings::{Period, Size};

use super::values::{count, variable};

/// Run a command in a new session
#[derive(Parser)]
#[command(name = "exec", bin_name = "paddock exec")]
pub struct Exec {
    #[command(flatten)]
    pub options: Options,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    pub rules: Rules,
    /// Run in a private copy of the workspace. The same name continues it
    #[arg(long, value_name = "NAME", conflicts_with = "observe")]
    pub fork: Option<String>,
    /// Record what policy would refuse, and let it go ahead
    #[arg(long)]
    pub observe: bool,
    /// Print no notices and no closing summary
    #[arg(long, short)]
    pub quiet: bool,
    /// Without a terminal, wait for `paddock review` instead of denying
    #[arg(long)]
    pub wait_for_review: bool,
    /// Deny instead of asking (implied by CI)
    #[arg(long, conflicts_with = "wait_for_review")]
    pub no_ask: bool,
    /// Exit with 123 if anything was blocked
    #[arg(long)]
    pub fail_on_block: bool,
    /// Write the closing summary to FILE as JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub ceilings: Ceilings,
}

/// The options that limit what a session may use.
#[derive(Args)]
pub struct Ceilings {
    /// End the largest command when the session uses more memory, such as 4G
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Size>,
    /// End the command with the most processes when the session has more [default: 2048]
    #[arg(long, value_name = "N", value_parser = count)]
    pub processes: Option<i64>,
    /// End the session after this time, such as 30m, and exit with 124
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Period>,
    /// Refuse further model calls once they have used this many tokens, such as 2M
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_tokens: Option<i64>,
}

/// The options that change the rules.
#[derive(Args, Default)]
pub struct Rules {
    /// Use this profile instead of choosing one by the command's name
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Allow reading and running PATH and what lies beneath it
    #[arg(long, value_name = "PATH")]
    pub read: Vec<PathBuf>,
    /// Allow changing it too
    #[arg(long, value_name = "PATH")]
    pub write: Vec<PathBuf>,
    /// Allow a host; without a port, 80 and 443
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<HostRule>,
    /// Pass a variable that would be withheld
    #[arg(long, value_name = "NAME", value_parser = variable)]
    pub env: Vec<String>,
    /// Deny files outside the workspace instead of asking
    #[arg(long)]
    pub workspace_only: bool,
    /// Allow graphics and compute devices
    #[arg(long)]
    pub gpu: bool,
}
