//! The statistics CSV of Radeon GPU Analyzer and of CodeXL Analyzer before it.

use anyhow::{Result, ensure};

use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::table::{Header, Table};
use crate::schema::capture::{CapturedKernel, Resources};

pub fn recognises(header: &Header) -> bool {
    header.has(&["USED_VGPRs"])
}

pub fn read(mut table: Table, gathered: &mut Gathered) -> Result<FileKind> {
    let device = table.header.require(&["DEVICE"])?;
    let stem = table.stem.clone();
    let rows = table.each(|record| {
        let arch = record.row.cell(device);
        ensure!(!["", "Total"].contains(&arch), "this row names no device; delete it");
        let resources = Resources {
            arch: arch.to_owned(),
            vgprs: record.optional_whole(&["USED_VGPRs"])?,
            sgprs: record.optional_whole(&["USED_SGPRs"])?,
            vgpr_spills: record.optional_whole(&["VGPR_SPILLS"])?,
            sgpr_spills: record.optional_whole(&["SGPR_SPILLS"])?,
            lds_bytes: record.optional_whole(&["USED_LDS_BYTES"])?,
            // SCRATCH_REGS is the same figure under its earlier name.
            scratch_bytes: record.optional_whole(&["SCRATCH_MEM", "SCRATCH_REGS"])?,
            wave_size: record.optional_whole(&["WAVEFRONT_SIZE"])?,
            occupancy: record.optional_whole(&["OCCUPANCY"])?,
            code_bytes: record.optional_whole(&["ISA_SIZE"])?,
        };
        let name =
            record.text(&["KERNEL", "KERNEL_NAME"]).unwrap_or_else(|| name_in(&stem, arch).into());
        let kernel =
            CapturedKernel { name, resources: Some(resources), ..CapturedKernel::default() };
        gathered.capture.kernels.push(kernel);
        Ok(())
    })?;
    Ok(file_kind("RGA or CodeXL statistics", rows))
}

/// RGA names the kernel only in the file's name, `DEVICE_KERNEL_GIVEN.csv`.
fn name_in<'a>(stem: &'a str, device: &str) -> &'a str {
    let rest = stem.strip_prefix(device).and_then(|rest| rest.strip_prefix('_'));
    rest.map_or(stem, |rest| rest.rsplit_once('_').map_or(rest, |(kernel, _)| kernel))
}
