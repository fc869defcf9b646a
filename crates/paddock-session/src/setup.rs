//! From the command line and the user's files to the rules of one session.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Error, Result, bail};
use paddock_policy::places::{Private, Site};
use paddock_policy::settings::{Layer, Stack};
use paddock_policy::{Engine, Settings};

use crate::agent::projects;
use crate::desktop::{self, Desktop};
use crate::links::Links;
use crate::private::{self, Folders};
use crate::secrets::homes::{self, Provider};
use crate::site;
use crate::{Dirs, profiles, read_file};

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
    /// Whether the command is the built-in agent, whose vendor is the one under `[llm]`.
    pub built_in_agent: bool,
    /// Whether to leave the fleet's bundle out, in order to fetch or inspect it.
    pub without_bundle: bool,
    /// The private folders of the running session whose rules are being read again.
    pub private: Option<Private>,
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
    pub bundle: Option<paddock_fleet::InForce>,
    pub(crate) providers: Vec<Provider>,
    /// Present if a command is about to start.
    pub(crate) private: Option<Folders>,
    pub(crate) desktop: Option<Arc<Desktop>>,
}

impl Setup {
    /// Reads all settings. Later wins: profile, user file, saved answers, project, variables, flags.
    pub fn load(dirs: Dirs, mut request: Request) -> Result<Self> {
        let here = (!request.without_workspace)
            .then(std::env::current_dir)
            .transpose()
            .context("cannot find the current folder")?;
        let workspace =
            here.map(|here| site::workspace_around(&here, &dirs)).transpose()?.flatten();
        let program = request.command.first().cloned();
        let program = program.as_deref();
        let profile =
            request.profile.clone().map_or_else(|| profiles::choose(&dirs, program), Ok)?;

        let (mut stack, mut notices) = (Stack::default(), Vec::new());
        profiles::layers(&dirs, &profile)?.into_iter().for_each(|layer| stack.push_profile(layer));
        for path in [dirs.config_file(), dirs.rules_file(&profile)] {
            read_layer(&path)?.into_iter().for_each(|layer| stack.push(layer));
        }
        if let Some(workspace) = &workspace {
            notices.extend(push_project(&mut stack, &dirs, &workspace.join(PROJECT_FILE))?);
        }
        let mut links = Links::default();
        let mut site = site::find(&dirs, workspace, program, &mut links);
        for (name, value) in
            site.variables.iter().filter(|(name, _)| !name.starts_with("PADDOCK_FLEET"))
        {
            Layer::from_variable(name, value)
                .map_err(Error::msg)?
                .into_iter()
                .for_each(|layer| stack.push(layer));
        }
        request.flags.iter().for_each(|layer| stack.push(layer.clone()));
        let invalid = |error| Error::msg(format!("invalid settings: {error}"));
        let mut settings = stack.settings().map_err(invalid)?;
        let bundle = if request.without_bundle {
            None
        } else {
            crate::fleet::in_force(&dirs, &settings.fleet)?
        };
        if let Some(bundle) = &bundle {
            let overruled =
                stack.impose(&Layer::built_in(&bundle.rules).map_err(invalid)?).map_err(invalid)?;
            settings = stack.settings().map_err(invalid)?;
            for (_, service) in settings
                .services
                .iter_mut()
                .filter(|(name, _)| bundle.revoked.services.contains(*name))
            {
                (service.allow, service.ask) = (Vec::new(), Vec::new());
            }
            notices.extend(
                (!overruled.is_empty())
                    .then(|| format!("your fleet's policy overrules {}", overruled.join(", "))),
            );
            notices.extend(bundle.stale.then(|| "your fleet's policy has expired, and is still enforced; run `paddock policy pull`".into()));
        }

        private::follow_tools_settings(&mut site);
        let own_data = settings.agent.projects.iter().flat_map(|own| projects::own(own, &site));
        settings.agent.state.extend(own_data.collect::<Vec<_>>());
        site.by_project =
            settings.agent.projects.iter().map(|own| site.expand(own.folder.as_str()).0).collect();
        let mut private = None;
        let mut desktop = None;
        if program.is_some() && request.private.is_none() {
            dirs.install_support()?;
            make_agents_folders(&settings, &site);
            if desktop::has_browser(&site) || desktop::has_notifications(&site) {
                desktop = Some(Arc::new(Desktop::fork().context("cannot start the session")?));
            }
            let folders = Folders::prepare(&dirs, &site, &settings)?;
            request.private = Some(folders.places.clone());
            notices.extend(
                folders.freed_because.map(|why| {
                    format!("this workspace's private caches start empty, because {why}")
                }),
            );
            private = Some(folders);
            links = Links::default();
        } else if let Some(running) = &request.private {
            // Sessions may have left links in there.
            links = Links::except_within(running.overlaid.clone());
        }
        site.private =
            request.private.clone().unwrap_or_else(|| private::foreseen(&site, &settings));
        let mut providers = homes::providers(&settings, &site);
        let llm = &settings.llm;
        providers.extend(
            request.built_in_agent.then(|| Provider {
                url: llm.url(),
                variable: llm.key_variable().map(String::from),
            }),
        );
        site.providers = providers.iter().map(|provider| provider.url.clone()).collect();
        site.own.extend(request.reserved.iter().cloned());
        let socket = settings.listen.socket.as_ref().map(|path| site.expand(path.as_str()).0);
        site.own.extend(socket.map(|path| links.resolve(&path).0));
        let engine = Engine::new(settings, site, &mut |path| links.resolve(path));
        Ok(Self { dirs, request, profile, engine, notices, bundle, providers, private, desktop })
    }
}

/// Failing here only means that programs which the agent fetches cannot be run.
fn make_agents_folders(settings: &Settings, site: &Site) {
    let state = settings.agent.state.iter().filter(|own| own.as_str().ends_with('/'));
    for pattern in state.chain(&settings.agent.folders) {
        if let (folder, None) = site.expand(pattern.as_str()) {
            let _ = crate::dirs::make_private(&folder);
        }
    }
}

fn push_project(stack: &mut Stack, dirs: &Dirs, path: &Path) -> Result<Option<String>> {
    let Some(text) = read_settings(path)? else { return Ok(None) };
    let layer = Layer::parse(&path.display().to_string(), &text).map_err(Error::msg)?;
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
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            // The restrictions in it would be dropped in silence.
            let nearest =
                path.ancestors().find_map(|own| Some((own, own.symlink_metadata().ok()?)));
            if let Some((link, _)) =
                nearest.filter(|(own, about)| about.is_symlink() && !own.exists())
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
