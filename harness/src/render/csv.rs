//! Results for a spreadsheet. What was not measured is an empty cell.

use anyhow::Result;

use super::printable;
use crate::schema::report::Report;
use crate::schema::{CacheMode, Case, CaseId, Commit, ComparedCase, Measure, Record, Shape};

const PLACE: [&str; 9] =
    ["machine", "cache", "commit", "subject", "measured", "kernel", "shape", "threads", "name"];
const TIME_AND_BYTES: [&str; 4] = ["time_ns", "time_source", "bytes_read", "bytes_source"];
const OF_CASE: [&str; 6] =
    ["status", "bytes_expected", "bytes_per_second", "ceiling_share", "rate", "rate_unit"];
const OF_MEASURE: [&str; 3] = ["measure", "measure_unit", "measure_source"];
const OF_MEASURES: [&str; 4] = ["measure", "measure_unit", "measure_source", "base_measure"];
const OF_VERDICT: [&str; 7] =
    ["verdict", "reasons", "base_time_ns", "change", "change_low", "change_high", "bytes_change"];

/// Users' text, with an apostrophe before what a spreadsheet would take for a formula.
pub(super) fn text(raw: &str) -> String {
    let shown = printable(raw);
    if shown.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{shown}") } else { shown }
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn write(headings: &[&[&str]], rows: impl Iterator<Item = Vec<String>>) -> Result<String> {
    let mut writer =
        // Where the separator is a semicolon, unquoted text would be split at one.
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let headings = headings.concat();
    writer.write_record(&headings)?;
    for row in rows {
        writer.write_record(&row[..headings.len()])?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn place(
    (machine, cache): (&str, CacheMode),
    commit: Option<&Commit>,
    measured: jiff::Timestamp,
    id: &CaseId,
) -> Vec<String> {
    vec![
        text(machine),
        cache.name().to_owned(),
        cell(commit.map(|commit| text(&commit.id))),
        cell(commit.map(|commit| text(&commit.subject))),
        measured.to_string(),
        text(&id.kernel),
        cell((id.shape != Shape::NONE).then_some(id.shape)),
        id.threads.to_string(),
        cell(id.name.as_deref().map(text)),
    ]
}

fn of_case<C>(record: &Record<C>, case: &Case) -> Vec<String> {
    let machine: (&str, CacheMode) = (&record.machine.name, record.cache);
    let mut row = place(machine, record.commit.as_ref(), record.created, &case.id);
    row.extend([
        cell(case.time_ns.map(|time| time.get())),
        cell(case.time_source.as_deref().map(text)),
        cell(case.bytes_read.as_ref().map(|read| read.value.0)),
        cell(case.bytes_read.as_ref().map(|read| text(&read.source))),
        case.status.name().to_owned(),
        cell(case.bytes_expected.map(|bytes| bytes.0)),
        cell(case.bytes_per_second.map(|rate| rate.get())),
        cell(case.ceiling_share),
        cell(case.rate.as_ref().map(|rate| rate.value)),
        cell(case.rate.as_ref().map(|rate| text(&rate.unit))),
    ]);
    row
}

/// The columns of measures come last, and only where there is one.
fn measure_columns<'a, const N: usize>(
    mut cases: impl Iterator<Item = &'a Case>,
    headings: &'static [&'static str; N],
) -> &'static [&'static str] {
    if cases.any(|case| case.measure.is_some()) { headings } else { &[] }
}

fn of_measure(measure: Option<&Measure>, value: Option<f64>) -> [String; 3] {
    let unit = measure.and_then(|measure| measure.unit.as_deref());
    [cell(value), cell(unit.map(text)), cell(measure.map(|measure| text(&measure.source)))]
}

fn value(case: &Case) -> Option<f64> {
    Some(case.measure.as_ref()?.value)
}

pub fn run(record: &Record) -> Result<String> {
    let row = |case: &Case| {
        [&of_case(record, case)[..], &of_measure(case.measure.as_ref(), value(case))].concat()
    };
    let measures = measure_columns(record.cases.iter(), &OF_MEASURE);
    write(&[&PLACE, &TIME_AND_BYTES, &OF_CASE, measures], record.cases.iter().map(row))
}

pub fn comparison(record: &Record<ComparedCase>) -> Result<String> {
    let row = |compared: &ComparedCase| -> Vec<String> {
        let ComparedCase { case, verdict, reasons, base, change, bytes_change, .. } = compared;
        let mut row = of_case(record, case);
        row.extend([
            cell(verdict.map(|verdict| verdict.name())),
            reasons.iter().map(|reason| reason.name()).collect::<Vec<&str>>().join(" "),
            cell(base.as_ref().and_then(|base| Some(base.time_ns?.get()))),
            cell(change.map(|change| change.estimate)),
            cell(change.map(|change| change.low)),
            cell(change.map(|change| change.high)),
            cell(*bytes_change),
        ]);
        row.extend(of_measure(case.measure.as_ref(), value(case)));
        row.push(cell(base.as_ref().and_then(value)));
        row
    };
    let sides = record.cases.iter().flat_map(|one| one.base.iter().chain([&one.case]));
    let measures = measure_columns(sides, &OF_MEASURES);
    write(&[&PLACE, &TIME_AND_BYTES, &OF_CASE, &OF_VERDICT, measures], record.cases.iter().map(row))
}

pub fn history(report: &Report) -> Result<String> {
    let of_tracks = report.tracks().flat_map(|(track, trend)| {
        track.series.iter().zip(&trend.series).map(move |(series, trend)| (track, series, trend))
    });
    let rows = of_tracks.flat_map(|(track, series, trend)| {
        series.points.iter().zip(&trend.points).map(move |(point, trend)| {
            let run = &track.runs[point.run];
            let commit = &report.timeline.line[track.position_of(point)].commit;
            let mut row =
                place((&run.machine.name, run.cache), Some(commit), run.created, &series.latest.id);
            let measure = series.latest.measure.as_ref();
            let is_time = measure.is_none();
            row.extend([
                cell(is_time.then(|| point.time.get())),
                cell(is_time.then(|| text(&point.time_source))),
                cell(point.bytes.as_ref().map(|read| read.value.0)),
                cell(point.bytes.as_ref().map(|read| text(&read.source))),
                cell(trend.paired.filter(|_| is_time).map(|time| time.log.exp())),
                cell(trend.paired.map(|time| time.error)),
            ]);
            row.extend(of_measure(measure, measure.map(|one| one.better.value(point.time.get()))));
            row
        })
    });
    let all = report.tracks().flat_map(|(track, _)| &track.series);
    let measures = measure_columns(all.map(|series| &series.latest), &OF_MEASURE);
    write(&[&PLACE, &TIME_AND_BYTES, &["paired_time_ns", "paired_error"], measures], rows)
}
