//! A revision's files, known by content, and a copy of them that a user's build may write in.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::listing::Listing;
use super::{Cache, hash};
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
    pub fn of(cache: &Cache, suite: &Suite) -> Result<Self> {
        let Listing { top, prefix, files } = &*cache.listing(suite)?;
        let read =
            |path: &PathBuf| Content::of(&top.join(path)).map(|content| (path.clone(), content));
        Ok(Self {
            top: top.clone(),
            prefix: prefix.clone(),
            files: files.iter().map(read).collect::<Result<_>>()?,
        })
    }

    /// Of the files that `counts`. Records hold this hash, so the text that it is taken over must
    /// never change.
    pub fn hash(&self, counts: impl Fn(&Path) -> bool) -> String {
        let counted = self.contents().filter(|(path, _)| counts(path));
        let entries: Vec<String> =
            counted.map(|(path, text)| format!("{path:?}: {text}")).collect();
        hash::text(&format!("{:?} {{{}}}", self.prefix, entries.join(", ")))
    }

    /// Each file from the top, with a text that differs whenever its content does.
    pub fn contents(&self) -> impl Iterator<Item = (&Path, String)> {
        let text = |content: &Content| match content {
            Content::File { hash, is_executable } => {
                format!("File {{ hash: Hash(\"{hash}\"), is_executable: {is_executable} }}")
            }
            Content::Link(target) => format!("Link({target:?})"),
            Content::Large(place, stamp) => format!("Large({place:?}, {stamp:?})"),
        };
        self.files.iter().map(move |(path, content)| (path.as_path(), text(content)))
    }

    /// The files that only one of the two has, or that differ. A large file is known by its place,
    /// so two revisions' cannot be compared.
    pub fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a Path> {
        let differs = |path: &&PathBuf| match (self.files.get(*path), other.files.get(*path)) {
            (Some(Content::Large(..)), Some(Content::Large(..))) => false,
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
