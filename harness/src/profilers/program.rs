//! A user's whole program under the GPU profiler, kernel by kernel.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use super::drivers::{ncu, per_dispatch, rocprofv3};
use super::session::{Purpose, Session};
use super::{DeviceKind, Target, Toolbox, Work};
use crate::schema::capture::{Capture, CapturedKernel};
use crate::schema::{Bytes, BytesRead, Measured, Missing};

/// By kernel name.
pub type KernelBytes = Vec<(String, Measured<BytesRead>)>;

pub struct ProgramProfiler {
    toolbox: Toolbox,
    device: DeviceKind,
    program: PathBuf,
}

impl ProgramProfiler {
    pub fn find(device: DeviceKind, timeout: Duration) -> Measured<Self> {
        let toolbox = Toolbox { timeout, ..Toolbox::installed() };
        let program = match device {
            DeviceKind::NvidiaGpu => ncu::find(&toolbox)?,
            _ => rocprofv3::find(&toolbox)?,
        };
        Ok(Self { toolbox, device, program })
    }

    pub fn time_source(&self) -> &'static str {
        match self.device {
            DeviceKind::NvidiaGpu => "ncu, mean of dispatches run one at a time",
            _ => "rocprofv3 trace, mean of dispatches",
        }
    }

    /// The program's own kernels, each with a mean time.
    pub fn trace(&self, command: &dyn Fn() -> Command) -> Measured<Vec<CapturedKernel>> {
        let capture = self.in_session(command, |session| match self.device {
            DeviceKind::NvidiaGpu => ncu::durations(&self.program, session, Work::Program),
            _ => rocprofv3::trace(&self.program, session, Work::Program),
        })?;
        let mut kernels = capture.kernels;
        kernels.retain(|kernel| !kernel.is_runtime_helper() && kernel.mean_ns.is_some());
        match kernels.is_empty() {
            true => Err(Missing::new("it ran no GPU kernel", "check that it uses the GPU")),
            false => Ok(kernels),
        }
    }

    /// Each kernel's bytes a dispatch, from a pass of their own.
    pub fn count(&self, command: &dyn Fn() -> Command, source: &str) -> Measured<KernelBytes> {
        let capture = self.in_session(command, |session| {
            let (program, purpose) = (&self.program, Purpose::Capture);
            match self.device {
                DeviceKind::NvidiaGpu => {
                    ncu::pass(program, session, ncu::BYTES, Work::Program, purpose)
                }
                _ => rocprofv3::counter_pass(
                    program,
                    session,
                    rocprofv3::BYTES,
                    Work::Program,
                    purpose,
                ),
            }
        })?;
        let read = |kernel: CapturedKernel| {
            let each = kernel.bytes_per_dispatch().filter(|bytes| *bytes >= 1.0);
            let read = each.map(|bytes| BytesRead {
                value: Bytes(bytes.round() as u64),
                source: source.to_owned(),
                noise: per_dispatch::noise(bytes),
            });
            let none = || Missing::new("no bytes were counted", "it may read only from cache");
            (kernel.name, read.ok_or_else(|| kernel.bytes_not_measured.unwrap_or_else(none)))
        };
        Ok(capture.kernels.into_iter().map(read).collect())
    }

    fn in_session(
        &self,
        command: &dyn Fn() -> Command,
        job: impl FnOnce(&mut Session) -> Measured<Capture>,
    ) -> Measured<Capture> {
        let (expected_bytes, known_bytes) = (Bytes(0), Bytes(0));
        let target = Target {
            device: self.device,
            arch: None,
            expected_bytes,
            known_bytes,
            command: &|_| command(),
        };
        job(&mut Session::temporary(&self.toolbox, &target)?)
    }
}
