//! A revision's files, known by content, and a copy of them that a user's build may write in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::listing::Listing;
use super::{Cache, hash, large};
use crate::suite::Suite;

/// Larger files, such as models, are linked to and not copied.
const LARGEST_COPY: u64 = 64 << 20;

#[derive(PartialEq)]
enum Content {
    File { hash: blake3::Hash, is_executable: bool },
    Link(PathBuf),
    Large { place: PathBuf, hash: String },
}

pub struct Snapshot {
    top: PathBuf,
    /// The suite's root, from the top.
    pub prefix: PathBuf,
    files: BTreeMap<PathBuf, Content>,
}

impl Snapshot {
    pub fn of(cache: &Cache, suite: &Suite) -> Result<Self> {
        let Listing { top, prefix, files } = &*cache.listing(suite)?;
        let read = |path: &PathBuf| {
            Content::read(cache, &top.join(path)).map(|content| (path.clone(), content))
        };
        Ok(Self {
            top: top.clone(),
            prefix: prefix.clone(),
            files: files.iter().map(read).collect::<Result<_>>()?,
        })
    }

    /// Of the files that `counts`. Records hold this hash, so the text that it is taken over must
    /// never change.
    pub fn hash(&self, counts: impl Fn(&Path) -> bool) -> String {
        let counted = self.texts().filter(|(path, _)| counts(path));
        let entries: Vec<String> =
            counted.map(|(path, text)| format!("{path:?}: {text}")).collect();
        hash::text(&format!("{:?} {{{}}}", self.prefix, entries.join(", ")))
    }

    /// Where the large files lie. A copy of the tree links to them, and is of use only while they do.
    pub fn linked_places(&self) -> impl Iterator<Item = &Path> {
        self.files.values().filter_map(|content| match content {
            Content::Large { place, .. } => Some(place.as_path()),
            _ => None,
        })
    }

    /// Each file from the top, with a text that differs whenever its copy would.
    pub fn contents(&self) -> impl Iterator<Item = (&Path, String)> {
        self.texts().map(|(path, text)| match &self.files[path] {
            Content::Large { place, .. } => (path, format!("{text} {place:?}")),
            _ => (path, text),
        })
    }

    fn texts(&self) -> impl Iterator<Item = (&Path, String)> {
        let text = |content: &Content| match content {
            Content::File { hash, is_executable } => {
                format!("File {{ hash: Hash(\"{hash}\"), is_executable: {is_executable} }}")
            }
            Content::Link(target) => format!("Link({target:?})"),
            Content::Large { hash, .. } => format!("Large({hash})"),
        };
        self.files.iter().map(move |(path, content)| (path.as_path(), text(content)))
    }

    /// The files that only one of the two has, or that differ.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Path> {
        let differs = |path: &&PathBuf| match (self.files.get(*path), other.files.get(*path)) {
            (Some(Content::Large { hash, .. }), Some(Content::Large { hash: other, .. })) => {
                hash != other
            }
            (one, other) => one != other,
        };
        self.files.keys().chain(other.files.keys()).filter(differs).map(PathBuf::as_path).collect()
    }

    pub fn is_link(&self, path: &Path) -> bool {
        matches!(self.files.get(path), Some(Content::Link(_)))
    }

    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder.join(&self.prefix))?;
        self.files.keys().try_for_each(|path| self.copy_file(path, folder))
    }

    /// `folder` must not have it yet.
    pub fn copy_file(&self, path: &Path, folder: &Path) -> Result<()> {
        // A folder that git tracks may have become a link since, which would lead out.
        if path.ancestors().skip(1).any(|above| self.files.contains_key(above)) {
            return Ok(());
        }
        let (copy, content) = (folder.join(path), &self.files[path]);
        fs::create_dir_all(copy.parent().unwrap_or(folder))?;
        match content {
            Content::Link(target) | Content::Large { place: target, .. } => symlink(target, &copy)?,
            Content::File { hash, .. } => {
                fs::copy(self.top.join(path), &copy)?;
                ensure!(
                    hash::file(&copy)? == *hash,
                    "{} was saved while it was being copied; run the command again",
                    path.display()
                );
            }
        }
        Ok(())
    }
}

impl Content {
    fn read(cache: &Cache, path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let found = path.symlink_metadata()?;
            Ok(if found.is_symlink() {
                Self::Link(path.read_link()?)
            } else if found.len() > LARGEST_COPY || !found.is_file() {
                let hash = found.is_file().then(|| large::content_hash(cache, path)).transpose()?;
                Self::Large { place: path.to_owned(), hash: hash.unwrap_or_default() }
            } else {
                let is_executable = found.permissions().mode() & 0o100 != 0;
                Self::File { hash: hash::file(path)?, is_executable }
            })
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }
}
