//! Turning timestamps into durations, and refusing those that have lost digits.

use anyhow::{Context, Result, bail, ensure};

use super::table::{CUT_OFF, DataRow};
use crate::reported::cells::quoted;

/// A spreadsheet keeps 15 significant digits, so it zeroes the end of any longer timestamp.
const SIXTEEN_DIGITS: u64 = 1_000_000_000_000_000;
const REMEDY: &str = "durations cannot be recovered, so use the profiler's own file";

#[derive(Clone, Copy, PartialEq)]
pub struct Interval {
    /// `None` where the profiler gives only durations.
    pub start: Option<u64>,
    pub nanos: f64,
}

/// Watches all of one file's timestamps.
#[derive(Default)]
pub struct Clock {
    spans: u64,
    instant: u64,
    rounded: u64,
    first_rounded: Option<String>,
    /// Some timestamp has a 16th significant digit, or too few digits to lose any.
    intact: bool,
    /// Some timestamp has a 15th significant digit: they are not simply round numbers.
    detailed: bool,
}

impl Clock {
    /// `None` where the dispatch was not timed.
    pub fn span(&mut self, start: u64, end: u64) -> Result<Option<Interval>> {
        if start == 0 && end == 0 {
            return Ok(None);
        }
        ensure!(start != 0 && end >= start, "a dispatch runs from {start} to {end}: {CUT_OFF}");
        self.spans += 1;
        for stamp in [start, end] {
            if self.intact {
                break;
            }
            let lost = 10_u64.pow(stamp.ilog10().saturating_sub(14));
            self.intact |= stamp < SIXTEEN_DIGITS || !stamp.is_multiple_of(lost);
            self.detailed |= !stamp.is_multiple_of(lost * 10);
        }
        if end > start {
            return Ok(Some(Interval { start: Some(start), nanos: (end - start) as f64 }));
        }
        self.instant += 1;
        if start.is_multiple_of(1000) {
            self.note_rounded(|| format!("one starts and ends at {start}"));
        }
        Ok(None)
    }

    pub fn span_in(
        &mut self,
        record: &DataRow<'_>,
        columns: [usize; 2],
    ) -> Result<Option<Interval>> {
        // rocprof-compute's join leaves both empty for a dispatch that one pass lacked.
        if columns.iter().all(|&column| record.row.cell(column).is_empty()) {
            return Ok(None);
        }
        let (Some(start), Some(end)) = (stamp(record, columns[0])?, stamp(record, columns[1])?)
        else {
            self.spans += 1;
            let [start, end] = columns.map(|column| record.row.cell(column));
            let line = record.row.line;
            self.note_rounded(|| format!("line {line}: {} to {}", quoted(start), quoted(end)));
            return Ok(None);
        };
        let span = self.span(start.0, end.0)?;
        Ok(span.map(|span| Interval { nanos: span.nanos + end.1 - start.1, ..span }))
    }

    fn note_rounded(&mut self, example: impl FnOnce() -> String) {
        self.rounded += 1;
        self.first_rounded.get_or_insert_with(example);
    }

    /// `resaved` says that the file may have been through a spreadsheet.
    pub fn finish(self, resaved: bool, notes: &mut Vec<String>) -> Result<()> {
        let Self { spans, instant, rounded, .. } = self;
        if let Some(example) = self.first_rounded {
            bail!(
                "the timestamps of {rounded} of {spans} dispatches are rounded, as a spreadsheet \
                 does ({example}); {REMEDY}"
            );
        }
        ensure!(
            spans == 0 || instant < spans,
            "every dispatch ends when it starts, so the timestamps are rounded; {REMEDY}"
        );
        ensure!(
            !resaved || self.intact || !self.detailed || spans < 3,
            "every timestamp is rounded to 15 digits, as a spreadsheet does; {REMEDY}"
        );
        if instant > 0 {
            notes.push(format!("{instant} dispatch(es) end when they start and have no time"));
        }
        Ok(())
    }
}

/// Whole nanoseconds and their fraction (rocprof-compute averages passes); `None` if rounded.
fn stamp(record: &DataRow<'_>, column: usize) -> Result<Option<(u64, f64)>> {
    let cell = record.row.cell(column);
    if let Ok(whole) = cell.parse() {
        return Ok(Some((whole, 0.0)));
    }
    record.amount(column)?;
    let plain = record.style.plain(cell)?;
    let (mantissa, exponent) = plain.split_once(['e', 'E']).unwrap_or((&plain, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let Some((moved, fraction)) = exponent.parse().ok().and_then(|n| fraction.split_at_checked(n))
    else {
        return Ok(None);
    };
    let whole = format!("{whole}{moved}")
        .parse()
        .with_context(|| format!("{} is not a timestamp", quoted(cell)))?;
    Ok(Some((whole, format!("0.{fraction}").parse()?)))
}
