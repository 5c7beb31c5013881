//! The real loop and the rule on time, run to their end over seeded noise of known truth.
//!
//! Run `cargo test --lib simulation -- --nocapture` to see the rates.

use fastrand::Rng;

use super::rounds::{self, Against, Question};
use crate::gate::timing::Decision;
use crate::runner::fake::{FakeRunner, Noise, Script};
use crate::schema::{Backend, Case, CaseId, Fraction, Status, Verdict};
use crate::session::CompareOptions;

const MILLIS: f64 = 1e6;

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// One process's error in the log ratio.
type Bias = fn(&mut Rng) -> f64;

#[derive(Clone, Copy)]
struct Machine {
    name: &'static str,
    bias: Bias,
    noise: fn(Rng) -> Noise,
}

const PLAIN: Bias = |rng| 0.007 * normal(rng);
const QUIET: Machine = Machine { name: "quiet", bias: PLAIN, noise: jitter };
const BUSY: Machine = Machine { name: "busy", bias: PLAIN, noise: busy_spells };
const WIDE: Machine = Machine { name: "wide", bias: |rng| 0.04 * normal(rng), noise: jitter };
const MACHINES: [Machine; 6] = [
    QUIET,
    BUSY,
    WIDE,
    Machine { name: "skewed", bias: |rng| 0.01 * (0.8 * normal(rng)).exp_m1(), noise: jitter },
    Machine {
        name: "outliers",
        bias: |rng| PLAIN(rng) + if rng.f64() < 0.08 { 0.4 * rng.f64() } else { 0.0 },
        noise: jitter,
    },
    Machine { name: "drifting", bias: PLAIN, noise: drift },
];

fn jitter(mut rng: Rng) -> Noise {
    Box::new(move |_, work| work * (1.0 + 0.04 * rng.f64()))
}

/// The machine gets slower by half of its first speed in every second.
fn drift(rng: Rng) -> Noise {
    let mut jitter = jitter(rng);
    Box::new(move |clock, work| jitter(clock, work) * (1.0 + clock / 2e9))
}

/// A neighbour comes and goes in spells of 20 to 600 ms. While it is there, calls take a third
/// longer, and it takes the core for 3 ms after every 3 ms of work.
fn busy_spells(mut rng: Rng) -> Noise {
    let (mut spell_end, mut is_busy, mut worked) = (0.0, rng.bool(), 0.0);
    Box::new(move |clock, work| {
        while clock >= spell_end {
            spell_end += (20.0 + 580.0 * rng.f64()) * MILLIS;
            is_busy = !is_busy;
        }
        let time = work * (1.0 + 0.04 * rng.f64());
        if !is_busy {
            return time;
        }
        worked += time * 4.0 / 3.0;
        let preemptions = (worked / (3.0 * MILLIS)).floor();
        worked -= preemptions * 3.0 * MILLIS;
        time * 4.0 / 3.0 + preemptions * 3.0 * MILLIS
    })
}

#[derive(Clone, Copy)]
struct Patch {
    /// The base's nanoseconds a call.
    call: f64,
    /// The change in the typical call.
    change: f64,
    /// One call in this many stalls, by as much as raises the mean by 30%.
    stalls: Option<usize>,
    is_periodic: bool,
}

impl Patch {
    fn steady(change: f64) -> Self {
        Self { call: 0.25 * MILLIS, change, stalls: None, is_periodic: false }
    }

    fn script(self, bias: Bias, mut rng: Rng) -> Script {
        let mut factor = 1.0;
        Script::new(move |call| {
            if call.index == 0 {
                factor = (1.0 + self.change) * bias(&mut rng).exp();
            }
            let is_due = |&every: &usize| match self.is_periodic {
                true => (call.index + 1).is_multiple_of(every),
                false => rng.usize(..every) == 0,
            };
            let stall = self.stalls.filter(is_due).map_or(0.0, |every| 0.3 * every as f64);
            Ok(self.call * (factor + stall))
        })
    }
}

/// Compares one case of a suite of `cases`, with the default options.
fn compare(rng: &mut Rng, machine: Machine, cases: usize, patch: Patch) -> Decision {
    let runner = FakeRunner::with_noise(rng.u64(..), (machine.noise)(rng.fork()));
    let base = runner.add(Script::steady(patch.call));
    let new = runner.add(patch.script(machine.bias, rng.fork()));
    let id = CaseId::new("k", "8x8".parse().unwrap(), 1);
    let case = &Case::unmeasured(id, Backend::Cpu, Status::Ok, None);
    let against = Some(Against::Subject(&base, Fraction(0.02)));
    let question = Question { case, subject: &new, against };
    let mut answers = rounds::answer(&[question], &CompareOptions::default(), cases).unwrap();
    answers.decisions.remove(&case.id).unwrap()
}

/// Whether `--rule-out 10%` would exit with 0.
fn passes(result: &Decision) -> bool {
    result.verdict != Verdict::Regressed && result.slowdown_bound.is_some_and(|bound| bound < 0.1)
}

#[test]
fn unchanged_suites_of_any_size_almost_never_fail() {
    for machine in MACHINES {
        let mut rng = Rng::with_seed(1);
        let mut failed = 0;
        for (cases, suites) in [(1, 75), (8, 20), (60, 4), (250, 1)] {
            for _ in 0..suites {
                let mut results =
                    (0..cases).map(|_| compare(&mut rng, machine, cases, Patch::steady(0.0)));
                failed += usize::from(results.any(|result| result.verdict == Verdict::Regressed));
            }
        }
        println!("{}: {failed} of 100 unchanged suites failed", machine.name);
        assert!(failed <= 1, "{}: {failed} of 100 suites failed", machine.name);
    }
}

#[test]
fn slowdowns_over_the_limit_are_caught_in_suites_of_any_size() {
    for machine in MACHINES.into_iter().filter(|machine| machine.name != WIDE.name) {
        for (cases, change, least) in [(8, 0.03, 90), (500, 0.05, 98)] {
            let mut rng = Rng::with_seed(2);
            let results =
                (0..100).map(|_| compare(&mut rng, machine, cases, Patch::steady(change)));
            let caught = results.filter(|result| result.verdict == Verdict::Regressed).count();
            println!("{}, {cases} cases, {change}: caught {caught} of 100", machine.name);
            assert!(caught >= least, "{}, {cases} cases, {change}: {caught}", machine.name);
        }
    }
}

#[test]
fn the_interval_at_the_stop_covers_the_truth() {
    for machine in MACHINES {
        for truth in [0.0, 0.02, 0.1] {
            let mut rng = Rng::with_seed(3);
            let changes = (0..60)
                .map(|_| compare(&mut rng, machine, 8, Patch::steady(truth)).change.unwrap());
            let covered =
                changes.filter(|change| change.low <= truth && truth <= change.high).count();
            assert!(covered >= 56, "{}, {truth}: covered {covered} of 60", machine.name);
        }
    }
}

#[test]
fn stalls_that_raise_the_mean_by_30_percent_pass_at_most_once_in_20() {
    let mut most = 0;
    for machine in [QUIET, BUSY] {
        for millis in [0.2, 2.0, 20.0] {
            for (every, is_periodic) in [(10, false), (10, true), (30, false), (30, true)] {
                let (call, stalls) = (millis * MILLIS, Some(every));
                let patch = Patch { call, change: 0.0, stalls, is_periodic };
                let mut rng = Rng::with_seed(4);
                let passed =
                    (0..60).filter(|_| passes(&compare(&mut rng, machine, 8, patch))).count();
                println!(
                    "{}, {millis} ms, 1 in {every}, periodic {is_periodic}: {passed} of 60 passed",
                    machine.name
                );
                most = most.max(passed);
            }
        }
    }
    assert!(most <= 3, "{most} of 60 passed");
}
