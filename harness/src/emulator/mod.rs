//! Runs RDNA 3 and 3.5 compute code at wave 32 on the CPU.
//!
//! It knows code objects, memory, launches and streams, and nothing of suites or verdicts. LLVM's
//! disassembler has decoded each instruction, so `instructions/` holds only what they mean.

mod footprint;
mod grid;
mod group;
mod instructions;
mod l2;
mod launch;
mod lds;
mod machine;
mod memory;
mod module;
mod program;
mod stop;
mod streams;
mod syntax;
mod wave;

pub use footprint::Footprint;
pub use grid::{Geometry, MOST_LANES, MOST_LDS_BYTES};
pub use l2::{L2, L2_BYTES};
pub use launch::{Launch, Tally};
pub use memory::{AddressSpace, Region};
pub use module::Module;
pub use program::Unit;
pub use stop::Stop;
pub use streams::{Clock, NULL_STREAM, Streams};

/// Whether code for this target, such as `gfx1151`, is of the instruction set that is modelled.
pub fn models(arch: &str) -> bool {
    arch.starts_with("gfx11")
}
