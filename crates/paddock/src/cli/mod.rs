//! The commands and their options. Help, completions and man pages all come from here.

mod session;
mod stored;
mod values;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

pub use self::session::{Ceilings, Exec, Options, Rules};
pub use self::stored::{Canary, Reputation, SavedRules, Token, Vault};
use self::values::duration;

/// Runs AI coding agents contained: routine work goes unasked, risky actions wait for you, real
/// credentials stay outside, and changes can be undone.
#[derive(Parser)]
#[command(name = "paddock", version, arg_required_else_help = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Exec(Exec),
    /// Run an agent for an editor that speaks the Agent Client Protocol
    Acp(Exec),
    /// Give a task to the built-in agent
    Run {
        #[command(flatten)]
        options: Options,
        /// What to do
        #[arg(required = true)]
        task: Vec<String>,
    },
    #[command(hide = true)]
    Agent {
        config: String,
        #[arg(allow_hyphen_values = true)]
        task: String,
    },
    /// Show which protections this machine has, and how to get the missing ones
    Doctor,
    /// Make your agents' usual commands start inside Paddock
    Setup(Setup),
    /// Explain what a session was refused, and what would allow it
    Why {
        /// A session's id or its start [default: the last one in this workspace]
        session: Option<String>,
    },
    /// List this workspace's sessions, past and running
    Sessions {
        /// Those of every workspace
        #[arg(long)]
        all: bool,
        /// How many, from the latest back
        #[arg(long, short = 'n', default_value_t = 20)]
        limit: usize,
    },
    /// Show what a session changed
    Diff(Diff),
    /// Take back what a session changed
    Undo(Undo),
    /// List, compare, apply and drop the copies that --fork makes
    #[command(subcommand)]
    Fork(Forks),
    /// Show what private folders and journals take, and free this workspace's private folders
    Clean(Clean),
    /// Answer the questions of all sessions
    Review {
        #[command(subcommand)]
        command: Option<Review>,
    },
    /// List and forget saved answers
    Rules {
        #[command(subcommand)]
        command: Option<SavedRules>,
        /// Also those of other projects
        #[arg(long, global = true)]
        all: bool,
    },
    /// Read, export and verify the audit log
    Audit(Audit),
    /// Try the policy without running anything
    #[command(subcommand)]
    Proxy(Proxy),
    /// List and end running sessions
    #[command(subcommand)]
    Supervisor(Supervisor),
    /// Keep the credentials that the gateway adds to requests
    #[command(subcommand)]
    Vault(Vault),
    /// Manage tokens for the stand-alone proxy
    #[command(subcommand)]
    Token(Token),
    /// Start and stop the HTTP API, the dashboard and the stand-alone proxy
    #[command(subcommand)]
    Daemon(Daemon),
    /// Open the dashboard by a one-time link, starting the daemon if need be
    Dashboard,
    /// Plant values that must never leave a session
    #[command(subcommand)]
    Canary(Canary),
    /// Show or forget what was learned from your answers
    #[command(subcommand)]
    Reputation(Reputation),
    /// List, show and draft profiles
    #[command(subcommand)]
    Profile(Profile),
    /// Show or check the settings
    #[command(subcommand)]
    Config(Config),
    /// Accept this workspace's .paddock.toml exactly as it is now
    Trust,
    /// Sign and fetch a fleet's policy
    #[command(subcommand)]
    Policy(Policy),
    /// Write shell completions, man pages, or the JSON schema of the settings
    #[command(subcommand)]
    Generate(Generate),
}

#[derive(Args)]
pub struct Setup {
    /// Only these commands [default: those of all profiles]
    #[arg(value_name = "COMMAND")]
    pub commands: Vec<String>,
    /// Take that back
    #[arg(long)]
    pub remove: bool,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub struct Diff {
    /// A session's id or its start [default: the last one in this workspace]
    pub session: Option<String>,
    /// List the steps and files, without patches
    #[arg(long)]
    pub stat: bool,
    /// Hide the secrets that Paddock recognises, for a diff that others will read
    #[arg(long)]
    pub masked: bool,
    /// Show only what changed from step N on
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub from: usize,
    /// Show only what step N changed
    #[arg(long, value_name = "N", conflicts_with = "from")]
    pub step: Option<usize>,
    /// Show what it changed in the agent's own data, such as conversations
    #[arg(long)]
    pub agent: bool,
    /// Show only this file or folder
    #[arg(long, value_name = "PATH")]
    pub path: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Undo {
    /// A session's id or its start [default: the last one in this workspace]
    pub session: Option<String>,
    /// Go back to just before step N
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub to: usize,
    /// Take back only the last step that changed something
    #[arg(long, conflicts_with = "to")]
    pub last: bool,
    /// Restore the agent's own data, such as conversations, and not its work
    #[arg(long)]
    pub agent: bool,
    /// Restore only this file or folder
    #[arg(long, value_name = "PATH")]
    pub path: Vec<PathBuf>,
    /// Do not ask
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Subcommand)]
pub enum Forks {
    /// List this workspace's forks, with their changes and ports
    List {
        /// Those of every workspace
        #[arg(long)]
        all: bool,
        /// As a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show what a fork has changed since it was made
    Diff {
        /// Its name
        name: String,
        /// List the commits and files, without patches
        #[arg(long)]
        stat: bool,
    },
    /// Merge a fork's commits and uncommitted work into the workspace
    Apply(Apply),
    /// Remove a fork
    Drop {
        /// Its name
        name: String,
        /// Do not ask, even if work would be lost
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(Args)]
pub struct Apply {
    /// The fork's name
    pub name: String,
    /// Do not ask, except about files that would run by themselves
    #[arg(long, short)]
    pub yes: bool,
    /// Go ahead despite conflicts: text gets markers, and other files stay as they are
    #[arg(long)]
    pub with_conflicts: bool,
    /// Bring hooks and settings that would run by themselves, without asking
    #[arg(long)]
    pub allow_run_later: bool,
}

#[derive(Args)]
pub struct Clean {
    /// Free those of every workspace
    #[arg(long)]
    pub all: bool,
    /// Also remove the journals, after which those sessions cannot be undone
    #[arg(long)]
    pub journals: bool,
    /// Free nothing
    #[arg(long, short = 'n')]
    pub dry_run: bool,
}

#[derive(Subcommand)]
pub enum Review {
    /// List the open questions
    List {
        /// As a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Allow for that session
    Approve {
        /// The question
        id: String,
        /// And save a rule for the profile
        #[arg(long, group = "how")]
        remember: bool,
        /// And save a rule for this project alone
        #[arg(long, conflicts_with_all = ["remember", "masked", "any_public_host"])]
        project: bool,
        /// For the whole folder, domain or command family
        #[arg(long, group = "how")]
        widen: bool,
        /// Only a masked copy of the secret file
        #[arg(long, group = "how")]
        masked: bool,
        /// Short GETs to any public host
        #[arg(long, group = "how")]
        any_public_host: bool,
    },
    /// Deny for that session
    Deny {
        /// The question
        id: String,
        /// Tell the agent why, or what to do instead
        #[arg(long, short, value_name = "TEXT", conflicts_with = "terminate")]
        message: Option<String>,
        /// And end the session
        #[arg(long)]
        terminate: bool,
    },
}

#[derive(Args)]
pub struct Audit {
    #[command(subcommand)]
    pub command: Option<AuditCommand>,
    /// Only this session
    #[arg(long, global = true, value_name = "ID")]
    pub session: Option<String>,
    /// Only what was refused
    #[arg(long, global = true)]
    pub blocked: bool,
    /// Only this type of action, such as FileRead
    #[arg(long = "type", global = true, value_name = "TYPE")]
    pub action_type: Option<String>,
    /// Only records that hold this text
    #[arg(long, global = true, value_name = "TEXT")]
    pub grep: Option<String>,
    /// Only records of the last DURATION, such as 2h
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    pub since: Option<std::time::Duration>,
    /// How many of the latest records to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 200)]
    pub limit: usize,
    /// Keep showing records as they come
    #[arg(long, short)]
    pub follow: bool,
}

#[derive(Subcommand)]
pub enum AuditCommand {
    /// Write the records to standard output
    Export {
        /// The format
        #[arg(long, default_value = "jsonl")]
        format: Format,
    },
    /// Check that no record was changed, removed or reordered
    Verify,
    /// Remove records past audit.retain_days, and shrink the file
    Compact,
    /// Keep a broken log as evidence, and start a new one
    SetAside,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Jsonl,
    Csv,
}

#[derive(Subcommand)]
pub enum Proxy {
    /// Judge an action. Exits 0 for allow, 1 for queue and 2 for deny
    Test {
        /// The action as JSON, or - for JSON Lines on standard input
        #[arg(value_name = "JSON")]
        action: String,
        /// Print the result as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        rules: Rules,
    },
}

#[derive(Subcommand)]
pub enum Supervisor {
    /// List the running sessions
    List {
        /// As a JSON array
        #[arg(long)]
        json: bool,
    },
    /// Show a running session's processes and questions
    Status {
        /// The session's id or its start
        id: String,
    },
    /// End a session and all its processes
    Kill {
        /// The session's id or its start
        #[arg(required_unless_present = "all")]
        id: Option<String>,
        /// End every session
        #[arg(long, conflicts_with = "id")]
        all: bool,
    },
}

#[derive(Subcommand)]
pub enum Daemon {
    /// Start it, and return once it answers
    Start {
        /// Stay attached, as a service manager wants
        #[arg(long)]
        foreground: bool,
        /// Leave the caller's terminal first
        #[arg(long, hide = true, requires = "foreground")]
        detach: bool,
    },
    /// Stop it. Sessions go on
    Stop,
    /// Say whether it runs, and where. Exits with 1 if it does not
    Status,
}

#[derive(Subcommand)]
pub enum Profile {
    /// List the profiles
    List,
    /// Print a profile
    Show {
        /// Its name
        name: String,
    },
    /// Print a draft of a profile that covers what a session needed. Nothing is applied
    Learn {
        /// A session's id or its start [default: the last one in this workspace]
        session: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Config {
    /// Print the settings in force here
    Show(Rules),
    /// Check every settings file and profile
    Check,
}

#[derive(Subcommand)]
pub enum Policy {
    /// Make a signing key, and print its public half
    Keygen {
        /// Where to write the private key
        #[arg(default_value = "paddock-policy.key")]
        file: PathBuf,
    },
    /// Check and sign a policy
    Sign {
        /// The policy, as TOML
        source: PathBuf,
        /// The private key
        #[arg(long, default_value = "paddock-policy.key")]
        key: PathBuf,
        /// Where to write the bundle [default: the source, ending in .bundle]
        #[arg(long, short, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Fetch the fleet's bundle, and have running sessions take it up
    Pull,
    /// Show the bundle in force, and how the last pull went
    Status,
    /// Send the records that the fleet's collector does not have yet
    Export,
}

#[derive(Subcommand)]
pub enum Generate {
    /// Print completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command
    Man {
        /// The folder to write them to
        folder: PathBuf,
    },
    /// Print the JSON schema of config.toml, .paddock.toml and profiles
    Schema,
}
