use std::time::Duration;

use anyhow::{Context, Result};

use super::output::{self, Json};
use super::shared;
use crate::git::Repo;
use crate::schema::Exit;
use crate::session::{self, Host, HostOptions};
use crate::suite::Selection;
use crate::{jobs, render};

/// Find the commit that made a kernel slower, hungrier or wrong; the checkout is left alone
///
/// Exits with 0 when it names a commit, and with 2 when BAD is no worse than GOOD or no commit is confirmed.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness bisect v1.2..main -k cpu-t2")]
pub struct Args {
    #[arg(value_name = "GOOD..BAD")]
    range: String,
    #[command(flatten)]
    selection: Selection,
    /// Stop timing each commit after this long, as in 30s, except to confirm a slowdown
    #[arg(long, value_name = "TIME", value_parser = session::duration)]
    budget: Option<Duration>,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    let root = shared::suite_root()?;
    let repo = Repo::open(&root)?;
    let ends = repo.resolve_range(&args.range).context("cannot read the range")?;
    let found = jobs::bisect::bisect(
        &Host::open(&args.host)?,
        &repo,
        &root,
        ends,
        &args.selection,
        args.budget,
    )?;
    output::print(&render::bisect::bisection(&found));
    args.json.write(&found)?;
    Ok(if found.culprit.is_some() { Exit::Pass } else { Exit::CouldNotRun })
}
