//! A code object with all that the emulator needs to run it.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::elf::Elf;
use super::{amdgpu, bundle, objdump};

pub struct Runnable {
    pub bytes: Vec<u8>,
    /// The MessagePack of each metadata note.
    pub metadata: Vec<Vec<u8>>,
    /// As the disassembler printed it, with source lines.
    pub listing: String,
}

/// The code that a GPU of `arch` would run, from the bundle that `bytes` start with.
pub fn runnable(bytes: &[u8], arch: &str, disassemblers: &[PathBuf]) -> Result<Runnable> {
    let mut objects = Vec::new();
    for entry in bundle::first_code_objects(bytes)? {
        let file = Elf::parse(&entry)?;
        if file.machine == amdgpu::MACHINE {
            let metadata: Vec<Vec<u8>> = amdgpu::metadata(&file).map(<[u8]>::to_vec).collect();
            objects.push((amdgpu::read(&file, &entry)?, metadata));
        }
    }
    // A library may be built for a close relative, to be run under HSA_OVERRIDE_GFX_VERSION.
    objects.retain(|(object, _)| object.arch.get(..5) == arch.get(..5));
    objects.sort_by_key(|(object, _)| object.arch == arch);
    let (object, metadata) = objects.pop().with_context(|| format!("it has none for {arch}"))?;
    let listing = objdump::with_lines(&object, disassemblers)?;
    Ok(Runnable { bytes: object.bytes, metadata, listing })
}
