//! The processors that machine code is built for.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::build::Toolchain;
use crate::schema::isa::Processor;
use crate::schema::{Backend, Missing};
use crate::suite::{KERNEL_FILE, Kernel};

pub fn is_gpu(arch: &str) -> bool {
    Processor::of(arch) == Processor::Gpu
}

/// Without features, as in `gfx942:xnack-`.
pub fn plain(arch: &str) -> &str {
    arch.split(':').next().unwrap_or(arch)
}

pub fn suits(kernel: &Kernel, arch: &str) -> bool {
    let is_name =
        !arch.is_empty() && !arch.contains(|c: char| c.is_uppercase() || c.is_whitespace());
    is_name
        && matches!(
            (kernel.config.backend, Processor::of(arch)),
            (Backend::Hip, Processor::Gpu) | (Backend::Cpu, Processor::Cpu)
        )
}

/// A table that can never apply must not pass for one that holds.
pub fn check_tables(kernel: &Kernel) -> Result<()> {
    let example = if kernel.config.backend == Backend::Hip { "gfx1151" } else { "znver5" };
    for arch in kernel.config.isa.keys() {
        ensure!(
            suits(kernel, arch) && plain(arch) == arch,
            "{}: [isa.{arch}] is no target for a {} kernel; name one such as [isa.{example}]",
            kernel.folder.join(KERNEL_FILE).display(),
            kernel.config.backend.name()
        );
    }
    Ok(())
}

pub fn toolchain(arch: &str, compiler: Option<&Path>) -> Result<Toolchain, Missing> {
    if is_gpu(arch) { Toolchain::amd(arch, compiler) } else { Toolchain::cpu(arch, compiler) }
}
