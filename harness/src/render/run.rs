//! The tables of `run`, `record` and `check`.

use super::parts::{closing, footer, percent, remarks, setting, shortfalls};
use super::table::{finish, or_dash, printable, table};
use super::token;
use crate::schema::{Case, Exit, Record, Standing};

pub fn run(record: &Record, exit: Exit) -> String {
    let mut sections = vec![setting(record) + "\n"];
    let working: Vec<&Case> = record.cases.iter().filter(|case| case.is_ok()).collect();
    if working.iter().any(|case| case.time_ns.is_some()) {
        sections.push(timed(working));
    } else if !working.is_empty() {
        sections.push(checked(record, &working));
    }
    sections.extend(token::of_gemvs(&record.per_token));
    sections.extend(record.token_budget.iter().map(token::budget));
    let mut statuses: Vec<_> = record.cases.iter().map(|case| case.status).collect();
    statuses.sort_by_key(|&status| (!status.is_broken(), status as u8));
    sections.push(
        remarks(record.cases.iter().flat_map(shortfalls))
            + &footer(record)
            + &closing(exit, statuses.into_iter().map(|status| status.name())),
    );
    sections.join("\n")
}

fn bytes_cells(case: &Case) -> [String; 2] {
    [or_dash(case.bytes_expected), or_dash(case.bytes_read.as_ref().map(|read| read.value))]
}

fn checked(record: &Record, cases: &[&Case]) -> String {
    let mut rows = table(&["case", "status", ">expected", ">read", "code path"]);
    for case in cases {
        let path = record.builds.get(&case.id.kernel).and_then(|b| b.code_path.as_ref());
        let [expected, read] = bytes_cells(case);
        rows.add_row([
            printable(&case.id.to_string()),
            "ok".into(),
            expected,
            read,
            printable(&or_dash(path)),
        ]);
    }
    finish(&rows)
}

/// Variants that were timed together stand together, fastest first.
fn timed(mut cases: Vec<&Case>) -> String {
    let contest = Case::contest;
    let time = |case: &Case| case.standing.map_or(f64::INFINITY, |standing| standing.relative_time);
    cases.sort_by(|a, b| contest(a).cmp(&contest(b)).then(time(a).total_cmp(&time(b))));
    let mut rows = table(&[
        "case",
        ">rank",
        ">time",
        ">vs best",
        ">expected",
        ">read",
        ">throughput",
        ">ceiling",
        ">share",
    ]);
    let contests: Vec<&[&Case]> = cases.chunk_by(|a, b| contest(a) == contest(b)).collect();
    for (index, rivals) in contests.iter().enumerate() {
        if index > 0 && rivals.len().max(contests[index - 1].len()) > 1 {
            rows.add_row([""]);
        }
        for case in *rivals {
            let rank = |standing: Standing| {
                let peers = rivals
                    .iter()
                    .filter(|other| other.standing.is_some_and(|s| s.rank == standing.rank));
                format!("{}{}", if peers.count() > 1 { "tie " } else { "" }, standing.rank)
            };
            let [expected, read] = bytes_cells(case);
            rows.add_row([
                printable(&case.id.to_string()),
                or_dash(case.standing.map(rank)),
                or_dash(case.figure()),
                or_dash(case.standing.map(|standing| format!("{:.2}x", standing.relative_time))),
                expected,
                read,
                or_dash(case.throughput()),
                or_dash(case.ceiling_share.and(case.ceiling_bytes_per_second)),
                percent(case.ceiling_share),
            ]);
        }
    }
    finish(&rows)
}
