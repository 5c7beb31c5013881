//! rocprof-compute and rocprof-sys, whose captures are mainly for their own viewers.

use std::path::Path;
use std::process::Command;

use super::per_dispatch::{self, COUNTED_CALLS, TRACED_CALLS};
use super::rocprofv3;
use crate::profilers::session::{Purpose, RERUN, Session};
use crate::profilers::{DeviceKind, Work};
use crate::schema::capture::{Capture, CapturedKernel};
use crate::schema::profile::ToolRun;
use crate::schema::{Bytes, BytesRead, Measured, Missing};

/// rocprof-compute runs the program once for each of many passes, then measures the roofline.
const COMPUTE_PATIENCE: u32 = 15;

pub fn compute(program: &Path, session: &mut Session<'_>, run: &mut ToolRun) {
    if let Some(capture) = run.note(compute_capture(program, session)) {
        run.bytes_read = run.note(bytes(&capture));
        run.cache_hit_rate = run.note(per_dispatch::hit_rate(&capture, COUNTED_CALLS));
    }
}

fn compute_capture(program: &Path, session: &mut Session<'_>) -> Measured<Capture> {
    let mut help = Command::new(program);
    help.args(["profile", "--help"]);
    // Later versions renamed the option.
    let renamed = session.run(help)?.log.contains("--output-directory");
    let folder = session.folder(Purpose::Capture, "workload")?;
    let mut command = Command::new(program);
    command.args(["profile", "--name", "harness"]);
    command.arg(if renamed { "--output-directory" } else { "--path" }).arg(&folder).arg("--");
    command.env(rocprofv3::TEMPORARY_FOLDER, session.folder(Purpose::Check, "temporary")?);
    session.timeout *= COMPUTE_PATIENCE;
    let ended = session.launch(command, Work::Kernel { calls: COUNTED_CALLS })?;
    ended.succeeded("gfx1151 needs rocprof-compute 3.6 (ROCm 7.13) or later")?.capture(&folder)
}

/// Shown only: calibrating would take all the passes again.
fn bytes(capture: &Capture) -> Measured<BytesRead> {
    let kernels: Vec<(&CapturedKernel, f64)> =
        per_dispatch::of_calls(capture, COUNTED_CALLS).collect();
    let absent = || Missing::new("the workload lacks the calls' dispatches", RERUN);
    let (main, _) = kernels.first().ok_or_else(absent)?;
    let source = (main.bytes_source.as_ref())
        .ok_or_else(|| main.bytes_not_measured.clone().unwrap_or_else(absent))?;
    let each =
        |(kernel, count): &(&CapturedKernel, f64)| Some(kernel.bytes_per_dispatch()? * count);
    Ok(BytesRead {
        value: Bytes(
            kernels.iter().map(each).sum::<Option<f64>>().ok_or_else(absent)?.round() as u64
        ),
        source: format!("rocprof-compute {source}, not calibrated"),
        noise: per_dispatch::NOISE,
    })
}

pub fn systems(program: &Path, session: &mut Session<'_>, run: &mut ToolRun) {
    let Some(folder) = run.note(session.folder(Purpose::Capture, "trace")) else { return };
    let mut command = Command::new(program);
    command.env("ROCPROFSYS_OUTPUT_PATH", &folder).env("ROCPROFSYS_USE_ROCPD", "ON").arg("--");
    let ended = session.launch(command, Work::Kernel { calls: TRACED_CALLS });
    let Some(ended) = run.note(ended.and_then(|ended| ended.succeeded(RERUN))) else { return };
    if session.target.device == DeviceKind::AmdGpu {
        let trace = ended.capture(&folder).map_err(|why| {
            Missing::new(why.cause, "open its .proto file in Perfetto; times need its rocpd output")
        });
        run.time_ns = run.note(trace.and_then(|trace| per_dispatch::time(&trace, TRACED_CALLS)));
    }
}
