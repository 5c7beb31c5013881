use anyhow::Result;

use super::output::Json;
use super::shared;
use crate::jobs;
use crate::schema::Exit;
use crate::session::{Host, HostOptions};
use crate::suite::Selection;

/// Build the kernels and check their answers, without timing them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness check -k cpu-t2 --shape 33x100,1x1")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    let suite = shared::load_suite(&args.selection)?;
    let host = Host::open(&HostOptions { no_counters: !args.host.profile, ..args.host.clone() })?;
    let record = jobs::run::working_tree(&host, suite, 0)?;
    super::run::report(&record, &args.json)
}
