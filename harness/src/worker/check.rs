//! Nothing is timed until it is right.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;

use super::device::{Buffer, Device};
use super::kernel::Kernel;
use super::operands::Operands;
use super::prepared::Prepared;
use super::protocol::{CheckedCase, Threading};
use super::touched;
use super::workload::{Workload, Workloads};
use crate::operation::Draw;
use crate::schema::{Bytes, Nanos, Preparation, Shape, Status};

/// One copy of a workload, with every buffer between guards.
struct Guarded {
    copy: Prepared,
    operands: Operands,
}

impl Guarded {
    /// Fails unless the kernel passes every trial of this draw.
    fn tried(workload: &Rc<Workload>, draw: Draw) -> Result<Self> {
        let (kernel, specs) = (&workload.kernel, &workload.buffers.cold);
        let mut cold = Vec::new();
        for (index, size) in workload.cold_sizes().enumerate() {
            let buffer = Buffer::new(&kernel.context.device, size, &specs[index].name)?;
            workload.write_cold(index, buffer.span())?;
            buffer.set_read_only(!specs[index].is_in_place);
            cold.push(buffer);
        }
        let operands = Operands::new(workload)?;
        kernel.context.device.finish()?;
        let copy = Prepared::new(workload, cold.iter().map(Buffer::span).cloned().collect())?;
        for trial in kernel.spec.trials().iter().filter(|trial| trial.draw == draw) {
            if !kernel.context.device.admits_call() {
                break;
            }
            operands.set_input(trial.input)?;
            copy.restore(&operands)?;
            if trial.is_poisoned {
                operands.poison()?;
            }
            copy.waited(|| copy.call(&operands))?;
            for (buffer, spec) in cold.iter().zip(specs) {
                if let Some(place) = buffer.overrun()? {
                    return Err(
                        kernel.fault(Status::Wrong, format!("wrote {place} of {}", spec.name))
                    );
                }
            }
            copy.verify(&operands, trial.hint)?;
        }
        Ok(Self { copy, operands })
    }

    /// The bytes that one call touches, or the reason why they cannot be counted. The trials have
    /// gone before, so whatever a kernel does only on its first call is left out.
    fn touched(&self) -> Result<Result<Bytes, String>> {
        let Self { copy, operands } = self;
        let Workload { kernel, buffers, .. } = &*operands.workload;
        if !matches!(kernel.context.device, Device::Cpu) {
            return Ok(Err("a GPU kernel's bytes need rocprofv3 or ncu".to_owned()));
        }
        let read: Vec<_> =
            copy.cold.iter().chain(operands.inputs.iter().map(Buffer::span)).collect();
        let measure = || touched::measure(&read, || copy.call(operands).map(drop));
        let bytes = copy.afresh(operands, measure)?;
        copy.verify(operands, " on a repeated call")?;
        let Some(bytes) = bytes else {
            return Ok(Err("too many pages to watch; raise vm.max_map_count".to_owned()));
        };
        // A kernel that says it has its own copy, and reads this one all the same, is counted.
        let is_private = kernel.operation.reads_private_copy();
        let least = |index: usize| {
            buffers.cold[index].least_read.max(if is_private {
                buffers.cold[index].bytes / 2
            } else {
                0
            })
        };
        if (0..buffers.cold.len()).any(|index| bytes[index] < least(index) as u64) {
            return Ok(Err(
                "it reads a private copy of the weights, which only a counter can see".to_owned()
            ));
        }
        Ok(Ok(Bytes(bytes.iter().sum())))
    }
}

pub fn check(kernel: &Rc<Kernel>, workloads: &mut Workloads, shape: Shape) -> Result<CheckedCase> {
    let workload = workloads.get(kernel, shape, Draw::First)?;
    let first = Guarded::tried(&workload, Draw::First)?;
    let bytes_touched = first.touched()?;
    // The first copy is still alive, so the second lies at another address.
    let second = Guarded::tried(&workloads.get(kernel, shape, Draw::Second)?, Draw::Second)?;
    let least = |one: Duration, other: Duration| Nanos::new(one.min(other).as_nanos() as f64);
    let preparation = Preparation {
        pack_ns: least(workload.pack_time, second.operands.workload.pack_time),
        setup_ns: least(first.copy.setup_time, second.copy.setup_time),
    };
    let left_running = kernel.context.left_running();
    let threading = match (&kernel.context.device, &kernel.openmp) {
        (Device::Cpu, Some(runtime)) if left_running.threads == 0 => {
            Threading::OpenMp(runtime.clone())
        }
        _ if !left_running.is_empty() => Threading::Own,
        _ => Threading::Lent,
    };
    let (bytes_expected, code_path) =
        (workload.bytes_expected(), kernel.functions.common().describe());
    second.operands.workload.problem.passed()?;
    Ok(CheckedCase {
        bytes_expected,
        bytes_touched,
        preparation,
        left_running,
        threading,
        code_path,
        checked_against: workload.problem.passed()?,
    })
}
