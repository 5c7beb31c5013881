use std::path::PathBuf;

use anyhow::Result;

use super::compare::VerdictOptions;
use crate::jobs::merge::{self, Merged};
use crate::schema::Exit;

/// Give one verdict for the shards of a `compare` or a `run`; a missing shard is exit 2
#[derive(clap::Args)]
#[command(after_help = "Example:\n  harness compare main --shard 1/2 --json 1.json\n  \
                        harness compare main --shard 2/2 --json 2.json\n  \
                        harness merge 1.json 2.json --markdown summary.md")]
pub struct Args {
    /// What each shard wrote with --json
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    verdict: VerdictOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    args.verdict.telling_of_failure(|| match merge::merge(&args.files)? {
        Merged::Run(record) => {
            args.verdict.require_only_json("the shards of a `run` have no verdicts")?;
            super::run::report(&record, &args.verdict.json)
        }
        Merged::Comparison { comparison, machines } => {
            args.verdict.report(&comparison, None, machines)
        }
    })
}
