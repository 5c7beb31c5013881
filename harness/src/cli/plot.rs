use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{output, shared};
use crate::jobs::plot::{self, PlotOptions};
use crate::os::write;
use crate::render::{plots, printable};
use crate::schema::Exit;

/// Draw one chart of the records under baselines/, as an SVG or PNG file that stands alone
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  harness plot history -k cpu-t2 -o history.svg\n  \
                        harness plot variants -k '*/6912x2560' -o variants.png")]
pub struct Args {
    /// The picture to write, ending in .svg or .png
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    options: PlotOptions,
}

pub fn run(args: &Args) -> Result<Exit> {
    let name = printable(&args.output.display().to_string());
    let ending = args.output.extension().unwrap_or_default().to_ascii_lowercase();
    ensure!(
        ending == "svg" || ending == "png",
        "-o {name}: a plot is SVG or PNG; end the name in .svg or .png"
    );
    let (sheet, damaged) = plot::sheet(&shared::suite_root()?, &args.options)?;
    let svg = sheet.svg()?;
    let bytes = if ending == "png" { plots::png(&svg)? } else { svg.into_bytes() };
    write::file(&args.output, &bytes)?;
    for fault in damaged {
        output::print(&format!("warning: {}\n", printable(&fault)));
    }
    output::print(&format!("wrote {name}\n"));
    Ok(Exit::Pass)
}
