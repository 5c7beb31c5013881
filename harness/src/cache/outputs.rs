//! The files that the harness has written for the user, which are never a change to the code.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::Store;
use crate::os::write;

const FILE: &str = "outputs";
const MOST_REMEMBERED: usize = 1000;

/// A file is known while it is unchanged, under whatever name.
fn mark(found: &Metadata) -> String {
    format!("{} {} {}.{}", found.ino(), found.len(), found.mtime(), found.mtime_nsec())
}

/// Without the note, a file only causes one more build.
pub fn remember(store: &Store, files: &[PathBuf]) {
    let list = store.root().join(FILE);
    let earlier = fs::read_to_string(&list).unwrap_or_default();
    let new = files.iter().filter_map(|file| Some(mark(&file.metadata().ok()?)));
    let marks: Vec<String> =
        new.chain(earlier.lines().map(Into::into)).take(MOST_REMEMBERED).collect();
    let _ = write::file(&list, marks.join("\n").as_bytes());
}

/// Tells a remembered file, and one that this run's own output is being sent to.
pub(super) fn recogniser(store: &Store) -> impl Fn(&Path) -> bool + use<> {
    let list = fs::read_to_string(store.root().join(FILE)).unwrap_or_default();
    let place = |found: &Metadata| (found.dev(), found.ino());
    let streams = ["/dev/stdout", "/dev/stderr"]
        .map(|name| fs::metadata(name).ok().map(|found| place(&found)));
    let marks: std::collections::HashSet<String> = list.lines().map(Into::into).collect();
    move |file| {
        let found = file.symlink_metadata();
        found.is_ok_and(|found| {
            streams.contains(&Some(place(&found))) || marks.contains(&mark(&found))
        })
    }
}
