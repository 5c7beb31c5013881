//! Results in the formats of two trackers: Bencher and github-action-benchmark.

use serde_json::{Map, Value, json};

use super::printable;
use crate::schema::{Better, Case, Measure, Record};

/// Each timed case, with its fastest and slowest process.
fn timed<C: AsRef<Case>>(record: &Record<C>) -> impl Iterator<Item = (&Case, f64, [f64; 2])> {
    record.cases.iter().map(C::as_ref).filter_map(|case| {
        let time = case.time_ns?.get();
        let times = || case.process_times_ns.iter().map(|time| time.get());
        Some((case, time, [times().fold(time, f64::min), times().fold(time, f64::max)]))
    })
}

/// Each measure, with its lowest and highest process.
fn measured<C: AsRef<Case>>(
    record: &Record<C>,
) -> impl Iterator<Item = (&Case, &Measure, [f64; 2])> {
    record.cases.iter().map(C::as_ref).filter_map(|case| {
        let measure = case.measure.as_ref()?;
        let values = || measure.process_values.iter().copied();
        Some((case, measure, [f64::min, f64::max].map(|pick| values().fold(measure.value, pick))))
    })
}

/// Bencher's `throughput` is operations a second, so bytes a second have a name of their own.
/// Bytes are named for their source, so that two sources never share a series.
pub fn bencher<C: AsRef<Case>>(record: &Record<C>) -> Value {
    let entry = |(case, time, [low, high]): (&Case, f64, [f64; 2])| -> (String, Value) {
        let mut measures =
            json!({"latency": {"value": time, "lower_value": low, "upper_value": high}});
        let others = [
            case.bytes_read
                .as_ref()
                .map(|r| (format!("bytes-read-{}", slug(&r.source)), r.value.0 as f64)),
            case.bytes_per_second.map(|rate| ("bytes-per-second".to_owned(), rate.get())),
            case.ceiling_share.map(|share| ("ceiling-share".to_owned(), share)),
            case.rate.as_ref().map(|rate| (format!("rate-{}", slug(&rate.unit)), rate.value)),
        ];
        for (name, value) in others.into_iter().flatten() {
            measures[name] = json!({"value": value});
        }
        (bencher_name(printable(&case.id.to_string())), measures)
    };
    let of_measures = measured(record).map(|(case, measure, [low, high])| {
        let name =
            Some(slug(case.id.name.as_deref().unwrap_or_default())).filter(|name| !name.is_empty());
        let figures = json!({"value": measure.value, "lower_value": low, "upper_value": high});
        (
            bencher_name(printable(&case.id.to_string())),
            json!({name.unwrap_or("measure".to_owned()): figures}),
        )
    });
    timed(record).map(entry).chain(of_measures).collect::<Map<String, Value>>().into()
}

/// One name over 1024 bytes would void the whole file. The hash keeps cut names apart.
fn bencher_name(name: String) -> String {
    const MAX_BYTES: usize = 1024;
    if name.len() <= MAX_BYTES {
        return name;
    }
    let end = format!("...{:.16}", blake3::hash(name.as_bytes()).to_hex());
    let fitting = |(at, c): &(usize, char)| at + c.len_utf8() + end.len() <= MAX_BYTES;
    name.char_indices().take_while(fitting).map(|(_, c)| c).chain(end.chars()).collect()
}

fn slug(text: &str) -> String {
    let text = text.to_lowercase().replace('/', " per ");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<&str>>().join("-")
}

/// For the tool `customSmallerIsBetter`. A file has one direction, so a rate goes in as the time
/// for one of its units, and a measure of which more is better as its inverse.
pub fn github_benchmark<C: AsRef<Case>>(record: &Record<C>) -> Value {
    let entries = |(case, time, [low, high]): (&Case, f64, [f64; 2])| {
        let name = printable(&case.id.to_string());
        let extra = |source: &str| printable(&format!("{source}; {}", record.machine.name));
        let bytes = case.bytes_read.as_ref().map(|read| {
            let name = format!("{name} bytes read ({})", printable(&read.source));
            json!({"name": name, "unit": "bytes", "value": read.value.0, "extra": extra(&read.source)})
        });
        let range = format!("± {:.0}", (high - low) / 2.0);
        let source = extra(case.time_source.as_deref().unwrap_or("time"));
        let time =
            json!({"name": name, "unit": "ns", "value": time, "range": range, "extra": source});
        std::iter::once(time).chain(bytes)
    };
    let of_measures = measured(record).map(|(case, measure, _)| {
        let own = measure.unit.as_ref().or(case.id.name.as_ref()).map(|unit| printable(unit)).unwrap_or_default();
        let (value, unit) = match measure.better {
            Better::Lower => (measure.value, own),
            Better::Higher if measure.value < 0.0 => (-measure.value, format!("-{own}")),
            Better::Higher => (measure.cost().get(), format!("1/{own}")),
        };
        let extra = printable(&format!("{}; {}", measure.source, record.machine.name));
        json!({"name": printable(&case.id.to_string()), "unit": unit, "value": value, "extra": extra})
    });
    timed(record).flat_map(entries).chain(of_measures).collect()
}
