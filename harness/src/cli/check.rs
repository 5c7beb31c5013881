use anyhow::Result;

use super::output::Json;
use super::shared;
use crate::jobs;
use crate::schema::{Exit, Record};
use crate::session::{Host, HostOptions};
use crate::suite::{Selection, Suite};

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
    let suite: Suite = shared::load_suite(&args.selection)?;
    let host: Host =
        Host::open(&HostOptions { no_counters: !args.host.profile, ..args.host.clone() })?;
    let record: Record = jobs::run::working_tree(&host, suite, 0)?;
    super::run::report(&record, &args.json)
}
