//! The `[limits]` table, of the suite or of one kernel.

use serde::Deserialize;

use crate::schema::{Fraction, Limits};

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LimitsConfig {
    #[serde(default, deserialize_with = "Fraction::deserialize_typed")]
    time: Option<Fraction>,
    #[serde(default, deserialize_with = "Fraction::deserialize_typed")]
    bytes: Option<Fraction>,
}

impl LimitsConfig {
    pub fn over(self, defaults: Limits) -> Limits {
        Limits {
            time: self.time.unwrap_or(defaults.time),
            bytes: self.bytes.unwrap_or(defaults.bytes),
        }
    }
}
