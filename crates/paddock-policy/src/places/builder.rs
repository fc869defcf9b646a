//! Filing the built-in places, the user's programs and the settings as rules.

use std::path::{Path, PathBuf};

use super::lookup::Places;
use super::place::{Guard, Region, Zone};
use super::rule::Rule;
use super::rule_tree::RuleTree;
use super::site::{SessionPaths, is_folder_variable};
use super::{caches, table};
use crate::pattern;
use crate::settings::Settings;

/// Gives a path with its links resolved as far as it exists, and whether it does.
pub type Canonical<'a> = dyn FnMut(&Path) -> (PathBuf, bool) + 'a;

impl Places {
    /// Files every rule under its path as written and under what `canonical` makes of that.
    pub fn new(site: SessionPaths, settings: &Settings, canonical: &mut Canonical) -> Self {
        let places = Self {
            tree: RuleTree::new(&site),
            site,
            runnable: Vec::new(),
            aliases: Vec::new(),
            has_learned: false,
            package_stores: Vec::new(),
            accounts: Vec::new(),
        };
        let mut builder = Builder { places, canonical };
        builder.built_in(settings.files.gpu);
        builder.site();
        builder.named_files();
        builder.programs();
        builder.settings(settings);
        builder.regions(settings);
        builder.private();
        builder.accounts();
        builder.places
    }
}

struct Builder<'a, 'b> {
    places: Places,
    canonical: &'a mut Canonical<'b>,
}

impl Builder<'_, '_> {
    fn built_in(&mut self, gpu: bool) {
        let home = self.places.site.home.clone();
        // A home folder inside a temp or system folder is still private.
        if home.parent().is_some() {
            self.add(&home, None, Rule::Zone(Zone::Elsewhere));
            self.add(&home, None, Rule::Region(Region::Home));
        }
        for (region, patterns) in table::READABLE {
            self.table(patterns, &Rule::Readable(*region));
        }
        for (zone, patterns) in table::ZONES.iter().chain(gpu.then_some(&table::GPU)) {
            self.table(patterns, &Rule::Zone(*zone));
        }
        let packages = caches::CACHES.iter().filter(|cache| !cache.is_general());
        let in_general =
            caches::PACKAGES.split_whitespace().map(|name| format!("$XDG_CACHE_HOME/{name}"));
        for folder in packages.flat_map(caches::Cache::folders).chain(in_general) {
            self.pattern(&folder, Rule::Packages);
        }
        for (guard, patterns) in table::GUARDS {
            self.table(patterns, &Rule::Guard(*guard));
        }
    }

    /// The workspace, and the files that Paddock owns or serves.
    fn site(&mut self) {
        let site = &self.places.site;
        let work: Vec<_> = site.workspace.iter().chain(&site.git_dirs).cloned().collect();
        let paddocks_folders = site.paddocks.clone();
        let roots = site.roots.clone();
        for path in site.support.clone() {
            self.readable(&path, Region::Plain);
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::RunsLater)));
        }
        for (path, served) in self.places.site.served.clone() {
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::Served(served))));
        }
        for path in &roots {
            let (path, _) = (self.canonical)(path);
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::Roots)));
        }
        work.iter().for_each(|path| self.add(path, None, Rule::Zone(Zone::Workspace)));
        paddocks_folders.iter().for_each(|path| self.add(path, None, Rule::Own));
    }

    /// The files that variables tell tools to read.
    fn named_files(&mut self) {
        for name in table::FILE_VARIABLES.split_whitespace() {
            let value = self
                .places
                .site
                .variables
                .get(name)
                .map(Path::new)
                .filter(|path| path.is_absolute());
            // What lies in the workspace may be a link that a session made.
            let named = value.map(|path| pattern::normalize(path, path));
            if let Some(path) = named.filter(|path| self.places.zone(path) != Zone::Workspace) {
                self.readable(&path, Region::Scripts);
            }
        }
    }

    /// What places hold. It comes last, since it also parts an agent's settings from its data.
    fn regions(&mut self, settings: &Settings) {
        for (region, patterns) in table::REGIONS {
            self.table(patterns, &Rule::Region(*region));
        }
        for pattern in &settings.agent.settings {
            self.pattern(pattern.as_str(), Rule::AgentSettings);
        }
        let names_config = |name: &str| {
            let name = name.to_ascii_uppercase();
            let is_file = !name.ends_with("_DIR") && !name.ends_with("_HOME");
            name.contains("CONFIG") && is_file
                || name.ends_with("RC") && !name.ends_with("SRC")
                || name == "BASH_ENV"
        };
        let variables = self.places.site.variables.iter();
        let named = variables.filter(|(name, value)| value.starts_with('/') && names_config(name));
        let files: Vec<_> = named.map(|(_, value)| Path::new(value).to_owned()).collect();
        for file in files {
            let (file, _) = (self.canonical)(&file);
            self.add(&file, None, Rule::ConfigFile);
        }
    }

    fn private(&mut self) {
        let private = self.places.site.private.clone();
        for folder in &private.overlaid {
            let is_tools = private.tools.contains(folder);
            self.add(folder, None, if is_tools { Rule::ToolsState } else { Rule::Overlaid(true) });
        }
        private.exceptions.iter().for_each(|path| self.add(path, None, Rule::Overlaid(false)));
        // pnpm picks another store unless it can try a hard link beside its own.
        self.pattern("$PNPM_HOME/_tmp_*", Rule::Zone(Zone::Scratch));
        self.pattern("$PNPM_HOME/_tmp_*", Rule::Guard(None));
        private.temp.iter().for_each(|path| self.add(path, None, Rule::Guard(None)));
        private.stand_ins.iter().for_each(|path| self.add(path, None, Rule::StandIns));
    }

    /// Such a file can name a program to run outside, so it counts only where no session writes.
    fn accounts(&mut self) {
        for (path, kind) in self.places.site.account_files().collect::<Vec<_>>() {
            let (real, exists) = (self.canonical)(&path);
            if exists && !self.places.is_writable(&path) && !self.places.is_writable(&real) {
                self.places.tree.insert(&real, None, Rule::Account(kind));
                self.places.accounts.push((real.clone(), kind));
                self.places.aliases.push((real, path));
            }
        }
    }

    /// The folders on `PATH`, what their programs load, and the session's own command.
    fn programs(&mut self) {
        let site = &self.places.site;
        let home = site.home.clone();
        let command = site.command.clone();
        let folders: Vec<_> = site.variables.get("PATH").map_or(Vec::new(), |path| {
            path.split(':').map(Path::new).map(|p| pattern::normalize(p, p)).collect()
        });
        for folder in folders.iter().filter(|f| f.is_absolute() && !home.starts_with(f)) {
            // Links inside the workspace are the agent's, so they widen nothing.
            if self.places.zone(folder) == Zone::Workspace {
                continue;
            }
            let (folder, _) = (self.canonical)(folder);
            if self.places.zone(&folder) == Zone::Workspace || home.starts_with(&folder) {
                continue;
            }
            self.readable(&folder, Region::Scripts);
            if self.places.look_up(&folder).guard.is_none() {
                self.places.tree.insert(&folder, Some("/*"), Rule::Guard(Some(Guard::RunsLater)));
            }
            match (folder.file_name().and_then(|name| name.to_str()), folder.parent()) {
                (Some(".bin"), Some(modules)) if modules.ends_with("node_modules") => {
                    self.readable(modules, Region::Plain);
                    // Node programs look for their manifest in each folder above them.
                    self.readable(&modules.with_file_name("package.json"), Region::Plain);
                }
                (Some("bin"), Some(prefix))
                    if prefix != home
                        && prefix != home.join(".local")
                        && prefix.parent().is_some()
                        && self.places.zone(prefix) != Zone::Readable =>
                {
                    table::BESIDE_BIN
                        .iter()
                        .for_each(|name| self.readable(&prefix.join(name), Region::Plain));
                }
                _ => {}
            }
        }
        command.iter().for_each(|path| self.readable(path, Region::Plain));
    }

    fn readable(&mut self, path: &Path, region: Region) {
        let (path, exists) = (self.canonical)(path);
        if !exists || self.places.site.home.starts_with(&path) {
            return;
        }
        match self.places.zone(&path) {
            Zone::Elsewhere | Zone::Scratch => self.add(&path, None, Rule::Readable(region)),
            // It may be private there, and any session could still replace it.
            Zone::Temp if self.places.zone(path.parent().unwrap_or(&path)) == Zone::Temp => {
                self.add(&path, None, Rule::Read)
            }
            _ => {}
        }
    }

    fn settings(&mut self, settings: &Settings) {
        let agent = &settings.agent;
        let files = &settings.files;
        for pattern in &agent.folders {
            self.pattern(pattern.as_str(), Rule::Readable(Region::ToolHome));
            self.pattern(pattern.as_str(), Rule::Closed);
        }
        for projects in &agent.projects {
            self.pattern(projects.folder.as_str(), Rule::Hidden);
        }
        for (patterns, zone) in [(&agent.scratch, Zone::Scratch), (&agent.state, Zone::State)] {
            patterns
                .iter()
                .for_each(|pattern| self.spelled_out(pattern.as_str(), &Rule::Zone(zone)));
        }
        for (patterns, rule) in [
            (&agent.login, Rule::Guard(Some(Guard::Login))),
            (&agent.noise_files, Rule::Noise),
            (&files.read, Rule::Read),
            (&files.write, Rule::Write),
            (&files.delete, Rule::Delete),
        ] {
            patterns.iter().for_each(|pattern| self.pattern(pattern.as_str(), rule.clone()));
        }
        let denials = files.deny.iter().map(|pattern| (pattern, Rule::Deny(pattern.clone())));
        let skips = settings.undo.skip.iter().map(|pattern| (pattern, Rule::NoUndo));
        for (pattern, rule) in
            denials.chain(files.secrets.iter().map(|p| (p, Rule::Secret))).chain(skips)
        {
            self.at_any_depth(pattern.as_str(), &rule);
            // Frameworks name folders like `[id]` or `{id}`, and whoever denies one means that very
            // folder.
            if matches!(rule, Rule::Deny(_)) && pattern.as_str().contains(['[', '{']) {
                let plain = pattern.as_str().replace("\\[", "[").replace("\\{", "{");
                let literal = plain.replace('[', "\\[").replace('{', "\\{");
                self.at_any_depth(&literal, &rule);
            }
        }
    }

    /// A bare name means that name at any depth of the workspace, as in `.gitignore`.
    fn at_any_depth(&mut self, pattern: &str, rule: &Rule) {
        let name = pattern.trim_end_matches('/');
        let is_folder =
            name.starts_with('~') || name.strip_prefix('$').is_some_and(is_folder_variable);
        if !name.is_empty() && !name.contains('/') && !is_folder {
            self.pattern(&format!("./**/{name}"), rule.clone());
        }
        self.pattern(pattern, rule.clone());
    }

    fn table(&mut self, patterns: &str, rule: &Rule) {
        patterns.split_ascii_whitespace().for_each(|text| self.spelled_out(text, rule));
    }

    /// Spells out a final `{a,b}`, so that every name is followed through links and can be run from.
    fn spelled_out(&mut self, text: &str, rule: &Rule) {
        let list =
            text.split_once('{').and_then(|(head, rest)| Some((head, rest.strip_suffix('}')?)));
        match list.filter(|(_, names)| !names.contains('{') && !text.contains('\\')) {
            Some((head, names)) => {
                names
                    .split(',')
                    .for_each(|name| self.pattern(&[head, name].concat(), rule.clone()));
            }
            None => self.pattern(text, rule.clone()),
        }
    }

    fn pattern(&mut self, text: &str, rule: Rule) {
        let (root, glob) = self.places.site.expand(text);
        let (real, exists) = (self.canonical)(&root);
        if real.as_os_str() != root.as_os_str() {
            self.places.tree.insert(&root, glob.as_deref(), rule.clone());
            self.places.aliases.push((real.clone(), root));
        }
        if exists {
            self.add(&real, glob.as_deref(), rule);
        } else {
            self.places.tree.insert(&real, glob.as_deref(), rule);
        }
    }

    fn add(&mut self, root: &Path, glob: Option<&str>, rule: Rule) {
        let runs = match rule {
            Rule::Zone(zone) => zone != Zone::Elsewhere && glob.is_none(),
            Rule::Readable(_) | Rule::Packages | Rule::Overlaid(true) | Rule::StandIns => {
                glob.is_none()
            }
            Rule::Read | Rule::Write => glob.is_none() || !self.places.site.home.starts_with(root),
            _ => false,
        };
        if runs {
            self.places.runnable.push(root.to_owned());
        }
        self.places.tree.insert(root, glob, rule);
    }
}
