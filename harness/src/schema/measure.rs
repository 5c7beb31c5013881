//! A named figure of a command, such as its perplexity or its peak memory.
//!
//! The gate and the history work on ratios of figures that are above zero, and of which less is
//! better. A measure takes part through its *cost*: its value, or the inverse where more is better.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, Fraction, Nanos};

/// Values are told apart between this magnitude and its inverse.
const MOST_MAGNITUDE: f64 = 1e20;
/// Zero ranks below every positive value, and the negative values below that in their own order.
const RANK_OF_ZERO: f64 = 1e-30;
const RANK_OF_MINUS_ONE: f64 = 1e-60;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measure {
    /// The median of `process_values`, or the first run's value where there are none.
    pub value: f64,
    pub unit: Option<String>,
    pub better: Better,
    /// The share of its value by which it may get worse. Without one, the limit on time applies.
    pub limit: Option<Fraction>,
    pub source: String,
    #[serde(default)]
    pub process_values: Vec<f64>,
    /// Several processes measured it, and every run gave the very same value.
    #[serde(default)]
    pub exact: bool,
}

impl Better {
    pub fn cost(self, value: f64) -> Nanos {
        let magnitude = value.abs().clamp(MOST_MAGNITUDE.recip(), MOST_MAGNITUDE);
        let rank = if value > 0.0 {
            magnitude
        } else if value < 0.0 {
            RANK_OF_MINUS_ONE / magnitude
        } else {
            RANK_OF_ZERO
        };
        let cost = if self == Self::Lower { rank } else { rank.recip() };
        Nanos::new(cost).expect("the magnitude is bounded")
    }

    /// The inverse of [`Self::cost`].
    pub fn value(self, cost: f64) -> f64 {
        let rank = if self == Self::Lower { cost } else { cost.recip() };
        let value = if rank >= 0.5 / MOST_MAGNITUDE {
            rank
        } else if rank <= 2.0 * RANK_OF_MINUS_ONE * MOST_MAGNITUDE {
            -RANK_OF_MINUS_ONE / rank
        } else {
            0.0
        };
        // Inverting twice can change the last bit.
        rounded(value, 15)
    }
}

impl Measure {
    pub const BYTES: &str = "B";
    pub const NANOS: &str = "ns";

    pub fn cost(&self) -> Nanos {
        self.better.cost(self.value)
    }

    pub fn is_time(&self) -> bool {
        self.unit.as_deref() == Some(Self::NANOS)
    }

    /// Whether it gets worse as its magnitude falls.
    fn is_inverted(&self) -> bool {
        (self.better == Better::Higher) != (self.value < 0.0)
    }

    /// The rise in cost that its own limit allows. A fall of 20% is a cost of 25% more.
    pub fn limit_on_cost(&self) -> Option<Fraction> {
        let limit = self.limit?;
        let inverse = Fraction(limit.0 / (1.0 - limit.0).max(1e-6));
        Some(if self.is_inverted() { inverse } else { limit })
    }

    /// The change from this value, as a share of its magnitude, that a change in cost stands for.
    pub fn change_in_value(&self, in_cost: f64) -> f64 {
        let in_magnitude = if self.is_inverted() { 1.0 / (1.0 + in_cost) - 1.0 } else { in_cost };
        if self.value < 0.0 { -in_magnitude } else { in_magnitude }
    }

    pub fn show(&self, value: f64) -> String {
        match (self.unit.as_deref(), Nanos::new(value)) {
            (Some(Self::BYTES), Some(_)) if value >= 1000.0 => Bytes(value as u64).to_string(),
            (Some(Self::NANOS), Some(time)) => time.to_string(),
            (unit, _) => {
                let number = if value.fract() == 0.0 { value } else { rounded(value, 6) };
                let unit = unit.map(|unit| format!(" {}", unit.replace(char::is_control, "?")));
                let unit = unit.unwrap_or_default();
                format!("{number}{unit}")
            }
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.show(self.value))
    }
}

fn rounded(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_keeps_the_order_of_values_and_gives_each_back() {
        let rising = [-4e9, -2.5, -1e-9, 0.0, 1e-9, 0.81, 17.3021, 4e12];
        for better in [Better::Lower, Better::Higher] {
            let costs = rising.map(|value| better.cost(value).get());
            assert_eq!(costs.map(|cost| better.value(cost)), rising);
            assert!(costs.is_sorted_by(|a, b| (a < b) == (better == Better::Lower)));
        }
    }
}
