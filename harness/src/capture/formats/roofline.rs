//! rocprof-compute's measured peaks: one row a device.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::table::{Header, Table};
use crate::reported::number::is_absent;
use crate::schema::capture::DevicePeaks;

pub fn recognises(header: &Header) -> bool {
    header.has(&["HBMBw", "L2Bw"])
}

pub fn read(mut table: Table, gathered: &mut Gathered) -> Result<FileKind> {
    let device = table.header.require(&["device"])?;
    let keys = &table.header.keys;
    // The columns that end in Low and High bound each peak.
    let columns: Vec<usize> =
        (0..keys.len()).filter(|&c| keys[c].ends_with("bw") || keys[c].ends_with("ops")).collect();
    let rows = table.each(|record| {
        let mut peaks = BTreeMap::new();
        for &column in columns.iter().filter(|&&column| !is_absent(record.row.cell(column))) {
            let peak = record.amount(column)?;
            // Zero marks a unit that the GPU lacks.
            if peak > 0.0 {
                peaks.insert(record.header.names[column].clone(), peak);
            }
        }
        gathered.capture.rooflines.push(DevicePeaks { device: record.whole(device)?, peaks });
        Ok(())
    })?;
    Ok(file_kind("rocprof-compute roofline", rows))
}
