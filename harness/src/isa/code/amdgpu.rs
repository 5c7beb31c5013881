//! An AMD GPU code object's resources, from its metadata note and its kernel descriptors.
//!
//! Beside AGPRs, a code object gives VGPRs only to the next multiple of four, and on gfx908 as the
//! larger of the two counts.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::elf::{DAMAGED, Elf, Symbol, clang_version};
use super::occupancy::{self, Demand};
use super::{CodeObject, flags, names};
use crate::schema::isa::IsaKernel;

pub const MACHINE: u16 = 224;

const NT_AMDGPU_METADATA: u32 = 32;
/// Real metadata is five levels deep; the limit keeps a damaged note off the stack.
const MAX_NESTING: usize = 32;
/// Where COMPUTE_PGM_RSRC1 lies in a kernel descriptor, and two of its fields.
const RSRC1_OFFSET: usize = 48;
const VGPR_BLOCKS_MASK: u32 = 0x3f;
const WGP_MODE_BIT: u32 = 1 << 29;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    /// The descriptor's, which is the function's with `.kd` added.
    #[serde(rename = ".symbol")]
    descriptor: String,
    /// With the AGPRs, where both come from one file.
    #[serde(rename = ".vgpr_count")]
    vgprs: u32,
    #[serde(rename = ".agpr_count")]
    agprs: Option<u32>,
    #[serde(rename = ".sgpr_count")]
    sgprs: u32,
    #[serde(rename = ".vgpr_spill_count")]
    vgpr_spills: Option<u32>,
    #[serde(rename = ".sgpr_spill_count")]
    sgpr_spills: Option<u32>,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    workgroup_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required_workgroup: Option<[u32; 3]>,
}

/// The MessagePack of each metadata note.
pub fn metadata<'a>(file: &'a Elf) -> impl Iterator<Item = &'a [u8]> {
    let notes = file.notes.iter();
    notes.filter(|n| n.owner == b"AMDGPU" && n.kind == NT_AMDGPU_METADATA).map(|note| note.data)
}

pub fn read(file: &Elf, bytes: &[u8]) -> Result<CodeObject> {
    let (mut target, mut kernels): (Option<String>, Vec<KernelMetadata>) = Default::default();
    ensure!(
        metadata(file).next().is_some(),
        "it has no HSA metadata, so it is a graphics shader, assembly without an .amdgpu_metadata \
         block, or older than code object version 3; build it with ROCm 4.1 or later"
    );
    for note in metadata(file) {
        let mut decoder = rmp_serde::Deserializer::from_read_ref(note);
        decoder.set_max_depth(MAX_NESTING);
        let metadata = Metadata::deserialize(&mut decoder).context(DAMAGED)?;
        target = target.or(metadata.target);
        kernels.extend(metadata.kernels);
    }
    // Such as amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-. Assembly written by hand often has none.
    let named = target.and_then(|target| Some(target[target.find("gfx")?..].to_owned()));
    let target = &named.or_else(|| flags::target(file.flags, file.abi_version)).with_context(|| {
        format!(
            "its metadata names no GPU, and its ELF flags ({:#x}) name none that is known here; add \
             amdhsa.target to its metadata",
            file.flags
        )
    })?;
    ensure!(target.chars().all(|c| c.is_ascii_alphanumeric() || "-+:".contains(c)), DAMAGED);
    let arch = target.split(':').next().unwrap_or(target);

    let compiler = file.compiler();
    let clang = compiler.as_deref().and_then(|name| clang_version(name).first().copied());
    let symbols: HashMap<&str, &Symbol> =
        file.symbols.iter().map(|symbol| (symbol.name.as_str(), symbol)).collect();
    let function = |kernel: &KernelMetadata| -> Option<IsaKernel> {
        let descriptor = file.contents(symbols.get(kernel.descriptor.as_str())?)?;
        let rsrc1 = u32::from_le_bytes(*descriptor.get(RSRC1_OFFSET..)?.first_chunk()?);
        let symbol = kernel.descriptor.strip_suffix(".kd")?;
        // Assembly written by hand may give its function no size.
        let code_bytes = symbols.get(symbol).map(|code| code.size);
        Some(IsaKernel { code_bytes, ..kernel.figures(symbol, arch, rsrc1, clang) })
    };
    let functions: Vec<IsaKernel> =
        kernels.iter().map(function).collect::<Option<_>>().context(DAMAGED)?;
    let entries: HashSet<&str> = functions.iter().map(|kernel| kernel.symbol.as_str()).collect();
    let sizeless = (file.sizeless.iter())
        .filter(|symbol| symbol.is_function || entries.contains(symbol.name.as_str()))
        .map(|symbol| Symbol { is_function: true, ..symbol.clone() });
    let symbols = file.symbols.iter().cloned().chain(sizeless).collect();
    Ok(CodeObject {
        arch: arch.to_owned(),
        target: target.to_owned(),
        compiler,
        functions,
        bytes: bytes.to_vec(),
        symbols,
    })
}

impl KernelMetadata {
    fn figures(&self, symbol: &str, arch: &str, rsrc1: u32, clang: Option<u32>) -> IsaKernel {
        let demand = Demand {
            vgprs: self.vgprs.into(),
            vgpr_blocks: u64::from(rsrc1 & VGPR_BLOCKS_MASK) + 1,
            sgprs: self.sgprs.into(),
            lds_bytes: self.lds_bytes.into(),
            wave_size: self.wave_size.into(),
            workgroup_size: self.workgroup_size.into(),
            is_workgroup_fixed: self.required_workgroup.is_some(),
            is_wgp_mode: rsrc1 & WGP_MODE_BIT != 0,
        };
        let occupancy = occupancy::calculate(arch, &demand, clang);
        let shared_agprs = self.agprs.filter(|_| arch != "gfx908").unwrap_or(0);
        IsaKernel {
            name: names::readable(symbol),
            symbol: symbol.to_owned(),
            arch: arch.to_owned(),
            vgprs: Some(self.vgprs.saturating_sub(shared_agprs).into()),
            agprs: self.agprs.map(Into::into),
            sgprs: Some(demand.sgprs),
            vgpr_spills: self.vgpr_spills.map(Into::into),
            sgpr_spills: self.sgpr_spills.map(Into::into),
            scratch_bytes: Some(self.scratch_bytes.into()),
            dynamic_stack: self.dynamic_stack,
            lds_bytes: Some(demand.lds_bytes),
            wave_size: Some(demand.wave_size),
            workgroup_size: Some(demand.workgroup_size),
            occupancy: occupancy.map(|(waves, _)| waves),
            occupancy_limit: occupancy.and_then(|(_, limit)| limit),
            ..IsaKernel::default()
        }
    }
}
