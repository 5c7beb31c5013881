//! Tries each part of the harness on this machine's own hardware, one after another.

mod device;
mod gate;
mod private;
mod profilers;

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::examples;
use crate::progress;
use crate::schema::diagnosis::{LAUNCH, Outcome, Part, PartState, SelfTest};
use crate::schema::{Backend, Missing, Shape};
use crate::session::Host;
use device::{Example, likely_cause};

/// Once a part has failed, none is begun after this, so that hangs do not add up past two minutes.
const LAST_START: Duration = Duration::from_secs(85);
/// Under these a matrix cannot be made cold on a GPU, or has no quarter to do again.
const LEAST_WEIGHTS: usize = 1 << 20;
const LEAST_ROWS: u32 = 64;
const UNKNOWN_CAUSE: &str = "unknown; please report it, with the file named below";

struct Trial {
    host: Host,
    parts: Vec<Part>,
    started: Instant,
}

pub fn run(host: Host, shape: Option<Shape>) -> Result<SelfTest> {
    if let Some(shape) =
        shape.filter(|shape| shape.weights() < LEAST_WEIGHTS || shape.rows() < LEAST_ROWS)
    {
        bail!(
            "--shape {shape} is too small; give at least {LEAST_ROWS} rows and {LEAST_WEIGHTS} weights"
        );
    }
    let shape = shape.map_or(examples::SHAPE.to_owned(), |shape| shape.to_string());
    let started = host.opened;
    let mut diagnosis = super::examine(&host, None)?;
    // These say where the user is and what they work on.
    diagnosis.checks.retain(|check| !["suite", "git", "cache"].contains(&check.name));
    let mut trial = Trial { host, parts: Vec::new(), started };
    let has_gpu = trial.try_part("hip runtime", |host| Ok(runtime(host)));
    for fault in trial.host.known_faults() {
        trial.try_part("hip software", |_| Ok(Outcome::of(PartState::Warning, fault)));
    }
    if has_gpu {
        trial.try_backend(Backend::Hip, &shape)?;
    }
    trial.try_backend(Backend::Cpu, &shape)?;
    let mut selftest = SelfTest {
        diagnosis,
        harness_version: env!("CARGO_PKG_VERSION"),
        seconds: started.elapsed().as_secs_f64(),
        selftest: trial.parts,
    };
    private::remove_from(&mut selftest);
    Ok(selftest)
}

fn runtime(host: &Host) -> Outcome {
    match (&host.gpu, &host.broken_gpu) {
        (Ok(gpu), _) => Outcome::ok(format!("{} ({}) copies a page", gpu.info.name, gpu.info.arch)),
        (Err(why), Some(_)) => Outcome::of(PartState::Failed, why.clone()),
        (Err(why), None) => Outcome::of(PartState::Absent, why.clone()),
    }
}

impl Trial {
    /// Whether it was tried and worked, so that what rests on it can be tried too.
    fn try_part(&mut self, name: &str, job: impl FnOnce(&mut Host) -> Result<Outcome>) -> bool {
        progress::show(format!("trying {name}"));
        let begun = Instant::now();
        let has_failed = self.parts.iter().any(|part| part.outcome.state == PartState::Failed);
        let is_late = has_failed && self.started.elapsed() > LAST_START;
        let outcome = if is_late {
            let why =
                Missing::new("not tried, for want of time", "mend what failed, and run it again");
            Outcome::of(PartState::Warning, why)
        } else {
            job(&mut self.host).unwrap_or_else(|error| {
                let backend = if name.starts_with("hip") { Backend::Hip } else { Backend::Cpu };
                Outcome::failed(
                    format!("{error:#}"),
                    likely_cause(&self.host, backend, UNKNOWN_CAUSE),
                )
            })
        };
        let works = outcome.state == PartState::Ok;
        self.parts.push(Part {
            name: name.to_owned(),
            outcome,
            seconds: begun.elapsed().as_secs_f64(),
        });
        works
    }

    fn try_backend(&mut self, backend: Backend, shape: &str) -> Result<()> {
        let part = |name: &str| format!("{} {name}", backend.name());
        let (_folder, mut suite) = examples::suite(&self.host, shape, gate::SETTINGS)?;
        suite.kernels.retain(|kernel| kernel.config.backend == backend);

        let wants_graphs = !self.host.options.no_graphs;
        self.host.allow_graphs(false);
        let mut launched = None;
        self.try_part(&part(LAUNCH), |host| device::launch(host, &suite, &mut launched));
        let Some(mut example) = launched else { return Ok(()) };
        if backend == Backend::Hip {
            let replay = |host: &mut Host| match wants_graphs {
                true => device::replay(host, &suite, &mut example),
                false => Ok(Outcome::of(
                    PartState::Absent,
                    Missing::new("--no-graphs", "leave it out to try them"),
                )),
            };
            if !self.try_part(&part("graph replay"), replay) {
                self.host.allow_graphs(false);
            }
        }
        self.try_part(&part("ceiling"), |host| Ok(device::ceiling(host, &example.case)));
        self.try_part(&part("unchanged kernel"), |host| gate::unchanged(host, &suite));
        self.try_part(&part("planted slowdown"), |host| gate::slowed(host, &suite));
        self.try_profilers(&example);
        Ok(())
    }

    /// Last, since they are the likeliest to hang.
    fn try_profilers(&mut self, example: &Example) {
        let backend = example.case.backend;
        for (name, job) in profilers::list_jobs(&self.host, backend) {
            self.try_part(&format!("{} {name}", backend.name()), |_| example.lend(job));
        }
    }
}
