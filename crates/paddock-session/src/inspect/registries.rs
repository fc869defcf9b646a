//! The package registries, which are whatever the user's own package managers are set to use.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use paddock_base::{Trace, make_private};
use paddock_gateway::{Uplink, may_block};
use paddock_policy::places::{Places, SessionPaths};
use paddock_policy::{Engine, Host, Origin, Rule};
use paddock_services::registries::{self, Registry};
use paddock_store::memory::StateDb;
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use crate::files::read_file;
use crate::outside;

/// User-level settings that name registries. A project's never count.
const FILES: &str =
    "~/.npmrc ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml ~/.condarc ~/.gemrc ~/.m2/settings.xml
    ~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf /etc/pip.conf $XDG_CONFIG_HOME/uv/uv.toml
    $CARGO_HOME/config.toml $CARGO_HOME/config $XDG_CONFIG_HOME/go/env";

/// How to make a package manager name its registry without using the network.
struct Tool {
    programs: &'static [&'static str],
    /// It is not asked unless this exists.
    needs: &'static str,
    arguments: &'static str,
    /// The first URL after this text is the answer. If it is empty, every line holds one.
    after: &'static str,
    /// A small answer of the index, relative to that URL, which names the host of its files.
    probe: Option<&'static str>,
}

#[rustfmt::skip]
const TOOLS: [Tool; 8] = [
    Tool { programs: &["npm"], needs: "~", arguments: "config get registry", after: "", probe: None },
    Tool { programs: &["yarn"], needs: "~", arguments: "config get registry", after: "", probe: None },
    Tool { programs: &["pip3", "pip"], needs: "~", arguments: "download --help", after: "--index-url <", probe: Some("/pip/") },
    Tool { programs: &["uv"], needs: "~", arguments: "help pip install", after: "--default-index <", probe: Some("/pip/") },
    // Cargo has no such command, but names the URL when it cannot reach it.
    Tool { programs: &["cargo"], needs: "~", arguments: "fetch --config net.retry=0 --config http.proxy='none://none'", after: "failed to download", probe: Some("") },
    Tool { programs: &["go"], needs: "~", arguments: "env GOPROXY GOSUMDB", after: "", probe: None },
    // Maven takes seconds to start, so it is asked only where it has been used.
    Tool { programs: &["mvn"], needs: "~/.m2", arguments: "-B -o -Dmaven.repo.local=none none:none:1:none", after: "Cannot access", probe: None },
    Tool { programs: &["gem"], needs: "~", arguments: "sources", after: "", probe: None },
];
const MANIFEST: &str =
    "[package]\nname = 'probe'\n[lib]\npath = 'none'\n[dependencies]\nany = '1'\n";

const KEEP: Duration = Duration::from_secs(7 * 24 * 3600);
/// For an answer that was incomplete, because the machine was offline.
const KEEP_BRIEFLY: Duration = Duration::from_secs(600);
const MAX_HOSTS: usize = 64;

pub struct Registries {
    db: Arc<Mutex<StateDb>>,
    state_dir: PathBuf,
    configured: OnceLock<Vec<Registry>>,
    known: OnceLock<RwLock<Known>>,
    is_complete: AtomicBool,
    discovering: Mutex<()>,
}

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct Known {
    indexes: BTreeSet<(String, u16)>,
    /// Hosts that an index keeps its files on.
    stores: BTreeSet<(String, u16)>,
    complete: bool,
}

impl Registries {
    pub fn new(db: Arc<Mutex<StateDb>>, state_dir: &Path) -> Self {
        Self {
            db,
            state_dir: state_dir.into(),
            configured: OnceLock::new(),
            known: OnceLock::new(),
            is_complete: AtomicBool::new(false),
            discovering: Mutex::default(),
        }
    }

    pub fn configured(&self, site: &SessionPaths) -> &[Registry] {
        self.configured.get_or_init(|| {
            let paths = FILES.split_whitespace().map(|pattern| site.expand(pattern).0);
            let files: Vec<_> = paths
                .filter_map(|path| {
                    Some((String::from_utf8(read_file(&path, 1 << 20).ok()?).ok()?, path))
                })
                .collect();
            let variables =
                site.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
            let mut all = registries::configured(
                files.iter().map(|(text, path)| (path.as_path(), text.as_str())),
                variables,
            );
            all.sort_by(|a, b| a.url.cmp(&b.url));
            all
        })
    }

    pub fn is_index(&self, site: &SessionPaths, host: &Host, port: u16) -> bool {
        self.known(site).read().indexes.contains(&key(host, port))
    }

    pub fn offer_downloads(&self, site: &SessionPaths, host: &Host, port: u16) -> bool {
        let known = self.known(site).read();
        let key = key(host, port);
        known.indexes.contains(&key) || known.stores.contains(&key)
    }

    pub fn learn_store(&self, site: &SessionPaths, host: &Host, port: u16) {
        if !self.offer_downloads(site, host, port) {
            let mut known = self.known(site).write();
            if known.stores.len() < MAX_HOSTS && known.stores.insert(key(host, port)) {
                self.store(site, known, KEEP);
            }
        }
    }

    /// Whether the host that `decision` objects to may be a registry that is not known yet.
    pub fn could_explain(&self, decision: &paddock_policy::Decision) -> bool {
        !self.is_complete()
            && decision
                .findings
                .iter()
                .any(|finding| finding.rule == Rule::UnknownHost && finding.counts())
    }

    /// Whether the package managers have been asked for their defaults.
    fn is_complete(&self) -> bool {
        self.is_complete.load(SeqCst)
    }

    /// Asks them, which takes a second or two. With an uplink, each index is asked for its store too.
    pub fn discover(&self, engine: &Engine, uplink: Option<&Uplink>) {
        let _one_at_a_time = self.discovering.lock();
        let places = engine.places();
        let site = places.site();
        let known = self.known(site);
        if self.is_complete() {
            return;
        }
        let find = |tool: &Tool| {
            let urls = ask(tool, places, &self.state_dir).unwrap_or_default();
            let probed = tool.probe.zip(urls.first()).map(|(probe, url)| {
                let (content_type, start) = uplink?
                    .fetch(engine, &format!("{}{probe}", url.trim_end_matches('/')), None)
                    .ok()?;
                Some(registries::linked_origins(&content_type, &start))
            });
            (urls, probed)
        };
        let answers: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> = TOOLS.iter().map(|tool| scope.spawn(|| find(tool))).collect();
            threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
        });
        let mut known = known.write();
        let mut keep = KEEP;
        for (urls, probed) in answers {
            known.indexes.extend(urls.iter().filter_map(|url| key_of(url)));
            keep = if probed == Some(None) { KEEP_BRIEFLY } else { keep };
            known
                .stores
                .extend(probed.into_iter().flatten().flatten().filter_map(|url| key_of(&url)));
        }
        known.complete = uplink.is_some();
        self.store(site, known, keep);
        self.is_complete.store(true, SeqCst);
    }

    fn known(&self, site: &SessionPaths) -> &RwLock<Known> {
        self.known.get_or_init(|| {
            let key = self.cache_key(site);
            let stored = self.db.lock().cached(&key, paddock_store::now());
            let stored = stored.or_trace("reading the known registries").flatten();
            let mut known: Known =
                stored.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
            known.indexes.extend(
                self.configured(site).iter().filter_map(|registry| key_of(&registry.origin)),
            );
            self.is_complete.store(known.complete, SeqCst);
            RwLock::new(known)
        })
    }

    fn store(&self, site: &SessionPaths, known: RwLockWriteGuard<Known>, keep: Duration) {
        let json = serde_json::to_string(&*known).unwrap_or_default();
        drop(known);
        // Without the cache the next session just asks again.
        let key = self.cache_key(site);
        let stored = may_block(|| self.db.lock().cache(&key, &json, keep, paddock_store::now()));
        stored.or_trace("storing the known registries");
    }

    /// What was found holds only for these settings and these programs.
    fn cache_key(&self, site: &SessionPaths) -> String {
        let urls: Vec<_> =
            self.configured(site).iter().map(|registry| registry.url.as_str()).collect();
        format!(
            "registries {} {}",
            urls.join(" "),
            site.variables.get("PATH").map_or("", String::as_str)
        )
    }
}

fn key_of(url: &str) -> Option<(String, u16)> {
    Origin::parse(url).map(|origin| key(&origin.host, origin.port))
}

fn key(host: &Host, port: u16) -> (String, u16) {
    let is_local = host.reach() == paddock_policy::Reach::Loopback;
    (if is_local { "localhost".into() } else { host.to_string() }, port)
}

/// Runs a package manager outside the session, in a private folder that no project has a say in.
fn ask(tool: &Tool, places: &Places, state_dir: &Path) -> Option<Vec<String>> {
    places.site().expand(tool.needs).0.exists().then_some(())?;
    let program = tool.programs.iter().find_map(|name| outside::trusted(places, name))?;
    let folder = make_private(state_dir).and_then(|()| tempfile::tempdir_in(state_dir)).ok()?;
    std::fs::write(folder.path().join("Cargo.toml"), MANIFEST).ok()?;
    let output = run(&program, tool, folder.path(), places)?;
    let (_, answer) = output.split_once(tool.after)?;
    let words = answer.split(|c: char| c.is_whitespace() || "`'\"()<>[],|".contains(c));
    let urls = words.filter_map(|word| match word.contains("://") {
        true => Some(word.to_owned()).filter(|url| url.starts_with("http")),
        // Go names its checksum database by host.
        false => (tool.programs == ["go"] && word.contains('.'))
            .then(|| format!("https://{}", word.split('+').next().unwrap_or(word))),
    });
    Some(urls.take(if tool.after.is_empty() { 8 } else { 1 }).collect())
}

fn run(program: &Path, tool: &Tool, folder: &Path, places: &Places) -> Option<String> {
    let output = outside::in_memory().ok()?;
    let mut command = outside::command(program, &outside::search_path(places));
    command.args(tool.arguments.split(' ')).current_dir(folder);
    // Where every URL counts, one in a warning must not.
    if !tool.after.is_empty() {
        command.stderr(output.try_clone().ok()?);
    }
    // With empty folders of their own, the tools load nothing that a session wrote. Corepack keeps
    // whole programs in its cache, and Node keeps compiled code in the temp folder.
    command
        .env("CARGO_HOME", folder.join("cargo"))
        .env("COREPACK_HOME", folder.join("corepack"))
        .env("COREPACK_ENABLE_NETWORK", "0")
        .env("TMPDIR", folder)
        .env("XDG_CACHE_HOME", folder.join("cache"))
        .env("XDG_STATE_HOME", folder.join("state"))
        .env("YARN_IGNORE_PATH", "1")
        .env("GOTOOLCHAIN", "local")
        .env("MAVEN_SKIP_RC", "1")
        .env("COLUMNS", "400");
    let answer = outside::output_of(command, output, 1 << 20);
    String::from_utf8(answer.or_trace("asking a package manager")?).ok()
}
