//! Lets a case's pairs vouch for each other's errors, as far as those errors are alike.
//!
//! An error from ten processes is itself so uncertain that Student's t asks for six of them. This is
//! Smyth's moderated t: the true variances are taken to share a prior, fitted to their logarithms.

use crate::stats::{Estimate, sum_of_squares};

const LEAST_PAIRS: usize = 5;
const MAX_PRIOR_DF: usize = 24;

/// Raises each pair's degrees of freedom, and the errors that came out small. None is lowered: it may be the
/// one pair that was timed on a busy machine.
pub fn moderate(pairs: &mut [Estimate]) {
    if pairs.len() < LEAST_PAIRS {
        return;
    }
    let count = pairs.len() as f64;
    // The logarithm of a variance with degrees of freedom f is low by about 1/f, and varies by 2/f + 2/f².
    let inverse = |pair: &Estimate| 1.0 / pair.df as f64;
    let logs: Vec<f64> =
        pairs.iter().map(|pair| 2.0 * pair.std_error.ln() + inverse(pair)).collect();
    let by_chance: f64 = pairs.iter().map(inverse).map(|i| 2.0 * i * (1.0 + i)).sum();
    let excess = (sum_of_squares(&logs) / (count - 1.0) - by_chance / count).max(1e-6);
    let fitted = (1.0 + (1.0 + 2.0 * excess).sqrt()) / excess;
    let df = (fitted as usize).min(pairs.len()).min(MAX_PRIOR_DF);
    let prior = (logs.iter().sum::<f64>() / count - 1.0 / fitted).exp();
    for pair in pairs {
        let squares = df as f64 * prior + pair.df as f64 * pair.std_error.powi(2);
        pair.df += df;
        pair.std_error = pair.std_error.max((squares / pair.df as f64).sqrt());
    }
}
