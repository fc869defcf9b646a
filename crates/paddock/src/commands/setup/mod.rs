//! `setup`: making the agents' usual commands start inside Paddock, and taking that back.

mod shells;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use paddock_base::find_program;
use paddock_base::text::escape;
use paddock_session::{Dirs, profiles};

use self::shells::StartFile;
use crate::cli::Setup;
use crate::output::{Out, confirm};
use crate::show::headed;

pub fn setup(dirs: &Dirs, arguments: &Setup, out: Out) -> Result<i32> {
    let files = StartFile::all(&dirs.home)?;
    if arguments.remove {
        return remove(&files, &arguments.commands, out);
    }
    let found = agents(dirs, &arguments.commands)?;
    if found.is_empty() {
        writeln!(
            out,
            "No agent that Paddock knows is on PATH. `paddock profile list` names them."
        )?;
        writeln!(out, "For another one, name its command: `paddock setup COMMAND`.")?;
        return Ok(1);
    }
    let files: Vec<_> = files.into_iter().filter(StartFile::is_used).collect();
    if files.is_empty() {
        bail!(
            "found no start file of bash, zsh or fish; in your shell, put `paddock exec --` before each command"
        );
    }
    if on_path("paddock").is_none() {
        bail!("your shell would not find `paddock`; add its folder to PATH first");
    }
    let row = |(command, program): (&String, &PathBuf)| {
        let is_done = files.iter().all(|file| file.commands().contains(command));
        let place = if is_done { "inside Paddock" } else { "outside" };
        [command.clone(), program.display().to_string(), place.into()]
    };
    write!(out, "{}", headed(["COMMAND", "PROGRAM", "STARTS"], found.iter().map(row)))?;
    add(&files, &found.into_keys().collect::<Vec<_>>(), arguments.yes, out)
}

/// The commands that were `named`, or else those of all profiles, each with its program.
fn agents(dirs: &Dirs, named: &[String]) -> Result<BTreeMap<String, PathBuf>> {
    let mut commands = named.to_vec();
    if named.is_empty() {
        for profile in profiles::names(dirs) {
            for layer in profiles::layers(dirs, &profile)? {
                let listed = layer.get("agent.commands").and_then(|list| list.as_array());
                let listed = listed.into_iter().flatten().filter_map(|name| name.as_str());
                commands.extend(listed.map(String::from));
            }
        }
    }
    let mut found = BTreeMap::new();
    for command in commands {
        match on_path(&command) {
            None if named.is_empty() => {}
            None => bail!("there is no `{command}` on PATH"),
            Some(_) if !shells::can_name_a_function(&command) => {
                bail!("`{command}` cannot be the name of a shell function that starts Paddock")
            }
            Some(program) => {
                found.insert(command, program);
            }
        }
    }
    Ok(found)
}

fn on_path(command: &str) -> Option<PathBuf> {
    find_program(command, &std::env::var_os("PATH")?)
}

fn add(files: &[StartFile], commands: &[String], is_agreed: bool, out: Out) -> Result<i32> {
    let mut changes = Vec::new();
    for file in files {
        let mut wanted = file.commands();
        wanted.extend(commands.iter().cloned());
        if wanted != file.commands() {
            writeln!(out, "\nFor {}:\n{}", name(file), file.block(&wanted).trim_end())?;
            changes.push((file, wanted));
        }
    }
    if changes.is_empty() {
        writeln!(out, "Nothing needs to change.")?;
    } else {
        out.flush()?;
        if !is_agreed && !confirm("\nAdd these lines?", "--yes")? {
            writeln!(out, "Nothing was changed.")?;
            return Ok(1);
        }
        for (file, wanted) in changes {
            file.write(&wanted)?;
            writeln!(out, "Changed {}.", name(file))?;
        }
        writeln!(out, "This holds in terminals that you open from now on.")?;
        writeln!(out, "`command {}` runs outside, as an update needs to.", commands[0])?;
        writeln!(out, "To take this back: paddock setup --remove")?;
    }
    let mut status = 0;
    for file in files {
        for command in commands.iter().filter(|command| file.has_alias_around(command)) {
            let file = name(file);
            writeln!(out, "`{command}` still starts outside: remove its alias from {file}.")?;
            status = 1;
        }
    }
    Ok(status)
}

/// Takes out the `named` commands, or else all.
fn remove(files: &[StartFile], named: &[String], out: Out) -> Result<i32> {
    let mut is_changed = false;
    for file in files {
        let mut kept = file.commands();
        kept.retain(|command| !named.is_empty() && !named.contains(command));
        if kept != file.commands() {
            file.write(&kept)?;
            writeln!(out, "Changed {}.", name(file))?;
            is_changed = true;
        }
    }
    if is_changed {
        writeln!(out, "This holds in terminals that you open from now on.")?;
    } else {
        writeln!(out, "There is nothing to take back.")?;
    }
    Ok(0)
}

fn name(file: &StartFile) -> String {
    escape(&file.path.display().to_string()).to_string()
}
