//! Rounds of fresh processes, and the figures that they give.

pub mod group;
pub mod pairs;
pub mod rounds;
pub mod sampler;
#[cfg(test)]
mod simulation;
