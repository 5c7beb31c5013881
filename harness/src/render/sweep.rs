//! The tables of `sweep`.

use super::parts::{footer, percent, setting};
use super::table::{finish, or_dash, printable, table};
use crate::schema::{Sweep, SweepEntry};

pub fn sweep(sweep: &Sweep) -> String {
    let mut text = format!("{}\n\n{}", setting(&sweep.record), rows(&sweep.ranking));
    if !sweep.confirmation.is_empty() {
        text += "\nthe best two and the kernel as it stands, measured again:\n";
        text += &rows(&sweep.confirmation);
    }
    let closing = match &sweep.confirmation[..] {
        [best, rest @ ..] if best.relative_time.is_some() => {
            let tied = rest
                .iter()
                .filter(|entry| entry.always_first)
                .map(|entry| format!(", tied with {}", entry.kernel));
            format!("best: {}{}", best.kernel, tied.collect::<String>())
        }
        _ => "no variant could be timed".to_owned(),
    };
    format!("{text}\n{}{}\n", footer(&sweep.record), printable(&closing))
}

fn rows(entries: &[SweepEntry]) -> String {
    let mut rows = table(&["variant", ">time vs best", ">of ceiling", ""]);
    for entry in entries {
        let standing = if entry.always_first { "first or tied in every case" } else { "" };
        rows.add_row([
            printable(&entry.kernel),
            or_dash(entry.relative_time.map(|time| format!("{time:.3}x"))),
            percent(entry.ceiling_share),
            printable(entry.detail.as_deref().unwrap_or(standing)),
        ]);
    }
    finish(&rows)
}
