//! AMDuProfPcm: memory traffic at the data fabric, for every process on the machine.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::profilers::session::{Purpose, Session};
use crate::profilers::{Target, Toolbox, Work};
use crate::schema::{Bytes, BytesPerSecond, Measured, Missing, SystemWide};

const READ_RATE: &str = "Total Mem RdBw";
/// What the longer launch reads. The tool's rates are coarse, so the calls must last.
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

pub fn measure(toolbox: &Toolbox, session: &mut Session<'_>) -> Measured<SystemWide> {
    let program: PathBuf = find(toolbox)?;
    let one = Work::Kernel { calls: 1 };
    let many = session.target.reading(one, TRAFFIC_BYTES);
    let (long, long_bytes) = launch(&program, session, many, Purpose::Capture)?;
    let bytes_per_call = launch(&program, session, one, Purpose::Check)
        .ok()
        .map(|(_, short_bytes)| (long_bytes - short_bytes) / (many.calls() - 1) as f64)
        .filter(|bytes| *bytes >= 1.0)
        .map(|bytes| Bytes(bytes as u64));
    Ok(SystemWide { bytes_per_call, ..long })
}

/// The report, and the bytes that its rate comes to over the launch.
fn launch(
    program: &Path,
    session: &mut Session<'_>,
    work: Work,
    purpose: Purpose,
) -> Measured<(SystemWide, f64)> {
    let file = session.folder(purpose, "pcm")?.join("memory.csv");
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
    let bytes = rate.get() * ended.wall.as_secs_f64();
    Ok((SystemWide { source, read_bytes_per_second: rate, bytes_per_call: None, metrics }, bytes))
}
