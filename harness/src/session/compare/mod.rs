//! The comparison of two revisions. `flow` has its steps in order.

mod base;
mod case_plan;
mod checks;
mod clues;
mod commands;
mod excuses;
pub mod flow;
pub mod leads;
pub mod plan;
mod provenance;
#[cfg(test)]
mod tests;
