//! Joining passes into one figure a kernel, so that no dispatch counts twice.
//!
//! Passes that share a dispatch are one run, saved twice. Runs with the same counters are further
//! processes, and add up. Runs with other counters repeat the same work, and do not.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::gathered::Gathered;
use super::pass::{Pass, Tally, plain_name};
use super::traffic::{self, Counters, DeviceFacts};
use crate::reported::{NamedResult, Statement};
use crate::schema::capture::{Capture, CapturedKernel, CounterTotal, TimeSource};
use crate::schema::{Nanos, Rate};

/// Fewer channels than any GPU's L2 has are a sample, not a total.
const LEAST_CHANNELS: usize = 16;

#[derive(Default)]
struct Figures {
    dispatches: u64,
    durations: Vec<f64>,
    counters: Counters,
}

impl Figures {
    fn add(&mut self, mut other: Self) {
        self.dispatches += other.dispatches;
        pool(&mut self.durations, &mut other.durations);
        for (name, count) in other.counters {
            let sum: &mut CounterTotal = self.counters.entry(name).or_default();
            sum.total += count.total;
            sum.dispatches += count.dispatches;
        }
    }

    /// Takes each counter from whichever side covers more dispatches.
    fn take_counters(&mut self, counters: Counters) {
        for (name, count) in counters {
            let held: &mut CounterTotal = self.counters.entry(name).or_default();
            if count.dispatches > held.dispatches {
                *held = count;
            }
        }
    }
}

fn pool(into: &mut Vec<f64>, from: &mut Vec<f64>) {
    if into.is_empty() {
        std::mem::swap(into, from);
    }
    into.append(from);
}

#[derive(Default)]
struct Run {
    kernels: BTreeMap<String, Figures>,
    collected: Collected,
}

/// What a run gathered besides times. The default is a trace.
#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
struct Collected {
    /// The profiler ran each kernel again and again, so its times are no trace.
    is_replayed: bool,
    counters: BTreeSet<String>,
}

pub fn merge(findings: Gathered) -> Capture {
    let Gathered { passes, summaries, mut capture, .. } = findings;
    let mut by_counters = BTreeMap::new();
    for run in distinct_runs(passes) {
        let kernels: &mut BTreeMap<String, Figures> = by_counters.entry(run.collected).or_default();
        for (name, figures) in run.kernels {
            kernels.entry(name).or_default().add(figures);
        }
    }
    let traced: BTreeMap<String, Figures> =
        by_counters.remove(&Collected::default()).unwrap_or_default();
    let mut joined: BTreeMap<String, (TimeSource, Figures)> =
        traced.into_iter().map(|(name, figures)| (name, (TimeSource::Trace, figures))).collect();
    for (name, mut figures) in by_counters.into_values().flatten() {
        let (source, held) =
            joined.entry(name).or_insert_with(|| (TimeSource::CounterPass, Figures::default()));
        if *source == TimeSource::CounterPass {
            held.dispatches = held.dispatches.max(figures.dispatches);
            pool(&mut held.durations, &mut figures.durations);
        }
        held.take_counters(figures.counters);
    }
    let mut kernels: Vec<CapturedKernel> =
        joined.into_iter().map(|(name, (source, figures))| kernel(name, source, figures)).collect();
    let context = DeviceFacts::new(&capture.devices, &kernels);
    kernels.iter_mut().for_each(|kernel| traffic::derive(kernel, &context));
    capture.notes.extend(traffic::caveat(&kernels));
    if kernels.is_empty() {
        kernels = add_summaries(summaries);
    }
    let time = |kernel: &CapturedKernel| kernel.total_ns.map_or(0.0, Nanos::get);
    kernels.sort_by(|a, b| time(b).total_cmp(&time(a)));
    capture.kernels.splice(0..0, kernels);
    capture
}

/// A benchmark's samples stand where a kernel's dispatches would.
pub fn add_reported(capture: &mut Capture, results: Vec<NamedResult>) {
    for NamedResult { name, statement, samples_ns } in results {
        let name: String = name.unwrap_or_default();
        match statement {
            Statement::Figure(figure) => {
                let dispatches = samples_ns.len() as u64;
                let samples = Figures { dispatches, durations: samples_ns, ..Figures::default() };
                capture.kernels.push(CapturedKernel {
                    total_ns: None,
                    rate: figure.rate_unit.map(|unit| Rate::of(figure.time, unit)),
                    ..kernel(name, TimeSource::SelfReported, samples)
                });
            }
            Statement::Skipped(why) => capture.notes.push(format!("{name} was skipped: {why}")),
            Statement::Failed(why) => capture.notes.push(format!("{name} failed: {why}")),
        }
    }
}

fn distinct_runs(mut passes: Vec<Pass>) -> Vec<Run> {
    // Traces go first, so that their times win over a counter file of the same run.
    passes.sort_by_key(|pass| !pass.counters.names.is_empty());
    let mut runs = Vec::new();
    let mut run_of = HashMap::new();
    for pass in passes {
        let firsts: Vec<(Option<u64>, u64)> = (pass.tallies.iter())
            .filter_map(|tally| tally.first.map(|span| (span.start, span.nanos.to_bits())))
            .collect();
        let index =
            firsts.iter().find_map(|first| run_of.get(first).copied()).unwrap_or(runs.len());
        if index == runs.len() {
            runs.push(Run::default());
        }
        run_of.extend(firsts.into_iter().map(|first| (first, index)));
        let (run, new) = (&mut runs[index], Run::from(pass));
        run.collected.counters.extend(new.collected.counters);
        run.collected.is_replayed |= new.collected.is_replayed;
        for (name, figures) in new.kernels {
            let held: &mut Figures = run.kernels.entry(name).or_default();
            if figures.dispatches > held.dispatches {
                (held.dispatches, held.durations) = (figures.dispatches, figures.durations);
            }
            held.take_counters(figures.counters);
        }
    }
    runs
}

impl From<Pass> for Run {
    fn from(pass: Pass) -> Self {
        let mut run = Self::default();
        for (name, tally) in pass.kernels.names.iter().zip(pass.tallies) {
            if tally.dispatches == 0 {
                continue;
            }
            let counters = totals(&tally, &pass.counters.names);
            let Tally { dispatches, durations, counts, .. } = tally;
            for (_, counter) in
                counts.iter().zip(&pass.counters.names).filter(|c| c.0.dispatches > 0)
            {
                if !run.collected.counters.contains(counter) {
                    run.collected.counters.insert(counter.clone());
                }
            }
            let figures = Figures { dispatches, durations, counters };
            run.kernels.entry(plain_name(name)).or_default().add(figures);
        }
        run.collected.is_replayed = pass.replayed;
        run
    }
}

/// A tally's counters by name, with `X[0]`, `X[1]`, ... folded into `X[*]`.
fn totals(tally: &Tally, names: &[String]) -> Counters {
    let mut counters = Counters::new();
    let mut spellings = HashMap::new();
    let mut channels: BTreeMap<&str, (usize, CounterTotal)> = BTreeMap::new();
    for (count, name) in tally.counts.iter().zip(names).filter(|(count, _)| count.dispatches > 0) {
        // More values than dispatches: joined passes each collected this counter.
        let dispatches = count.dispatches.min(tally.dispatches);
        let total = count.total / (count.dispatches as f64 / dispatches as f64);
        if let Some((base, _)) = name.split_once('[') {
            let (number, sum) = channels.entry(base).or_default();
            *number += 1;
            *sum = CounterTotal { total: sum.total + total, dispatches };
        } else {
            let name =
                spellings.entry(name.trim_end_matches('.').to_ascii_uppercase()).or_insert(name);
            let sum: &mut CounterTotal = counters.entry(name.to_owned()).or_default();
            *sum =
                CounterTotal { total: sum.total + total, dispatches: sum.dispatches + dispatches };
        }
    }
    for (base, (number, sum)) in channels {
        if number >= LEAST_CHANNELS {
            counters.insert(format!("{base}[*]"), sum);
        }
    }
    counters
}

fn kernel(name: String, source: TimeSource, figures: Figures) -> CapturedKernel {
    let Figures { dispatches, mut durations, counters } = figures;
    let mean = Nanos::new(durations.iter().sum::<f64>() / durations.len() as f64);
    let [low, median, high] = [0.25, 0.5, 0.75].map(|share| quantile(&mut durations, share));
    CapturedKernel {
        name,
        dispatches,
        median_ns: median,
        quartiles_ns: low.zip(high).map(<[Nanos; 2]>::from),
        mean_ns: mean,
        total_ns: match source {
            TimeSource::Trace => Nanos::new(durations.iter().sum()),
            // Durations are pooled over passes that repeat the same dispatches.
            _ => mean.and_then(|mean| Nanos::new((mean.get() * dispatches as f64).round())),
        },
        time_source: median.map(|_| source),
        counters,
        ..CapturedKernel::default()
    }
}

/// By selection, not sorting, which keeps the cost linear.
fn quantile(values: &mut [f64], share: f64) -> Option<Nanos> {
    let place = values.len().checked_sub(1)? as f64 * share;
    let (_, below, rest) = values.select_nth_unstable_by(place as usize, f64::total_cmp);
    let above = rest.iter().copied().reduce(f64::min).unwrap_or(*below);
    Nanos::new(*below + (above - *below) * place.fract())
}

/// Statistics files of several processes add up.
fn add_summaries(summaries: Vec<CapturedKernel>) -> Vec<CapturedKernel> {
    let mut kernels = BTreeMap::new();
    for summary in summaries {
        let held = match kernels.entry(summary.name.clone()) {
            Entry::Vacant(place) => place.insert(summary),
            Entry::Occupied(place) => {
                let held = place.into_mut();
                held.dispatches = held.dispatches.saturating_add(summary.dispatches);
                let totals = [held.total_ns, summary.total_ns];
                held.total_ns = Nanos::new(totals.into_iter().flatten().map(Nanos::get).sum());
                held
            }
        };
        held.mean_ns = held.total_ns.and_then(|t| Nanos::new(t.get() / held.dispatches as f64));
    }
    kernels.into_values().collect()
}
