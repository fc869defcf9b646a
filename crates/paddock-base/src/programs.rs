//! Finding a program by its name.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The first file called `name` in the folders of `path`, which is written like `PATH`.
pub fn find_program(name: impl AsRef<Path>, path: impl AsRef<OsStr>) -> Option<PathBuf> {
    std::env::split_paths(&path).map(|folder| folder.join(&name)).find(|file| file.is_file())
}
