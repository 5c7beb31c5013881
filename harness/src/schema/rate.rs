use std::fmt;

use serde::{Deserialize, Serialize};

use super::Nanos;

/// A command's result where more is better.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub value: f64,
    /// Such as `tok/s` or `B/s`, with no prefix.
    pub unit: String,
}

impl Rate {
    pub fn of(time_a_unit: Nanos, unit: String) -> Self {
        Self { value: (1e9 / time_a_unit.get()).min(f64::MAX), unit }
    }

    pub fn of_operations(value: f64) -> Self {
        Self { value, unit: "op/s".to_owned() }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = ["", "k", "M", "G", "T"].map(|prefix| format!("{prefix}{}", self.unit));
        super::units::write_scaled(f, self.value, &units.each_ref().map(String::as_str))
    }
}
