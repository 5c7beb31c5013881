//! Checks programs by running them once.

use std::process::Command;
use std::sync::Arc;

use anyhow::Result;

use super::gpu::GpuProfiling;
use super::launch::{self, Launch, Program};
use super::turns::{Known, Turns};
use crate::os::child;
use crate::progress;
use crate::reported::{Figure, NamedResult, Reading, Statement};
use crate::runner::contract::{Checked, Registry, Round, Runner, Subject, Unnamed};
use crate::schema::{Backend, Case, CaseId, Rate, Status};
use crate::worker::protocol::SubjectId;

pub struct ProgramRunner {
    programs: Registry<Known>,
    /// Show each command, and what was read from its output.
    explains: bool,
}

impl ProgramRunner {
    pub fn new(explains: bool) -> Self {
        Self { programs: Registry::new(), explains }
    }

    /// `gpu` is present for a program whose GPU kernels are cases too.
    pub fn add(self: &Arc<Self>, program: Program, gpu: Option<GpuProfiling>) -> Subject {
        let known = Known {
            program: Arc::new(program),
            gpu,
            traced: Arc::default(),
            leaves_daemon: false,
            cases: Arc::default(),
        };
        Subject { id: self.programs.add(known), runner: self.clone() }
    }
}

impl Runner for ProgramRunner {
    /// Runs the program once for each shape and thread count, which also warms what it reads.
    fn check(&self, subject: SubjectId, runs: &[CaseId]) -> Result<Checked> {
        let Known { program, gpu, .. } = self.programs.get(subject);
        let (mut checked, mut traced) = (Checked::default(), Vec::new());
        let mut leaves_daemon = false;
        for run in runs {
            progress::show(format!("running {run}"));
            let launch = program.launch(run, !leaves_daemon)?;
            if self.explains {
                explain(run, &program.command(run), &launch);
            }
            let (status, cause) = match launch {
                Launch::Read { outcomes, left_running, .. } => {
                    let source = launch::source(&program.config.reader);
                    leaves_daemon |= !left_running.is_empty();
                    for outcome in outcomes {
                        let mut case = case_of(run, outcome, &source);
                        case.left_running.processes.clone_from(&left_running);
                        checked.cases.push(case);
                    }
                    if let Some(gpu) = &gpu {
                        traced.extend(gpu.add_cases(&program, run, &mut checked)?);
                    }
                    continue;
                }
                Launch::Ended(status, cause) => (status, cause),
                Launch::Unreadable(cause) => {
                    checked.config_error.get_or_insert(format!("{run}: {cause}"));
                    (Status::Failed, cause.lines().next().unwrap_or_default().to_owned())
                }
            };
            checked.cases.push(Case::unmeasured(
                run.clone(),
                Backend::Command,
                status,
                Some(cause),
            ));
            checked.unnamed.insert(run.clone(), Unnamed::AllResults);
        }
        self.programs.with(subject, |known| {
            (known.traced, known.leaves_daemon) = (Arc::new(traced), leaves_daemon)
        });
        self.follow(subject, &checked.cases);
        Ok(checked)
    }

    fn follow(&self, subject: SubjectId, cases: &[Case]) {
        self.programs.with(subject, |known| known.cases = Arc::new(cases.to_vec()));
    }

    fn can_share(&self, _: &[SubjectId]) -> bool {
        false
    }

    fn round(&self) -> Box<dyn Round + '_> {
        Box::new(Turns::new(&self.programs))
    }
}

fn case_of(run: &CaseId, result: NamedResult, source: &str) -> Case {
    let NamedResult { name, identity, statement, .. } = result;
    let mut case =
        Case::unmeasured(CaseId { name, ..run.clone() }, Backend::Command, Status::Ok, None);
    case.identity = Some(identity).filter(|identity| !identity.settings.is_empty());
    match statement {
        Statement::Figure(Figure { time, rate_unit }) => {
            case.time_source = Some(source.to_owned());
            case.rate = rate_unit.map(|unit| Rate::of(time, unit));
        }
        Statement::Skipped(why) => case.set_status(Status::Skipped, &why),
        Statement::Failed(why) => case.set_status(Status::Failed, &why),
    }
    case
}

fn explain(run: &CaseId, command: &Command, launch: &Launch) {
    progress::say(&format!("{run}: {}", child::shell_line(command)));
    let lines: Vec<String> = match launch {
        Launch::Read { readings, .. } => readings.iter().map(in_words).collect(),
        Launch::Ended(_, cause) | Launch::Unreadable(cause) => {
            cause.lines().map(Into::into).collect()
        }
    };
    for line in lines {
        progress::say(&format!("  {line}"));
    }
}

fn in_words(Reading { identity, statement, origin, .. }: &Reading) -> String {
    let meaning = match statement {
        Statement::Figure(Figure { time, rate_unit: None }) => format!("{time}, less is better"),
        Statement::Figure(Figure { time, rate_unit: Some(unit) }) => {
            format!("{}, more is better", Rate::of(*time, unit.clone()))
        }
        Statement::Skipped(why) => format!("skipped: {why}"),
        Statement::Failed(why) => format!("failed: {why}"),
    };
    format!("{origin:?} -> {} = {meaning}", identity.test.as_deref().unwrap_or("the result"))
}
