//! Saved answers: ordinary settings, in files that the user can read and edit.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use paddock_base::text::{escape, from_path};
use paddock_base::{Replace, make_private};
use paddock_policy::Grant;
use toml_edit::{Array, DocumentMut, table, value};

use crate::dirs::Dirs;
use crate::setup::read_settings;

const PROJECT_HEADING: &str = "# Answers that you saved with [p] for ";
const PROFILE_HEADING: &str = "# Answers that you saved with [l].";

/// One saved answer.
pub struct Saved {
    /// What `paddock rules forget` takes.
    pub id: String,
    /// The file that holds it.
    pub file: PathBuf,
    /// Where it holds, in words.
    pub scope: String,
    /// The list, such as `network.allow`.
    pub key: String,
    /// The entry in that.
    pub entry: String,
}

/// Adds grants to the file of a `project` or else of a profile, keeping all else in it as it is.
pub fn add(path: &Path, project: Option<&Path>, grants: &[Grant]) -> Result<()> {
    let heading = match project {
        Some(project) => format!("{PROJECT_HEADING}{}\n#", escape(&from_path(project))),
        None => PROFILE_HEADING.into(),
    };
    edit(
        path,
        &format!("{heading} These are ordinary settings: edit or delete them freely.\n"),
        |document| {
            for (key, entry) in grants.iter().filter_map(Grant::setting) {
                let list = list_at(document, key)
                    .with_context(|| format!("`{key}` in {} is not a list", path.display()))?;
                if !list.iter().any(|known| known.as_str() == Some(&entry)) {
                    list.push(entry);
                }
            }
            Ok(())
        },
    )
}

/// The answers of every profile and project.
pub fn all(dirs: &Dirs) -> Result<Vec<Saved>> {
    let folders = ["projects", "rules"].map(|name| fs::read_dir(dirs.config.join(name)));
    let mut files: Vec<_> =
        folders.into_iter().flatten().flatten().flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    let mut saved = Vec::new();
    for file in files {
        let text = read_settings(&file)?.unwrap_or_default();
        let document: DocumentMut =
            text.parse().with_context(|| format!("cannot read {}", file.display()))?;
        let name = file.file_stem().unwrap_or_default().display();
        let scope = match text.lines().find_map(|line| line.strip_prefix(PROJECT_HEADING)) {
            Some(project) => format!("project {project}"),
            None if file.starts_with(dirs.config.join("projects")) => format!("project {name}"),
            None => format!("profile {name}"),
        };
        for (key, entry) in entries(&document) {
            let id = paddock_store::name_for(&file.join(format!("{key} {entry}")))[..6].into();
            saved.push(Saved { id, file: file.clone(), scope: scope.clone(), key, entry });
        }
    }
    Ok(saved)
}

impl Saved {
    /// Takes it out of its file.
    pub fn forget(&self) -> Result<()> {
        edit(&self.file, "", |document| {
            let list = list_at(document, &self.key).context("its list is gone")?;
            list.retain(|known| known.as_str() != Some(&self.entry));
            // An empty list would clear the grants of the user's other settings.
            if let (true, Some((section, name))) = (list.is_empty(), self.key.split_once('.')) {
                document[section].as_table_like_mut().and_then(|section| section.remove(name));
            }
            Ok(())
        })
    }
}

fn entries(document: &DocumentMut) -> Vec<(String, String)> {
    let mut entries = Vec::new();
    for (section, lists) in document.iter() {
        for (name, list) in lists.as_table_like().into_iter().flat_map(|lists| lists.iter()) {
            let texts = list.as_array().into_iter().flatten().filter_map(|entry| entry.as_str());
            entries.extend(texts.map(|entry| (format!("{section}.{name}"), entry.to_owned())));
        }
    }
    entries
}

fn list_at<'a>(document: &'a mut DocumentMut, key: &str) -> Option<&'a mut Array> {
    let (section, name) = key.split_once('.')?;
    let section = document.entry(section).or_insert(table()).as_table_like_mut()?;
    section.entry(name).or_insert(value(Array::new())).as_array_mut()
}

fn edit(
    path: &Path,
    heading: &str,
    change: impl FnOnce(&mut DocumentMut) -> Result<()>,
) -> Result<()> {
    // Sessions take turns, so that none loses another's answer.
    path.parent().map(make_private).transpose()?;
    let lock =
        File::options().create(true).append(true).mode(0o600).open(path.with_extension("lock"))?;
    lock.lock()?;

    let old = read_settings(path)?;
    let mut document: DocumentMut = old.as_deref().unwrap_or_default().parse()?;
    change(&mut document)?;
    let text = format!("{}{document}", if old.is_none() { heading } else { "" });
    let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    Ok(Replace::file(&real).write(text.as_bytes())?)
}
