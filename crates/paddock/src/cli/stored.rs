//! `vault`, `token`, `canary` and `reputation`.

use clap::Subcommand;

use super::values::duration;

#[derive(Subcommand)]
pub enum Vault {
    /// Store a credential, read from standard input
    Set {
        /// What services call it
        name: String,
    },
    /// List the names
    List,
    /// Remove a credential
    Remove {
        /// Its name
        name: String,
    },
}

#[derive(Subcommand)]
pub enum Token {
    /// Make a token, and print only that
    Create {
        /// What to call it
        name: String,
        /// A service that it may use [default: all that are set up now]
        #[arg(long, value_name = "S")]
        service: Vec<String>,
        /// How long it lasts
        #[arg(long, default_value = "8h", value_parser = duration)]
        ttl: std::time::Duration,
    },
    /// List the live tokens
    List,
    /// Revoke a token and all that were delegated from it
    Revoke {
        /// Its name
        #[arg(required_unless_present = "all")]
        name: Option<String>,
        /// Revoke every token
        #[arg(long, conflicts_with = "name")]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum Canary {
    /// Add a canary, and print its value for you to plant
    Add {
        /// What to call it
        #[arg(default_value = "canary")]
        label: String,
        /// The value to watch for [default: a random one]
        #[arg(long)]
        value: Option<String>,
    },
    /// List the canaries
    List,
    /// Remove a canary
    Remove {
        /// Its label
        label: String,
    },
}

#[derive(Subcommand)]
pub enum SavedRules {
    /// Show those that hold here
    List,
    /// Ask again from now on
    Forget {
        /// Ids from the list, or entries as they stand there
        #[arg(required = true)]
        rules: Vec<String>,
    },
}

#[derive(Subcommand)]
pub enum Reputation {
    /// Show the score of each thing that you were asked about
    Show,
    /// Forget it all
    Reset {
        /// Only for this profile
        #[arg(long, value_name = "NAME")]
        profile: Option<String>,
    },
}
