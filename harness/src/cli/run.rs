use anyhow::Result;

use super::exports::Exports;
use super::output::{self, Json};
use super::shared;
use crate::gate::outcome::Outcome;
use crate::schema::{Exit, Record, ShardLabel, Sharded};
use crate::session::{Host, HostOptions};
use crate::suite::{Selection, Suite};
use crate::{jobs, render};

/// Build, check and measure the working tree's kernels, and rank them
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness run\n  harness run -k 'cpu-*' --shape 6912x2560 --threads 1"
)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// How many fresh processes to time each case in
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = shared::process_count())]
    processes: usize,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    exports: Exports,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    let suite = load_shard(&args.selection)?;
    let shard = jobs::shard::label(&suite.root, &args.selection)?;
    let record = jobs::run::working_tree(&Host::open(&args.host)?, suite, args.processes)?;
    report_with(&record, shard, &args.json, &args.exports)
}

/// One shard may well be empty, but not all of them.
pub fn load_shard(selection: &Selection) -> Result<Suite> {
    let whole = shared::load_suite(&selection.unsharded())?;
    if selection.shard.is_some() { Suite::load(&whole.root, selection) } else { Ok(whole) }
}

pub fn report(record: &Record, json: &Json) -> Result<Exit> {
    report_with(record, None, json, &Exports::default())
}

pub fn report_with(
    record: &Record,
    shard: Option<ShardLabel>,
    json: &Json,
    exports: &Exports,
) -> Result<Exit> {
    let conclusion = Outcome::of_run(record).in_shard(shard.is_some()).conclude();
    output::print(&render::run::run(record, conclusion, output::width()));
    say_shard(shard.as_ref());
    json.write(&Sharded { result: record, shard })?;
    exports.write(record, 1, render::csv::run).map(|()| conclusion.exit())
}

pub fn say_shard(shard: Option<&ShardLabel>) {
    if let Some(ShardLabel { part, .. }) = shard {
        output::print(&format!(
            "this is shard {part} alone; `harness merge` speaks for the suite\n"
        ));
    }
}
