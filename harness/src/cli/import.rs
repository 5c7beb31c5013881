use std::path::PathBuf;

use super::output;
use crate::os::write;
use crate::schema::Exit;
use crate::{capture, render};

/// Read profiler captures and benchmark results
///
/// From rocprofv3, rocprof, rocprof-compute, uProf, ncu, RGA, CodeXL, Google Benchmark,
/// llama-bench, criterion, hyperfine, nvbench, test-backend-ops or ckProfiler.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness import rocprof-out/\n  harness import bench.json --json read.json"
)]
pub struct Args {
    /// Files or folders, read together as one capture; the content tells the format
    #[arg(required = true, value_name = "FILE-OR-FOLDER")]
    paths: Vec<PathBuf>,
    /// Also write the result, with full names and every counter, as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let target = args.json.as_ref().and_then(|json| json.canonicalize().ok());
    anyhow::ensure!(
        !target.is_some_and(|target| {
            target.is_file()
                && args.paths.iter().any(|p| p.canonicalize().is_ok_and(|p| p == target))
        }),
        "--json would overwrite the capture being read; name another file"
    );
    let capture = capture::read(&args.paths)?;
    output::print(&render::capture::summary(&capture));
    if let Some(path) = &args.json {
        write::json(path, &capture)?;
    }
    Ok(Exit::Pass)
}
