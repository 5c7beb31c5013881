//! Splits a series of logarithms into levels.
//!
//! Seeded binary segmentation proposes boundaries. The weakest is then dropped, again and again,
//! until each that is left passes a t test whose false alarms are budgeted over the whole report.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::schema::report::{Level, Onset};
use crate::stats::{median, t_quantile};

/// The chance that a report on flat series shows any step.
const FALSE_ALARMS: f64 = 0.004;
const LEAST_NOISE: f64 = 0.001;
/// In standard errors: low enough to propose all that could pass.
const PROPOSE_FROM: f64 = 3.5;
/// A lone record is pulled to within this many deviations of its neighbours.
const OUTLIER: f64 = 3.0;
/// A step with no recorded cause must hold for this many records on both sides.
const LEAST_HELD: usize = 3;
/// Up to this length, a series' steps can pass for its noise.
const SHORT: usize = 16;
/// With fewer, the machine's repeats counted in, a t test would pass next to nothing.
const ENOUGH_RECORDS: usize = 8;
/// A step over `Prior::plain_step` then needs only this many standard errors.
const PLAIN_ERRORS: f64 = 6.0;
/// Twice the log odds by which a boundary prefers a record where something is known to differ.
const CAUSE_BONUS: f64 = 4.0;
const LEAST_FOR_SLOPE: usize = 9;
/// In variances: what two boundaries gain on a slope just by being placed where they fit best.
const STAIR_COST: f64 = 6.0;

#[derive(Clone, Copy, Debug)]
pub struct LogTime {
    pub log: f64,
    /// The code or the software differs from the sample before.
    pub has_cause: bool,
}

/// What is known of the noise from outside the series.
#[derive(Clone, Copy, Debug)]
pub struct Prior {
    /// One record's own standard error.
    pub least_noise: f64,
    /// The machine's noise between records of the same code, and the freedom that it is worth.
    pub machine_noise: f64,
    pub machine_freedom: usize,
    /// The case's limit. Smaller steps are left to add up as drift.
    pub least_step: f64,
    /// A step too large for noise, even on a machine that has not shown its own.
    pub plain_step: f64,
    /// How many series share the false alarms.
    pub series: usize,
}

pub struct Fit {
    pub levels: Vec<Level>,
    /// The smallest step that one further record of new code could show.
    pub visible: f64,
}

/// The standard deviation, from the sizes of differences between neighbours.
pub fn noise_of_differences(sizes: &[f64]) -> Option<f64> {
    median(sizes).map(|size| 1.4826 * size / std::f64::consts::SQRT_2)
}

/// `samples` is not empty.
pub fn fit(samples: &[LogTime], prior: Prior) -> Fit {
    let sizes: Vec<f64> =
        samples.windows(2).map(|pair| (pair[1].log - pair[0].log).abs()).collect();
    let rough = noise_of_differences(&sizes).unwrap_or(0.0).max(prior.least_noise).max(LEAST_NOISE);
    let search = Search::new(samples, &tamed(samples, rough), prior);
    let mut edges = search.propose(rough);
    (1..edges.len() - 1).for_each(|index| search.settle(&mut edges, index, rough));
    let test = loop {
        let test = search.test(&edges);
        let strengths = (1..).zip(edges.windows(3).map(|at| search.strength(&test, at)));
        let weakest = strengths.min_by(|a, b| a.1.total_cmp(&b.1));
        let Some((index, _)) = weakest.filter(|(_, strength)| *strength < 1.0) else { break test };
        edges.remove(index);
        for neighbour in (index - 1).max(1)..(index + 1).min(edges.len() - 1) {
            search.settle(&mut edges, neighbour, rough);
        }
    };
    let level = |index: usize| Level {
        points: edges[index]..edges[index + 1],
        mean: samples[0].log + search.mean(edges[index]..edges[index + 1]),
        noise: test.noise,
        onset: if index == 0 { Onset::Fresh } else { search.onset(&edges, index, test.noise) },
    };
    let held = samples.len() - edges[edges.len() - 2];
    Fit {
        levels: (0..edges.len() - 1).map(level).collect(),
        visible: search.needed(&test, true, held, 1),
    }
}

/// The logarithms from the first, with each lone wild run pulled in. A record whose code both
/// neighbours lack is left alone: it may be a bad commit and its revert.
fn tamed(samples: &[LogTime], noise: f64) -> Vec<f64> {
    let mut logs: Vec<f64> = samples.iter().map(|s| s.log - samples[0].log).collect();
    let last = logs.len() - 1;
    for index in (1..last).chain([0, last]).filter(|_| last > 0) {
        let has_twin = (index > 0 && !samples[index].has_cause)
            || (index < last && !samples[index + 1].has_cause);
        let before = logs[if index > 0 { index - 1 } else { 1 }];
        let after = logs[if index < last { index + 1 } else { last - 1 }];
        if has_twin {
            let room = OUTLIER * noise;
            logs[index] = logs[index].clamp(before.min(after) - room, before.max(after) + room);
        }
    }
    logs
}

struct Search<'a> {
    samples: &'a [LogTime],
    prior: Prior,
    /// Of the first so many values.
    sums: Vec<f64>,
    squares: f64,
    causes: usize,
}

/// The bar that boundaries must clear, given all the others.
struct Test {
    noise: f64,
    /// In standard errors: without a recorded cause, and with one.
    errors: [f64; 2],
}

impl<'a> Search<'a> {
    fn new(samples: &'a [LogTime], logs: &[f64], prior: Prior) -> Self {
        let mut sums = vec![0.0];
        logs.iter().for_each(|log| sums.push(sums[sums.len() - 1] + log));
        let causes = samples[1..].iter().filter(|s| s.has_cause).count();
        Self { samples, prior, sums, squares: logs.iter().map(|log| log * log).sum(), causes }
    }

    fn mean(&self, range: Range<usize>) -> f64 {
        (self.sums[range.end] - self.sums[range.start]) / range.len() as f64
    }

    /// By how much a boundary at `at` lowers the sum of squares.
    fn gain(&self, start: usize, at: usize, end: usize) -> f64 {
        let weight = ((at - start) * (end - at)) as f64 / (end - start) as f64;
        weight * (self.mean(at..end) - self.mean(start..at)).powi(2)
    }

    /// The best boundary within `range`, and its score in variances.
    fn best(&self, range: Range<usize>, noise: f64) -> (usize, f64) {
        let score = |at: usize| {
            let bonus = if self.samples[at].has_cause { CAUSE_BONUS } else { 0.0 };
            (at, self.gain(range.start, at, range.end) / (noise * noise) + bonus)
        };
        let scores = (range.start + 1..range.end).map(score);
        scores.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((range.start, 0.0))
    }

    /// Edges of levels, from 0 to the length. Windows of every size find a short bump in a long
    /// series, which one split of the whole would miss.
    fn propose(&self, noise: f64) -> Vec<usize> {
        let count = self.samples.len();
        let mut found = Vec::new();
        for width in (1..=count.ilog2() + 1).map(|power| 1usize << power) {
            for start in (0..count - 1).step_by(width / 2) {
                let window = start..count.min(start + width);
                let (at, score) = self.best(window.clone(), noise);
                if score > PROPOSE_FROM.powi(2) {
                    found.push((window, at, score));
                }
            }
        }
        found.sort_by(|a, b| b.2.total_cmp(&a.2));
        let mut edges: BTreeSet<usize> = [0, count].into();
        for (window, at, _) in found {
            if edges.range(window.start + 1..window.end).next().is_none() {
                edges.insert(at);
            }
        }

        let is_plain = |&at: &usize| {
            let size = (self.samples[at].log - self.samples[at - 1].log).abs();
            count <= SHORT && self.samples[at].has_cause && size > self.prior.plain_step
        };
        edges.extend((1..count).filter(is_plain));
        edges.into_iter().collect()
    }

    fn settle(&self, edges: &mut [usize], index: usize, noise: f64) {
        let (start, end) = (edges[index - 1], edges[index + 1]);
        edges[index] = self.best(start..end, noise).0;
    }

    fn test(&self, edges: &[usize]) -> Test {
        let Prior { least_noise, machine_noise, machine_freedom, series, .. } = self.prior;
        let count = self.samples.len();
        let explained = |at: &[usize]| self.mean(at[0]..at[1]).powi(2) * (at[1] - at[0]) as f64;
        let left = (self.squares - edges.windows(2).map(explained).sum::<f64>()).max(0.0);
        let df = count + 1 - edges.len() + machine_freedom;
        let variance = (left + machine_freedom as f64 * machine_noise.powi(2)) / df.max(1) as f64;
        // Half the budget goes to each kind of place, and half of that to each direction.
        let errors = |places: usize| {
            t_quantile(df.min(200), FALSE_ALARMS / (4 * series * places.max(1)) as f64)
        };
        Test {
            noise: variance.sqrt().max(least_noise).max(LEAST_NOISE),
            errors: [errors(count - 1 - self.causes), errors(self.causes)],
        }
    }

    /// The smallest step that counts between levels of these lengths.
    fn needed(&self, test: &Test, has_cause: bool, before: usize, after: usize) -> f64 {
        let error = test.noise * (1.0 / before as f64 + 1.0 / after as f64).sqrt();
        let mut needed = error * test.errors[usize::from(has_cause)];
        if has_cause && self.samples.len() + self.prior.machine_freedom < ENOUGH_RECORDS {
            needed = needed.min(self.prior.plain_step.max(PLAIN_ERRORS * error));
        }
        needed.max(self.prior.least_step)
    }

    /// At least 1 for a boundary that counts. `at` holds it between its neighbours.
    fn strength(&self, test: &Test, at: &[usize]) -> f64 {
        let (before, after) = (at[0]..at[1], at[1]..at[2]);
        let has_cause = self.samples[at[1]].has_cause;
        let needed = self.needed(test, has_cause, before.len(), after.len());
        let is_held = has_cause || before.len().min(after.len()) >= LEAST_HELD;
        let strength = (self.mean(after) - self.mean(before)).abs() / needed;
        if is_held { strength } else { strength / (1.0 + strength) }
    }

    /// A creep is cut into a staircase, whose stairs are nobody's doing. So a boundary is also
    /// weighed together with each of its neighbours.
    fn onset(&self, edges: &[usize], index: usize, noise: f64) -> Onset {
        let with_neighbour = |first: usize| -> bool {
            let Some(&[start, one, two, end]) = edges.get(first..first + 4) else { return false };
            let reach = (two - one).max(LEAST_HELD);
            let stairs = [start.max(one.saturating_sub(reach)), one, two, end.min(two + reach)];
            self.is_slope(&stairs, STAIR_COST * noise * noise)
        };
        let is_slope = self.is_slope(&edges[index - 1..=index + 1], 0.0)
            || (index.saturating_sub(2)..index).any(with_neighbour);
        if is_slope { Onset::Slope } else { Onset::Step }
    }

    /// Whether a straight line, given this head start, explains more than these levels do.
    fn is_slope(&self, edges: &[usize], head_start: f64) -> bool {
        let all = edges[0]..edges[edges.len() - 1];
        let (count, mean) = (all.len() as f64, self.mean(all.clone()));
        let middle = (all.start + all.end - 1) as f64 / 2.0;
        let moment: f64 = all.clone().map(|i| (i as f64 - middle) * self.mean(i..i + 1)).sum();
        let of_slope = moment * moment / (count * (count * count - 1.0) / 12.0);
        let of_level =
            |at: &[usize]| (self.mean(at[0]..at[1]) - mean).powi(2) * (at[1] - at[0]) as f64;
        all.len() >= LEAST_FOR_SLOPE && of_slope + head_start > edges.windows(2).map(of_level).sum()
    }
}
