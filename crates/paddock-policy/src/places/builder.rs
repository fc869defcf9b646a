//! Filing the built-in places, the user's programs and the settings as rules.

use std::path::Path;

use super::{Canonical, Guard, Places, Rule, Zone, table};
use crate::pattern;
use crate::settings::Settings;

pub struct Builder<'a, 'b> {
    pub places: Places,
    pub canonical: &'a mut Canonical<'b>,
}

impl Builder<'_, '_> {
    pub fn built_in(&mut self, gpu: bool) {
        let site = &self.places.site;
        let (home, cache) = (site.home.clone(), site.expand("$XDG_CACHE_HOME").0);
        self.places.cache = (self.canonical)(&cache).0;
        // A home folder inside a temp or system folder is still private.
        if home.parent().is_some() {
            self.add(&home, None, Rule::Zone(Zone::Elsewhere));
        }
        for (zone, patterns) in table::ZONES.iter().chain(gpu.then_some(&table::GPU)) {
            self.table(patterns, &Rule::Zone(*zone));
        }
        for (guard, patterns) in table::GUARDS {
            self.table(patterns, &Rule::Guard(*guard));
        }
        let site = &self.places.site;
        let work: Vec<_> = site.workspace.iter().chain(&site.git_dirs).cloned().collect();
        let (own, roots) = (site.own.clone(), site.roots.clone());
        for path in site.support.clone() {
            self.readable(&path);
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::RunsLater)));
        }
        for path in &roots {
            let (path, _) = (self.canonical)(path);
            self.places.tree.insert(&path, None, Rule::Guard(Some(Guard::Roots)));
        }
        work.iter().for_each(|path| self.add(path, None, Rule::Zone(Zone::Workspace)));
        own.iter().for_each(|path| self.add(path, None, Rule::Own));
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
                self.readable(&path);
            }
        }
    }

    /// The folders on `PATH`, what their programs load, and the session's own command.
    pub fn programs(&mut self) {
        let site = &self.places.site;
        let (home, command) = (site.home.clone(), site.command.clone());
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
            self.readable(&folder);
            if self.places.look_up(&folder).guard.is_none() {
                self.places.tree.insert(&folder, Some("/*"), Rule::Guard(Some(Guard::RunsLater)));
            }
            match (folder.file_name().and_then(|name| name.to_str()), folder.parent()) {
                (Some(".bin"), Some(modules)) if modules.ends_with("node_modules") => {
                    self.readable(modules);
                    // Node programs look for their manifest in each folder above them.
                    self.readable(&modules.with_file_name("package.json"));
                }
                (Some("bin"), Some(prefix))
                    if prefix != home
                        && prefix != home.join(".local")
                        && prefix.parent().is_some()
                        && self.places.zone(prefix) != Zone::Readable =>
                {
                    table::BESIDE_BIN.iter().for_each(|name| self.readable(&prefix.join(name)));
                }
                _ => {}
            }
        }
        command.iter().for_each(|path| self.readable(path));
    }

    fn readable(&mut self, path: &Path) {
        let (path, exists) = (self.canonical)(path);
        if exists
            && !self.places.site.home.starts_with(&path)
            && matches!(self.places.zone(&path), Zone::Elsewhere | Zone::Scratch)
        {
            self.add(&path, None, Rule::Zone(Zone::Readable));
        }
    }

    pub fn settings(&mut self, settings: &Settings) {
        let (agent, files) = (&settings.agent, &settings.files);
        for (patterns, rule) in [
            (&agent.state, Rule::Zone(Zone::State)),
            (&agent.login, Rule::Guard(Some(Guard::Login))),
            (&agent.noise_files, Rule::Noise),
            (&files.read, Rule::Read),
            (&files.write, Rule::Write),
        ] {
            patterns.iter().for_each(|pattern| self.pattern(pattern.as_str(), rule.clone()));
        }
        let denials = files.deny.iter().map(|pattern| (pattern, Rule::Deny(pattern.clone())));
        let skips = settings.undo.skip.iter().map(|pattern| (pattern, Rule::NoUndo));
        for (pattern, rule) in
            denials.chain(files.secrets.iter().map(|p| (p, Rule::Secret))).chain(skips)
        {
            let text = pattern.as_str().trim_end_matches('/');
            // A bare name means that name at any depth of the workspace, as in `.gitignore`.
            if !text.is_empty() && !text.contains('/') && !text.starts_with(['~', '$']) {
                self.pattern(&format!("./**/{text}"), rule.clone());
            }
            self.pattern(pattern.as_str(), rule);
        }
    }

    /// Spells out each `{a,b}`, so that every name is followed through links and can be run from.
    fn table(&mut self, patterns: &str, rule: &Rule) {
        for text in patterns.split_ascii_whitespace() {
            match text
                .split_once('{')
                .and_then(|(head, rest)| Some((head, rest.strip_suffix('}')?)))
            {
                Some((head, names)) => {
                    names
                        .split(',')
                        .for_each(|name| self.pattern(&[head, name].concat(), rule.clone()));
                }
                None => self.pattern(text, rule.clone()),
            }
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
            Rule::Read | Rule::Write => glob.is_none() || !self.places.site.home.starts_with(root),
            _ => false,
        };
        if runs {
            self.places.floor.push(root.to_owned());
        }
        self.places.tree.insert(root, glob, rule);
    }
}
