//! The dispatch tables of rocprofv3, rocprof v1 and v2, and rocprof-compute.
//!
//! They differ only in headings and in shape. Long tables have a row for each dispatch and
//! counter; wide ones have a row for each dispatch, and a column for each counter, if any.

use anyhow::{Result, ensure};

use crate::capture::clock::{Clock, Interval};
use crate::capture::gathered::{FileKind, Gathered, file_kind};
use crate::capture::pass::{Names, Passes, Seen, Tally};
use crate::capture::table::{CUT_OFF, DataRow, Header, Table};
use crate::capture::traffic;
use crate::reported::number::is_absent;
use crate::schema::capture::Grid;

const NAME: &[&str] = &["Kernel_Name"];
const DISPATCH: &[&str] = &["Dispatch_Id", "Index", "Correlation_Id"];
const START: &[&str] = &["Start_Timestamp", "BeginNs"];
const END: &[&str] = &["End_Timestamp", "EndNs"];
const GRID: [&[&str]; 3] =
    [&["Grid_Size_X", "Grid_Size", "grd"], &["Grid_Size_Y"], &["Grid_Size_Z"]];
const COUNTER: &[&str] = &["Counter_Name"];
const VALUE: &[&str] = &["Counter_Value"];

/// Headings that describe a dispatch. In a wide table every other column is a counter.
const DESCRIPTIVE: &str = "index dispatchid kernelname kernelid gpuid agentid nodeid queueid \
    queueindex streamid pid tid processid threadid guid correlationid grd wgr lds scr vgpr sgpr \
    archvgpr accumvgpr fbar sig obj wavesize gridsize workgroupsize ldsperworkgroup xccindex \
    scratchperworkitem dispatchns beginns endns completens durationns duration starttimestamp \
    endtimestamp unnamed key";

pub fn recognises(header: &Header) -> bool {
    let timed = header.has(START) || header.has(END);
    let described = header.has(DISPATCH) && header.has(&["Grid_Size", "grd", "Grid_Size_X"]);
    header.has(COUNTER) && header.has(VALUE) || described || timed && header.has(NAME)
}

enum Arrangement {
    Long {
        counter: usize,
        value: usize,
        dispatch: usize,
        process: Option<usize>,
    },
    /// Each counter's column, and whether bytes depend on it.
    Wide(Vec<(usize, bool)>),
}

impl Arrangement {
    fn of(header: &Header) -> Result<Self> {
        if header.has(COUNTER) || header.has(VALUE) {
            return Ok(Self::Long {
                counter: header.require(COUNTER)?,
                value: header.require(VALUE)?,
                dispatch: header.require(DISPATCH)?,
                process: header.find(&["Process_Id", "PID"]),
            });
        }
        let is_counter = |column: &usize| {
            // rocprof-compute numbers the columns that its join repeats.
            let key = header.keys[*column].trim_end_matches(|c: char| c.is_ascii_digit());
            !key.is_empty() && !DESCRIPTIVE.split(' ').any(|known| known == key)
        };
        let columns = if is_v3_trace(header) { 0 } else { header.keys.len() };
        let counters = (0..columns).filter(is_counter);
        Ok(Self::Wide(counters.map(|c| (c, traffic::counts_bytes(&header.names[c]))).collect()))
    }
}

fn is_v3_trace(header: &Header) -> bool {
    header.has(&["Kind", "Grid_Size_X"])
}

fn source(header: &Header, shape: &Arrangement) -> &'static str {
    match shape {
        Arrangement::Long { .. } if header.has(&["GPU_ID"]) => "rocprof-compute counters",
        Arrangement::Long { .. } => "rocprofv3 counters",
        Arrangement::Wide(_) if is_v3_trace(header) => "rocprofv3 kernel trace",
        Arrangement::Wide(_) if header.has(&["grd"]) && header.has(&["Index"]) => {
            "rocprof v1 results"
        }
        Arrangement::Wide(_) if header.has(&["PID"]) => "rocprof v2 results",
        Arrangement::Wide(_) => "rocprof-compute counters",
    }
}

pub fn read(mut table: Table, gathered: &mut Gathered) -> Result<FileKind> {
    let header = &table.header;
    let shape = Arrangement::of(header)?;
    let name = header.require(NAME)?;
    let guid: Option<usize> = header.find(&["Guid"]);
    let dispatch = header.find(DISPATCH);
    let axes = GRID.map(|names| header.find(names));
    let untimed = !header.has(START) && !header.has(END) && !is_v3_trace(header);
    let times = if untimed { None } else { Some([header.require(START)?, header.require(END)?]) };
    let source = source(header, &shape);
    table.fragile_column = match &shape {
        Arrangement::Long { value, .. } => Some(*value),
        Arrangement::Wide(counters) => counters.iter().rfind(|c| c.1).map(|c| c.0),
    };

    let mut passes = Passes::default();
    let mut clock = Clock::default();
    let mut seen: Vec<(Names, Seen)> = Vec::new();
    let rows = table.each(|record| {
        let pass_id = passes.id(record.row.optional(guid));
        let pass = &mut passes.all[pass_id];
        let kernel = pass.kernel(record.kernel_name(name)?);
        let mut span = || -> Result<Option<Interval>> {
            times.map_or(Ok(None), |columns| clock.span_in(record, columns))
        };
        let tally = &mut pass.tallies[kernel];
        match &shape {
            Arrangement::Long { counter, value, dispatch, process } => {
                seen.resize_with(seen.len().max(pass_id + 1), Default::default);
                let (processes, seen) = &mut seen[pass_id];
                let mark = (processes.id(record.row.optional(*process)), record.whole(*dispatch)?);
                if seen.insert(mark.0, mark.1) {
                    tally.dispatch(span()?, None);
                } else if !record.row.terminated {
                    // A cut within the last timestamp shows as an end before the start.
                    span()?;
                }
                let counter = record.row.cell(*counter);
                ensure!(!counter.is_empty(), "Counter_Name is empty");
                if let Some(value) =
                    counter_value(record, *value, || traffic::counts_bytes(counter))?
                {
                    // A replay has timestamps of its own, and a total has no instances to add up.
                    let replay = match traffic::is_total(counter) {
                        true => record.row.line,
                        false => {
                            record.row.optional(times.map(|[start, _]| start)).parse().unwrap_or(0)
                        }
                    };
                    let counter = pass.counters.id(counter);
                    pass.count(
                        kernel,
                        counter,
                        (mark.0.wrapping_add(replay as usize), mark.1),
                        value,
                    );
                }
            }
            Arrangement::Wide(counters) => {
                let span = span()?;
                if !record.row.terminated
                    && let Some(span) = span
                {
                    // rocprof v1 ends each row with the duration, so a cut within it shows.
                    let stated = record.optional_whole(&["DurationNs"])?;
                    ensure!(stated.is_none_or(|ns| ns as f64 == span.nanos), CUT_OFF);
                }
                tally.dispatch(span, grid_of(record, axes));
                let line = record.row.line;
                let number = || record.row.optional(dispatch).parse().unwrap_or(line);
                let mark = (line as usize, if counters.is_empty() { line } else { number() });
                for (id, &(column, vital)) in counters.iter().enumerate() {
                    if id == pass.counters.names.len() {
                        pass.counters.names.push(record.header.names[column].clone());
                    }
                    if let Some(value) = counter_value(record, column, || vital)? {
                        pass.count(kernel, id, mark, value);
                    }
                }
            }
        }
        Ok(())
    })?;
    clock.finish(!table.header.quoted, &mut gathered.capture.notes)?;
    let has_figures = |tally: &Tally| !tally.durations.is_empty() || !tally.counts.is_empty();
    if rows > 0 && !passes.all.iter().flat_map(|pass| &pass.tallies).any(has_figures) {
        let why = "dispatches with neither times nor counters; for rocprof v1, add --timestamp on";
        return Ok(FileKind::Other(why.to_owned()));
    }
    gathered.passes.append(&mut passes.all);
    Ok(file_kind(source, rows))
}

/// Older tables have one column, for the product of the axes.
fn grid_of(record: &DataRow<'_>, [x, y, z]: [Option<usize>; 3]) -> Option<Grid> {
    let axis = |column: usize| u32::try_from(record.whole(column).ok()?).ok();
    Some([axis(x?)?, y.map_or(Some(1), axis)?, z.map_or(Some(1), axis)?])
}

/// An unreadable value is an error where bytes depend on it. Elsewhere it is a derived metric's
/// `nan` or `inf`, or a column of someone's remarks.
fn counter_value(
    record: &DataRow<'_>,
    column: usize,
    vital: impl FnOnce() -> bool,
) -> Result<Option<f64>> {
    let cell = record.row.cell(column);
    match record.style.parse(cell) {
        Ok(value) if value >= 0.0 => Ok(Some(value)),
        _ if is_absent(cell) || !vital() => Ok(None),
        _ => record.amount(column).map(Some),
    }
}
