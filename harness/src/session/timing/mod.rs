//! Rounds of fresh processes, and the figures that they give.

mod figures;
pub mod group;
pub mod pairs;
pub mod rounds;
pub mod sampler;
mod schedule;
#[cfg(test)]
mod simulation;
