//! From the command line and the user's files to the rules of one session.

pub(crate) mod fork;
mod imposed;
pub mod profiles;
pub(crate) mod site;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, bail};
use paddock_base::{Trace, make_private};
use paddock_fleet::InForce;
use paddock_policy::places::{Private, SessionPaths};
use paddock_policy::settings::{Layer, Stack};
use paddock_policy::{Engine, Settings};

use self::fork::Entered;
use self::imposed::Imposed;
pub use self::site::workspace_around;
use crate::agent::projects;
use crate::credentials::homes::{self, Provider};
use crate::credentials::{accounts, key_helper};
use crate::dirs::Dirs;
use crate::files::{is_absent, read_file};
use crate::links::Links;
use crate::outside::desktop::{self, Desktop};
use crate::outside::helper::Helper;
use crate::outside::reviewer;
use crate::outside::runner::Runner;
use crate::private::{self, Folders};

/// A project's own settings, in the workspace.
pub const PROJECT_FILE: &str = ".paddock.toml";

/// What the command line asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The profile, if it is not to be chosen by the command.
    pub profile: Option<String>,
    /// The flags, as settings.
    pub flags: Vec<Layer>,
    /// What is to run, if anything.
    pub command: Vec<OsString>,
    /// Files that Paddock itself will write, and the session must not.
    pub reserved: Vec<PathBuf>,
    /// Whether the current folder and its project file have no bearing, as for the daemon.
    pub without_workspace: bool,
    /// The folder that stands for the current one.
    pub folder: Option<PathBuf>,
    /// Whether the command is the built-in agent, whose vendor is the one under `[llm]`.
    pub built_in_agent: bool,
    /// Whether the command speaks the Agent Client Protocol on its standard input and output.
    pub for_editor: bool,
    /// Whether to leave the fleet's bundle out, in order to fetch or inspect it.
    pub without_bundle: bool,
    /// The private folders of the running session whose rules are being read again.
    pub private: Option<Private>,
    /// The name of the fork to run in.
    pub fork: Option<String>,
    /// That fork, once the session is in it.
    pub entered: Option<Entered>,
}

/// The rules for a request, and how they came about.
pub struct Setup {
    /// Paddock's folders.
    pub dirs: Dirs,
    /// What was asked for.
    pub request: Request,
    /// The profile in force.
    pub profile: String,
    /// The rules.
    pub engine: Engine,
    /// What the user should know before anything starts.
    pub notices: Vec<String>,
    /// The fleet's bundle, if one is in force.
    pub bundle: Option<InForce>,
    /// Whether that, or the machine's settings, lie over the user's.
    pub(crate) is_binding: bool,
    pub(crate) providers: Vec<Provider>,
    /// Present if a command is about to start.
    pub(crate) private: Option<Folders>,
    pub(crate) desktop: Option<Arc<Desktop>>,
    pub(crate) runner: Runner,
    pub(crate) reviewer: Option<Helper>,
}

impl Setup {
    /// Reads all settings. Later wins: profile, user file, saved answers, project, variables, flags.
    pub fn load(dirs: Dirs, mut request: Request) -> Result<Self> {
        let here = || request.folder.clone().map_or_else(std::env::current_dir, Ok);
        let here = (!request.without_workspace).then(here).transpose();
        let here = here.context("cannot find the current folder")?;
        let workspace = match (&request.entered, &here) {
            (Some(entered), _) => Some(entered.paths.original.clone()),
            (None, Some(here)) => workspace_around(here, &dirs)?,
            (None, None) => None,
        };
        let agent = profiles::find_agent(&request.command);
        let program = request.command.first().cloned();
        let choose =
            || profiles::choose(&dirs, agent.map(|(_, name)| name.as_ref()).or(program.as_deref()));
        let profile = request.profile.clone().map_or_else(choose, Ok)?;
        let mut links = Links::default();
        let mut site = site::find(&dirs, workspace, program.as_deref(), &mut links);
        if let Some((at @ 1.., _)) = agent {
            site.command.extend(site::command_files(&request.command[at], &site));
        }
        site.fork = request.entered.as_ref().map(|entered| entered.paths.clone());
        let mut notices = Vec::new();
        let stack = read_layers(&dirs, &profile, &site, &request, &mut notices)?;
        let Imposed { mut settings, bundle, is_binding } =
            imposed::lay_over(stack, &dirs, request.without_bundle, &mut notices)?;

        if let Some(name) = request.fork.take() {
            request.entered = Some(Entered::open(&dirs, &site, &name, &settings, &mut notices)?);
        }

        private::follow_tools_settings(&mut site);
        let mut roots = fork::own_places(request.entered.as_ref(), here.as_deref());
        roots.extend(here);
        add_agents_projects(&mut settings, &mut site, &roots);
        let mut private = None;
        let mut desktop = None;
        let mut runner = Runner::default();
        let mut reviewer = None;
        if program.is_some() && request.private.is_none() {
            if accounts::may_need_helper(&site) || key_helper::find(&settings, &site).is_some() {
                runner = Runner::fork().context("cannot start the session")?;
            }
            if settings.review.command.is_some() {
                reviewer = Some(reviewer::fork().context("cannot start the session")?);
            }
            let folders;
            (folders, desktop) = prepare_start(&dirs, &site, &settings, &mut notices)?;
            request.private = Some(private.insert(folders).places.clone());
            if let Some(entered) = &mut request.entered {
                entered.enter(&mut notices)?;
            }
            links = Links::default();
        } else if let Some(running) = &request.private {
            // Sessions may have left links in there.
            links = Links::except_within(running.overlaid.clone());
        }
        if let Some(entered) = &request.entered {
            entered.describe(&mut site);
        }
        site.private =
            request.private.clone().unwrap_or_else(|| private::foreseen(&site, &settings));

        let mut providers = homes::providers(&settings, &site);
        if request.built_in_agent {
            let variable = settings.llm.key_variable().map(String::from);
            providers.push(Provider { name: "llm".into(), url: settings.llm.url(), variable });
        }
        let extra = settings.network.extra_ca.iter().map(|path| site.expand(path.as_str()).0);
        let extra: Vec<_> = extra
            .filter(|path| !site.workspace.iter().any(|root| path.starts_with(root)))
            .collect();
        site.roots.extend(extra);
        site.providers = providers.iter().map(|provider| provider.url.clone()).collect();
        site.paddocks.extend(request.reserved.iter().cloned());
        let socket = settings.listen.socket.as_ref().map(|path| site.expand(path.as_str()).0);
        site.paddocks.extend(socket.map(|path| links.resolve(&path).0));
        let engine = Engine::new(settings, site, &mut |path| links.resolve(path));
        Ok(Self {
            dirs,
            request,
            profile,
            engine,
            notices,
            bundle,
            is_binding,
            providers,
            private,
            desktop,
            runner,
            reviewer,
        })
    }
}

/// Opens what the agent keeps on this project, which it may know by any of `roots` too.
fn add_agents_projects(settings: &mut Settings, site: &mut SessionPaths, roots: &[PathBuf]) {
    let agent = &mut settings.agent;
    for data in &agent.projects {
        agent.state.extend(projects::of_workspace(data, site, roots));
        site.by_project.push(site.expand(data.folder.as_str()).0);
    }
}

fn read_layers(
    dirs: &Dirs,
    profile: &str,
    site: &SessionPaths,
    request: &Request,
    notices: &mut Vec<String>,
) -> Result<Stack> {
    let mut stack = Stack::default();
    profiles::layers(dirs, profile)?.into_iter().for_each(|layer| stack.push_profile(layer));
    for path in
        [dirs.config_file(), dirs.rules_file(profile)].into_iter().chain(dirs.project_file(site))
    {
        if let Some(layer) = read_layer(&path)? {
            stack.push(layer);
        }
    }
    if let Some(workspace) = &site.workspace {
        let path = workspace.join(PROJECT_FILE);
        let of_original = request.entered.as_ref().map(|entered| entered.project_settings.clone());
        if let Some(text) = of_original.map_or_else(|| read_settings(&path), Ok)? {
            notices.extend(push_project(&mut stack, dirs, &path, &text)?);
        }
    }
    for (name, value) in
        site.variables.iter().filter(|(name, _)| !name.starts_with("PADDOCK_FLEET"))
    {
        if let Some(layer) = Layer::from_variable(name, value).map_err(Error::msg)? {
            stack.push(layer);
        }
    }
    request.flags.iter().for_each(|layer| stack.push(layer.clone()));
    Ok(stack)
}

/// Makes what a command needs before it starts.
fn prepare_start(
    dirs: &Dirs,
    site: &SessionPaths,
    settings: &Settings,
    notices: &mut Vec<String>,
) -> Result<(Folders, Option<Arc<Desktop>>)> {
    dirs.install_support()?;
    make_agents_folders(settings, site);
    let has_desktop = desktop::has_browser(site) || desktop::has_notifications(site);
    let desktop =
        has_desktop.then(Desktop::fork).transpose().context("cannot start the session")?;
    let folders = Folders::prepare(dirs, site, settings)?;
    if let Some(why) = folders.freed_because {
        notices.push(format!("this workspace's private caches start empty, because {why}"));
    }
    Ok((folders, desktop.map(Arc::new)))
}

/// The file that holds the saved answers of the project around the current folder.
pub fn project_file_here(dirs: &Dirs) -> Result<Option<PathBuf>> {
    let here = std::env::current_dir().context("cannot find the current folder")?;
    let site = site::find(dirs, workspace_around(&here, dirs)?, None, &mut Links::default());
    Ok(dirs.project_file(&site))
}

/// Fails if a file of `network.extra_ca` cannot be used.
pub fn check_roots(engine: &Engine) -> Result<()> {
    extra_roots(engine).iter().try_for_each(|path| {
        paddock_gateway::check_roots(path)
            .with_context(|| format!("network.extra_ca: cannot use {}", path.display()))
    })
}

/// The files of `network.extra_ca`.
pub fn extra_roots(engine: &Engine) -> Vec<PathBuf> {
    engine
        .settings()
        .network
        .extra_ca
        .iter()
        .map(|path| engine.places().site().expand(path.as_str()).0)
        .collect()
}

/// Failing here only means that programs which the agent fetches cannot be run.
fn make_agents_folders(settings: &Settings, site: &SessionPaths) {
    let state = settings.agent.state.iter().filter(|pattern| pattern.as_str().ends_with('/'));
    for pattern in state.chain(&settings.agent.folders) {
        if let (folder, None) = site.expand(pattern.as_str()) {
            make_private(&folder).or_trace("making an agent's folder");
        }
    }
}

fn push_project(stack: &mut Stack, dirs: &Dirs, path: &Path, text: &str) -> Result<Option<String>> {
    let layer = Layer::parse(&path.display().to_string(), text).map_err(Error::msg)?;
    let trusted = paddock_store::trust::is_trusted(&dirs.state, path, text.as_bytes())?;
    let ignored = stack.push_project(&layer, trusted).map_err(Error::msg)?.join(", ");
    Ok((!ignored.is_empty()).then(|| match trusted {
        true => format!("{PROJECT_FILE} cannot set {ignored}; move that to config.toml"),
        false => format!("{PROJECT_FILE} is not trusted, so it can only tighten; ignoring {ignored}. Read it, then run `paddock trust`"),
    }))
}

pub(crate) fn read_layer(path: &Path) -> Result<Option<Layer>> {
    read_settings(path)?
        .map(|text| Layer::parse(&path.display().to_string(), &text).map_err(Error::msg))
        .transpose()
}

/// The text of a settings file, if it exists.
pub fn read_settings(path: &Path) -> Result<Option<String>> {
    let bytes = match read_file(path, 1 << 20) {
        Err(error) if is_absent(&error) => {
            // The restrictions in it would be dropped in silence.
            let nearest =
                path.ancestors().find_map(|above| Some((above, above.symlink_metadata().ok()?)));
            if let Some((link, _)) =
                nearest.filter(|(above, about)| about.is_symlink() && !above.exists())
            {
                bail!("{} is a link that leads nowhere; mend or remove it", link.display());
            }
            return Ok(None);
        }
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.map(Some)
        .with_context(|| format!("{} is not UTF-8; save it with that encoding", path.display()))
}
