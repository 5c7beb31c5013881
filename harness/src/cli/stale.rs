//! What a run has written must not be taken for something else: for the result of a later run that
//! failed, or for a change to the code.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use clap::ArgMatches;

use crate::cache::{Cache, Store, outputs};
use crate::progress;

/// The flags that name a file for programs to read. The pages for people say why a run failed.
const RESULT_FLAGS: [&str; 4] = ["json", "csv", "bencher", "github_benchmark"];
/// The commands whose results are verdicts or figures of the working tree.
const MEASURING: [&str; 8] =
    ["compare", "merge", "diff", "run", "check", "record", "bisect", "sweep"];

/// Renames each result file that is older than this run, unless it is also an input.
pub fn set_aside(matches: &ArgMatches, started: SystemTime) {
    let Some((_, matches)) = matches.subcommand().filter(|(name, _)| MEASURING.contains(name))
    else {
        return;
    };
    let (results, others): (Vec<&str>, Vec<&str>) =
        matches.ids().map(|id| id.as_str()).partition(|id| RESULT_FLAGS.contains(id));
    let paths = |ids: Vec<&str>| -> Vec<&PathBuf> {
        ids.into_iter().filter_map(|id| matches.try_get_many(id).ok()?).flatten().collect()
    };
    let inputs: Vec<PathBuf> =
        paths(others).into_iter().flat_map(|path| path.canonicalize()).collect();
    for path in paths(results)
        .into_iter()
        .filter(|path| !path.starts_with("/dev") && !path.starts_with("/proc"))
    {
        let is_stale = path.metadata().is_ok_and(|found| {
            found.is_file() && found.modified().is_ok_and(|time| time < started)
        });
        if is_stale && path.canonicalize().is_ok_and(|real| !inputs.contains(&real)) {
            rename(path);
        }
    }
}

/// Notes each file that the command line names and that this run has written.
pub fn remember_outputs(matches: &ArgMatches, started: SystemTime) {
    let Some((_, matches)) = matches.subcommand() else { return };
    let named = matches.ids().filter_map(|id| matches.try_get_many::<PathBuf>(id.as_str()).ok()?);
    // A file's clock is coarser than ours.
    let since = started - Duration::from_millis(20);
    let is_new = |path: &&PathBuf| {
        path.metadata()
            .is_ok_and(|found| found.is_file() && found.modified().is_ok_and(|time| time >= since))
    };
    let written: Vec<PathBuf> = named.flatten().filter(is_new).cloned().collect();
    if !written.is_empty()
        && let Some(store) = Cache::root().ok().and_then(|root| Store::find(&root))
    {
        outputs::remember(&store, &written);
    }
}

fn rename(path: &Path) {
    let mut aside = path.as_os_str().to_owned();
    aside.push(".old");
    progress::say(&match std::fs::rename(path, &aside) {
        Ok(()) => {
            format!("{} was from an earlier run, and is now {}", path.display(), aside.display())
        }
        Err(error) => {
            format!("{} is from an earlier run, and cannot be moved: {error}", path.display())
        }
    });
}
