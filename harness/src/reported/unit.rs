//! A number and its unit as programs print them. The unit gives the direction.

use anyhow::{Context, Result};

use super::reading::Figure;
use crate::schema::Nanos;

const TIMES: [(&[&str], f64); 6] = [
    (&["ps"], 1e-3),
    (&["ns", "nsec", "nanosecond", "nanoseconds"], 1.0),
    (&["us", "µs", "μs", "usec", "microsecond", "microseconds"], 1e3),
    (&["ms", "msec", "millisecond", "milliseconds"], 1e6),
    (&["s", "sec", "secs", "second", "seconds"], 1e9),
    (&["min", "minute", "minutes"], 60e9),
];

const PREFIXES: [(&str, f64); 11] = [
    ("", 1.0),
    ("Ki", (1u64 << 10) as f64),
    ("Mi", (1u64 << 20) as f64),
    ("Gi", (1u64 << 30) as f64),
    ("Ti", (1u64 << 40) as f64),
    ("k", 1e3),
    ("K", 1e3),
    ("M", 1e6),
    ("G", 1e9),
    ("T", 1e12),
    ("P", 1e15),
];

/// Things that are counted with a prefix, which a program may change from one run to the next.
const COUNTED: [(&[&str], &str); 7] = [
    (&["b", "byte", "bytes"], "B"),
    (&["t", "tok", "toks", "token", "tokens"], "tok"),
    (&["flop", "flops"], "FLOP"),
    (&["op", "ops"], "op"),
    (&["elem", "elems"], "elem"),
    (&["item", "items", "it", "iter", "iters"], "item"),
    (&[""], ""),
];

pub fn figure(number: &str, unit: &str) -> Result<Figure> {
    from_value(parse_number(number)?, unit)
}

pub fn from_value(value: f64, unit: &str) -> Result<Figure> {
    let (nanos, rate_unit) = match meaning(unit)? {
        (scale, None) => (value * scale, None),
        (scale, rate_unit) => (1e9 / (value * scale), rate_unit),
    };
    let time = Nanos::new(nanos).with_context(|| {
        format!(
            "{value} {unit} is no measurement; make the program print more digits, or do more work"
        )
    })?;
    Ok(Figure { time, rate_unit })
}

/// Nanoseconds in one of a time; or a rate's multiple, with its plain unit.
pub fn meaning(unit: &str) -> Result<(f64, Option<String>)> {
    let bare = unit.trim_matches(|c: char| c.is_whitespace() || ",;:.()[]\"'".contains(c));
    let (top, bottom) =
        bare.split_once('/').or_else(|| bare.split_once(" per ")).unwrap_or((bare, ""));
    let nanos_in = |word: &str| {
        let word = word.trim().to_lowercase();
        TIMES.iter().find(|(names, _)| names.contains(&word.as_str())).map(|found| found.1)
    };
    match (nanos_in(top), nanos_in(bottom), counted(top.trim())) {
        (Some(nanos), None, _) => Ok((nanos, None)),
        (None, Some(nanos), known) => {
            let (multiple, thing) = known.unwrap_or((1.0, top.trim()));
            Ok((multiple * 1e9 / nanos, Some(format!("{thing}/s"))))
        }
        _ => {
            let (multiple, thing) = a_second(bare).with_context(|| {
                format!(
                    "{:?} is neither a time (ns, us, ms, s) nor a rate (such as tok/s or GB/s)",
                    unit.chars().take(40).collect::<String>()
                )
            })?;
            Ok((multiple, Some(format!("{thing}/s"))))
        }
    }
}

/// A rate written as one word, whose end is the second: `TFlops`, `gflops`, `TOPS` or `GBps`.
fn a_second(word: &str) -> Option<(f64, &'static str)> {
    if let Some(bytes) = word.strip_suffix("ps").filter(|bytes| bytes.ends_with('B')) {
        return counted(bytes);
    }
    let capitals = word.to_uppercase();
    let (multiple, thing) = counted(&capitals).filter(|_| capitals.ends_with('S'))?;
    // Plain `ops` is a count.
    (thing == "FLOP" || thing == "op" && (multiple > 1.0 || word == "OPS"))
        .then_some((multiple, thing))
}

fn counted(word: &str) -> Option<(f64, &'static str)> {
    PREFIXES.iter().find_map(|&(prefix, multiple)| {
        let rest = word.strip_prefix(prefix).filter(|rest| *rest != "b")?;
        let rest = rest.to_lowercase();
        let (_, thing) = COUNTED.iter().find(|(names, _)| names.contains(&rest.as_str()))?;
        Some((multiple, *thing))
    })
}

/// A comma before exactly three digits groups thousands, unless the number starts with zero;
/// any other is a decimal mark.
pub fn parse_number(text: &str) -> Result<f64> {
    let digits = text.trim().replace(['_', '\'', '\u{a0}', '\u{202f}'], "");
    let mut groups = digits.split('.').next().unwrap_or_default().split(',').skip(1).peekable();
    let is_grouped =
        groups.peek().is_some() && groups.all(|group| group.len() == 3) && !digits.starts_with('0');
    let plain = digits.replace(',', if is_grouped { "" } else { "." });
    let shown: String = text.chars().take(40).collect();
    plain.parse().ok().with_context(|| format!("{shown:?} is not a number"))
}
