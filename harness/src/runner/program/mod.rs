//! The command backend: a program of the user's own, whose first run tells which cases it has.

mod gpu;
mod launch;
mod output;
mod pipe;
mod runner;
mod turns;

pub use gpu::GpuProfiling;
pub use launch::Program;
pub use runner::ProgramRunner;
