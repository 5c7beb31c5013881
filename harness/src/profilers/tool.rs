//! One case under one tool, for `harness profile`.

use std::path::{Path, PathBuf};

use super::drivers::{ncu, perf_record, rocprof_suite, rocprofv3, uprof_cli, uprof_pcm};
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
    /// Hot spots from Linux perf, and bytes from perf_event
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
    /// `None` for perf_event alone, which needs no program.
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
            Tool::Perf => {
                match (perf_record::find(toolbox), find_counter(toolbox, DeviceKind::Cpu)) {
                    (Ok(program), _) => Self { program, profile: perf_record::profile },
                    (Err(_), Ok(_)) => return Ok(None),
                    (Err(program), Err(counter)) => {
                        let cause = format!("{}, and {}", program.cause, counter.cause);
                        return Err(Missing::new(cause, program.remedy));
                    }
                }
            }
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
    match driver {
        Some(Driver { program, profile }) => profile(&program, &mut session, &mut run),
        None => drop(run.note(perf_record::find(toolbox))),
    }
    if tool == Tool::Uprof {
        // uProf does not support every AMD processor.
        if let (true, Ok(perf)) = (run.hot_spots.is_empty(), perf_record::find(toolbox)) {
            perf_record::profile(&perf, &mut session, &mut run);
        }
        run.system_wide = run.note(uprof_pcm::measure(toolbox, &mut session));
    }
    if !matches!(tool, Tool::RocprofCompute | Tool::RocprofSys) {
        count(toolbox, &mut session, &mut run);
    }
    Ok(ToolRun { commands: session.commands, ..run })
}

/// The tool's own figures alone, with no bytes counted and no capture kept.
pub fn try_tool(toolbox: &Toolbox, tool: Tool, target: &Target<'_>) -> Measured<ToolRun> {
    let mut run = ToolRun { tool: tool.name(), ..ToolRun::default() };
    if let Some(Driver { program, profile }) = Driver::find(tool, toolbox)? {
        profile(&program, &mut Session::temporary(toolbox, target)?, &mut run);
    }
    Ok(run)
}

fn count(toolbox: &Toolbox, session: &mut Session<'_>, run: &mut ToolRun) -> Option<()> {
    let counter = run.note(find_counter(toolbox, session.target.device))?;
    run.calibration = run.note(counter.calibrate(session));
    run.bytes_read = run.note(counter.count(run.calibration.as_ref()?, session));
    Some(())
}
