//! `profile = true`: each GPU kernel of a program as a case.

use std::sync::Arc;

use anyhow::Result;

use super::launch::Program;
use crate::profilers::{DeviceKind, KernelBytes, ProgramProfiler};
use crate::progress;
use crate::runner::contract::{Checked, Unnamed};
use crate::runner::native::NativeRunner;
use crate::schema::{Backend, BytesRead, Case, CaseId, Measured, Missing, Nanos, Status};

const PREFIX: &str = CaseId::GPU_PREFIX;

#[derive(Clone)]
pub struct GpuProfiling {
    pub device: DeviceKind,
    /// The runner whose known read calibrates the counter. `None` where no bytes are wanted.
    pub calibrator: Option<Measured<Arc<NativeRunner>>>,
}

impl GpuProfiling {
    /// The map is by the names of the cases.
    pub(super) fn times(&self, program: &Program, run: &CaseId) -> Measured<Vec<(String, Nanos)>> {
        trace(&ProgramProfiler::find(self.device, program.timeout)?, program, run)
    }

    /// Adds a case for each kernel, and gives their ids.
    pub(super) fn add_cases(
        &self,
        program: &Program,
        run: &CaseId,
        checked: &mut Checked,
    ) -> Result<Vec<CaseId>> {
        let id = |name: String| CaseId { name: Some(name), ..run.clone() };
        progress::show(format!("tracing {run}"));
        let traced = ProgramProfiler::find(self.device, program.timeout)
            .and_then(|profiler| Ok((trace(&profiler, program, run)?, profiler)));
        let (kernels, profiler) = match traced {
            Ok(traced) => traced,
            Err(why) => {
                let all = id(format!("{PREFIX}*"));
                checked.unnamed.insert(all.clone(), Unnamed::GpuKernels);
                checked.cases.push(Case::unmeasured(
                    all,
                    Backend::Command,
                    Status::Skipped,
                    Some(why.to_string()),
                ));
                return Ok(Vec::new());
            }
        };
        let counts = match &self.calibrator {
            Some(Ok(runner)) => Some(
                runner
                    .counters
                    .trusted_source()?
                    .and_then(|source| profiler.count(&|| program.command(run), &source)),
            ),
            Some(Err(why)) => Some(Err(why.clone())),
            None => None,
        };
        let calibrator = self.calibrator.as_ref().and_then(|runner| runner.as_ref().ok());
        let caveat = calibrator.and_then(|runner| runner.counters.caveat());
        let mut ids = Vec::new();
        for (name, _) in kernels {
            let counted = counts.as_ref().map(|counts| bytes_of(&name[PREFIX.len()..], counts));
            let mut case = Case::unmeasured(id(name), Backend::Command, Status::Ok, None);
            case.time_source = Some(profiler.time_source().to_owned());
            match counted {
                Some(Ok(read)) => (case.bytes_read, case.bytes_note) = (Some(read), caveat.clone()),
                Some(Err(why)) => case.bytes_note = Some(why.to_string()),
                None => {}
            }
            ids.push(case.id.clone());
            checked.cases.push(case);
        }
        Ok(ids)
    }
}

/// A profiler that fails gets a second try, since one slip would lose every case.
fn trace(
    profiler: &ProgramProfiler,
    program: &Program,
    run: &CaseId,
) -> Measured<Vec<(String, Nanos)>> {
    let once = || profiler.trace(&|| program.command(run));
    let kernels = once().or_else(|_| once())?.into_iter();
    Ok(kernels
        .filter_map(|kernel| Some((format!("{PREFIX}{}", kernel.name), kernel.mean_ns?)))
        .collect())
}

fn bytes_of(kernel: &str, counts: &Measured<KernelBytes>) -> Measured<BytesRead> {
    match counts.as_ref().map_err(Clone::clone)?.iter().find(|(name, _)| name == kernel) {
        Some((_, read)) => read.clone(),
        None => Err(Missing::new("the counter pass did not run it", "make every run alike")),
    }
}
