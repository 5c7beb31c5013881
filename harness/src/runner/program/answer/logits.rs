//! Two arrays of logits, whose last axis is the vocabulary.
//!
//! With `a` and `b` the base's and the patch's logits at one position, each less its maximum, the
//! Kullback-Leibler divergence in nats is `Σ eᵃ (a − b) / Σ eᵃ + ln(Σ eᵇ / Σ eᵃ)`. Every position
//! is held to `max_kl`, since a mean would hide one broken position among hundreds.

use std::path::Path;

use anyhow::{Result, ensure};
use wide::f32x8;

use super::Likeness;
use super::npy::Array;

const MAX_VOCABULARY: u64 = 1 << 22;
const LANES: usize = 8;
/// Sums in single precision stay accurate over this many terms.
const BLOCK: usize = 256;
/// A token this far below the top has no weight, and lower ones would give subnormal numbers.
const LEAST_EXPONENT: f32 = -60.0;
/// A masked logit counts as this far below the top, which keeps the sums finite.
const LEAST_LOGIT: f32 = -1e4;
/// Rounding in the sums can give this much where the two distributions are the same.
const ROUNDING: f64 = 1e-7;

/// An error here completes a sentence about the file.
pub fn open(path: &Path) -> Result<Array> {
    let array = Array::open(path)?;
    ensure!(
        (2..=MAX_VOCABULARY).contains(&array.width()),
        "has the shape {:?}, where logits are positions by a vocabulary of 2 to {MAX_VOCABULARY}",
        array.shape
    );
    Ok(array)
}

/// One position's logits, padded with masked ones to whole vectors.
#[derive(Default)]
struct Row {
    logits: Vec<f32>,
    top: f32,
}

impl Row {
    /// Takes what `array` has just read, and says what is wrong with it, if anything is.
    fn load(&mut self, array: &Array, position: u64) -> Option<String> {
        array.floats(&mut self.logits);
        self.logits.resize(self.logits.len().next_multiple_of(LANES), f32::NEG_INFINITY);
        let (mut top, mut sum) = (f32x8::splat(f32::NEG_INFINITY), f32x8::splat(0.0));
        for lanes in self.logits.as_chunks::<LANES>().0 {
            let logits = f32x8::from(*lanes);
            (top, sum) = (top.fast_max(logits), sum + logits.abs());
        }
        self.top = top.to_array().into_iter().fold(f32::NEG_INFINITY, f32::max);
        if self.top.is_finite() && !sum.reduce_add().is_nan() {
            return None;
        }
        let token = self.logits.iter().position(|logit| logit.is_nan() || *logit == f32::INFINITY);
        Some(match token {
            Some(token) => {
                format!(
                    "the logit of token {token} at position {position} is {}",
                    self.logits[token]
                )
            }
            None => format!("every logit at position {position} is -inf"),
        })
    }

    fn top_token(&self) -> usize {
        self.logits.iter().position(|logit| *logit == self.top).unwrap_or_default()
    }

    fn divergence_of(&self, new: &Self) -> f64 {
        let (old_top, new_top) = (f32x8::splat(self.top), f32x8::splat(new.top));
        let (least_exponent, least) = (f32x8::splat(LEAST_EXPONENT), f32x8::splat(LEAST_LOGIT));
        let mut totals = [0.0; 3];
        for (old, new) in self.logits.chunks(BLOCK).zip(new.logits.chunks(BLOCK)) {
            let [mut of_old, mut of_new, mut weighted] = [f32x8::splat(0.0); 3];
            for (old, new) in old.as_chunks::<LANES>().0.iter().zip(new.as_chunks::<LANES>().0) {
                let old = (f32x8::from(*old) - old_top).fast_max(least);
                let new = (f32x8::from(*new) - new_top).fast_max(least);
                let weight = exp(old.fast_max(least_exponent));
                of_old += weight;
                of_new += exp(new.fast_max(least_exponent));
                weighted += weight * (old - new);
            }
            for (total, sum) in totals.iter_mut().zip([of_old, of_new, weighted]) {
                *total += sum.to_array().into_iter().map(f64::from).sum::<f64>();
            }
        }
        let [of_old, of_new, weighted] = totals;
        (weighted / of_old + (of_new / of_old).ln()).max(0.0)
    }
}

/// `eˣ` from [`LEAST_EXPONENT`] to zero. The library's own spends most of its time on other inputs.
///
/// With `n` the whole number nearest to `x / ln 2`, it is `2ⁿ` times a Taylor series in the rest.
#[inline(always)]
fn exp(x: f32x8) -> f32x8 {
    // Adding this rounds to a whole number, and leaves a biased exponent in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    let splat = f32x8::splat;
    let rounded = x * f32x8::LOG2_E + splat(ROUNDER);
    let rest = x - (rounded - splat(ROUNDER)) * f32x8::LN_2;
    let square = rest * rest;
    let high = splat(1.0 / 24.0) + rest * splat(1.0 / 120.0) + square * splat(1.0 / 720.0);
    let low = splat(0.5) + rest * splat(1.0 / 6.0);
    (splat(1.0) + (rest + square * (low + square * high)))
        * f32x8::from_bits(rounded.to_bits() << 23_u32)
}

pub fn find_invalid(path: &Path) -> Result<Option<String>> {
    let (mut array, mut row) = (open(path)?, Row::default());
    for position in 0..array.count() / array.width() {
        array.advance(array.width() as usize)?;
        if let Some(fault) = row.load(&array, position) {
            return Ok(Some(fault));
        }
    }
    Ok(None)
}

pub fn compare(
    old: &Path,
    new: &Path,
    max_kl: Option<f64>,
    min_top1: Option<f64>,
) -> Result<Likeness> {
    let (mut old, mut new) = (open(old)?, open(new)?);
    if let Some(difference) = old.other_shape(&new) {
        return Ok(Likeness::Differs(difference));
    }
    let (width, positions) = (old.width() as usize, old.count() / old.width());
    let (mut before, mut after) = (Row::default(), Row::default());
    let (mut changed, mut other_tops, mut total_kl, mut most_kl) = (0, 0, 0.0, 0.0_f64);
    let (mut first_over, mut first_other_top) = (None, None);
    for position in 0..positions {
        old.advance(width)?;
        new.advance(width)?;
        if old.is_level_with(&new) {
            continue;
        }
        if let Some(fault) = before.load(&old, position).or_else(|| after.load(&new, position)) {
            return Ok(Likeness::Differs(fault));
        }
        let (divergence, token) = (before.divergence_of(&after), after.top_token());
        (changed, total_kl, most_kl) =
            (changed + 1, total_kl + divergence, most_kl.max(divergence));
        if let Some(most) = max_kl.filter(|most| divergence > most + ROUNDING) {
            first_over.get_or_insert_with(|| {
                format!("at position {position}, the KL divergence of {divergence:.2e} is over max_kl = {most}")
            });
        }
        // Either of two tokens that tie in the base is as good as the other.
        if before.logits[token] != before.top {
            other_tops += 1;
            first_other_top.get_or_insert_with(|| {
                format!(
                    "at position {position}, the top token {} became {token}",
                    before.top_token()
                )
            });
        }
    }
    let top1 = (positions - other_tops) as f64 / positions as f64;
    let summary = format!(
        "over {positions} positions, the KL divergence is at most {most_kl:.2e} with a mean of {:.2e}, and top-1 agreement is {:.1}%",
        total_kl / positions as f64,
        (1000.0 * top1).floor() / 10.0
    );
    let too_few = min_top1.filter(|least| top1 + ROUNDING < *least).zip(first_other_top);
    Ok(match (first_over, too_few) {
        (Some(place), _) => Likeness::Differs(format!("{place}; {summary}")),
        (None, Some((least, place))) => {
            Likeness::Differs(format!("{place}; {summary}, under min_top1 = {least}"))
        }
        (None, None) => Likeness::Agrees((changed > 0).then_some(summary)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_divergence_is_that_of_the_plain_formula_in_double_precision() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut old = Vec::from_iter((0..128_256).map(|_| 30.0 * random.f32().powi(9)));
        old[7] = f32::NEG_INFINITY;
        let row = |logits: &[f32]| Row {
            top: logits.iter().copied().fold(f32::MIN, f32::max),
            logits: logits.to_vec(),
        };
        let probabilities = |logits: &[f32]| {
            let weights = Vec::from_iter(logits.iter().map(|logit| f64::from(*logit).exp()));
            let total: f64 = weights.iter().sum();
            Vec::from_iter(weights.iter().map(|weight| weight / total))
        };
        for noise in [0.0, 0.01, 3.0] {
            let new = Vec::from_iter(old.iter().map(|logit| logit + 2.0 + noise * random.f32()));
            let pairs = probabilities(&old).into_iter().zip(probabilities(&new));
            let due: f64 = pairs.filter(|(p, _)| *p > 0.0).map(|(p, q)| p * (p / q).ln()).sum();
            let found = row(&old).divergence_of(&row(&new));
            assert!((found - due).abs() < ROUNDING + 1e-5 * due, "{found} is not {due}");
        }
    }
}
