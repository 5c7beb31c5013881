//! AMDuProfPcm: memory traffic at the data fabric, for every process on the machine.

use std::path::PathBuf;
use std::process::Command;

use crate::profilers::session::{Purpose, Session};
use crate::profilers::{Target, Toolbox, Work};
use crate::schema::{BytesPerSecond, Measured, Missing, SystemWide};

const READ_RATE: &str = "Total Mem RdBw";
/// What the launch reads. The tool's rates are coarse, so the calls must last.
const TRAFFIC_BYTES: u64 = 4 << 30;
const REMEDY: &str = "it needs `sysctl kernel.perf_event_paranoid=0`, the amd_uncore module, and a \
                      CPU for which `AMDuProfPcm -h` lists `memory`";

/// `None` where uProf is not installed, which needs no remark.
pub fn system_wide(toolbox: &Toolbox, target: &Target<'_>) -> Option<Measured<SystemWide>> {
    find(toolbox).ok()?;
    Some(Session::temporary(toolbox, target).and_then(|mut session| measure(toolbox, &mut session)))
}

fn find(toolbox: &Toolbox) -> Measured<PathBuf> {
    toolbox.find("AMDuProfPcm", "AMD uProf")
}

/// Only the rate: the tool does not say how long it counted for, so bytes cannot be had from it.
pub fn measure(toolbox: &Toolbox, session: &mut Session<'_>) -> Measured<SystemWide> {
    let program: PathBuf = find(toolbox)?;
    let work = session.target.reading(Work::Kernel { calls: 1 }, TRAFFIC_BYTES);
    let file = session.folder(Purpose::Capture, "pcm")?.join("memory.csv");
    let mut command = Command::new(program);
    command.args(["-m", "memory", "-a", "-C", "-o"]).arg(&file).arg("--");
    let ended = session.launch(command, work)?.succeeded(REMEDY)?;
    let mut metrics = ended.capture(&file)?.system_metrics;
    metrics.retain(|metric| metric.scope.starts_with("System"));
    let rate = (metrics.iter().find(|metric| metric.name.starts_with(READ_RATE)))
        .and_then(|metric| BytesPerSecond::new(metric.mean * 1e9))
        .ok_or_else(|| {
            Missing::new(format!("AMDuProfPcm's {READ_RATE} is absent or zero"), REMEDY)
        })?;
    let source = format!("AMDuProfPcm {READ_RATE}");
    Ok(SystemWide { source, read_bytes_per_second: rate, bytes_per_call: None, metrics })
}
