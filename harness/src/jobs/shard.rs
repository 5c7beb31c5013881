//! The label by which `merge` knows that shards are of one job and one tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build::data::{DataFiles, from_root};
use crate::cache::{Cache, hash};
use crate::git::{Edits, Repo};
use crate::schema::{Edit, ShardLabel};
use crate::suite::{KERNEL_FILE, Selection, Suite};

/// For a job that measures the working tree at `root`. It gives `None` without `--shard`.
pub fn label(root: &Path, selection: &Selection) -> Result<Option<ShardLabel>> {
    let (mut label, repo) = match (selection.shard_label(), Repo::open(root)) {
        (Some(label), Ok(repo)) => (label, repo),
        (label, _) => return Ok(label),
    };
    let (cache, suite) = (Cache::open()?, Suite::load(root, &selection.unsharded())?);
    let mut own: BTreeSet<PathBuf> = BTreeSet::new();
    for kernel in &suite.kernels {
        own.extend(DataFiles::of(&cache, &suite, kernel)?.files);
        own.insert(kernel.folder.join(KERNEL_FILE));
    }
    let (Edits { changed, untracked }, listing) = (repo.edits()?, cache.listing(&suite)?);
    let inside = |path: &PathBuf| path.strip_prefix(repo.workdir()).unwrap_or(path).to_owned();
    let added =
        untracked.iter().flat_map(|path| listing.under(&inside(path)).cloned().collect::<Vec<_>>());
    let tracked = changed.iter().map(|path| (inside(path), false));
    for (file, is_untracked) in tracked.chain(added.map(|file| (file, true))) {
        let name = from_root(&listing.prefix, &file);
        let is_own =
            own.contains(&name) || suite.operations.all().any(|one| name.starts_with(&one.folder));
        let hash = hash::file(&listing.top.join(file)).ok().map(hash::short);
        label.edits.insert(
            name.to_string_lossy().as_ref().into(),
            Edit { hash, is_stray: is_untracked && !is_own },
        );
    }
    Ok(Some(label))
}
