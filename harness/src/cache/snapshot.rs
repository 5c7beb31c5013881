//! A revision's files, known by content, and a copy of them that a user's build may write in.

use std::collections::BTreeMap;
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
