//! Which GPUs and which ROCm: rocprofv3's agent list and `--version`, and rocprof-compute's
//! `sysinfo.csv`. What these say of the host is left behind.

use anyhow::Result;

use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::table::{Header, Table};
use crate::capture::text::Text;
use crate::schema::capture::CapturedGpu;

/// Every pass of a run lists the same GPUs again.
pub fn add(devices: &mut Vec<CapturedGpu>, gpu: CapturedGpu) {
    match devices.iter_mut().find(|known| (known.index, &known.arch) == (gpu.index, &gpu.arch)) {
        Some(known) => known.compute_units = known.compute_units.or(gpu.compute_units),
        None => devices.push(gpu),
    }
}

pub fn is_agent_info(header: &Header) -> bool {
    header.has(&["Agent_Type"]) && header.has(&["Cu_Count"])
}

pub fn read_agent_info(mut table: Table, gathered: &mut Gathered) -> Result<FileKind> {
    let kind = table.header.require(&["Agent_Type"])?;
    let name = table.header.require(&["Name"])?;
    let rows = table.each(|record| {
        if record.row.cell(kind).to_ascii_uppercase().starts_with("GPU") {
            let gpu = CapturedGpu {
                index: record.optional_whole(&["Logical_Node_Id", "Node_Id"])?,
                arch: record.row.cell(name).to_ascii_lowercase(),
                product: record.text(&["Product_Name"]),
                compute_units: record.optional_whole(&["Cu_Count"])?,
            };
            add(&mut gathered.capture.devices, gpu);
        }
        Ok(())
    })?;
    Ok(file_kind("rocprofv3 agents", rows))
}

/// Omniperf 1.x had the second spelling of each.
const ARCH: &[&str] = &["gpu_arch", "gpu_soc"];
const COMPUTE_UNITS: &[&str] = &["cu_per_gpu", "numCU"];

pub fn is_sysinfo(header: &Header) -> bool {
    header.has(ARCH) && header.has(COMPUTE_UNITS)
}

pub fn read_sysinfo(mut table: Table, gathered: &mut Gathered) -> Result<FileKind> {
    let arch = table.header.require(ARCH)?;
    let rows = table.each(|record| {
        let gpu = CapturedGpu {
            index: None,
            arch: record.row.cell(arch).to_ascii_lowercase(),
            product: record.text(&["gpu_model"]),
            compute_units: record.optional_whole(COMPUTE_UNITS)?,
        };
        anyhow::ensure!(gpu.arch.len() > 1, "gpu_arch does not name an AMD GPU");
        add(&mut gathered.capture.devices, gpu);
        gathered.capture.rocm_version = record.text(&["rocm_version", "host_rocmver"]);
        Ok(())
    })?;
    Ok(file_kind("rocprof-compute system", rows))
}

fn rocm_version(head: &str) -> Option<&str> {
    head.lines().find_map(|line| line.trim().strip_prefix("rocm_version:")).map(str::trim)
}

pub fn is_version(head: &str) -> bool {
    head.len() < 2048 && head.contains("git_revision:") && rocm_version(head).is_some()
}

pub fn read_version(text: Text, gathered: &mut Gathered) -> Result<FileKind> {
    gathered.capture.rocm_version = rocm_version(&text.head).map(str::to_owned);
    Ok(FileKind::Read("rocprofv3 version"))
}
