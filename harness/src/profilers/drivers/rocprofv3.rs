//! rocprofv3. Each pass is a launch of its own, the one way that works on every version.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::per_dispatch::{self, COUNTED_CALLS, TRACED_CALLS};
use crate::profilers::session::{Ended, Purpose, RERUN, Session};
use crate::profilers::target::BytesPerCall;
use crate::profilers::{Toolbox, Work};
use crate::schema::capture::Capture;
use crate::schema::profile::ToolRun;
use crate::schema::{Measured, Missing};

/// In KiB. On gfx1151 it takes all four L2 counter slots, so it has a pass to itself.
pub const BYTES: &str = "FETCH_SIZE";
const HIT_RATE: &str = "L2CacheHit";

pub fn find(toolbox: &Toolbox) -> Measured<PathBuf> {
    toolbox.find("rocprofv3", "rocprofiler-sdk")
}

pub fn read_bytes(program: &Path, session: &mut Session<'_>, work: Work) -> Measured<BytesPerCall> {
    per_dispatch::read_bytes(work, (BYTES, 1024.0), |work, purpose| {
        counter_pass(program, session, BYTES, work, purpose)
    })
}

pub fn profile(program: &Path, session: &mut Session<'_>, run: &mut ToolRun) {
    let trace = trace(program, session, Work::Kernel { calls: TRACED_CALLS });
    run.time_ns = run.note(trace.and_then(|trace| per_dispatch::time(&trace, TRACED_CALLS)));
    let work = Work::Kernel { calls: COUNTED_CALLS };
    let hits = counter_pass(program, session, HIT_RATE, work, Purpose::Capture);
    run.cache_hit_rate =
        run.note(hits.and_then(|hits| per_dispatch::hit_rate(&hits, COUNTED_CALLS)));
}

pub fn trace(program: &Path, session: &mut Session<'_>, work: Work) -> Measured<Capture> {
    let folder = session.folder(Purpose::Capture, "trace")?;
    let mut command = Command::new(program);
    command.args(["--kernel-trace", "--stats"]);
    finish(&launch(command, session, &folder, work)?, &folder)
}

pub fn counter_pass(
    program: &Path,
    session: &mut Session<'_>,
    counter: &str,
    work: Work,
    purpose: Purpose,
) -> Measured<Capture> {
    let folder = session.folder(purpose, counter)?;
    let mut command = Command::new(program);
    command.args(["--pmc", counter]);
    let mut ended = launch(command, session, &folder, work)?;
    // ROCm 6.2 takes counters only from a file.
    let list = folder.join("counters.txt");
    if !ended.status.success()
        && ended.log.contains("unrecognized arguments: --pmc")
        && std::fs::write(&list, format!("pmc: {counter}\n")).is_ok()
    {
        let mut command = Command::new(program);
        command.arg("-i").arg(&list);
        ended = launch(command, session, &folder, work)?;
    }
    // An unknown counter is only a warning, and the run goes on without it.
    if ended.log.contains("Missing: [") {
        let cause = format!("rocprofv3 has no {counter} for this GPU");
        return Err(Missing::new(cause, "update ROCm (gfx1151 has counters from 7.2)"));
    }
    finish(&ended, &folder)
}

fn launch(
    mut command: Command,
    session: &mut Session<'_>,
    folder: &Path,
    work: Work,
) -> Measured<Ended> {
    command.args(["--output-format", "csv", "-d"]).arg(folder).args(["-o", "run", "--"]);
    session.launch(command, work)
}

/// rocprofv3 can fail after writing good files, so those count first; callers check them for
/// every call's dispatches.
fn finish(ended: &Ended, folder: &Path) -> Measured<Capture> {
    match ended.capture(folder) {
        Ok(capture) if !capture.kernels.is_empty() => Ok(capture),
        unusable if ended.status.success() => unusable,
        _ if ended.log.contains("/dev/kfd") || ended.log.contains("ermission denied") => Err(ended
            .failure("join the groups that own /dev/kfd and /dev/dri, usually render and video")),
        _ if ended.log.contains("aqlprofile") => {
            Err(ended.failure("update ROCm, and put its lib folder first in LD_LIBRARY_PATH"))
        }
        _ => Err(ended.failure(RERUN)),
    }
}
