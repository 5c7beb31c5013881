//! The real loop and the rule on time, run to their end over seeded noise of known truth.

use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::CompareOptions;
use super::rounds::{self, Against, Question};
use crate::gate::time::Judgement;
use crate::runner::fake::{FakeRunner, Script};
use crate::schema::{Backend, Case, CaseId, Fraction, Status, Verdict};
use crate::stats::paired_log_ratio;

fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

/// One process's error in the log ratio, given its number.
type Noise = fn(&mut Rng, usize) -> f64;

const PLAIN: Noise = |rng, _| 0.009 * normal(rng);
const NOISES: [(&str, Noise); 5] = [
    ("plain", PLAIN),
    ("wide", |rng, _| 0.04 * normal(rng)),
    ("skewed", |rng, _| 0.01 * ((0.8 * normal(rng)).exp() - 1.0)),
    ("outliers", |rng, _| {
        0.009 * normal(rng) + if rng.f64() < 0.08 { 0.4 * rng.f64() } else { 0.0 }
    }),
    ("drift", drifting_pairs),
];

/// The machine slows by half within each process and from one to the next, under both sides.
fn drifting_pairs(rng: &mut Rng, process: usize) -> f64 {
    let mut sides = [Vec::new(), Vec::new()];
    for call in 0..40 {
        let first = rng.usize(..2);
        for (turn, side) in [first, 1 - first].into_iter().enumerate() {
            let drift = (1.0 + (2 * call + turn) as f64 / 160.0) * (1.0 + process as f64 / 2.0);
            sides[side].push(drift * (0.03 * normal(rng).abs()).exp());
        }
    }
    paired_log_ratio(&sides[0], &sides[1]).unwrap()
}

/// One case of a suite of `cases`.
fn run(rng: &mut Rng, cases: usize, truth: f64, noise: Noise) -> Judgement {
    let (runner, shared) = (FakeRunner::new(0.0), Arc::new(Mutex::new(rng.clone())));
    let source = Arc::clone(&shared);
    let base = runner.add(Script::steady(1e5));
    let new = runner.add(Script::of(move |turn| {
        Ok(vec![
            1e5 * (1.0 + truth) * noise(&mut source.lock().unwrap(), turn.process).exp();
            turn.calls
        ])
    }));
    let id = CaseId::new("k", "8x8".parse().unwrap(), 1);
    let case = &Case::unmeasured(id, Backend::Cpu, Status::Ok, None);
    let against = Some(Against::Subject(&base, Fraction(0.02)));
    let question = Question { case, subject: &new, against };
    let mut answers = rounds::answer(&[question], &CompareOptions::default(), cases).unwrap();
    *rng = shared.lock().unwrap().clone();
    answers.judgements.remove(&case.id).unwrap()
}

#[test]
fn unchanged_suites_of_any_size_almost_never_fail() {
    for (name, noise) in NOISES {
        let mut rng = Rng::with_seed(1);
        let mut failed = 0;
        for (cases, suites) in [(1, 160), (8, 30), (60, 9), (500, 1)] {
            for _ in 0..suites {
                let mut verdicts = (0..cases).map(|_| run(&mut rng, cases, 0.0, noise).verdict);
                failed += usize::from(verdicts.any(|verdict| verdict == Verdict::Regressed));
            }
        }
        assert!(failed <= 1, "{name}: {failed} of 200 suites failed");
    }
}

#[test]
fn slowdowns_over_the_limit_are_caught_in_suites_of_any_size() {
    for (name, noise) in NOISES.into_iter().filter(|(name, _)| *name != "wide") {
        for (cases, truth, least) in [(1, 0.03, 90), (8, 0.03, 90), (8, 0.05, 98), (500, 0.05, 98)]
        {
            let mut rng = Rng::with_seed(2);
            let verdicts = (0..100).map(|_| run(&mut rng, cases, truth, noise).verdict);
            let caught = verdicts.filter(|&verdict| verdict == Verdict::Regressed).count();
            assert!(caught >= least, "{name}, {cases} cases, {truth}: caught {caught} of 100");
        }
    }
}

#[test]
fn the_interval_at_the_stop_covers_the_truth() {
    for (name, noise) in NOISES {
        for truth in [0.0, 0.02, 0.1] {
            let mut rng = Rng::with_seed(3);
            let changes = (0..150).map(|_| run(&mut rng, 8, truth, noise).change.unwrap());
            let covered =
                changes.filter(|change| change.low <= truth && truth <= change.high).count();
            assert!(covered >= 141, "{name}, {truth}: covered {covered} of 150");
        }
    }
}
