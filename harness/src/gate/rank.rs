//! Variants against each other, from calls made side by side.

use crate::schema::Standing;
use crate::stats::{Ratio, median, paired_log_ratio};

const TIE_ALPHA: f64 = 0.025;
const LEAST_FOR_INTERVAL: usize = 3;
/// Two builds of the same work differ by this much through code placement alone.
const TIE_WITHIN: f64 = 0.01;

/// Each variant's calls: a list for each process, with equal positions measured together.
pub type CallTimes<'a> = Vec<&'a [f64]>;

/// A variant ties with the first of the rank above unless it is surely, and notably, slower.
pub fn rank(variants: &[CallTimes]) -> Vec<Standing> {
    let ratios = |from: usize, to: usize| -> Vec<f64> {
        variants[from]
            .iter()
            .zip(&variants[to])
            .filter_map(|(a, b)| paired_log_ratio(a, b))
            .collect()
    };
    let typical = |from: usize, to: usize| median(&ratios(from, to)).unwrap_or(0.0);
    let against_first: Vec<f64> = (0..variants.len()).map(|index| typical(0, index)).collect();
    let mut order: Vec<usize> = (0..variants.len()).collect();
    order.sort_by(|&a, &b| against_first[a].total_cmp(&against_first[b]));

    let mut standings = vec![Standing { rank: 1, relative_time: 1.0, interval: None }; order.len()];
    let Some(&fastest) = order.first() else { return standings };
    let (mut leader, mut rank) = (fastest, 1);
    for (place, &variant) in (1..).zip(&order) {
        let is_slower = |gap: Ratio| gap.log.mean > gap.log.half_width(TIE_ALPHA).max(TIE_WITHIN);
        if Ratio::of(&ratios(leader, variant)).is_some_and(is_slower) {
            (leader, rank) = (variant, place);
        }
        let (mean, gap) = (typical(fastest, variant), Ratio::of(&ratios(fastest, variant)));
        let half_width = gap
            .filter(|gap| variant != fastest && gap.processes >= LEAST_FOR_INTERVAL)
            .map(|gap| gap.log.half_width(TIE_ALPHA));
        let interval =
            half_width.map(|half_width| [mean - half_width, mean + half_width].map(f64::exp));
        standings[variant] = Standing { rank, relative_time: mean.exp(), interval };
    }
    standings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_share_a_rank_and_drift_cancels() {
        let slow = [[200.0], [400.0], [600.0]];
        let fast = [[100.0], [200.0], [300.0]];
        let noisy = [[97.0], [210.0], [306.0]];
        let variants = [&slow, &fast, &noisy].map(|v| v.iter().map(|calls| &calls[..]).collect());
        let standings = rank(&variants);
        assert_eq!(standings.iter().map(|s| s.rank).collect::<Vec<_>>(), [3, 1, 1]);
        assert!((standings[0].relative_time - 2.0).abs() < 1e-9);
        let [low, high] = standings[2].interval.unwrap();
        assert!(low < 1.0 && high > 1.05 && standings[1].interval.is_none());
    }
}
