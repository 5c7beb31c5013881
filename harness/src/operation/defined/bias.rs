//! Errors that each lie within the tolerance, and all fall on one side.
//!
//! They add up over a model's layers, where errors on both sides cancel.

use crate::operation::elements::power_of_two_below;
use crate::suite::operation::{Element, SizedBuffer};

const LEAST_ELEMENTS: usize = 64;
const LEAST_ON_ONE_SIDE: f64 = 0.98;
/// Chopping loses half a step. A scale that was itself rounded can lose a quarter.
const LEAST_STEPS_OF_INTEGERS: f64 = 0.35;
/// Many sums of two floats are exact, so chopping them loses less.
const LEAST_STEPS_OF_FLOATS: f64 = 0.15;

/// One element's error in steps of its type, and where it lies between two powers of two.
#[derive(Clone, Copy)]
struct Error {
    steps: f64,
    is_negative: bool,
    mantissa: f64,
}

/// Whether a whole step is within its tolerance, and large enough to matter.
pub fn applies_to(buffer: &SizedBuffer) -> bool {
    let is_coarse = match buffer.config.element {
        Element::F32 => false,
        Element::F16 | Element::Bf16 => true,
        _ => buffer.config.absolute_tolerance.is_some_and(|allowed| allowed >= 1.0),
    };
    is_coarse && buffer.count() >= LEAST_ELEMENTS
}

pub fn mistake(buffer: &SizedBuffer, expected: &[u8], actual: &[u8]) -> Option<String> {
    let element = buffer.config.element;
    let pairs = element.values(expected).zip(element.values(actual));
    let usable = pairs.filter(|(expected, _)| expected.is_normal());
    let errors = Vec::from_iter(usable.map(|(expected, actual)| Error {
        steps: (actual - expected) / element.step(expected),
        is_negative: expected < 0.0,
        mantissa: expected.abs() / power_of_two_below(expected.abs()),
    }));
    if !applies_to(buffer) || errors.len() < LEAST_ELEMENTS {
        return None;
    }
    // Each side has the sign of an error that falls on it, for a positive and a negative value.
    let sides = [("nearer zero", [-1.0, 1.0]), ("too low", [-1.0; 2]), ("too high", [1.0; 2])];
    sides.into_iter().find_map(|(side, signs): (&str, [f64; 2])| {
        let turned = |error: &Error| Error {
            steps: error.steps * signs[usize::from(error.is_negative)],
            ..*error
        };
        let errors = Vec::from_iter(errors.iter().map(turned));
        let wrong = errors.iter().filter(|error| error.steps != 0.0).count();
        let on_side = errors.iter().filter(|error| error.steps > 0.0).count();
        let (mean, _) = mean_and_variance(errors.iter())?;
        let is_biased = on_side as f64 >= LEAST_ON_ONE_SIDE * wrong as f64
            && match element.is_float() {
                true => mean >= LEAST_STEPS_OF_FLOATS && is_alike_in_steps(&errors)?,
                false => mean >= LEAST_STEPS_OF_INTEGERS,
            };
        is_biased.then(|| {
            format!(
                "{on_side} of the {wrong} elements of {} that differ are {side} (by {mean:.2} of a \
                 step over all, as from chopping or rounding down)",
                buffer.name
            )
        })
    })
}

/// A shared factor that was rightly rounded also moves every element one way. But its error grows
/// from one power of two to the next, where that of chopping stays half a step.
fn is_alike_in_steps(errors: &[Error]) -> Option<bool> {
    const LEAST_GROWTH_OF_A_FACTOR: f64 = 1.4;
    let (low, low_variance) = mean_and_variance(errors.iter().filter(|e| e.mantissa < 1.25))?;
    let (high, high_variance) = mean_and_variance(errors.iter().filter(|e| e.mantissa >= 1.7))?;
    let noise = (LEAST_GROWTH_OF_A_FACTOR.powi(2) * low_variance + high_variance).sqrt();
    Some(LEAST_GROWTH_OF_A_FACTOR * low - high > 3.0 * noise)
}

/// The mean error, and the variance of that mean.
fn mean_and_variance<'a>(errors: impl Iterator<Item = &'a Error>) -> Option<(f64, f64)> {
    use statrs::statistics::Statistics;
    let steps = Vec::from_iter(errors.map(|error| error.steps));
    let variance = steps.iter().variance() / steps.len() as f64;
    (steps.len() >= LEAST_ELEMENTS / 8).then(|| (steps.iter().mean(), variance))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mistake_of(keys: &str, exact: impl Fn(f64) -> f64, kernel: impl Fn(f64) -> f64) -> bool {
        let buffer = SizedBuffer::of(&format!("count = 4096\nrole = 'output'\n{keys}"));
        let made = |function: &dyn Fn(f64) -> f64| {
            let (mut bytes, mut rng) = (vec![0; buffer.bytes], fastrand::Rng::with_seed(1));
            buffer.config.element.update(&mut bytes, |_, _| function(254.0 * rng.f64() - 127.0));
            bytes
        };
        mistake(&buffer, &made(&exact), &made(&kernel)).is_some()
    }

    #[test]
    fn integers_that_are_floored_or_chopped_fail_and_a_rounded_scale_does_not() {
        let keys = "type = 'i8'\nabsolute_tolerance = 1";
        for rounding in [f64::floor, f64::ceil, f64::trunc] {
            assert!(mistake_of(keys, f64::round, rounding));
        }
        assert!(!mistake_of(keys, f64::round, |v| (v * (1.0 - 1.0 / 256.0)).round()));
    }

    #[test]
    fn floats_that_are_chopped_fail_and_a_rounded_factor_does_not() {
        let chop = |v: f64| f32::from_bits((v as f32).to_bits() & !0xffff).into();
        assert!(mistake_of("type = 'bf16'", |v| v, chop));
        for error in [0.001, 0.002, 0.004, -0.004] {
            assert!(!mistake_of("type = 'bf16'", |v| v, |v| v * (1.0 - error)), "{error}");
        }
    }
}
