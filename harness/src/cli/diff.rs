use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::compare::VerdictOptions;
use super::output;
use crate::gate::outcome::Outcome;
use crate::schema::Exit;
use crate::{capture, gate, history, jobs, render};

/// Gate one result file against another, or one profiler capture against another
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness diff before.json after.json\n  harness diff old-capture/ new-capture/"
)]
pub struct Args {
    old: PathBuf,
    new: PathBuf,
    #[command(flatten)]
    verdict: VerdictOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    args.verdict.telling_of_failure(|| of_either(args))
}

fn of_either(args: &Args) -> Result<Exit> {
    match [&args.old, &args.new].map(|path| history::file::is_record(path)) {
        [true, true] => {
            args.verdict.report(&jobs::diff::compare_records(&args.old, &args.new)?, None, 1)
        }
        [false, false] => of_captures(args),
        [is_old, _] => {
            let (record, other) =
                if is_old { (&args.old, &args.new) } else { (&args.new, &args.old) };
            other.metadata().with_context(|| format!("cannot read {}", other.display()))?;
            bail!(
                "{} is a result of the harness and {} is not; give two of a kind",
                record.display(),
                other.display()
            )
        }
    }
}

fn of_captures(args: &Args) -> Result<Exit> {
    args.verdict.require_only_json("profiler captures are not compared as cases")?;
    let read = |path: &PathBuf| capture::read(std::slice::from_ref(path));
    let diff = gate::capture::compare(&read(&args.old)?, &read(&args.new)?);
    output::print(&render::capture::diff(&diff));
    args.verdict
        .json
        .write(&diff)
        .map(|()| Outcome::of_captures(&diff, args.verdict.strict).conclude().exit())
}
