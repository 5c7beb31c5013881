//! How far each result moves when the inputs do, which is how far a right kernel may be off.

use fastrand::Rng;

use crate::suite::operation::{Element, SizedBuffer};

/// Inputs shrink by up to this share, which is a step or two of bf16.
const NUDGE: f64 = 1.0 / 128.0;
/// A few roundings of f32, in steps.
const JITTER_STEPS: i32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Disturbance {
    /// A small share of each value. The move over that share is an element's scale.
    Nudge,
    /// As little as rounding moves a value. An element that jumps lies on a tie or a threshold.
    Jitter,
}

impl Disturbance {
    /// How many runs show it, for a call with this many bytes of buffers.
    pub fn runs(self, bytes: usize) -> u64 {
        match (self, bytes >> 20) {
            (Self::Nudge, ..64) => 3,
            (Self::Nudge, _) => 1,
            (Self::Jitter, ..8) => 16,
            (Self::Jitter, _) => 4,
        }
    }

    /// Listed `values` are exact, as a mask's are.
    pub fn reaches(buffer: &SizedBuffer) -> bool {
        buffer.config.element.is_float() && buffer.config.values.is_none()
    }

    pub fn apply(self, element: Element, bytes: &mut [u8], rng: &mut Rng) {
        let most = if element == Element::F32 { JITTER_STEPS } else { 1 };
        element.update(bytes, |_, value| match self {
            _ if !value.is_finite() => value,
            Self::Nudge => value * (1.0 - NUDGE * rng.f64()),
            Self::Jitter if value == 0.0 => {
                // The reference may have been built to take subnormal numbers for zero.
                element.step(0.0).max(f32::MIN_POSITIVE.into()) * f64::from(rng.u8(..2))
            }
            Self::Jitter => value + element.step(value) * f64::from(rng.i32(-most..=most)),
        });
    }

    /// Raises each of `moves` to how far its element lies from the right one in `disturbed`.
    pub fn record(self, element: Element, right: &[u8], disturbed: &[u8], moves: &mut Vec<f32>) {
        let share = if self == Self::Nudge { NUDGE } else { 1.0 };
        moves.resize(right.len() / element.size(), 0.0);
        let pairs = element.values(right).zip(element.values(disturbed));
        for (most, (right, disturbed)) in moves.iter_mut().zip(pairs) {
            let distance = ((disturbed - right).abs() / share) as f32;
            if distance.is_finite() {
                *most = most.max(distance);
            }
        }
    }
}
