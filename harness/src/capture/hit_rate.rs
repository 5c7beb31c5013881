//! The share of reads that L2 served.

use std::collections::BTreeMap;

use super::traffic::{self, Counters};

/// A counter's value for each dispatch, by the dispatch's number.
pub type Values = Vec<(u64, f64)>;

const CACHES: [&str; 2] = ["GL2C", "TCC"];
const PERCENTAGES: [&str; 2] = ["L2CacheHit", "lts__t_sector_hit_rate.pct"];
const SIDES: [&str; 2] = ["HIT", "MISS"];

/// The name under which this counter's `Values` are kept, if it is one side of a ratio.
pub fn side_of_ratio(counter: &str) -> Option<String> {
    let mut sides =
        CACHES.into_iter().flat_map(|cache| SIDES.map(|side| format!("{cache}_{side}")));
    sides.find(|side| traffic::is_total_of(counter, side))
}

/// The rate and its source. `values` serve where a counter missed some of the `dispatches`.
pub fn calculate(
    counters: &Counters,
    values: &BTreeMap<String, Values>,
    dispatches: u64,
) -> Option<(f64, String)> {
    let from_counts = |cache: &str| {
        let [hit, miss] = SIDES.map(|side| format!("{cache}_{side}"));
        let totals = [traffic::find(counters, &hit)?, traffic::find(counters, &miss)?];
        let [hits, misses] = match totals.iter().all(|count| count.dispatches == dispatches) {
            true => totals.map(|count| count.total),
            false => in_common([values.get(&hit)?, values.get(&miss)?]),
        };
        (hits + misses > 0.0).then(|| (hits / (hits + misses), format!("{cache}_HIT and _MISS")))
    };
    // A rate of exactly zero cannot be told from a counter that did not run.
    let from_percent = |name: &str| {
        let percent = traffic::find(counters, name).filter(|count| count.total > 0.0)?;
        Some((percent.total / percent.dispatches as f64 / 100.0, name.to_owned()))
    };
    (CACHES.into_iter().find_map(from_counts))
        .or_else(|| PERCENTAGES.into_iter().find_map(from_percent))
}

/// Both counters' totals over the dispatches that both cover. A dispatch that several passes or
/// processes give counts as their mean.
fn in_common(sides: [&Values; 2]) -> [f64; 2] {
    let mut dispatches: BTreeMap<u64, [(f64, f64); 2]> = BTreeMap::new();
    for (side, values) in sides.into_iter().enumerate() {
        for &(dispatch, value) in values {
            let (sum, count) = &mut dispatches.entry(dispatch).or_default()[side];
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
    }
    let covered =
        || dispatches.values().filter(|sides| sides.iter().all(|(_, count)| *count > 0.0));
    [0, 1].map(|side| covered().map(|sides| sides[side].0 / sides[side].1).sum())
}
