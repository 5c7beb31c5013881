//! What `doctor` prints.

use comfy_table::{Cell, Color};

use super::table::{finish, or_dash, printable, table};
use crate::schema::diagnosis::{Check, Diagnosis, Remedy, Speed};

pub fn diagnosis(diagnosis: &Diagnosis) -> String {
    let Diagnosis { machine, checks, speeds, .. } = diagnosis;
    let software: Vec<String> =
        machine.software.iter().map(|(key, value)| format!("{key} {value}")).collect();
    let heading = printable(&format!("{} ({})", machine.name, software.join(", ")));
    let mut rows = table(&["check", "state", "detail"]);
    for check in checks {
        let state = match check.ok {
            true => Cell::new("ok").fg(Color::Green),
            false => Cell::new("missing").fg(Color::Yellow),
        };
        rows.add_row([Cell::new(check.name), state, Cell::new(details(check))]);
    }
    format!("{heading}\n\n{}{}", finish(&rows), speed_table(speeds))
}

fn details(check: &Check) -> String {
    let mut lines = vec![printable(&check.detail)];
    lines.extend(check.cost.map(|cost| format!("  costs: {cost}")));
    match &check.remedy {
        Some(Remedy { arch, debian }) if arch == debian => lines.push(format!("  to mend: {arch}")),
        Some(Remedy { arch, debian }) => {
            lines.extend([format!("  Arch: {arch}"), format!("  Debian: {debian}")]);
        }
        None => {}
    }
    lines.join("\n")
}

fn speed_table(speeds: &[Speed]) -> String {
    if speeds.is_empty() {
        return "\nread ceilings and noise were not measured\n".to_owned();
    }
    let mut rows = table(&[
        "backend",
        ">threads",
        ">read ceiling",
        ">noise",
        ">smallest change",
        ">processes",
    ]);
    let percent = |share: Option<f64>| or_dash(share.map(|share| format!("{:.1}%", 100.0 * share)));
    for speed in speeds {
        rows.add_row([
            speed.backend.name().to_owned(),
            speed.threads.to_string(),
            or_dash(speed.ceiling_bytes_per_second),
            percent(speed.noise),
            percent(speed.smallest_change),
            speed.processes.to_string(),
        ]);
    }
    format!(
        "\n{}\nnoise: how one build's time varies between processes\nsmallest change: what \
         `compare` could see in that many; a larger --budget lowers it\n",
        finish(&rows)
    )
}
