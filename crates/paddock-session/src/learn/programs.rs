//! Where `PATH` leads: through links, the first lines of scripts, and wrappers.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use paddock_policy::places::{BESIDE_BIN, Learned, is_script_name};

use super::Learner;
use super::mentions::Mentions;

/// A longer script is a program itself, and no wrapper around one.
const MAX_WRAPPER: usize = 16 << 10;
const MANIFESTS: [&str; 4] = ["package.json", "pyproject.toml", "deno.json", "Gemfile"];
const CODE_FOLDERS: [&str; 4] = ["node_modules", ".venv", "dist", "build"];
/// The system's programs lead only to what is readable anyway.
const SYSTEM: [&str; 5] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/usr/games"];

impl Learner<'_> {
    pub(super) fn follow_path(&mut self) {
        let path = self.places().site().variables.get("PATH").cloned().unwrap_or_default();
        for folder in std::env::split_paths(&path).filter(|folder| folder.is_absolute()) {
            self.path_folder(&folder);
        }
    }

    pub(super) fn path_folder(&mut self, folder: &Path) {
        if SYSTEM.iter().any(|system| folder == Path::new(system)) {
            return;
        }
        self.expect_programs(folder);
        let is_users = self.resolve(folder).is_some_and(|real| self.is_users(&real.join("any")));
        let Some(folder) = is_users.then(|| self.note(folder, Learned::PathFolder)).flatten()
        else {
            return;
        };
        let home = self.home_of(&folder.join("any"));
        for (entry, kind) in self.list(&folder) {
            self.programs
                .extend(entry.file_name().and_then(|name| name.to_str()).map(String::from));
            if kind.is_symlink() || kind.is_file() && home.is_none() {
                self.program(&entry);
            }
        }
    }

    /// The first program to be installed under a prefix makes its folders.
    fn expect_programs(&mut self, bin: &Path) {
        let is_tools = bin.parent().and_then(|prefix| self.places().tools_folder(prefix)).is_some();
        if is_tools && bin.ends_with("bin") && !bin.with_file_name(".git").exists() {
            for name in BESIDE_BIN.iter().chain(&["bin"]) {
                self.note_ahead(&bin.with_file_name(name), Learned::Program);
            }
        }
    }

    /// Learns the program at `path`, its home, and the programs that it hands over to.
    pub(super) fn program(&mut self, path: &Path) {
        let Some(real) = self.resolve(path).filter(|real| is_program(real)) else { return };
        let is_systems = real.starts_with("/usr") && !real.starts_with("/usr/local");
        if is_systems || self.note(&real, Learned::Program).is_none() {
            return;
        }
        self.home_of(&real);
        let Some(script) = self.text(&real, MAX_WRAPPER).filter(|text| text.starts_with("#!"))
        else {
            return;
        };
        let named: Vec<_> = Mentions::new(self.places().site(), &real).in_text(&script);
        for mention in named.iter().filter(|mention| !mention.is_near_secret) {
            self.program(&mention.path);
            // As in `exec java -jar ~/tools/foo-1.2/lib/foo.jar`.
            if mention.path.is_file() && mention.is_in_command {
                self.script(&mention.path);
            }
        }
    }

    /// Learns a file that an interpreter is given, with the package that it is part of.
    pub(super) fn script(&mut self, path: &Path) {
        let is_code = |path: &PathBuf| {
            is_script_name(path)
                || path.extension().is_some_and(|end| end == "jar")
                || path.is_dir()
        };
        let Some(real) = self.resolve(path).filter(is_code) else { return };
        let home = &self.places().site().home;
        let above = real.ancestors().take(if real.is_dir() { 1 } else { 4 });
        let mut above = above.take_while(|folder| !home.starts_with(folder));
        let package = above.find(|folder| MANIFESTS.iter().any(|name| folder.join(name).is_file()));
        match package {
            Some(package)
                if package.ancestors().take(3).any(|above| above.join(".git").exists()) =>
            {
                self.code_in(package);
            }
            Some(package) => drop(self.note(package, Learned::Program)),
            None => {}
        }
        if real.is_file() {
            self.note(&real, Learned::Program);
            self.home_of(&real);
        }
    }

    fn home_of(&mut self, program: &Path) -> Option<PathBuf> {
        let Some(home) = self.places().home_of_program(program, &Path::exists) else {
            self.beside_bin(program.parent()?);
            return None;
        };
        // The settings of `http` are called `httpie`, as its home is.
        let package = program.strip_prefix(&home).ok().filter(|_| home.ends_with("node_modules"));
        let name = package.and_then(|rest| rest.iter().next()).or(home.file_name());
        self.programs.extend(name.and_then(|name| name.to_str()).map(String::from));
        if self.note(&home, Learned::Program).is_some() && home.join("pyvenv.cfg").exists() {
            self.program(&home.join("bin/python"));
        }
        Some(home)
    }

    /// The libraries of a `bin` whose surroundings are not known to hold only programs.
    fn beside_bin(&mut self, folder: &Path) {
        let is_at_home = folder.parent() == Some(&self.places().site().home);
        if folder.ends_with("bin") && !is_at_home && !folder.with_file_name(".git").exists() {
            for name in BESIDE_BIN.iter().filter(|name| **name != "share") {
                self.note(&folder.with_file_name(name), Learned::Program);
            }
        }
    }

    /// What a script needs of the repository that it lies in. The rest is the user's other work.
    fn code_in(&mut self, repository: &Path) {
        for (entry, kind) in self.list(repository) {
            let is_code = match entry.file_name().and_then(|name| name.to_str()) {
                Some(name) if kind.is_dir() => CODE_FOLDERS.contains(&name),
                Some(name) => {
                    MANIFESTS.contains(&name) || name.ends_with(".lock") || is_script_name(&entry)
                }
                None => false,
            };
            if is_code {
                self.note(&entry, Learned::Program);
            }
        }
    }

    /// Whether one of the user's programs is called `name`.
    pub(super) fn has_program(&self, name: &str) -> bool {
        self.programs.contains(name)
            || SYSTEM[..2].iter().any(|folder| Path::new(folder).join(name).is_file())
    }
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|about| about.is_file() && about.mode() & 0o100 != 0)
}
