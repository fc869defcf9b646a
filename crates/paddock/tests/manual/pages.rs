//! The examples and links of every page.

use std::path::{Path, PathBuf};

use paddock_testkit::{quote, world};

/// Above a TOML example that is not a whole settings file.
const NOT_SETTINGS: &str = "<!-- not settings -->";

struct Page {
    path: PathBuf,
    text: String,
}

fn pages() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap();
    let folders = [root.join("docs"), root];
    let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
    let paths = files.map(|file| file.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.map(|path| Page { text: std::fs::read_to_string(&path).unwrap(), path }).collect()
}

impl Page {
    /// The code blocks in `language`, each with the text before it.
    fn blocks(&self, language: &str) -> Vec<(&str, &str)> {
        let parts: Vec<_> = self.text.split("```").collect();
        let start = format!("{language}\n");
        parts
            .chunks_exact(2)
            .filter_map(|pair| Some((pair[0], pair[1].strip_prefix(&start)?)))
            .collect()
    }

    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        self.prose().lines().filter(|line| line.starts_with('#')).any(|heading| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).eq(anchor.chars())
        })
    }
}

/// Whether `printed` has a line with the parts of `shown`, in which `…` stands for any text.
fn shows(printed: &str, shown: &str) -> bool {
    printed.lines().any(|line| {
        shown.split('…').try_fold(line, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}

#[test]
fn console_examples_print_what_they_show() {
    let mut commands = 0;
    for page in pages() {
        let text: String = page.blocks("console").iter().map(|(_, block)| *block).collect();
        if text.is_empty() {
            continue;
        }
        let world = world!();
        world
            .ok("git config --global user.name Test; git config --global user.email a@example.com");
        let mut printed = String::new();
        for line in text.lines() {
            if let Some(command) = line.strip_prefix("$ ") {
                printed = world.run(&format!("exec 2>&1\n{command}")).out;
                commands += 1;
            } else if line != "…" && !line.is_empty() {
                assert!(shows(&printed, line), "{:?} shows\n{line}\nbut got\n{printed}", page.path);
            }
        }
    }
    assert!(commands > 30, "only {commands} commands were found");
}

#[test]
fn settings_examples_are_valid() {
    let world = world!();
    let mut checked = 0;
    for page in pages() {
        for (before, block) in page.blocks("toml") {
            if !before.trim_end().ends_with(NOT_SETTINGS) {
                world.config(block);
                let ran = world.run("paddock config check");
                assert_eq!(ran.status, 0, "{:?}\n{block}\n{}", page.path, ran.err);
                checked += 1;
            }
        }
    }
    assert!(checked > 10, "only {checked} examples were found");
}

/// `--help` after the last option makes Paddock read the options, and run nothing.
#[test]
fn shell_examples_name_commands_and_options_that_exist() {
    let mut examples = Vec::new();
    for page in pages() {
        let lines = page.blocks("sh").into_iter().flat_map(|(_, block)| block.lines());
        let lines = lines.filter(|line| !line.contains("cargo "));
        for (_, rest) in lines.filter_map(|line| line.split_once("paddock ")) {
            let words = rest.split_ascii_whitespace().take_while(|word| {
                *word != "--" && word.chars().all(|c| c.is_alphanumeric() || "-_.,:/~=".contains(c))
            });
            let mut words: Vec<_> = words.collect();
            // An option whose value was cut off would take `--help` for it.
            words.pop_if(|last| last.starts_with('-') && !rest.trim_end().ends_with(*last));
            examples.push(format!("paddock {} --help >/dev/null", words.join(" ")));
        }
    }
    assert!(examples.len() > 30, "{examples:?}");
    let each = examples.iter().map(|example| format!("{example} || echo {}\n", quote(example)));
    assert_eq!(world!().ok(&each.collect::<String>()), "");
}

#[test]
fn links_lead_somewhere() {
    let pages = pages();
    let mut broken = Vec::new();
    for page in &pages {
        let prose = page.prose();
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let is_there = path.canonicalize().is_ok_and(|path| {
                anchor.is_empty() || pages.iter().any(|to| to.path == path && to.has_anchor(anchor))
            });
            if !is_there {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
