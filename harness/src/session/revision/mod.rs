//! One revision's kernels, from their sources to checked builds.

pub mod building;
pub mod built;
pub mod oracle;
pub mod past;
mod spec;
pub mod variant;
