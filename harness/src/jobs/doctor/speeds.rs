//! Ceilings and noise, from the example kernels timed against second builds of themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::history::Baselines;
use crate::schema::diagnosis::Speed;
use crate::schema::{Backend, ComparedCase};
use crate::session::{self, CompareOptions, Host, Plan, Revision, Variant};
use crate::stats::sum_of_squares;
use crate::suite::{SUITE_FILE, Selection, Suite, example};

/// A limit that is never met keeps the processes coming until the budget ends.
const SUITE: &str = "kernels = [\"kernels/*\"]\nshapes = [\"2560x2560\"]\nthreads = [1, \"all\"]\n\
                     [limits]\ntime = \"0.01%\"\n";

#[derive(Default)]
pub struct SpeedTrial {
    pub speeds: Vec<Speed>,
    /// Why an example did not build or run, where its tools are there.
    pub faults: BTreeMap<Backend, String>,
}

pub fn measure(host: &Host, budget: Duration) -> Result<SpeedTrial> {
    let folder = host.cache.scratch()?;
    for (name, text) in [example::CPU_KERNEL, example::HIP_KERNEL, &[(SUITE_FILE, SUITE)]].concat()
    {
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap_or(folder.path()))?;
        std::fs::write(file, text)?;
    }
    let suite = Suite::load(folder.path(), &Selection::default())?;
    let mut new = Revision::build(host, suite)?;
    // The same library would share its code with itself, which two revisions never do.
    let mut other = new.suite.clone();
    other.kernels.retain(|kernel| {
        new.variant(&kernel.name).is_some_and(|variant| variant.subject().is_some())
    });
    for kernel in &mut other.kernels {
        kernel.config.flags.extend(["-Xlinker", "-soname=second"].map(str::to_owned));
    }
    let mut old = Revision::build(host, other)?;
    let baselines = Baselines::default();
    let options = CompareOptions { budget: Some(budget), ..Default::default() };
    let plan = Plan::new(&old, &new, &baselines, &options);
    let cases = session::compare(host, &plan, &mut old, &mut new, &[], &|source| {
        Variant::build(host, source)
    })?
    .cases;

    let mut trial = SpeedTrial::default();
    for variant in &new.variants {
        let broken = variant.cases.iter().find(|case| case.status.is_broken());
        if let Some(cause) = variant
            .compile_error()
            .map(|error| error.first_error())
            .or(broken.and_then(|case| case.detail.as_deref()))
        {
            trial.faults.insert(
                variant.kernel.config.backend,
                format!("the example kernel fails: {cause}"),
            );
        }
    }
    trial.speeds = cases.iter().filter(|compared| compared.case.is_ok()).map(speed).collect();
    Ok(trial)
}

fn speed(ComparedCase { case, change, .. }: &ComparedCase) -> Speed {
    let logs: Vec<f64> = case.process_times_ns.iter().map(|time| time.get().ln()).collect();
    Speed {
        backend: case.backend,
        threads: case.id.threads,
        ceiling_bytes_per_second: case.peak_bytes_per_second.or(case.ceiling_bytes_per_second),
        noise: (logs.len() > 1).then(|| (sum_of_squares(&logs) / (logs.len() - 1) as f64).sqrt()),
        smallest_change: change
            .map(|change| (1.0 + change.estimate) / (1.0 + change.low) - 1.0)
            .filter(|share| share.is_finite()),
        processes: logs.len(),
    }
}
