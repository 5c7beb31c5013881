//! A copy of a revision's tree with its `{build}` folder, as one entry of the cache.
//!
//! Builds embed their folder's path, so an entry is made in place, and counts only once it is
//! sealed. A kept copy is brought up to date file by file. Wherever the user's build tool could
//! then leave something stale, it starts from nothing instead.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cache::snapshot::Snapshot;
use crate::cache::{hash, listing};
use crate::os::write;

const SEAL: &str = "seal";
const MANIFEST: &str = "manifest.json";
const TREE: &str = "tree";
const BUILD: &str = "build";
/// After an edit to one of these, make keeps objects built with the old flags, and CMake and Meson
/// keep the old values of options.
const RECIPE_NAMES: [&str; 7] = [
    "CMakeLists.txt",
    "CMakePresets.json",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "meson",
    "configure",
];
const RECIPE_TYPES: [&str; 3] = ["cmake", "mk", "make"];
const HEADER_TYPES: [&str; 8] = ["h", "hh", "hpp", "hxx", "cuh", "inc", "inl", "ipp"];

#[derive(Clone, Debug)]
pub struct TreeCopy {
    pub entry: PathBuf,
}

/// What a kept copy was last given. It is absent while the copy is being changed or built in.
#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// By the path's `Debug` form, since JSON cannot hold every name.
    files: BTreeMap<String, Placed>,
    has_failed: bool,
}

#[derive(Serialize, Deserialize)]
struct Placed {
    content: String,
    /// Of the copy, which shows whether a build or a run has written to it.
    stamp: Option<(u64, i64, i64)>,
    /// No build has succeeded since it was placed, so what depends on it may be half made.
    is_unbuilt: bool,
}

fn key(path: &Path) -> String {
    format!("{path:?}")
}

impl TreeCopy {
    pub fn tree(&self) -> PathBuf {
        self.entry.join(TREE)
    }

    pub fn build_folder(&self) -> PathBuf {
        self.entry.join(BUILD)
    }

    /// Every file in the two folders, from the entry.
    fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in [TREE, BUILD] {
            let found = listing::walk(&self.entry.join(folder), |_| false)?;
            files.extend(found.iter().map(|file| Path::new(folder).join(file)));
        }
        Ok(files)
    }

    /// Notes every file that the build left, with a NUL after each name.
    pub fn seal(&self) -> Result<()> {
        let mut names = Vec::new();
        for file in self.files()? {
            names.extend(file.as_os_str().as_bytes());
            names.push(0);
        }
        write::file(&self.entry.join(SEAL), &names)
    }

    /// The sealed files, if all are there. A run may change one, but one that is gone was lost.
    pub fn whole(&self) -> Option<BTreeSet<PathBuf>> {
        let names = fs::read(self.entry.join(SEAL)).ok()?;
        let files =
            names.split(|&byte| byte == 0).map(|name| PathBuf::from(OsStr::from_bytes(name)));
        files.map(|file| self.entry.join(&file).symlink_metadata().ok().map(|_| file)).collect()
    }

    fn unseal(&self) -> Result<()> {
        let marks = [MANIFEST, SEAL].map(|name| self.entry.join(name));
        Ok(marks.iter().filter(|mark| mark.exists()).try_for_each(fs::remove_file)?)
    }

    pub fn start_afresh(&self, snapshot: &Snapshot) -> Result<Manifest> {
        self.unseal()?;
        let folders = [self.tree(), self.build_folder()];
        folders.iter().filter(|folder| folder.exists()).try_for_each(fs::remove_dir_all)?;
        fs::create_dir_all(self.build_folder())?;
        snapshot.copy_to(&self.tree())?;
        let files =
            snapshot.contents().map(|(path, content)| (key(path), self.placed(path, content)));
        Ok(Manifest { files: files.collect(), has_failed: false })
    }

    fn placed(&self, path: &Path, content: String) -> Placed {
        Placed { content, stamp: hash::stamp(&self.tree().join(path)), is_unbuilt: true }
    }

    /// Brings a kept copy up to date. Where a file that `counts` has changed, it gives the manifest
    /// to [`Self::keep`] after the build.
    pub fn update(
        &self,
        snapshot: &Snapshot,
        counts: impl Fn(&Path) -> bool,
    ) -> Result<Option<Manifest>> {
        let manifest = fs::read(self.entry.join(MANIFEST)).ok();
        let manifest = manifest.and_then(|json| serde_json::from_slice::<Manifest>(&json).ok());
        let Some((mut manifest, sealed)) = manifest.zip(self.whole()) else {
            return self.start_afresh(snapshot).map(Some);
        };
        let wanted: BTreeMap<&Path, String> = snapshot.contents().collect();
        let is_edited = |path: &Path| {
            manifest.files.get(&key(path)).is_none_or(|old| old.content != wanted[path])
        };
        let edited: Vec<&Path> = wanted.keys().copied().filter(|path| is_edited(path)).collect();
        let copied = sealed.iter().filter_map(|file| file.strip_prefix(TREE).ok());
        let deleted: Vec<&Path> = copied
            .filter(|path| manifest.files.contains_key(&key(path)) && !wanted.contains_key(path))
            .collect();
        if edited.is_empty() && deleted.is_empty() && !manifest.has_failed {
            return Ok(None);
        }

        let is_in_the_way = |path: &&Path| {
            self.tree().join(path).is_dir()
                || path.ancestors().skip(1).any(|above| deleted.contains(&above))
        };
        let hides_another = |path: &Path| {
            !manifest.files.contains_key(&key(path))
                && wanted
                    .keys()
                    .any(|other| *other != path && other.file_name() == path.file_name())
        };
        let knows_headers =
            sealed.iter().any(|file| has_type(file, &["d"]) || file.ends_with(".ninja_deps"));
        let may_go_stale = |path: &&Path| {
            is_recipe(path)
                // make goes by the time of the file that a link leads to.
                || snapshot.is_link(path)
                || hides_another(path)
                || (has_type(path, &HEADER_TYPES) && !knows_headers)
        };
        // An object that was made from a deleted file would still be linked.
        if deleted.iter().any(|path| counts(path))
            || edited.iter().any(|path| is_in_the_way(path) || (counts(path) && may_go_stale(path)))
        {
            return self.start_afresh(snapshot).map(Some);
        }

        let needs_build = manifest.has_failed || edited.iter().any(|path| counts(path));
        self.unseal()?;
        // What a run left behind, such as a cached result, is of the old code.
        for file in self.files()?.iter().filter(|file| !sealed.contains(*file)) {
            fs::remove_file(self.entry.join(file))?;
        }
        for path in deleted {
            fs::remove_file(self.tree().join(path))?;
            manifest.files.remove(&key(path));
        }
        for (path, content) in wanted {
            let copy = self.tree().join(path);
            let is_current = manifest.files.get(&key(path)).is_some_and(|old| {
                let is_spoilt = old.is_unbuilt || old.stamp != hash::stamp(&copy);
                old.content == content && !(needs_build && is_spoilt)
            });
            if !is_current {
                if copy.symlink_metadata().is_ok() {
                    fs::remove_file(&copy)?;
                }
                snapshot.copy_file(path, &self.tree())?;
                manifest.files.insert(key(path), self.placed(path, content));
            }
        }
        if needs_build { Ok(Some(manifest)) } else { self.keep(manifest, true).map(|()| None) }
    }

    /// Ends a build in a kept copy. After one that is killed, the next starts from nothing.
    pub fn keep(&self, mut manifest: Manifest, is_built: bool) -> Result<()> {
        manifest.has_failed = !is_built;
        manifest.files.values_mut().for_each(|placed| placed.is_unbuilt &= !is_built);
        self.seal()?;
        write::file(&self.entry.join(MANIFEST), &serde_json::to_vec(&manifest)?)
    }
}

fn has_type(path: &Path, types: &[&str]) -> bool {
    path.extension().is_some_and(|end| types.iter().any(|known| end == *known))
}

fn is_recipe(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    RECIPE_NAMES.iter().any(|start| name.starts_with(start)) || has_type(path, &RECIPE_TYPES)
}
