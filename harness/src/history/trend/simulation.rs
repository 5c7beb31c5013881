//! Step detection on seeded series of unpaired times.

use super::levels::{LogTime, Prior, fit};
use crate::schema::report::Onset;

const TRIALS: usize = 1000;
/// Nothing is known but the series, and it has the whole budget to itself.
const ALONE: Prior = Prior {
    least_noise: 0.0,
    machine_noise: 0.0,
    machine_freedom: 0,
    least_step: 0.0198,
    plain_step: 0.22,
    series: 1,
};

fn series(seed: usize, count: usize, has_cause: bool, mean: impl Fn(usize) -> f64) -> Vec<LogTime> {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    let mut normal =
        || (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
    (0..count).map(|at| LogTime { log: 12.0 + mean(at) + 0.01 * normal(), has_cause }).collect()
}

fn steps(samples: &[LogTime]) -> Vec<(usize, Onset)> {
    fit(samples, ALONE).levels[1..].iter().map(|l| (l.points.start, l.onset)).collect()
}

#[test]
fn a_step_of_5_percent_in_1_percent_noise_is_placed_within_one_commit() {
    for (count, has_cause) in [(20, true), (20, false), (50, true), (200, true), (200, false)] {
        let is_placed = |&seed: &usize| {
            let at = 3 + seed % (count - 5);
            let mean = |index| if index >= at { 1.05f64.ln() } else { 0.0 };
            let found = steps(&series(seed, count, has_cause, mean));
            matches!(found[..], [(place, Onset::Step)] if place.abs_diff(at) <= 1)
        };
        let placed = (0..TRIALS).filter(is_placed).count();
        println!("{count} records, code changes {has_cause}: {placed} of {TRIALS} placed");
        assert!(placed * 100 >= TRIALS * 95, "{placed} at {count}");
    }
}

#[test]
fn at_most_1_percent_of_flat_series_raise_a_step() {
    for count in [2, 3, 5, 10, 20, 50, 200] {
        for has_cause in [true, false] {
            let raises =
                |&seed: &usize| !steps(&series(seed, count, has_cause, |_| 0.0)).is_empty();
            let raised = (0..TRIALS).filter(raises).count();
            println!("{count} flat records, code changes {has_cause}: {raised} of {TRIALS}");
            assert!(raised * 100 <= TRIALS, "{raised} at {count}");
        }
    }
}

#[test]
fn one_wild_run_is_no_step_but_one_bad_commit_is() {
    for wild in [0, 20, 39] {
        let mean = |at| if at == wild { 0.5 } else { 0.0 };
        assert_eq!(steps(&series(1, 40, false, mean)), []);
    }
    let mean = |at| if at == 20 { 0.5 } else { 0.0 };
    assert_eq!(steps(&series(1, 40, true, mean)), [(20, Onset::Step), (21, Onset::Step)]);
}

#[test]
fn a_short_bump_in_a_long_series_is_found() {
    let mean = |at| if (1000..1006).contains(&at) { 0.08 } else { 0.0 };
    assert_eq!(steps(&series(1, 2000, false, mean)), [(1000, Onset::Step), (1006, Onset::Step)]);
}

#[test]
fn two_records_show_only_a_plain_step() {
    assert_eq!(steps(&series(1, 2, true, |at| at as f64)), [(1, Onset::Step)]);
    assert_eq!(steps(&series(1, 2, true, |at| 0.1 * at as f64)), []);
    assert_eq!(steps(&series(1, 2, false, |at| at as f64)), []);
    assert_eq!(steps(&series(1, 1, true, |_| 0.0)), []);
}

#[test]
fn a_steady_creep_is_mostly_called_a_slope() {
    let found: Vec<_> =
        (0..100).flat_map(|seed| steps(&series(seed, 100, true, |at| 0.002 * at as f64))).collect();
    let slopes = found.iter().filter(|step| step.1 == Onset::Slope).count();
    assert!(found.len() >= 100 && slopes * 10 >= found.len() * 9, "{slopes} of {}", found.len());
}

#[test]
fn a_noisy_machine_raises_no_more_steps_than_a_quiet_one() {
    for count in [10, 16, 50] {
        let raises = |&seed: &usize| {
            let mut samples = series(seed, count, true, |_| 0.0);
            samples.iter_mut().for_each(|sample| sample.log *= 20.0);
            !steps(&samples).is_empty()
        };
        let raised = (0..TRIALS).filter(raises).count();
        println!("{count} flat records in 20% noise: {raised} of {TRIALS}");
        assert!(raised * 100 <= TRIALS, "{raised} at {count}");
    }
}
