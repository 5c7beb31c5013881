//! Inspects machine code. Resources are read here from the bytes; instructions need a disassembler.

mod amdgpu;
mod bundle;
mod elf;
mod file;
mod flags;
mod flow;
mod listing;
mod names;
pub mod objdump;
mod occupancy;
mod runnable;
#[cfg(test)]
mod tests;
mod trips;

pub use file::{is_machine_code, load, read};
pub use names::readable;
pub use runnable::runnable;

use crate::schema::isa::IsaKernel;

/// One ELF file of code for one processor.
#[derive(Clone, Debug)]
pub struct CodeObject {
    pub arch: String,
    /// With the features that it was built for, such as `gfx942:xnack-`.
    pub target: String,
    /// As the file names it.
    pub compiler: Option<String>,
    /// On a GPU only kernels, not what they call.
    pub functions: Vec<IsaKernel>,
    pub bytes: Vec<u8>,
    symbols: Vec<elf::Symbol>,
}
