//! The command backend: a program of the user's own, whose first run tells which cases it has.

mod answer;
mod flaw;
mod gpu;
mod known;
mod launch;
mod measures;
mod output;
mod pipe;
mod pooling;
mod referee;
mod runner;
mod sides;
mod turns;

pub use gpu::GpuProfiling;
pub use launch::Program;
pub use referee::Agreement;
pub use runner::ProgramRunner;
