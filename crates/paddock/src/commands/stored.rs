//! `vault`, `token`, `canary` and `reputation`: small things that Paddock keeps.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, Result, bail, ensure};
use paddock_base::text::count;
use paddock_session::{Dirs, Request, Setup};
use paddock_store::memory::{NewToken, StateDb};
use paddock_store::{audit, canaries, now, vault};
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};

use crate::cli::{Canary, Reputation, Token, Vault};
use crate::output::{Out, prompt};
use crate::show::{headed, table, time};

const MAX_CREDENTIAL: u64 = 64 << 10;
/// A shorter value would turn up by chance, and refuse honest requests.
const MIN_CANARY: usize = 8;

pub fn vault(dirs: &Dirs, command: Vault, out: Out) -> Result<i32> {
    let vault = vault::Vault::open(&dirs.state);
    match command {
        Vault::Set { name } => vault.set(&name, &read_credential(&name)?.into())?,
        Vault::List => write!(out, "{}", table(vault.list()?.into_iter().map(|name| [name])))?,
        Vault::Remove { name } => {
            ensure!(vault.remove(&name)?, "the vault has no `{name}`; see `paddock vault list`")
        }
    }
    Ok(0)
}

fn read_credential(name: &str) -> Result<String> {
    let input = io::stdin();
    let mut value = String::new();
    let read = if input.is_terminal() {
        let before = tcgetattr(&input)?;
        let mut hidden = before.clone();
        hidden.local_modes =
            hidden.local_modes.difference(LocalModes::ECHO).union(LocalModes::ECHONL);
        tcsetattr(&input, OptionalActions::Now, &hidden)?;
        prompt(format_args!("Value for {name}: "));
        let read = input.lock().read_line(&mut value);
        tcsetattr(&input, OptionalActions::Now, &before)?;
        read
    } else {
        input.take(MAX_CREDENTIAL + 1).read_to_string(&mut value)
    };
    ensure!(
        read.context("the value must be UTF-8 text")? as u64 <= MAX_CREDENTIAL,
        "a value may take at most 64 KiB"
    );
    let value = value.trim_start_matches('\u{feff}').trim();
    ensure!(
        !value.is_empty(),
        "the value is empty; pipe it in, as in `pass show x | paddock vault set {name}`"
    );
    ensure!(
        !value.contains(char::is_control),
        "the value has more than one line, so it could not be sent in a header"
    );
    Ok(value.to_owned())
}

pub fn token(dirs: Dirs, command: Token, out: Out) -> Result<i32> {
    let memory = StateDb::open(&dirs.state);
    match command {
        Token::Create { name, service, ttl } => {
            let services = services_for_token(dirs, service)?;
            let expires = Some(now().saturating_add(ttl.as_micros().try_into()?));
            let new = NewToken { name, services, rules: None, expires, parent: None };
            let (_, secret) = memory.create_token(&new, now())?;
            writeln!(out, "{}", vault::ExposeSecret::expose_secret(&secret))?;
        }
        Token::List => {
            let rows = memory.tokens(now())?.into_iter().map(|token| {
                let delegated = if token.parent.is_some() { "delegated" } else { "" };
                [
                    token.name,
                    token.services.join(","),
                    token.expires.map(|at| format!("until {}", time(at))).unwrap_or_default(),
                    delegated.into(),
                ]
            });
            write!(out, "{}", table(rows))?;
        }
        Token::Revoke { name, .. } => {
            let revoked = memory.revoke_tokens(name.as_deref(), now())?;
            ensure!(
                revoked > 0 || name.is_none(),
                "no live token has that name; see `paddock token list`"
            );
            writeln!(out, "Revoked {}.", count(revoked, "token"))?;
        }
    }
    Ok(0)
}

/// The services that were named, or else all.
fn services_for_token(dirs: Dirs, named: Vec<String>) -> Result<Vec<String>> {
    let setup = Setup::load(dirs, Request { without_workspace: true, ..Request::default() })?;
    let known: Vec<_> = setup.engine.settings().services.keys().cloned().collect();
    ensure!(
        !known.is_empty(),
        "no service is set up; add a `[services.NAME]` table to config.toml"
    );
    if let Some(unknown) = named.iter().find(|name| !known.contains(name)) {
        bail!("no service is called `{unknown}`; choose from {}", known.join(", "));
    }
    Ok(if named.is_empty() { known } else { named })
}

pub fn canary(dirs: &Dirs, command: Canary, out: Out) -> Result<i32> {
    match command {
        Canary::Add { label, value } => {
            let value = value.unwrap_or_else(|| [(); 4].map(|()| audit::new_session_id()).concat());
            ensure!(value.len() >= MIN_CANARY, "a canary needs at least {MIN_CANARY} characters");
            canaries::add(&dirs.state, &label, &value)?;
            writeln!(out, "{value}")?;
            paddock_session::supervisor::reload_canaries(dirs)?;
        }
        Canary::List => {
            let all = canaries::list(&dirs.state)?;
            write!(out, "{}", table(all.into_iter().map(|canary| [canary.label, canary.value])))?;
        }
        Canary::Remove { label } => {
            ensure!(
                canaries::remove(&dirs.state, &label)?,
                "there is no canary `{label}`; see `paddock canary list`"
            );
            paddock_session::supervisor::reload_canaries(dirs)?;
        }
    }
    Ok(0)
}

pub fn reputation(dirs: &Dirs, command: Reputation, out: Out) -> Result<i32> {
    let memory = StateDb::open(&dirs.state);
    match command {
        Reputation::Show => match &memory.reputation_table(now())?[..] {
            [] => writeln!(out, "Nothing has been learned.")?,
            all => {
                let rows = all.iter().map(|row| {
                    [
                        row.profile.clone(),
                        format!("{:.1}", row.score),
                        row.approvals.to_string(),
                        row.denials.to_string(),
                        row.key.clone(),
                    ]
                });
                let heading = ["PROFILE", "SCORE", "APPROVED", "DENIED", "WHAT"];
                write!(out, "{}", headed(heading, rows))?;
            }
        },
        Reputation::Reset { profile } => {
            writeln!(out, "Forgot {}.", count(memory.reset_reputation(profile.as_deref())?, "row"))?
        }
    }
    Ok(0)
}
