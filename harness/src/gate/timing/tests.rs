use std::time::Duration;

use super::*;
use crate::schema::{Fraction, Statistic, Verdict};
use crate::stats::paired_log_ratio;

const RULE: Rule = Rule { limit: Fraction(0.02), cases: 8 };

/// A process of `pairs` pairs, in which the patch is `percent` slower and has `stalls` calls that
/// take ten times as long.
fn process(percent: f64, pairs: usize, stalls: usize, is_isolated: bool) -> Sample {
    let base = vec![1e5; pairs];
    let call = |index| 1e5 * (1.0 + percent / 100.0) * if index < stalls { 10.0 } else { 1.0 };
    let new = Vec::from_iter((0..pairs).map(call));
    let log_ratio = paired_log_ratio(&base, &new).unwrap();
    let (sums, elapsed) = (PairSums::new(&base, &new, pairs, log_ratio), Duration::from_millis(20));
    Sample { log_ratio, sums, elapsed, launches: None, is_isolated }
}

fn samples(shared: &[f64], isolated: &[f64]) -> Vec<Sample> {
    let shared = shared.iter().map(|&percent| process(percent, 100, 0, false));
    shared.chain(isolated.iter().map(|&percent| process(percent, 100, 0, true))).collect()
}

fn decision(samples: &[Sample]) -> Decision {
    decide(&Tests::run(RULE, samples, true).unwrap())
}

#[test]
fn the_looks_spend_the_whole_budget_and_no_more() {
    let looks = Vec::from_iter((1..10_000).filter(|&count| looks::at_or_after(count) == count));
    assert_eq!(looks[..6], [4, 8, 12, 20, 40, 80]);
    let spent: f64 = looks.iter().map(|&look| looks::alpha_spent(look)).sum();
    assert!((0.99..=1.0).contains(&spent), "{spent}");
    assert_eq!(looks::alpha_spent(21), looks::alpha_spent(40));
}

#[test]
fn the_first_look_convicts_only_a_far_slowdown() {
    let ten = [10.0, 10.2, 9.9, 10.1, 10.0, 9.8, 10.0, 10.1];
    assert_eq!(decision(&samples(&ten[..4], &ten[..2])).verdict, Verdict::Inconclusive);
    let second = decision(&samples(&ten, &ten[..2]));
    assert_eq!(second.verdict, Verdict::Regressed);
    assert!((second.change.unwrap().estimate - 0.1).abs() < 0.001);
    let far = [146.0, 148.0, 150.0, 147.0];
    assert_eq!(decision(&samples(&far, &far[..2])).verdict, Verdict::Regressed);
    assert_eq!(decision(&samples(&far[..3], &far[..2])).verdict, Verdict::Inconclusive);
}

#[test]
fn a_sure_change_under_the_limit_is_same_and_faster_is_the_mirror() {
    assert_eq!(decision(&samples(&[1.0, 1.1, 0.9, 1.0], &[1.0, 1.1])).verdict, Verdict::Same);
    assert_eq!(decision(&samples(&[-9.0; 8], &[-9.0; 2])).verdict, Verdict::Faster);
}

#[test]
fn noisy_samples_are_inconclusive_and_say_what_they_could_see() {
    let noisy = decision(&samples(&[-8.0, 9.0, 1.0, -4.0, 6.0], &[0.0, 0.0]));
    assert_eq!(noisy.verdict, Verdict::Inconclusive);
    assert!(noisy.detectable.unwrap() > 0.1);
    assert!(decision(&samples(&[-99.0, 1e6], &[])).change.unwrap().high.is_finite());
}

#[test]
fn shared_state_hides_no_more_than_the_limit() {
    for (isolated, verdict) in [
        (&[][..], Verdict::Inconclusive),
        (&[0.0], Verdict::Inconclusive),
        (&[0.0, 2.5], Verdict::Inconclusive),
        (&[-30.0, -5.0], Verdict::Inconclusive),
        (&[2.5; 4], Verdict::Inconclusive),
        (&[2.5; 8], Verdict::Regressed),
        (&[0.5, 1.5], Verdict::Same),
    ] {
        assert_eq!(decision(&samples(&[0.0; 4], isolated)).verdict, verdict, "{isolated:?}");
    }
    assert_eq!(decision(&samples(&[0.0; 4], &[0.0])).slowdown_bound, None);
    assert!(decision(&samples(&[0.0; 4], &[0.0, 80.0])).slowdown_bound.unwrap() > 0.8);
}

#[test]
fn a_slowdown_that_only_sharing_causes_is_no_regression() {
    assert_eq!(decision(&samples(&[4.0; 8], &[-0.5, 0.5])).verdict, Verdict::Inconclusive);
    assert_eq!(decision(&samples(&[4.0; 8], &[0.1, -0.1, 0.0, 0.2])).verdict, Verdict::Same);
}

#[test]
fn same_needs_300_pairs_and_says_what_they_exclude() {
    let with = |pairs| Vec::from_iter((0..6).map(|index| process(0.0, pairs, 0, index < 2)));
    let few = decision(&with(49));
    assert_eq!((few.verdict, few.slowdown_bound), (Verdict::Inconclusive, None));
    let enough = decision(&with(50));
    let coverage = enough.coverage.unwrap();
    assert_eq!(
        (enough.verdict, coverage.pairs, coverage.stall_period()),
        (Verdict::Same, 300, 100)
    );
}

#[test]
fn the_mean_sees_the_stalls_of_isolated_processes_too() {
    let mut all = samples(&[0.0; 4], &[0.0]);
    all.push(process(0.0, 100, 3, true));
    assert_eq!(decision(&all).verdict, Verdict::Inconclusive);
}

#[test]
fn stalls_convict_unless_one_process_has_them_all() {
    let everywhere = Vec::from_iter((0..6).map(|index| process(0.0, 300, 10, index < 2)));
    let convicted = decision(&everywhere);
    assert_eq!((convicted.verdict, convicted.statistic), (Verdict::Regressed, Statistic::Mean));
    assert!((convicted.change.unwrap().estimate - 0.3).abs() < 1e-9);
    let recorded = Tests::run(RULE, &everywhere, true).unwrap().ratios_to_record();
    assert_eq!(
        (recorded[0].0, recorded[0].1, recorded[1].0),
        (Statistic::Median, 0.0, Statistic::Mean)
    );
    let mut once = samples(&[0.0; 4], &[0.0; 2]);
    once[0] = process(0.0, 300, 60, false);
    assert_eq!(decision(&once).verdict, Verdict::Inconclusive);
}

#[test]
fn a_gpu_call_costs_the_larger_of_its_host_and_device_times() {
    // Each side is its microseconds on the host and on the device.
    for (base, new, verdict, statistic) in [
        ([4.0, 22.1], [8.5, 20.1], Verdict::Faster, Statistic::Median),
        ([4.0, 16.9], [12.0, 17.1], Verdict::Same, Statistic::Median),
        ([4.0, 3.0], [14.0, 3.0], Verdict::Regressed, Statistic::Launch),
        ([4.0, 17.0], [20.0, 17.0], Verdict::Regressed, Statistic::Launch),
        ([4.0, 2.0], [4.8, 2.0], Verdict::Same, Statistic::Median),
        ([4.0, 2.0], [4.0, 2.2], Verdict::Regressed, Statistic::Median),
    ] {
        let percent = 100.0 * (new[1] / base[1] - 1.0);
        let mut all = samples(&[percent; 8], &[percent; 2]);
        let launch = |[host, device]: [f64; 2]| Launch { host: 1e3 * host, device: 1e3 * device };
        all.iter_mut().for_each(|sample| sample.launches = Some([base, new].map(launch)));
        let decided = decision(&all);
        assert_eq!((decided.verdict, decided.statistic), (verdict, statistic), "{base:?} {new:?}");
    }
}
