//! NVIDIA Nsight Compute's CSV: the wide `raw` page and the long `details` page.

use anyhow::{Context, Result, ensure};

use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::pass::{Mark, Names, Pass, Seen};
use crate::capture::table::{DataRow, Header, Table, key};
use crate::reported::cells::quoted;
use crate::reported::number::is_absent;
use crate::schema::capture::CapturedGpu;

const DURATION: &str = "gpu__time_duration.sum";
const HIT_RATE: &str = "lts__t_sector_hit_rate.pct";

/// The metrics kept, as ncu may label them and as they are recorded. The rest include the host's.
const METRICS: [(&str, &str); 7] = [
    (DURATION, DURATION),
    ("Duration", DURATION),
    ("dram__bytes_read.sum", "dram__bytes_read.sum"),
    ("dram__bytes_op_read.sum", "dram__bytes_op_read.sum"),
    ("dram__sectors_read.sum", "dram__sectors_read.sum"),
    (HIT_RATE, HIT_RATE),
    ("L2 Hit Rate", HIT_RATE),
];

pub fn recognises(header: &Header) -> bool {
    header.has(&["ID"]) && header.has(&["Process Name", "Metric Name", DURATION])
}

/// Why ncu's log holds no table.
pub fn explain(log: &str) -> Option<String> {
    if log.contains("ERR_NVGPUCTRPERM") {
        let why = "ncu was not permitted to read counters (ERR_NVGPUCTRPERM); run it as root, \
            or load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0";
        return Some(why.to_owned());
    }
    (log.contains("==PROF==") || log.contains("==ERROR=="))
        .then(|| "ncu's log, but with no table; pass --csv, and check that a kernel ran".to_owned())
}

#[derive(Default)]
struct Launches {
    pass: Pass,
    processes: Names,
    counted: Seen,
    /// By metric, as a page can give one twice.
    valued: [Seen; METRICS.len()],
}

impl Launches {
    fn launch(&mut self, record: &DataRow<'_>, columns: [usize; 3]) -> Result<(usize, Mark)> {
        let [id, process, name] = columns;
        let kernel = self.pass.kernel(record.kernel_name(name)?);
        let mark = (self.processes.id(record.row.cell(process)), record.whole(id)?);
        if self.counted.insert(mark.0, mark.1) {
            self.pass.tallies[kernel].dispatch(None, None);
        }
        Ok((kernel, mark))
    }

    fn value(&mut self, (kernel, mark): (usize, Mark), metric: &str, value: f64) {
        let slot = METRICS.iter().position(|(_, kept)| *kept == metric).unwrap_or(0);
        if !self.valued[slot].insert(mark.0, mark.1) {
            return;
        }
        if metric == DURATION {
            self.pass.tallies[kernel].durations.push(value);
        } else {
            let counter = self.pass.counters.id(metric);
            self.pass.count(kernel, counter, mark, value);
        }
    }
}

pub fn read(mut table: Table, gathered: &mut Gathered) -> Result<FileKind> {
    let header = &table.header;
    let columns = [
        header.require(&["ID"])?,
        header.require(&["Process ID", "ID"])?,
        header.require(&["Kernel Name", "Function Name"])?,
    ];
    let mut launches = Launches::default();
    if header.has(&["Metric Name", "Metric Value"]) {
        read_details(&mut table, columns, &mut launches)?;
    } else {
        read_raw(&mut table, columns, &mut launches, &mut gathered.capture.devices)?;
    }
    let count: u64 = launches.pass.tallies.iter().map(|tally| tally.dispatches).sum();
    gathered.passes.push(Pass { replayed: true, ..launches.pass });
    Ok(file_kind("ncu", count))
}

fn read_details(table: &mut Table, columns: [usize; 3], launches: &mut Launches) -> Result<u64> {
    let label = table.header.require(&["Metric Name"])?;
    let unit = table.header.require(&["Metric Unit"])?;
    let value = table.header.require(&["Metric Value"])?;
    // Rows without a rule's advice stop at the value.
    table.least_width = columns.into_iter().chain([label, unit, value]).max().unwrap_or(0) + 1;
    let labels = METRICS.map(|(label, _)| key(label));
    table.each(|record| {
        let launch = launches.launch(record, columns)?;
        let label = key(record.row.cell(label));
        if let Some(index) = labels.iter().position(|known| *known == label)
            && let Some(value) = scaled(record, value, METRICS[index].1, record.row.cell(unit))?
        {
            launches.value(launch, METRICS[index].1, value);
        }
        Ok(())
    })
}

fn read_raw(
    table: &mut Table,
    columns: [usize; 3],
    launches: &mut Launches,
    devices: &mut Vec<CapturedGpu>,
) -> Result<u64> {
    let metrics: Vec<(usize, &str)> = (METRICS.iter())
        .filter_map(|(label, metric)| Some((table.header.find(&[label])?, *metric)))
        .collect();
    let mut units = Vec::new();
    table.each(|record| {
        if record.row.cell(columns[0]).is_empty() && record.row.cell(columns[2]).is_empty() {
            units = metrics.iter().map(|(column, _)| record.row.cell(*column).to_owned()).collect();
            return Ok(());
        }
        ensure!(units.len() == metrics.len(), "the row of units under the header is missing");
        let launch = launches.launch(record, columns)?;
        for ((column, metric), unit) in metrics.iter().zip(&units) {
            if let Some(value) = scaled(record, *column, metric, unit)? {
                launches.value(launch, metric, value);
            }
        }
        let (_, (_, id)) = launch;
        if id == 0
            && let Some(capability) = record.text(&["CC"])
            && let Ok(capability) = record.style.parse(&capability)
        {
            let gpu = CapturedGpu {
                index: None,
                arch: format!("sm_{:.0}", capability * 10.0),
                product: record.text(&["device__attribute_display_name"]),
                compute_units: record
                    .optional_whole(&["device__attribute_multiprocessor_count"])?,
            };
            super::devices::add(devices, gpu);
        }
        Ok(())
    })
}

/// A value in nanoseconds, bytes, sectors or percent. ncu's prefixes are decimal.
fn scaled(record: &DataRow<'_>, column: usize, metric: &str, unit: &str) -> Result<Option<f64>> {
    if is_absent(record.row.cell(column)) {
        return Ok(None);
    }
    let factor = match (metric, unit.to_lowercase().as_str()) {
        (DURATION, "ns" | "nsecond") => Some(1.0),
        (DURATION, "us" | "usecond" | "µs") => Some(1e3),
        (DURATION, "ms" | "msecond") => Some(1e6),
        (DURATION, "s" | "second") => Some(1e9),
        (DURATION, _) => None,
        (HIT_RATE, _) | (_, "byte" | "b" | "sector") => Some(1.0),
        (_, "kbyte" | "kb") => Some(1e3),
        (_, "mbyte" | "mb") => Some(1e6),
        (_, "gbyte" | "gb") => Some(1e9),
        (_, "tbyte" | "tb") => Some(1e12),
        _ => None,
    };
    let factor = factor.with_context(|| {
        format!("{} is not a unit of {metric}; run ncu with --print-units base", quoted(unit))
    })?;
    let value = record.amount(column)? * factor;
    Ok(Some(if factor > 1.0 { value.round() } else { value }))
}
