//! A runner whose kernels are scripts, on a clock of its own.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::contract::{Checked, Contest, Readings, Registry, Round, Runner, Subject, Timing};
use crate::schema::{Backend, Case, CaseId, Status};
use crate::worker::protocol::{Fault, SubjectId};

/// What starting a process costs.
const START: Duration = Duration::from_millis(50);

/// One process of one subject.
pub struct Turn {
    /// How many have timed this subject before.
    pub process: usize,
    /// How many calls to give times for.
    pub calls: usize,
    /// It has the process to itself.
    pub is_alone: bool,
}

/// Each call's nanoseconds, or the status of a fault.
pub type Times = Result<Vec<f64>, Status>;

pub struct Script {
    pub check: Box<dyn FnMut() -> Status + Send>,
    pub time: Box<dyn FnMut(&Turn) -> Times + Send>,
    pub checks: usize,
    pub processes: usize,
}

impl Script {
    pub fn of(time: impl FnMut(&Turn) -> Times + Send + 'static) -> Self {
        Self { check: Box::new(|| Status::Ok), time: Box::new(time), checks: 0, processes: 0 }
    }

    pub fn steady(nanos: f64) -> Self {
        Self::of(move |turn| Ok(vec![nanos; turn.calls]))
    }
}

pub struct FakeRunner {
    pub scripts: Registry<Script>,
    /// How many calls fit into a millisecond of a member's share.
    calls_a_milli: f64,
    clock: Mutex<Instant>,
}

impl FakeRunner {
    pub fn new(calls_a_milli: f64) -> Arc<Self> {
        Arc::new(Self {
            scripts: Registry::new(),
            calls_a_milli,
            clock: Mutex::new(Instant::now()),
        })
    }

    pub fn add(self: &Arc<Self>, script: Script) -> Subject {
        Subject { id: self.scripts.add(script), runner: self.clone() }
    }
}

impl Runner for FakeRunner {
    fn check(&self, subject: SubjectId, cases: &[CaseId]) -> Result<Checked> {
        let status = self.scripts.with(subject, |script| {
            script.checks += 1;
            (script.check)()
        });
        let detail = (status != Status::Ok).then(|| "as scripted".to_owned());
        let case = |id: &CaseId| Case::unmeasured(id.clone(), Backend::Cpu, status, detail.clone());
        Ok(Checked { cases: cases.iter().map(case).collect(), ..Checked::default() })
    }

    fn can_share(&self, _: &[SubjectId]) -> bool {
        true
    }

    fn round(&self) -> Box<dyn Round + '_> {
        Box::new(self)
    }

    fn now(&self) -> Instant {
        *self.clock.lock().unwrap()
    }
}

impl Round for &FakeRunner {
    fn time(
        &mut self,
        Contest { members, share, apart, .. }: Contest,
    ) -> Result<Result<Timing, Fault>> {
        let elapsed = share * members.len() as u32;
        *self.clock.lock().unwrap() += START + elapsed;
        let calls = (share.as_millis() as f64 * self.calls_a_milli).max(1.0) as usize;
        let mut timing = Timing { elapsed, source: Some("script".to_owned()), ..Timing::default() };
        for &subject in members {
            let times = self.scripts.with(subject, |script| {
                script.processes += 1;
                (script.time)(&Turn { process: script.processes - 1, calls, is_alone: apart })
            });
            match times {
                Ok(times) => {
                    timing.members.insert(subject, Readings { times, ..Readings::default() })
                }
                Err(status) => {
                    return Ok(Err(Fault { subject, status, detail: "as scripted".into() }));
                }
            };
        }
        Ok(Ok(timing))
    }
}
