//! One round of timing for commands: the programs run in turn, and each run serves all its cases.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::gpu::GpuProfiling;
use super::launch::{Launch, Program};
use crate::reported::{NamedResult, Statement, matching};
use crate::runner::contract::{Contest, Registry, Round, Timing};
use crate::schema::{Case, CaseId, Identity, Nanos, Status};
use crate::worker::protocol::{Fault, SubjectId};

/// Short programs take several turns in a round: one run of them is mostly noise.
const LEAST_ROUND: Duration = Duration::from_millis(200);

/// A program, and what its check showed.
#[derive(Clone)]
pub struct Known {
    pub program: Arc<Program>,
    pub gpu: Option<GpuProfiling>,
    /// The cases whose times come from the GPU profiler.
    pub traced: Arc<Vec<CaseId>>,
    /// It leaves a process that does not end by itself, so there is no use in waiting.
    pub leaves_daemon: bool,
    /// As the session names them, which need not be as a run of the program would.
    pub cases: Arc<Vec<Case>>,
}

/// One run's times by name.
type Results = Result<HashMap<Option<String>, Result<Nanos, Fault>>, Fault>;

/// The runs of one round at one shape and thread count.
struct Runs {
    case: CaseId,
    is_traced: bool,
    /// Equal positions were run one after the other.
    results: BTreeMap<SubjectId, Vec<Results>>,
    elapsed: Duration,
}

pub struct Turns<'a> {
    programs: &'a Registry<Known>,
    done: Vec<Runs>,
}

impl Round for Turns<'_> {
    fn time(
        &mut self,
        Contest { members, case, base, time_slice, .. }: Contest,
    ) -> Result<Result<Timing, Fault>> {
        let is_traced = members
            .iter()
            .any(|&member| self.programs.with(member, |known| known.traced.contains(case)));
        let serves = |runs: &Runs| {
            (runs.case.shape, runs.case.threads, runs.is_traced)
                == (case.shape, case.threads, is_traced)
                && members.iter().all(|member| runs.results.contains_key(member))
        };
        let index = self.done.iter().position(serves).unwrap_or(self.done.len());
        if index == self.done.len() {
            let length = LEAST_ROUND.max(time_slice * members.len() as u32);
            self.done.push(self.take_turns(members, case, is_traced, length)?);
        }
        let timing = self.done[index].timing(members, case, base);
        // The base gets another try, which must not find these runs again.
        if timing.as_ref().is_err_and(|fault| Some(fault.subject) == base) {
            self.done.remove(index);
        }
        Ok(timing)
    }
}

impl Runs {
    /// A turn in which only `base` gave no time is left out, unless all are so.
    fn timing(
        &self,
        members: &[SubjectId],
        case: &CaseId,
        base: Option<SubjectId>,
    ) -> Result<Timing, Fault> {
        let mut timing = Timing { elapsed: self.elapsed, ..Timing::default() };
        let mut transient_fault = None;
        for turn in 0..self.results[&members[0]].len() {
            let mut times = Vec::new();
            for &member in members {
                match self.time(member, turn, case) {
                    Ok(time) => times.push((member, time.get())),
                    Err(fault) if Some(member) == base => transient_fault = Some(fault),
                    Err(fault) => return Err(fault),
                }
            }
            if times.len() == members.len() {
                for (member, time) in times {
                    let readings = timing.members.entry(member).or_default();
                    readings.times.push(time);
                    readings.calls += 1;
                }
            }
        }
        match transient_fault {
            Some(fault) if timing.members.is_empty() => Err(fault),
            _ => Ok(timing),
        }
    }

    fn time(&self, subject: SubjectId, turn: usize, case: &CaseId) -> Result<Nanos, Fault> {
        let results = self.results[&subject][turn].as_ref().map_err(Clone::clone)?;
        results.get(&case.name).cloned().unwrap_or_else(|| {
            let detail = "its first run gave this result, and a later one did not".to_owned();
            Err(Fault { subject, status: Status::Failed, detail })
        })
    }
}

impl<'a> Turns<'a> {
    pub fn new(programs: &'a Registry<Known>) -> Self {
        Self { programs, done: Vec::new() }
    }

    fn take_turns(
        &self,
        members: &[SubjectId],
        case: &CaseId,
        is_traced: bool,
        length: Duration,
    ) -> Result<Runs> {
        let mut results: BTreeMap<SubjectId, Vec<Results>> = BTreeMap::new();
        let mut order = members.to_vec();
        fastrand::shuffle(&mut order);
        let start = Instant::now();
        while results.is_empty() || start.elapsed() < length {
            for &member in &order {
                results.entry(member).or_default().push(self.run(member, case, is_traced)?);
            }
            order.reverse();
        }
        Ok(Runs { case: case.run(), is_traced, results, elapsed: start.elapsed() })
    }

    fn run(&self, subject: SubjectId, case: &CaseId, is_traced: bool) -> Result<Results> {
        let Known { program, gpu, leaves_daemon, cases, .. } = self.programs.get(subject);
        let fault = |status, detail| Fault { subject, status, detail };
        if let (true, Some(gpu)) = (is_traced, gpu) {
            return Ok(match gpu.times(&program, case) {
                Ok(times) => {
                    Ok(times.into_iter().map(|(name, time)| (Some(name), Ok(time))).collect())
                }
                Err(why) => Err(fault(Status::Skipped, why.to_string())),
            });
        }
        let result = |NamedResult { name, statement, .. }| match statement {
            Statement::Figure(figure) => (name, Ok(figure.time)),
            Statement::Skipped(why) => (name, Err(fault(Status::Skipped, why))),
            Statement::Failed(why) => (name, Err(fault(Status::Failed, why))),
        };
        Ok(match program.launch(case, !leaves_daemon)? {
            Launch::Read { outcomes, .. } => {
                Ok(as_cases(outcomes, &cases, case).map(result).collect())
            }
            Launch::Ended(status, cause) => Err(fault(status, cause)),
            Launch::Unreadable(cause) => Err(fault(Status::Failed, cause)),
        })
    }
}

/// Gives each result that states its settings the name of its case, and leaves out one that has none.
fn as_cases(
    results: Vec<NamedResult>,
    cases: &[Case],
    run: &CaseId,
) -> impl Iterator<Item = NamedResult> + use<> {
    let is_of_run = |case: &&Case| (case.id.shape, case.id.threads) == (run.shape, run.threads);
    let stated = cases
        .iter()
        .filter(is_of_run)
        .filter_map(|case| Some((case.id.name.clone(), case.identity.as_ref()?)));
    let (names, known): (Vec<_>, Vec<&Identity>) = stated.unzip();
    let given: Vec<&Identity> = results.iter().map(|result| &result.identity).collect();
    let partners = matching::partners(&known, &given, |_, _| false);
    results.into_iter().zip(partners).filter_map(move |(result, partner)| match partner {
        Some(partner) => Some(NamedResult { name: names[partner].clone(), ..result }),
        None => result.identity.settings.is_empty().then_some(result),
    })
}
