use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::output::{self, Json};
use super::shared;
use crate::jobs::report::{self, ReportOptions};
use crate::os::write;
use crate::render::{self, printable};
use crate::schema::Exit;

/// Write one offline HTML page of the records under baselines/: what changed, when, and why
///
/// It gates nothing: it exits with 0 whatever got slower.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  harness report -o reports/week.html\n  \
                        harness report --since v1.2 --pin v1.0 -o release.html")]
pub struct Args {
    /// The page to write
    #[arg(short, long, value_name = "FILE", default_value = "report.html")]
    output: PathBuf,
    #[command(flatten)]
    options: ReportOptions,
    /// Also write what changed as Markdown, for a step summary
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write every case of every record as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    json: Json,
}

pub fn run(args: &Args) -> Result<Exit> {
    let ending = args.output.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ensure!(
        !["svg", "png", "jpg", "jpeg", "pdf"].contains(&ending.as_str()),
        "-o {}: the report is an HTML page; name a .html file, or draw one chart with \
         `harness plot history -o FILE.svg` (or .png)",
        printable(&args.output.display().to_string())
    );
    let root = shared::suite_root()?;
    let report = report::report(&root, &args.options)?;
    write::file(&args.output, render::html::report(&report)?.as_bytes())?;
    output::write_if(&args.markdown, || Ok(render::markdown::report(&report)))?;
    output::write_if(&args.csv, || render::csv::history(&report))?;
    args.json.write(&render::report::json(&report))?;
    let page = &args.output;
    output::print(&render::report::summary(&report));
    output::print(&(printable(&format!("wrote {}", page.display())) + "\n"));
    Ok(Exit::Pass)
}
