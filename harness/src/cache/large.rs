//! Large tracked files, which are stored once and linked into each revision that has them.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::{Cache, CacheDir, hash};
use crate::git::LargeFile;

const CONTENT: &str = "content";
const HASH: &str = "hash";
/// A write through any of its links changes this modification time.
const UNTOUCHED: Duration = Duration::from_secs(1_000_000_000);

pub fn place(cache: &Cache, file: &LargeFile, target: &Path) -> Result<()> {
    let untouched = SystemTime::UNIX_EPOCH + UNTOUCHED;
    let is_intact = |entry: &Path| {
        entry
            .join(CONTENT)
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|time| time == untouched)
    };
    let entry = cache.entry(CacheDir::Blobs, &file.key);
    if !is_intact(&entry) {
        let scratch = cache.scratch()?;
        (file.write)(&scratch.path().join(CONTENT))?;
        File::open(scratch.path().join(CONTENT))?.set_modified(untouched)?;
        cache.publish(&scratch, &entry, is_intact)?;
    }
    // Some file systems have no hard links.
    fs::hard_link(entry.join(CONTENT), target)
        .or_else(|_| (file.write)(target).map_err(std::io::Error::other))?;
    Ok(())
}

/// The hash of a large file's content. It is read again only when its size or time changes.
pub fn content_hash(cache: &Cache, file: &Path) -> Result<String> {
    let key = hash::text(&format!("{file:?} {:?}", hash::stamp(file)));
    let entry = cache.entry(CacheDir::Blobs, &key);
    let known = |entry: &Path| fs::read_to_string(entry.join(HASH)).ok();
    if let Some(known) = known(&entry) {
        return Ok(known);
    }
    let (hash, scratch) = (hash::file(file)?.to_string(), cache.scratch()?);
    fs::write(scratch.path().join(HASH), &hash)?;
    cache.publish(&scratch, &entry, |entry| known(entry).is_some()).map(|()| hash)
}
