//! What every measuring job is made of: this machine, a revision's variants, and the loop that
//! asks for more rounds while an answer is open.

mod base;
mod building;
mod clues;
mod comparison;
mod doubts;
mod group;
mod host;
pub mod judge;
mod known_faults;
pub mod leads;
mod machine;
pub mod notes;
mod options;
pub mod pairs;
mod past;
mod plan;
mod revision;
mod rounds;
mod sampler;
#[cfg(test)]
mod simulation;
mod spec;
#[cfg(test)]
mod tests;
mod variant;

pub use comparison::compare;
pub use host::Host;
pub use options::{CompareOptions, HostOptions, duration};
pub use past::PastSuite;
pub use plan::Plan;
pub use revision::{Revision, UnreadableOutput};
pub use sampler::{SHARE, Sampler};
pub use variant::Variant;
