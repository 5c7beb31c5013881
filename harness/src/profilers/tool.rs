//! One case under one tool, for `harness profile`.

use std::path::{Path, PathBuf};

use super::drivers::{ncu, rocprof_suite, rocprofv3, uprof_cli, uprof_pcm};
use super::session::{Purpose, Session};
use super::{DeviceKind, Target, Toolbox, find_counter};
use crate::schema::profile::ToolRun;
use crate::schema::{Measured, Missing};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Tool {
    Rocprofv3,
    RocprofCompute,
    RocprofSys,
    Ncu,
    /// AMDuProfCLI and AMDuProfPcm, with bytes from perf_event
    Uprof,
    /// Linux perf_event
    Perf,
}

impl Tool {
    pub fn default_for(toolbox: &Toolbox, device: DeviceKind) -> Self {
        match device {
            DeviceKind::AmdGpu => Self::Rocprofv3,
            DeviceKind::NvidiaGpu => Self::Ncu,
            DeviceKind::Cpu if uprof_cli::find(toolbox).is_ok() => Self::Uprof,
            DeviceKind::Cpu => Self::Perf,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    fn suits(self, device: DeviceKind) -> bool {
        match self {
            Self::Rocprofv3 | Self::RocprofCompute => device == DeviceKind::AmdGpu,
            Self::RocprofSys => device != DeviceKind::NvidiaGpu,
            Self::Ncu => device == DeviceKind::NvidiaGpu,
            Self::Uprof | Self::Perf => device == DeviceKind::Cpu,
        }
    }
}

impl ToolRun {
    /// The figure, or else `None` with the reason noted.
    pub(super) fn note<T>(&mut self, figure: Measured<T>) -> Option<T> {
        figure.map_err(|why| self.not_measured.push(why)).ok()
    }
}

/// A tool's program, and the function that runs it.
struct Driver {
    program: PathBuf,
    profile: fn(&Path, &mut Session<'_>, &mut ToolRun),
}

impl Driver {
    /// `None` for perf_event, which has no program.
    fn find(tool: Tool, toolbox: &Toolbox) -> Measured<Option<Self>> {
        Ok(Some(match tool {
            Tool::Rocprofv3 => {
                Self { program: rocprofv3::find(toolbox)?, profile: rocprofv3::profile }
            }
            Tool::RocprofCompute => Self {
                program: toolbox.find("rocprof-compute", "rocprofiler-compute")?,
                profile: rocprof_suite::compute,
            },
            Tool::RocprofSys => Self {
                program: toolbox.find("rocprof-sys-sample", "rocprofiler-systems")?,
                profile: rocprof_suite::systems,
            },
            Tool::Ncu => Self { program: ncu::find(toolbox)?, profile: ncu::profile },
            Tool::Uprof => Self { program: uprof_cli::find(toolbox)?, profile: uprof_cli::profile },
            Tool::Perf => return find_counter(toolbox, DeviceKind::Cpu).map(|_| None),
        }))
    }
}

/// Keeps the raw capture in a new folder under `keep`. Fails only if the tool cannot be tried.
pub fn run_tool(
    toolbox: &Toolbox,
    tool: Tool,
    target: &Target<'_>,
    keep: &Path,
) -> Measured<ToolRun> {
    if !tool.suits(target.device) {
        return Err(Missing::new(
            format!("{} does not profile the device that this kernel runs on", tool.name()),
            format!("use --tool {}", Tool::default_for(toolbox, target.device).name()),
        ));
    }
    let driver = Driver::find(tool, toolbox)?;
    let mut session = Session::kept(toolbox, target, keep, tool.name())?;
    let folder = session.place(Purpose::Capture);
    let mut run = ToolRun { tool: tool.name(), folder, ..ToolRun::default() };
    if let Some(Driver { program, profile }) = driver {
        profile(&program, &mut session, &mut run);
    }
    if tool == Tool::Uprof {
        run.system_wide = run.note(uprof_pcm::measure(toolbox, &mut session));
    }
    if !matches!(tool, Tool::RocprofCompute | Tool::RocprofSys) {
        count(toolbox, &mut session, &mut run);
    }
    Ok(ToolRun { commands: session.commands, ..run })
}

fn count(toolbox: &Toolbox, session: &mut Session<'_>, run: &mut ToolRun) -> Option<()> {
    let counter = run.note(find_counter(toolbox, session.target.device))?;
    run.calibration = run.note(counter.calibrate(session));
    run.bytes_read = run.note(counter.count(run.calibration.as_ref()?, session));
    Some(())
}
