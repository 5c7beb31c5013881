use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::output;
use crate::os::write;
use crate::schema::diagnosis::Diagnosis;
use crate::schema::{Exit, Shape};
use crate::session::{self, Host, HostOptions};
use crate::{jobs, render};

/// Show what this machine has and lacks, how fast it reads, and how small a change it can see
///
/// It needs no suite. What is missing does not change the exit code, except under --require.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  harness doctor\n  harness doctor --quick --require hip\n  \
                        harness doctor --selftest")]
pub struct Args {
    /// Build and time nothing
    #[arg(long)]
    quick: bool,
    /// Try each part on this machine's hardware, and write a file for a bug report; a failure is exit 2
    #[arg(long, conflicts_with_all = ["quick", "budget", "cache", "no_counters"])]
    selftest: bool,
    /// The shape that --selftest uses [default: 2560x2560]
    #[arg(long, value_name = "ROWSxCOLS", requires = "selftest", value_parser = Shape::parse_matrix)]
    shape: Option<Shape>,
    /// How long to measure noise for
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = session::duration)]
    budget: Duration,
    /// Also write the result to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    host: HostOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    // A backend that is required and missing gets its diagnosis first.
    let options =
        HostOptions { require: Vec::new(), no_counters: true, profile: false, ..args.host.clone() };
    let host = Host::open(&options)?;
    if args.selftest {
        return selftest(args, host);
    }
    let diagnosis = jobs::doctor::examine(&host, (!args.quick).then_some(args.budget))?;
    output::print(&render::doctor::diagnosis(&diagnosis));
    args.json.iter().try_for_each(|file| write::json(file, &diagnosis))?;
    require(args, &diagnosis).map(|()| Exit::Pass)
}

fn selftest(args: &Args, host: Host) -> Result<Exit> {
    let selftest = jobs::doctor::selftest::run(host, args.shape)?;
    let file = args.json.clone().unwrap_or_else(|| {
        std::env::temp_dir().join(format!("harness-selftest-{:08x}.json", fastrand::u32(..)))
    });
    // The table is worth having even where the file cannot be written.
    let written = write::json(&file, &selftest);
    output::print(&render::doctor::selftest(&selftest, &file.to_string_lossy()));
    written.and(require(args, &selftest.diagnosis)).map(|()| selftest.exit())
}

fn require(args: &Args, diagnosis: &Diagnosis) -> Result<()> {
    match args.host.require.iter().find(|backend| diagnosis.unusable.contains(backend)) {
        Some(backend) => bail!("--require {}: it cannot run here", backend.name()),
        None => Ok(()),
    }
}
