use std::time::Duration;

use anyhow::Result;

use super::output::{self, Json};
use crate::schema::Exit;
use crate::session::{self, Host, HostOptions};
use crate::{jobs, render};

/// Show what this machine has and lacks, how fast it reads, and how small a change it can see
///
/// It needs no suite. What is missing does not change the exit code, except under --require.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  harness doctor\n  harness doctor --quick --require hip")]
pub struct Args {
    /// Build and time nothing
    #[arg(long)]
    quick: bool,
    /// How long to measure noise for
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = session::duration)]
    budget: Duration,
    #[command(flatten)]
    json: Json,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    // A backend that is required and missing gets its diagnosis first.
    let options =
        HostOptions { require: Vec::new(), no_counters: true, profile: false, ..args.host.clone() };
    let diagnosis =
        jobs::doctor::examine(&Host::open(&options)?, (!args.quick).then_some(args.budget))?;
    output::print(&render::doctor::diagnosis(&diagnosis));
    args.json.write(&diagnosis)?;
    match args.host.require.iter().find(|backend| diagnosis.unusable.contains(backend)) {
        Some(backend) => anyhow::bail!("--require {}: it cannot run here", backend.name()),
        None => Ok(Exit::Pass),
    }
}
