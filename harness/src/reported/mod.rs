//! What benchmark programs say of themselves, read from their output. One file a format.

pub mod criterion;
pub mod google;
pub mod llama;
mod pattern;
#[cfg(test)]
mod tests;
mod unit;

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Result, ensure};

pub use pattern::Pattern;

use crate::schema::Nanos;
use crate::stats::median;

/// The most results that one run may name.
const MAX_RESULTS: usize = 5000;

/// One figure as the program stated it.
#[derive(Clone, Debug, PartialEq)]
pub struct Figure {
    /// For a rate, the time that one of its units takes, so that less is always better.
    pub time: Nanos,
    /// Such as `tok/s` or `B/s`, with no prefix.
    pub rate_unit: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Figure(Figure),
    Skipped(String),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub name: Option<String>,
    pub statement: Statement,
    /// The text that it was read from, for `--explain`.
    pub origin: String,
}

/// All the readings of one name.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedResult {
    pub name: Option<String>,
    /// The median figure, unless a reading is no figure.
    pub statement: Statement,
    pub samples_ns: Vec<f64>,
}

impl Reading {
    pub fn new(name: Option<&str>, figure: Figure, origin: impl Into<String>) -> Self {
        let statement = Statement::Figure(figure);
        Self { name: name.map(str::to_owned), statement, origin: origin.into() }
    }
}

/// In order of first appearance.
pub fn by_name(readings: &[Reading]) -> Result<Vec<NamedResult>> {
    let mut places = HashMap::new();
    let mut outcomes = Vec::new();
    for Reading { name, statement, .. } in readings {
        let place = *places.entry(name).or_insert(outcomes.len());
        if place == outcomes.len() {
            ensure!(place < MAX_RESULTS, "it names more results than the limit of {MAX_RESULTS}");
            let (name, statement) = (name.clone(), statement.clone());
            outcomes.push(NamedResult { name, statement, samples_ns: Vec::new() });
        }
        let outcome = &mut outcomes[place];
        match (&outcome.statement, statement) {
            (Statement::Figure(first), Statement::Figure(figure)) => {
                ensure!(
                    first.rate_unit == figure.rate_unit,
                    "{:?} is given in two kinds of unit; give each result a name of its own",
                    name.as_deref().unwrap_or("the result")
                );
                outcome.samples_ns.push(figure.time.get());
            }
            (Statement::Figure(_), _) | (_, Statement::Failed(_)) => {
                outcome.statement = statement.clone();
            }
            _ => {}
        }
    }
    for outcome in &mut outcomes {
        if let Statement::Figure(figure) = &mut outcome.statement {
            figure.time = median(&outcome.samples_ns).and_then(Nanos::new).unwrap_or(figure.time);
        }
    }
    Ok(outcomes)
}

/// Without terminal colours, and with every kind of line end as `\n`.
pub fn plain(output: &str) -> String {
    let lines: Cow<str> = match output.contains('\r') {
        true => output.replace("\r\n", "\n").replace('\r', "\n").into(),
        false => output.into(),
    };
    anstream::adapter::strip_str(lines.trim_start_matches('\u{feff}')).to_string()
}
