//! The counts of processes at which the rule looks at its data, and each look's part of the error
//! budget. The parts sum to one, so by Bonferroni's inequality the budget holds over all looks.

pub const FIRST: usize = 4;
pub const SECOND: usize = 8;
/// Only `--budget` takes a case past this look.
pub const LAST_BY_DEFAULT: usize = 40;

/// Gives 4, 8, 12, 20, 40, 80 and so on.
fn all() -> impl Iterator<Item = usize> {
    [FIRST, SECOND, 12].into_iter().chain((0..32).map(|doublings| 20 << doublings))
}

/// The first look that has at least this many processes.
pub fn at_or_after(processes: usize) -> usize {
    all().find(|&look| look >= processes).unwrap_or(processes)
}

/// The first four looks spend a fifth each, and each later one half as much as the one before. A
/// stop between two looks counts as the later one.
pub fn alpha_spent(processes: usize) -> f64 {
    let earlier = all().take_while(|&look| look < processes).count();
    0.2 / f64::from(1 << earlier.saturating_sub(3))
}
