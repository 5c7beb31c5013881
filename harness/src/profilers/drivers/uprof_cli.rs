//! AMDuProfCLI: hot spots, with their branch, cache and vector counts.
//!
//! Never run against the real tool: that `RETIRED_SSE_AVX_FLOPS` selects that event is assumed.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::capture;
use crate::profilers::session::{Purpose, Session};
use crate::profilers::{Toolbox, Work};
use crate::schema::profile::ToolRun;
use crate::schema::{Measured, Missing};

/// What a launch reads, so that the kernel draws more samples than set-up.
pub(super) const TRAFFIC_BYTES: u64 = 4 << 30;
const REMEDY: &str = "it needs a CPU that uProf supports and `sysctl kernel.perf_event_paranoid=1`";

pub fn find(toolbox: &Toolbox) -> Measured<PathBuf> {
    toolbox.find("AMDuProfCLI", "AMD uProf")
}

pub fn profile(program: &Path, session: &mut Session<'_>, run: &mut ToolRun) {
    let mut reports = Vec::new();
    let mut add = |options: [&str; 2]| {
        run.note(sample(program, session, options)).map(|folder| reports.push(folder)).is_some()
    };
    if add(["--config", "assess"]) {
        add(["-e", "event=RETIRED_SSE_AVX_FLOPS"]);
    } else {
        // Sampling by timer needs no hardware counters.
        add(["--config", "tbp"]);
    }
    run.hot_spots = capture::read(&reports).map(|capture| capture.hot_spots).unwrap_or_default();
}

/// Returns the folder of a report that has hot spots.
fn sample(program: &Path, session: &mut Session<'_>, options: [&str; 2]) -> Measured<PathBuf> {
    let folder = session.folder(Purpose::Capture, "uprof")?;
    let mut command = Command::new(program);
    command.arg("profile").args(options).arg("-o").arg(&folder);
    let work = session.target.reading(Work::Kernel { calls: 1 }, TRAFFIC_BYTES);
    if session.launch(command, work)?.succeeded(REMEDY)?.capture(&folder)?.hot_spots.is_empty() {
        return Err(Missing::new(
            format!("AMDuProfCLI took no samples for {}", options[1]),
            REMEDY,
        ));
    }
    Ok(folder)
}
