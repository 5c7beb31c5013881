use anyhow::{Context, Result};

use super::output;
use crate::cache::{Cache, Store, Trimmed};
use crate::render::printable;
use crate::schema::{Bytes, Exit};

/// Empty the cache of builds and copied revisions
///
/// Installed toolchains stay, and so does whatever a run in progress is using.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness clean")]
pub struct Args {}

pub fn run(_args: &Args) -> Result<Exit> {
    let Some(store) = Store::find(&Cache::root()?) else {
        output::print("the cache is empty\n");
        return Ok(Exit::Pass);
    };
    let place = printable(&store.root().display().to_string());
    let Trimmed { freed, kept } =
        store.trim(Bytes(0)).with_context(|| format!("cannot empty {place}"))?;
    output::print(&format!("freed {freed} in {place}\n"));
    if kept.0 > 0 {
        output::print(&format!("kept {kept} for a run in progress\n"));
    }
    Ok(Exit::Pass)
}
