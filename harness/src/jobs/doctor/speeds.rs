//! Ceilings and noise, from the example kernels timed against second builds of themselves.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::examples;
use crate::schema::diagnosis::Speed;
use crate::schema::{Backend, ComparedCase};
use crate::session::{CompareOptions, Host, Revision};
use crate::stats::sum_of_squares;

/// A limit that is never met keeps the processes coming until the budget ends.
const SETTINGS: &str = "threads = [1, 'all']\n[limits]\ntime = '0.01%'\n";

#[derive(Default)]
pub struct SpeedTrial {
    pub speeds: Vec<Speed>,
    /// Why an example did not build or run, where its tools are there.
    pub faults: BTreeMap<Backend, String>,
}

pub fn measure(host: &Host, budget: Duration) -> Result<SpeedTrial> {
    let (_folder, suite) = examples::suite(host, examples::SHAPE, SETTINGS)?;
    let mut new = Revision::build(host, suite)?;
    let mut other = new.suite.clone();
    other.kernels.retain(|kernel| {
        new.variant(&kernel.name).is_some_and(|variant| variant.subject().is_some())
    });
    other.kernels.iter_mut().for_each(examples::make_second_build);
    let mut old = Revision::build(host, other)?;
    let options = CompareOptions { budget: Some(budget), ..Default::default() };
    let cases = examples::compare(host, &mut old, &mut new, &options)?;

    let mut trial = SpeedTrial::default();
    for variant in &new.variants {
        if let Some(cause) = examples::fault(variant) {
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
