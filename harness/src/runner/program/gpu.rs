//! What a GPU profiler tells of a program: each kernel under `profile = true`, and some measures.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::answer::AnswerFile;
use super::launch::Launcher;
use crate::profilers::{DeviceKind, KernelBytes, ProgramProfiler, ProgramTrace};
use crate::progress;
use crate::runner::contract::{Checked, Unnamed};
use crate::runner::native::NativeRunner;
use crate::schema::{Backend, BytesRead, Case, CaseId, Measured, Missing, Nanos, Status};
use crate::suite::checks::Taken;

const PREFIX: &str = CaseId::GPU_PREFIX;

/// Each time or cost, by the name of its case.
pub type Figures = HashMap<String, Measured<Nanos>>;

#[derive(Clone)]
pub struct GpuProfiling {
    pub device: DeviceKind,
    /// The runner whose known read calibrates the counter. `None` where no bytes are wanted.
    pub calibrator: Option<Measured<Arc<NativeRunner>>>,
}

impl GpuProfiling {
    pub(super) fn figures(&self, launcher: &Launcher, run: &CaseId) -> Result<Measured<Figures>> {
        Ok(self.trace(launcher, run)?.map(|(trace, _)| {
            let times = kernel_times(&trace).map(|(name, time)| (name, Ok(time)));
            let costs = launcher.checks.measures.iter().filter_map(|(name, rule)| {
                let value = value_of(rule.traced()?, &trace);
                Some((name.clone(), value.map(|value| rule.better.cost(value))))
            });
            times.chain(costs).collect()
        }))
    }

    /// Adds a case for each kernel and each measure of the trace, and gives their ids.
    pub(super) fn add_cases(
        &self,
        launcher: &Launcher,
        run: &CaseId,
        checked: &mut Checked,
    ) -> Result<Vec<CaseId>> {
        let case = |name: &str| {
            let id = CaseId { name: Some(name.to_owned()), ..run.clone() };
            Case::unmeasured(id, Backend::Command, Status::Ok, None)
        };
        progress::show(format!("tracing {run}"));
        let (traced, start) = (self.trace(launcher, run)?, checked.cases.len());
        for (name, rule) in &launcher.checks.measures {
            let Some(taken) = rule.traced() else { continue };
            let measure = traced.as_ref().map_err(Clone::clone).and_then(|(trace, profiler)| {
                Ok(rule.measure(value_of(taken, trace)?, profiler.source()))
            });
            let mut case = case(name);
            match measure {
                Ok(measure) => case.measure = Some(measure),
                Err(why) => case.set_status(Status::Skipped, &why.to_string()),
            }
            checked.cases.push(case);
        }
        match traced {
            _ if !launcher.program.config.profile => {}
            Ok((trace, profiler)) => {
                let counts = self.count(&profiler, launcher, run)?;
                let calibrator = self.calibrator.as_ref().and_then(|runner| runner.as_ref().ok());
                let caveat = calibrator.and_then(|runner| runner.counters.caveat());
                for (name, _) in kernel_times(&trace) {
                    let mut case = case(&name);
                    case.time_source = Some(profiler.time_source().to_owned());
                    match counts.as_ref().map(|counts| bytes_of(&name[PREFIX.len()..], counts)) {
                        Some(Ok(read)) => {
                            (case.bytes_read, case.bytes_note) = (Some(read), caveat.clone())
                        }
                        Some(Err(why)) => case.bytes_note = Some(why.to_string()),
                        None => {}
                    }
                    checked.cases.push(case);
                }
            }
            Err(why) => {
                let mut all = case(&format!("{PREFIX}*"));
                all.set_status(Status::Skipped, &why.to_string());
                checked.unnamed.insert(all.id.clone(), Unnamed::GpuKernels);
                checked.cases.push(all);
            }
        }
        Ok(checked.cases[start..].iter().map(|case| case.id.clone()).collect())
    }

    /// A profiler that fails gets a second try, since one slip would lose every case.
    fn trace(
        &self,
        Launcher { program, checks, .. }: &Launcher,
        run: &CaseId,
    ) -> Result<Measured<(ProgramTrace, ProgramProfiler)>> {
        let answer = AnswerFile::new(&program.config)?;
        Ok(ProgramProfiler::find(self.device, program.timeout).and_then(|profiler| {
            let command = || program.command(run, &answer);
            let once = || profiler.trace(&command, checks.takes(Taken::Waits));
            Ok((once().or_else(|_| once())?, profiler))
        }))
    }

    fn count(
        &self,
        profiler: &ProgramProfiler,
        launcher: &Launcher,
        run: &CaseId,
    ) -> Result<Option<Measured<KernelBytes>>> {
        let answer = AnswerFile::new(&launcher.program.config)?;
        let command = || launcher.program.command(run, &answer);
        Ok(match &self.calibrator {
            Some(Ok(runner)) => Some(
                runner.counters.trusted_source()?.and_then(|one| profiler.count(&command, &one)),
            ),
            Some(Err(why)) => Some(Err(why.clone())),
            None => None,
        })
    }
}

fn kernel_times(trace: &ProgramTrace) -> impl Iterator<Item = (String, Nanos)> {
    let kernels = trace.kernels.iter();
    kernels.filter_map(|kernel| Some((format!("{PREFIX}{}", kernel.name), kernel.mean_ns?)))
}

fn value_of(taken: Taken, trace: &ProgramTrace) -> Measured<f64> {
    let activity = trace.activity.as_ref().map_err(Clone::clone);
    let count = match taken {
        Taken::GpuIdle => activity?.idle_ns,
        Taken::Waits => activity?.waits.ok_or_else(|| {
            Missing::new("the trace has no calls of HIP", "check that it uses HIP's runtime")
        })?,
        _ => trace.kernels.iter().map(|kernel| kernel.dispatches).sum(),
    };
    Ok(count as f64)
}

fn bytes_of(kernel: &str, counts: &Measured<KernelBytes>) -> Measured<BytesRead> {
    match counts.as_ref().map_err(Clone::clone)?.iter().find(|(name, _)| name == kernel) {
        Some((_, read)) => read.clone(),
        None => Err(Missing::new("the counter pass did not run it", "make every run alike")),
    }
}
