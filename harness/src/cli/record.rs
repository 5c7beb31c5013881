use anyhow::{Result, ensure};

use super::exports::Exports;
use super::output::{self, Json};
use super::shared;
use crate::gate::outcome::Outcome;
use crate::git::Repo;
use crate::jobs;
use crate::jobs::backfill::{self, Backfill};
use crate::schema::Exit;
use crate::session::{Host, HostOptions};
use crate::suite::Selection;

/// Measure a clean HEAD, or past commits, into new files under baselines/, for you to commit
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  \
                        harness record && git add baselines && git commit -m 'Record a baseline'\n  \
                        harness record --range v1.0..main -k 'cpu-*'")]
pub struct Args {
    /// Measure the first-parent commits after A up to B that lack a record; no checkout is touched
    #[arg(long, value_name = "A..B", conflicts_with_all = ["json", "csv", "bencher", "github_benchmark"])]
    range: Option<String>,
    /// How many records each commit of the range is to have; more of them show smaller steps
    #[arg(long, value_name = "N", default_value_t = 1, requires = "range", value_parser = shared::process_count())]
    runs: usize,
    #[command(flatten)]
    selection: Selection,
    /// How many fresh processes to time each case in
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = shared::process_count())]
    processes: usize,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    exports: Exports,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    let options = HostOptions { profile: true, ..args.host.clone() };
    if let Some(range) = &args.range {
        return fill(args, range, &options);
    }
    let suite = super::run::load_shard(&args.selection)?;
    let (root, repo) = (suite.root.clone(), Repo::open(&suite.root)?);
    let record = jobs::record::clean_head(&Host::open(&options)?, &repo, suite, args.processes)?;
    let exit =
        super::run::report_with(&record, args.selection.shard_label(), &args.json, &args.exports)?;
    match (Outcome::of_run(&record).conclude().exit(), &record.commit) {
        (Exit::Pass, Some(commit)) => output::print(&format!(
            "wrote {}\n",
            jobs::record::store(&root, &record, commit)?.display()
        )),
        _ => output::print("no baseline was written\n"),
    }
    Ok(exit)
}

fn fill(args: &Args, range: &str, options: &HostOptions) -> Result<Exit> {
    let root = shared::suite_root()?;
    let repo = Repo::open(&root)?;
    let commits = backfill::commits(&repo, range)?;
    let host = Host::open(options)?;
    let Args { selection, processes, .. } = args;
    let backfill =
        Backfill { host: &host, repo: &repo, root: &root, selection, processes: *processes };
    ensure!(
        backfill.fill_all(commits, args.runs)? || selection.shard.is_some(),
        "no commit of {range} could be measured"
    );
    Ok(Exit::Pass)
}
