use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{output, shared};
use crate::jobs::isa::SurveyOptions;
use crate::os::write;
use crate::schema::Exit;
use crate::session::Host;
use crate::suite::{KERNEL_FILE, Selection};
use crate::{isa, jobs, render};

/// Inspect machine code, with no GPU: registers, spills, occupancy and instructions
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  harness isa\n  harness isa hip-t2 --arch gfx1151 --arch gfx942 --asm\n  \
                        harness isa hip-t2 --diff main\n  \
                        harness isa hip-sherry --compiler clang++-19 --compiler clang++-22\n  \
                        harness isa cpu-t2 --arch znver5\n  harness isa libggml-hip.so --csv stats.csv\n\n\
                        Exits with 1 when an expectation in kernel.toml does not hold."
)]
pub struct Args {
    /// A kernel of the suite, or a code object, bundle, library or program [default: every GPU kernel]
    #[arg(value_name = "KERNEL|FILE")]
    subject: Option<PathBuf>,
    /// Only these kernels (repeatable)
    #[arg(short = 'k', long = "kernel", value_name = "GLOB", conflicts_with = "subject")]
    kernels: Vec<glob::Pattern>,
    #[command(flatten)]
    options: SurveyOptions,
    /// Write Radeon GPU Analyzer's statistics columns to this file, or with no file print only them
    #[arg(long, value_name = "FILE")]
    csv: Option<Option<PathBuf>>,
    /// Also write the result, with every instruction's count, to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    for path in args.csv.iter().flatten().chain(&args.json) {
        ensure!(
            !isa::code::is_machine_code(path),
            "the result would overwrite the machine code in {}; name another file for it",
            path.display()
        );
    }
    let report = match args.subject.as_deref() {
        Some(path) if is_file(path) => jobs::isa::survey_file(path, &args.options)?,
        subject => {
            let kernels = subject
                .map(kernel_glob)
                .transpose()?
                .map_or(args.kernels.clone(), |glob| vec![glob]);
            let selection = Selection { kernels, ..Selection::default() };
            let suite = shared::load_suite(&selection);
            let suite = match subject.filter(|path| !path.exists()) {
                Some(path) => suite.with_context(|| {
                    format!("{} is no file, so it is taken as a kernel", path.display())
                })?,
                None => suite?,
            };
            jobs::isa::survey_suite(&suite, &selection, &args.options, Host::open_to_inspect)?
        }
    };
    if args.csv == Some(None) {
        output::print(&render::isa::csv(&report)?);
        anstream::eprint!("{}", render::isa::remarks(&report));
    } else {
        output::print(&render::isa::report(&report, args.options.asm));
    }
    if let Some(Some(path)) = &args.csv {
        write::file(path, render::isa::csv(&report)?.as_bytes())?;
    }
    if let Some(path) = &args.json {
        write::json(path, &report)?;
    }
    Ok(if report.has_violations() { Exit::Regression } else { Exit::Pass })
}

/// A path that leads nowhere is reported as a missing file, not as a missing kernel.
fn is_file(path: &Path) -> bool {
    !path.is_dir() && (path.exists() || path.components().count() > 1)
}

/// A kernel's folder, as the shell completes it, stands for the kernel.
fn kernel_glob(subject: &Path) -> Result<glob::Pattern> {
    let folder = subject.canonicalize().ok().filter(|f| f.join(KERNEL_FILE).is_file());
    let text = match folder.as_deref().and_then(Path::file_name) {
        Some(name) => glob::Pattern::escape(&name.to_string_lossy()),
        None => subject.to_string_lossy().into_owned(),
    };
    text.parse().with_context(|| format!("{text:?} is no file, and no valid glob of kernels"))
}
