//! `doctor`: each protection on this machine.

use anyhow::Result;
use paddock_base::text::count;
use paddock_policy::Verdict;
use paddock_session::dry::DryRun;
use paddock_session::supervisor::FAILURE;
use paddock_session::{Dirs, Request, Setup};
use paddock_store::audit::Log;

use crate::output::Out;
use crate::show::table;

pub fn doctor(dirs: Dirs, out: Out) -> Result<i32> {
    let kernel = paddock_sandbox::probe::protections().into_iter().map(|protection| {
        (protection.name, protection.state.map_err(|missing| missing.to_string()))
    });
    let mut checks: Vec<_> = kernel.collect();
    let overlays = paddock_session::probe_overlays(&dirs);
    let log = Log::open(&dirs.state).and_then(|log| log.verify());
    checks.push((
        "Audit log",
        log.map(|log| format!("{} records, intact", log.records))
            .map_err(|error| error.to_string()),
    ));
    let setup = Setup::load(dirs, Request::default()).map_err(|error| format!("{error:#}"));
    let wants_overlays =
        setup.as_ref().map_or(true, |setup| setup.engine.settings().private.overlay);
    checks.push(("Private folders", Ok(private_folders(wants_overlays, overlays))));
    checks.push((
        "Settings",
        setup.as_ref().map_err(String::clone).map(|setup| {
            match &setup.engine.places().site().workspace {
                Some(workspace) => format!("valid; the workspace is {}", workspace.display()),
                None => "valid; there is no workspace here".into(),
            }
        }),
    ));

    let is_ready = checks.iter().all(|(_, state)| state.is_ok());
    let rows = checks.into_iter().map(|(name, state)| match state {
        Ok(how) => [name.into(), "on".into(), how],
        Err(fix) => [name.into(), "MISSING".into(), fix],
    });
    writeln!(out, "{}", table(rows))?;
    if let Ok(setup) = setup {
        writeln!(out, "{}", programs(setup)?)?;
    }
    writeln!(
        out,
        "{}",
        if is_ready { "Ready." } else { "No session can start until that is fixed." }
    )?;
    Ok(if is_ready { 0 } else { FAILURE })
}

/// Which of the user's programs a session could not start unasked.
fn programs(setup: Setup) -> Result<String> {
    let (tried, stopped) = DryRun::new(setup)?.try_programs()?;
    let tried = count(tried as u64, "program");
    if stopped.is_empty() {
        return Ok(format!(
            "Of {tried} that you have on PATH beside the system's, all would start.\n"
        ));
    }
    let rows = stopped.iter().map(|(program, evaluation)| {
        let outcome = if evaluation.verdict == Verdict::Deny { "refused" } else { "asks" };
        let remedy = evaluation.remedy.as_ref().map(|remedy| format!(" To allow it: {remedy}"));
        [
            program.display().to_string(),
            outcome.into(),
            format!("{}{}", evaluation.decision_reason, remedy.unwrap_or_default()),
        ]
    });
    Ok(format!(
        "Of {tried} that you have on PATH beside the system's, these would not start:\n{}",
        table(rows)
    ))
}

/// Which form they take, and how to get the warm one.
fn private_folders(wants_overlays: bool, overlays: std::io::Result<()>) -> String {
    const COLD: &str = "by the tools' variables, so caches start empty";
    let is_restricted = std::fs::read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
        .is_ok_and(|value| value.starts_with(b"1"));
    match overlays {
        _ if !wants_overlays => format!("{COLD}. For overlays, remove `private.overlay = false`"),
        Ok(()) => "overlays, which show your caches as they are".into(),
        Err(cause) if is_restricted => format!(
            "{COLD}: {cause}. For overlays, install the .deb, or the AppArmor profile that docs/install.md shows"
        ),
        Err(cause) => format!(
            "{COLD}: {cause}. Overlays need user namespaces (the sysctl user.max_user_namespaces, or a \
             container's seccomp profile), and the state folder on a local file system with extended attributes"
        ),
    }
}
