//! One case, timed by the harness and then run under a profiler.

use std::path::Path;

use anyhow::{Result, bail};

use super::run;
use crate::profilers::{self, Tool, Toolbox};
use crate::progress;
use crate::schema::profile::{Profile, Roofline, ToolRun};
use crate::schema::{Calibration, CaseId};
use crate::session::{Host, Revision};
use crate::suite::Suite;

const PROCESSES: usize = 5;

pub fn profile(host: &Host, suite: Suite, tool: Option<Tool>, keep: &Path) -> Result<Profile> {
    if suite.kernels.len() > 1 {
        bail!("a profile takes one kernel, and that name matches {}", suite.kernels.len());
    }
    if suite.kernels.iter().any(|kernel| kernel.command.is_some()) {
        bail!("that is a command; set profile = true in its kernel.toml and use `harness run`");
    }
    let mut built = Revision::build(host, suite)?;
    built.require_usable(&host.options.require)?;
    let size = |id: &&CaseId| (id.shape.volume() as u128, id.threads);
    let largest = built.cases().map(|case| &case.id).max_by_key(size).cloned();
    built.variants[0].cases.retain(|case| Some(&case.id) == largest.as_ref());
    let mut record = run::measure(host, &mut built, None, PROCESSES)?;
    let case = &mut record.cases[0];
    let Some(subject) = built.variants[0].subject().filter(|_| case.is_ok()) else {
        return Ok(Profile { record, profiler: ToolRun::default(), roofline: None });
    };

    let toolbox = Toolbox::installed();
    let profiler = host.native(case.backend)?.with_target(subject.id, case, |target| {
        let tool = tool.unwrap_or_else(|| Tool::default_for(&toolbox, target.device));
        progress::show(format!("running {} under {}", case.id, tool.name()));
        profilers::run_tool(&toolbox, tool, target, keep).unwrap_or_else(|why| ToolRun {
            tool: tool.name(),
            not_measured: vec![why],
            ..ToolRun::default()
        })
    })?;
    if let Some(counted) = &profiler.bytes_read {
        (case.bytes_read, case.bytes_note) =
            (Some(counted.clone()), profiler.calibration.as_ref().and_then(Calibration::caveat));
    }
    case.system_wide = profiler.system_wide.clone();
    let roofline = Roofline::of(case);
    record.calibrations.extend(profiler.calibration.clone());
    Ok(Profile { record, profiler, roofline })
}
