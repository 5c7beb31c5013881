//! Keeps the environment from leading a copy of a revision back to the working tree.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::git::Repo;

/// These say where the user is, not where code is.
const KEPT: [&str; 5] = ["HOME", "PWD", "OLDPWD", "TMPDIR", "_"];
/// These take a list, even where they hold one folder.
const SEARCH_PATHS: [&str; 9] = [
    "PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "CMAKE_PREFIX_PATH",
    "PKG_CONFIG_PATH",
    "PYTHONPATH",
    "PERL5LIB",
    "NODE_PATH",
];

/// The variables that name something in the working tree which `copy` has too, as they should be
/// for a program that runs in the copy. Both paths are tops of trees.
pub fn variables(working: &Path, copy: &Path) -> Vec<(String, OsString)> {
    let in_copy = |path: &Path| {
        let real = path.canonicalize().ok().filter(|_| path.is_absolute())?;
        Some(copy.join(real.strip_prefix(working).ok()?))
            .filter(|twin| twin.exists() && working != copy)
    };
    let mut changed = Vec::new();
    for (name, value) in std::env::vars_os() {
        let Some(name) =
            name.to_str().filter(|name| !KEPT.contains(name) && !name.starts_with("HARNESS_"))
        else {
            continue;
        };
        let mut paths: Vec<PathBuf> = std::env::split_paths(&value).collect();
        let is_search_path = paths.len() > 1 || SEARCH_PATHS.contains(&name);
        let mut is_changed = false;
        for index in (0..paths.len()).rev() {
            let Some(twin) = in_copy(&paths[index]) else { continue };
            if !holds_ignored(&paths[index]) {
                paths[index] = twin;
            } else if is_search_path {
                // What git ignores is still found, further along.
                paths.insert(index, twin);
            } else {
                continue;
            }
            is_changed = true;
        }
        if is_changed && let Ok(value) = std::env::join_paths(paths) {
            changed.push((name.to_owned(), value));
        }
    }
    changed
}

/// A folder that also holds what git ignores, such as a model, may be named for that.
fn holds_ignored(path: &Path) -> bool {
    let Some(folder) = path.canonicalize().ok().filter(|real| real.is_dir()) else { return false };
    let Ok(repo) = Repo::open(&folder) else { return false };
    let entries = WalkDir::new(&folder)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    entries.flatten().any(|entry| repo.would_ignore(entry.path()))
}
