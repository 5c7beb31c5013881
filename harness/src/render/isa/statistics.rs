//! The statistics CSV of Radeon GPU Analyzer.

use anyhow::Result;

use crate::schema::isa::{IsaKernel, IsaReport, Processor};

/// RGA's own, in its order. It writes a file for each kernel, so the last two are ours.
const COLUMNS: &str = "DEVICE,SCRATCH_MEM,THREADS_PER_WORKGROUP,WAVEFRONT_SIZE,AVAILABLE_LDS_BYTES,\
    USED_LDS_BYTES,AVAILABLE_SGPRs,USED_SGPRs,SGPR_SPILLS,AVAILABLE_VGPRs,USED_VGPRs,VGPR_SPILLS,\
    CL_WORKGROUP_X_DIMENSION,CL_WORKGROUP_Y_DIMENSION,CL_WORKGROUP_Z_DIMENSION,ISA_SIZE,KERNEL,OCCUPANCY";

pub fn csv(report: &IsaReport) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS.split(','))?;
    for function in report.inspections.iter().flat_map(|inspection| &inspection.functions) {
        writer.write_record(row(function))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn row(function: &IsaKernel) -> Vec<String> {
    let is_gpu = Processor::of(&function.arch) == Processor::Gpu;
    // The most that one workgroup, or one wave, can address.
    let [lds, sgprs, vgprs] = match function.arch.as_str() {
        "gfx950" => [160 << 10, 102, 256],
        arch if arch.starts_with("gfx9") => [64 << 10, 102, 256],
        _ => [64 << 10, 106, 256],
    }
    .map(|most| Some(most).filter(|_| is_gpu && function.occupancy.is_some()));
    let figures = [
        function.scratch_bytes,
        function.workgroup_size,
        function.wave_size,
        lds,
        function.lds_bytes,
        sgprs,
        function.sgprs,
        function.sgpr_spills,
        vgprs,
        function.vgprs,
        function.vgpr_spills,
        None,
        None,
        None,
        function.code_bytes,
    ];
    let cell = |figure: Option<u64>| figure.map_or("N/A".to_owned(), |n| n.to_string());
    let name = crate::render::csv::text(&function.name);
    let device = std::iter::once(function.arch.clone());
    device.chain(figures.map(cell)).chain([name, cell(function.occupancy)]).collect()
}
