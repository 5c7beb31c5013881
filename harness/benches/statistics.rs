//! The arithmetic that runs between rounds, while the machine's lock is held.

#[allow(dead_code, unused_imports)]
#[path = "../src/stats.rs"]
mod stats;

use std::hint::black_box;

use criterion::{Bencher, Criterion, criterion_group, criterion_main};

fn statistics(criterion: &mut Criterion) {
    let mut random: fastrand::Rng = fastrand::Rng::with_seed(1);
    let mut times = |count: usize| (0..count).map(|_| 1.0 + random.f64()).collect::<Vec<f64>>();
    let (base, new, processes): (Vec<f64>, Vec<f64>, Vec<f64>) =
        (times(2000), times(2000), times(40));
    criterion.bench_function("one process's 2000 pairs", |bencher: &mut Bencher| {
        bencher.iter(|| stats::paired_log_ratio(black_box(&base), &new));
    });
    criterion.bench_function("a bound from 40 processes", |bencher: &mut Bencher| {
        bencher.iter(|| Some(stats::Estimate::of(black_box(&processes), 0.0)?.half_width(1e-5)));
    });
}

criterion_group!(benches, statistics);
criterion_main!(benches);
