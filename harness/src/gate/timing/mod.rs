//! The rule on time for two sides that were measured in pairs. docs/measuring.md states it.
//!
//! [`Tests::run`] turns samples into figures, and [`decide`] turns those into a verdict. Neither
//! asks for more samples: `session/timing/schedule.rs` does that.

mod decide;
mod guards;
pub mod looks;
mod mean;
mod ratio;
mod sample;
#[cfg(test)]
mod tests;

pub use decide::{Decision, decide};
pub use guards::{Guard, MIN_ISOLATED, Tests};
pub use mean::PairSums;
pub use ratio::{Rule, Side};
pub use sample::{Launch, Sample};
