//! A revision's files, known by content, and a copy of them that a user's build may write in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Cache, Shelf, hash};
use crate::git::Repo;
use crate::suite::Suite;

/// Larger files, such as models, are linked to and known by size and time.
const LARGEST_COPY: u64 = 64 << 20;

#[derive(PartialEq)]
enum Content {
    File { hash: blake3::Hash, is_executable: bool },
    Link(PathBuf),
    Large(PathBuf, Option<(u64, i64, i64)>),
}

pub struct Snapshot {
    top: PathBuf,
    /// The suite's root, from the top.
    pub prefix: PathBuf,
    files: BTreeMap<PathBuf, Content>,
}

impl Snapshot {
    /// Of the whole repository, since a suite in a subfolder may build what lies beside it.
    pub fn of(cache: &Cache, suite: &Suite) -> Result<Self> {
        let trees = cache.shelf(Shelf::Trees);
        let exported =
            suite.root.ancestors().find(|folder| folder.ancestors().nth(2) == Some(&trees));
        let (top, paths) = match (exported, Repo::open(&suite.root)) {
            (Some(top), _) => (top.to_owned(), walk(top, |_| false)?),
            (None, Ok(repo)) => {
                (repo.workdir().to_owned(), repo.working_files(!suite.is_committed_only)?)
            }
            (None, Err(_)) => (suite.root.clone(), walk(&suite.root, |path| cache.holds(path))?),
        };
        let read = |path: PathBuf| Content::of(&top.join(&path)).map(|content| (path, content));
        let files: BTreeMap<PathBuf, Content> =
            paths.into_iter().map(read).collect::<Result<_>>()?;
        Ok(Self { prefix: suite.root.strip_prefix(&top)?.to_owned(), top, files })
    }

    /// Records hold this hash, so the text that it is taken over must never change.
    pub fn hash(&self) -> String {
        let entry = |(path, content): (&PathBuf, &Content)| match content {
            Content::File { hash, is_executable } => {
                format!(
                    "{path:?}: File {{ hash: Hash(\"{hash}\"), is_executable: {is_executable} }}"
                )
            }
            Content::Link(target) => format!("{path:?}: Link({target:?})"),
            Content::Large(place, stamp) => format!("{path:?}: Large({place:?}, {stamp:?})"),
        };
        let entries: Vec<String> = self.files.iter().map(entry).collect();
        hash::text(&format!("{:?} {{{}}}", self.prefix, entries.join(", ")))
    }

    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder.join(&self.prefix))?;
        for (path, content) in &self.files {
            let copy = folder.join(path);
            // A folder that git tracks may have become a link since, which would lead out.
            let is_linked = |above: &Path| self.files.contains_key(above);
            if path.ancestors().skip(1).any(is_linked) {
                continue;
            }
            fs::create_dir_all(copy.parent().unwrap_or(folder))?;
            match content {
                Content::Link(target) | Content::Large(target, _) => symlink(target, &copy)?,
                Content::File { .. } => {
                    fs::copy(self.top.join(path), &copy)?;
                    ensure!(
                        Content::of(&copy)? == *content,
                        "{} was saved while it was being copied; run the command again",
                        path.display()
                    );
                }
            }
        }
        Ok(())
    }
}

impl Content {
    fn of(path: &Path) -> Result<Self> {
        let read = || -> std::io::Result<Self> {
            let found = path.symlink_metadata()?;
            Ok(if found.is_symlink() {
                Self::Link(path.read_link()?)
            } else if found.len() > LARGEST_COPY || !found.is_file() {
                Self::Large(path.to_owned(), hash::stamp(path))
            } else {
                let is_executable = found.permissions().mode() & 0o100 != 0;
                Self::File { hash: hash::file(path)?, is_executable }
            })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}

/// The files and links under `top`, but for those in folders that `is_left` out.
fn walk(top: &Path, is_left: impl Fn(&Path) -> bool) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    let entries = walkdir::WalkDir::new(top).min_depth(1).into_iter();
    for entry in entries.filter_entry(|entry| !is_left(entry.path())) {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            files.insert(entry.path().strip_prefix(top)?.to_owned());
        }
    }
    Ok(files)
}
