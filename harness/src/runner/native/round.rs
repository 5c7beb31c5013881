//! One round of timing: fresh processes, in which kernels take turns.
//!
//! Kernels share a process and alternate call by call where they can. Those that need different
//! libraries, settings or threads get a process each and alternate in short slices, with every
//! process but one stopped.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use rustix::process::Signal;

use super::client::{Worker, fault_apart};
use super::library::{KernelLibrary, Needs};
use crate::runner::contract::{Registry, Round, Timing};
use crate::schema::CaseId;
use crate::stats::median;
use crate::worker::protocol::{Fault, Platform, Reply, Request, Samples, SubjectId, Threading};

const MIN_ROWS: usize = 5;
/// Long enough to outlast the cost of a switch, short enough that both sides meet the same noise.
const TURN: Duration = Duration::from_millis(2);
const MIN_ROWS_A_TURN: usize = 3;

/// Which process a kernel runs in.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Process {
    Shared(Needs, Threading),
    Alone(SubjectId),
}

/// A process, and the members that run in it.
type Team = (Process, Vec<SubjectId>);

pub struct NativeRound<'a> {
    platform: &'a Platform,
    libraries: &'a Registry<KernelLibrary>,
    workers: HashMap<Process, Worker>,
    running: Option<Process>,
}

impl Round for NativeRound<'_> {
    fn time(
        &mut self,
        members: &[SubjectId],
        case: &CaseId,
        share: Duration,
    ) -> Result<Result<Timing, Fault>> {
        let timing = self.take_turns(&self.teams(members), case, share * members.len() as u32);
        if timing.is_err() {
            self.workers.clear();
            self.running = None;
        }
        fault_apart(timing)
    }
}

impl<'a> NativeRound<'a> {
    pub fn new(platform: &'a Platform, libraries: &'a Registry<KernelLibrary>) -> Self {
        Self { platform, libraries, workers: HashMap::new(), running: None }
    }

    fn teams(&self, members: &[SubjectId]) -> Vec<Team> {
        let mut teams: HashMap<Process, Vec<SubjectId>> = HashMap::new();
        for &member in members {
            let KernelLibrary { environment, threading, .. } = self.libraries.get(member);
            let process = match threading {
                Threading::Own => Process::Alone(member),
                _ => Process::Shared(environment.needs, threading),
            };
            teams.entry(process).or_default().push(member);
        }
        teams.into_iter().collect()
    }

    fn take_turns(&mut self, teams: &[Team], case: &CaseId, duration: Duration) -> Result<Timing> {
        for team in teams {
            self.begin(team, case)?;
        }
        let mut timing = Timing::default();
        let started = Instant::now();
        if let [team] = teams {
            add(&mut timing, team, self.slice(team, duration, MIN_ROWS)?);
        } else {
            let mut order: Vec<&Team> = teams.iter().collect();
            for _ in (0..).take_while(|&turn| turn < MIN_ROWS || started.elapsed() < duration) {
                fastrand::shuffle(&mut order);
                for team in &order {
                    let mut samples = self.slice(team, TURN, MIN_ROWS_A_TURN)?;
                    for times in &mut samples.times {
                        *times = median(times).into_iter().collect();
                    }
                    add(&mut timing, team, samples);
                }
            }
        }
        timing.elapsed = started.elapsed();
        for team in teams {
            if let Reply::Ended { source, gpu_state } = self.switch_to(team)?.ask(&Request::End)? {
                (timing.source, timing.gpu_state) = (Some(source), gpu_state);
            }
        }
        Ok(timing)
    }

    fn begin(&mut self, team: &Team, case: &CaseId) -> Result<()> {
        let (libraries, subjects) = (self.libraries, team.1.clone());
        // The order of loading decides where code lies, which must not favour one side.
        let mut shuffled = team.clone();
        fastrand::shuffle(&mut shuffled.1);
        let worker = self.switch_to(&shuffled)?;
        for member in shuffled.1 {
            worker.load(member, &libraries.get(member))?;
        }
        worker.ask(&Request::Begin { subjects, shape: case.shape, threads: case.threads }).map(drop)
    }

    fn slice(&mut self, team: &Team, duration: Duration, rows: usize) -> Result<Samples> {
        match self.switch_to(team)?.ask(&Request::Slice { duration, rows })? {
            Reply::Slice(samples) => Ok(samples),
            other => bail!("the worker answered a slice with {other:?}"),
        }
    }

    /// Stops the process that ran last, whose threads may be spinning, and resumes this one.
    fn switch_to(&mut self, (process, members): &Team) -> Result<&mut Worker> {
        if let Some(previous) = self.running.replace(process.clone())
            && previous != *process
            && let Some(other) = self.workers.get(&previous)
        {
            other.signal(Signal::STOP);
        }
        let worker = match self.workers.entry(process.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place
                .insert(Worker::start(self.platform, &self.libraries.get(members[0]).environment)?),
        };
        worker.signal(Signal::CONT);
        Ok(worker)
    }
}

fn add(timing: &mut Timing, (_, members): &Team, samples: Samples) {
    for ((&member, times), ceilings) in members.iter().zip(samples.times).zip(samples.ceilings) {
        timing.times.entry(member).or_default().extend(times);
        timing.ceilings.entry(member).or_default().extend(ceilings);
    }
    timing.peaks.extend(samples.peaks);
}
