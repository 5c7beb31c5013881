//! The table of `compare` and `diff`.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use anstyle::AnsiColor;
use comfy_table::{Cell, Color};

use super::parts::{
    closing, closing_with, footer, percent, plural, remarks, setting, shortfalls, signed_percent,
};
use super::table::{finish, or_dash, printable, table};
use super::token;
use crate::schema::{
    Change, ComparedCase, Comparison, Exit, Method, Statistic, StoredFigures, Verdict,
};

pub fn comparison(comparison: &Comparison, exit: Exit) -> String {
    let Comparison { record, base } = comparison;
    let cases = worst_first(&record.cases);
    let commit: String =
        (base.commit.iter()).map(|c| format!(" ({} {:.60})", c.short_id(), c.subject)).collect();
    let heading = printable(&format!("against {}{commit} on ", base.name)) + &setting(record);
    let explanations = cases.iter().flat_map(|compared| {
        let own = compared.explanation.iter().map(|text| (&compared.case, text.clone()));
        shortfalls(&compared.case).chain(own)
    });
    format!(
        "{heading}\n\n{}{}{}{}{}{}{}",
        rows(&cases),
        remarks(explanations),
        token::changes(&record.cases),
        stored_limits(&cases),
        baselines(comparison),
        footer(record),
        closing_line(comparison, exit)
    )
}

/// It says PASS only where every changed case was looked at and settled.
pub fn closing_line(comparison: &Comparison, exit: Exit) -> String {
    let mut cases = worst_first(&comparison.record.cases);
    let is_unsettled = |case: &ComparedCase| case.verdict == Some(Verdict::Inconclusive);
    let is_worse = |case: &ComparedCase| {
        case.case.status.is_broken()
            || case.verdict.is_some_and(|verdict| verdict <= Verdict::Inconclusive)
    };
    cases.sort_by_key(|case| (!is_worse(case), !case.unchecked));
    let labels = cases.iter().map(|case| match case.verdict {
        _ if case.unchecked && !is_worse(case) && case.case.is_ok() => {
            "run here but not checked for another target"
        }
        _ if case.unchecked && !is_worse(case) => "changed but not checked here",
        Some(Verdict::New) => "new and not compared",
        _ => label(case),
    });
    match (exit, cases.first()) {
        (Exit::Pass, Some(first)) if is_unsettled(first) => {
            closing_with("UNSETTLED", AnsiColor::Yellow, labels)
        }
        (Exit::Pass, Some(first)) if first.unchecked => {
            closing_with("NOT CHECKED", AnsiColor::Yellow, labels)
        }
        _ => closing(exit, labels),
    }
}

pub fn worst_first(cases: &[ComparedCase]) -> Vec<&ComparedCase> {
    let severity =
        |case: &ComparedCase| (!case.case.status.is_broken(), case.verdict.is_none(), case.verdict);
    let size = |case: &ComparedCase| case.change.map_or(0.0, |change| change.estimate);
    let mut cases: Vec<&ComparedCase> = cases.iter().collect();
    cases.sort_by(|a, b| -> Ordering {
        severity(a).cmp(&severity(b)).then(size(b).total_cmp(&size(a)))
    });
    cases
}

/// The verdict, or the status where there is none.
pub fn label(case: &ComparedCase) -> &'static str {
    case.verdict.map_or(case.case.status.name(), Verdict::name)
}

pub fn label_with_reasons(case: &ComparedCase) -> String {
    let reasons: Vec<&str> = case.reasons.iter().map(|reason| reason.name()).collect();
    if reasons.is_empty() {
        label(case).to_owned()
    } else {
        format!("{} ({})", label(case), reasons.join(", "))
    }
}

pub fn interval(change: Change) -> String {
    let [estimate, low, high] = [change.estimate, change.low, change.high].map(signed_percent);
    format!("{estimate} [{low}, {high}]")
}

/// One case in a few words.
pub fn finding(case: &ComparedCase) -> String {
    let time = case.change.map(|change| format!(", time {}", interval(change)));
    let bytes = case.bytes_change.filter(|change| *change != 0.0);
    let bytes = bytes.map(|change| format!(", bytes {}", signed_percent(change)));
    let figures: String = time.into_iter().chain(bytes).collect();
    printable(&format!("{} {}{figures}", case.case.id, label_with_reasons(case)))
}

fn rows(cases: &[&ComparedCase]) -> String {
    let has_record = cases.iter().any(|case| case.stored.is_some());
    let mut headings =
        vec!["case", ">base", ">new", ">change", ">bytes read", ">throughput", ">ceiling"];
    if has_record {
        headings.extend([">recorded bytes", ">and throughput"]);
    }
    headings.push("verdict");
    let mut rows = table(&headings);
    // A case that did not run and changed nothing is told of once, under the table.
    let is_quiet = |case: &ComparedCase| {
        !case.case.is_ok()
            && !case.case.status.is_broken()
            && matches!(case.verdict, None | Some(Verdict::SameCode))
    };
    for compared in cases.iter().filter(|case| !is_quiet(case)) {
        let ComparedCase { case, base, change, bytes_change, stored, .. } = compared;
        let grown = bytes_change.filter(|change| change.abs() >= 0.0005);
        let grown: String =
            grown.map(|change| format!(" ({})", signed_percent(change))).unwrap_or_default();
        let mut cells = vec![
            printable(&case.id.to_string()),
            or_dash(base.as_ref().and_then(|base| base.figure())),
            or_dash(case.figure()),
            or_dash(change.map(interval)) + of_what(compared),
            or_dash(case.bytes_read.as_ref().map(|read| format!("{}{grown}", read.value))),
            or_dash(case.throughput()),
            percent(case.ceiling_share),
        ];
        if has_record {
            cells.push(or_dash(
                stored.as_ref().and_then(|stored| Some(stored.bytes_read.as_ref()?.value)),
            ));
            cells.push(or_dash(stored.as_ref().and_then(|stored| stored.bytes_per_second)));
        }
        rows.add_row(cells.into_iter().map(Cell::new).chain([verdict_cell(compared)]));
    }
    if rows.is_empty() { String::new() } else { finish(&rows) + "\n" }
}

/// Marks a change that is not that of the two medians beside it.
fn of_what(case: &ComparedCase) -> &'static str {
    match case.statistic {
        Statistic::Median => "",
        Statistic::Mean => " mean",
        Statistic::Launch => " with launch",
    }
}

fn verdict_cell(case: &ComparedCase) -> Cell {
    let cell = Cell::new(label_with_reasons(case));
    match case.verdict {
        Some(Verdict::Regressed | Verdict::Missing) | None => cell.fg(Color::Red),
        Some(Verdict::Inconclusive | Verdict::Accepted) => cell.fg(Color::Yellow),
        Some(Verdict::Faster) => cell.fg(Color::Green),
        Some(Verdict::New | Verdict::Same | Verdict::SameCode) => cell,
    }
}

fn stored_limits(cases: &[&ComparedCase]) -> String {
    let judged = cases.iter().filter(|case| case.method == Method::Stored && case.change.is_some());
    let limits: Vec<f64> = judged.map(|case| case.limits.time.0).collect();
    let ends = limits.iter().copied().reduce(f64::min).zip(limits.iter().copied().reduce(f64::max));
    let Some((least, most)) = ends else { return String::new() };
    let mut range: Vec<String> = [least, most].map(|limit| percent(Some(limit))).into();
    range.dedup();
    format!(
        "stored times were not measured side by side, so the time limit is widened to {}\n",
        range.join(" to ")
    )
}

/// Each baseline's distance and age: a stale one must not pass for current.
pub(super) fn baselines(Comparison { record, base }: &Comparison) -> String {
    let used: BTreeMap<&str, &StoredFigures> = record
        .cases
        .iter()
        .flat_map(|case| &case.stored)
        .map(|stored| (stored.file.as_str(), stored))
        .collect();
    if used.is_empty() && base.is_revision {
        return printable(&format!(
            "baseline: none in {} for this machine; `harness record` makes one",
            base.name
        )) + "\n";
    }
    let line = |stored: &StoredFigures| -> String {
        let distance = match stored.commits_back {
            Some(0) => "the base itself".to_owned(),
            Some(count) => format!("{} before the base", plural(count, "commit")),
            None => "another commit with the base's inputs".to_owned(),
        };
        let days = (record.created.as_second() - stored.created.as_second()).max(0) / 86_400;
        let age = plural(days as usize, "day");
        printable(&format!(
            "baseline: {:.9}, {distance}, {age} old ({})",
            stored.commit, stored.file
        )) + "\n"
    };
    used.into_values().map(line).collect()
}
