//! A token's time, and what a change costs it. Each figure is a sum of calls timed alone.

use std::collections::BTreeMap;

use super::parts::percent;
use super::table::{finish, or_dash, printable, table};
use crate::schema::report::Event;
use crate::schema::{
    Backend, Bytes, ComparedCase, Nanos, TokenBudget, TokenPart, TokenTime, Verdict,
};

pub fn budget(TokenBudget { backend, threads, parts, left_out }: &TokenBudget) -> String {
    let time: f64 = parts.iter().map(|part| part.time_ns.get()).sum();
    let bytes = parts.iter().fold(0, |sum: u64, part| sum.saturating_add(part.bytes_expected.0));
    let launches: u64 = parts.iter().map(|part| part.launches).sum();
    let mut rows =
        table(&["operation", "fastest kernel", ">launches", ">time", ">of the sum", ">bytes"]);
    for TokenPart { operation, kernel, launches, time_ns, bytes_expected } in parts {
        let share = percent(Some(time_ns.get() / time));
        rows.add_row([
            printable(operation),
            printable(kernel),
            launches.to_string(),
            time_ns.to_string(),
            share,
            bytes_expected.to_string(),
        ]);
    }
    let total = or_dash(Nanos::new(time));
    rows.add_row([
        "sum".into(),
        String::new(),
        launches.to_string(),
        total,
        String::new(),
        Bytes(bytes).to_string(),
    ]);
    let device = match backend {
        Backend::Hip => "the GPU".to_owned(),
        _ => format!("the CPU at t{threads}"),
    };
    let lacking = match &left_out[..] {
        [] => String::new(),
        names => printable(&format!("; leaves out {}", names.join(", "))),
    };
    format!("A token on {device} (a sum of calls timed alone{lacking})\n{}", finish(&rows))
}

pub fn of_gemvs(totals: &[TokenTime]) -> Option<String> {
    let first = totals.first()?;
    let mut totals: Vec<&TokenTime> = totals.iter().collect();
    totals.sort_by(|a, b| a.gemv_time_ns.get().total_cmp(&b.gemv_time_ns.get()));
    let mut rows = table(&["kernel", ">threads", ">per token", ">tokens/s at most"]);
    for TokenTime { kernel, threads, gemv_time_ns, .. } in totals {
        let rate = format!("{:.1}", 1e9 / gemv_time_ns.get());
        rows.add_row([printable(kernel), threads.to_string(), gemv_time_ns.to_string(), rate]);
    }
    Some(format!(
        "GEMV time per token for {} ({} launches; leaves out attention, norms, the output head and all else)\n{}",
        printable(&first.model),
        first.launches,
        finish(&rows)
    ))
}

fn signed(nanos: f64) -> String {
    format!(
        "{}{}",
        if nanos < 0.0 { "-" } else { "+" },
        Nanos::new(nanos.abs()).map_or("0".into(), |time| time.to_string())
    )
}

/// A line for each kernel and thread count whose time has been seen to change.
pub fn changes(cases: &[ComparedCase]) -> String {
    let mut kernels: BTreeMap<(&str, u32), Vec<&ComparedCase>> = BTreeMap::new();
    for compared in cases.iter().filter(|compared| compared.token_change_ns.is_some()) {
        kernels
            .entry((&compared.case.id.kernel, compared.case.id.threads))
            .or_default()
            .push(compared);
    }
    let has_moved = |compared: &&ComparedCase| {
        matches!(compared.verdict, Some(Verdict::Regressed | Verdict::Accepted | Verdict::Faster))
    };
    kernels.retain(|_, cases| cases.iter().any(has_moved));
    let line = |((kernel, threads), cases): ((&str, u32), Vec<&ComparedCase>)| {
        let cost = signed(cases.iter().filter_map(|compared| compared.token_change_ns).sum());
        let launches: u64 = cases
            .iter()
            .filter_map(|compared| compared.case.work.launches_per_token)
            .map(u64::from)
            .sum();
        printable(&format!(
            "a token: {cost} with {kernel} at t{threads} (a sum over {launches} launches)"
        )) + "\n"
    };
    kernels.into_iter().map(line).collect()
}

/// For the kernel and thread count of the event's largest step.
pub fn of_event(event: &Event) -> Option<String> {
    let first = event.steps[0].case.as_ref()?;
    let alike = event.steps.iter().filter(|step| {
        step.case
            .as_ref()
            .is_some_and(|case| (&case.kernel, case.threads) == (&first.kernel, first.threads))
    });
    let cost = alike.filter_map(|step| step.token_change_ns).reduce(|sum, cost| sum + cost)?;
    Some(format!("{} a token with {} (a sum over its launches)", signed(cost), first.kernel))
}
