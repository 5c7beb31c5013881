//! Where a token's time and bytes go: a sum of calls that were each timed alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Backend, Bytes, Case, Nanos, Shape};

/// For one device and thread count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenBudget {
    pub backend: Backend,
    pub threads: u32,
    /// Slowest first.
    pub parts: Vec<TokenPart>,
    /// Operations of the token that no kernel here ran at every size.
    pub left_out: Vec<String>,
}

/// All of a token's launches of one operation, by its fastest kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenPart {
    pub operation: String,
    pub kernel: String,
    pub launches: u64,
    pub time_ns: Nanos,
    pub bytes_expected: Bytes,
}

impl TokenBudget {
    /// Empty unless a defined operation says how often a token launches it.
    pub fn of(cases: &[Case]) -> Vec<Self> {
        let launched = || cases.iter().filter(|case| case.work.launches_per_token.is_some());
        if launched().all(|case| case.work.defined().is_none()) {
            return Vec::new();
        }
        let mut sizes: BTreeMap<&str, BTreeSet<Shape>> = BTreeMap::new();
        let mut devices: BTreeMap<(Backend, u32), Vec<&Case>> = BTreeMap::new();
        for case in launched() {
            let operation = case.work.operation.as_deref().unwrap_or_default();
            sizes.entry(operation).or_default().insert(case.id.shape);
            if case.time_ns.is_some() {
                devices.entry((case.backend, case.id.threads)).or_default().push(case);
            }
        }
        let budget = |((backend, threads), cases): ((Backend, u32), Vec<&Case>)| {
            let mut budget = Self { backend, threads, parts: Vec::new(), left_out: Vec::new() };
            for (&operation, sizes) in &sizes {
                match TokenPart::fastest(operation, sizes.len(), &cases) {
                    Some(part) => budget.parts.push(part),
                    None => budget.left_out.push(operation.to_owned()),
                }
            }
            budget.parts.sort_by(|a, b| b.time_ns.get().total_cmp(&a.time_ns.get()));
            budget
        };
        devices.into_iter().map(budget).filter(|budget| !budget.parts.is_empty()).collect()
    }
}

impl TokenPart {
    fn fastest(operation: &str, sizes: usize, cases: &[&Case]) -> Option<Self> {
        let mut by_kernel: BTreeMap<&str, Vec<&Case>> = BTreeMap::new();
        for case in cases.iter().filter(|case| case.work.operation.as_deref() == Some(operation)) {
            by_kernel.entry(&case.id.kernel).or_default().push(case);
        }
        let part = |(kernel, cases): (&str, Vec<&Case>)| {
            let (mut launches, mut time, mut bytes) = (0, 0.0, 0_u64);
            for case in &cases {
                let count = u64::from(case.work.launches_per_token?);
                launches += count;
                time += count as f64 * case.time_ns?.get();
                bytes = bytes.saturating_add(count.saturating_mul(case.bytes_expected?.0));
            }
            (cases.len() == sizes).then_some(Self {
                operation: operation.to_owned(),
                kernel: kernel.to_owned(),
                launches,
                time_ns: Nanos::new(time)?,
                bytes_expected: Bytes(bytes),
            })
        };
        let parts = by_kernel.into_iter().filter_map(part);
        parts.min_by(|a, b| a.time_ns.get().total_cmp(&b.time_ns.get()))
    }
}
