//! Whether a device gives right answers, and times that can be believed.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use crate::jobs::doctor::examples;
use crate::jobs::run;
use crate::profilers::Target;
use crate::runner::SubjectId;
use crate::runner::native::NativeRunner;
use crate::schema::diagnosis::{Outcome, PartState};
use crate::schema::{Backend, Case, Missing, Nanos};
use crate::session::{Host, Revision};
use crate::suite::Suite;

const PROCESSES: usize = 2;
/// A replayed launch over a plain one. It saves the host's part, and may do no more than that.
const REPLAY_RATIO: RangeInclusive<f64> = 0.2..=1.5;
const WITHOUT_GRAPHS: &str = "plain launches work, so the runtime's graphs are at fault, as in some ROCm 7.2 builds; use --no-graphs";

/// The example kernel, checked and timed.
pub struct Example {
    pub case: Case,
    subject: SubjectId,
    runner: Arc<NativeRunner>,
}

impl Example {
    fn measure(host: &Host, mut built: Revision) -> Result<Self> {
        let case = run::measure(host, &mut built, None, PROCESSES)?.cases.remove(0);
        if !case.is_ok() {
            bail!(
                "the example kernel is {}: {}",
                case.status.name(),
                case.detail.unwrap_or_default()
            );
        }
        let subject = built.variants[0].subject().context("the example kernel did not run")?.id;
        Ok(Self { runner: host.native(case.backend)?, subject, case })
    }

    fn time(&self) -> Result<Nanos> {
        self.case.time_ns.context("the example kernel got no time")
    }

    /// Lends `job` the program that makes its calls.
    pub fn lend(&self, job: fn(&Target) -> Outcome) -> Result<Outcome> {
        self.runner.with_target(self.subject, &self.case, job)
    }
}

/// For a failure of the example kernel, which is known to be right.
pub fn likely_cause(host: &Host, backend: Backend, otherwise: &str) -> String {
    let known = host.known_faults().into_iter().find(|_| backend == Backend::Hip);
    known.as_ref().map_or(otherwise.to_owned(), Missing::to_string)
}

/// Fills `launched` if it works.
pub fn launch(host: &Host, suite: &Suite, launched: &mut Option<Example>) -> Result<Outcome> {
    let backend = suite.kernels[0].config.backend;
    if let Err(why) = host.toolchain(backend) {
        return Ok(Outcome::of(PartState::Absent, why));
    }
    let built = Revision::build(host, suite.clone())?;
    if let Some(error) = examples::fault(&built.variants[0]) {
        let cause = "the compiler, its flags or its headers; see `harness doctor`";
        return Ok(Outcome::failed(format!("the example kernel does not build: {error}"), cause));
    }
    let otherwise = match backend {
        Backend::Hip => {
            "the driver, or a runtime from another release than the compiler; see dmesg"
        }
        _ => "the compiler, or its flags in CXXFLAGS",
    };
    Ok(match Example::measure(host, built) {
        Ok(example) => Outcome::ok(format!(
            "the example kernel is right, in {}",
            launched.insert(example).time()?
        )),
        Err(error) => Outcome::failed(format!("{error:#}"), likely_cause(host, backend, otherwise)),
    })
}

/// `example` was timed by plain launches. It is replaced if graphs work, and they are left on.
pub fn replay(host: &mut Host, suite: &Suite, example: &mut Example) -> Result<Outcome> {
    host.allow_graphs(true);
    let replayed = match Example::measure(host, Revision::build(host, suite.clone())?) {
        Ok(replayed) => replayed,
        Err(error) => return Ok(Outcome::failed(format!("{error:#}"), WITHOUT_GRAPHS)),
    };
    if !replayed.case.time_source.as_ref().is_some_and(|source| source.contains("graph replay")) {
        let why = Missing::new(
            "the runtime cannot capture a graph, so plain launches are timed",
            "update it; until then, short kernels are timed less sharply",
        );
        return Ok(Outcome::of(PartState::Warning, why));
    }
    let (plain, in_graph) = (example.time()?, replayed.time()?);
    let detail = format!("a launch takes {in_graph} in a graph, and {plain} by itself");
    if !REPLAY_RATIO.contains(&(in_graph.get() / plain.get())) {
        return Ok(Outcome::failed(detail, WITHOUT_GRAPHS));
    }
    *example = replayed;
    Ok(Outcome::ok(detail))
}

pub fn ceiling(host: &Host, case: &Case) -> Outcome {
    let rates = case.peak_bytes_per_second.into_iter().chain(case.ceiling_bytes_per_second);
    let Some(rate) = rates.max_by(|a, b| a.get().total_cmp(&b.get())) else {
        return Outcome::failed(
            "no read ceiling was measured",
            "load on the machine; try again when it is idle",
        );
    };
    // On Strix Halo the CPU reads the GPU's memory.
    let gpu =
        host.gpu.as_ref().ok().filter(|gpu| case.backend == Backend::Hip || !gpu.runtime.is_nvidia);
    let detail = match gpu.and_then(|gpu| gpu.info.memory_limit) {
        Some(limit) if rate > limit => {
            return Outcome::failed(
                format!("a cold read gives {rate}, and the memory can deliver only {limit}"),
                "a cache holds part of what should be cold, or the timer is wrong, so times are too good",
            );
        }
        Some(limit) => format!("a cold read gives {rate}, within the memory's {limit}"),
        None => format!("a cold read gives {rate}; the memory's own limit is not known here"),
    };
    match case.is_above_ceiling() {
        true => Outcome::failed(
            format!("{detail}, yet the example kernel reads faster"),
            "load on the machine slowed the read, or the timer is wrong",
        ),
        false => Outcome::ok(detail),
    }
}
