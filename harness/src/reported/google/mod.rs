//! Google Benchmark: its JSON and its console table, from any number of programs.

mod json;
mod rows;
mod table;

use anyhow::Result;

use super::reading::{Reading, add_unless_copies};

pub fn recognises(text: &str) -> bool {
    json::recognises(text) || table::recognises(text)
}

pub fn read(output: &str) -> Result<Vec<Reading>> {
    let mut readings = if json::count(output) > 0 { json::read(output)? } else { Vec::new() };
    add_unless_copies(&mut readings, table::read(output)?);
    Ok(readings)
}

/// How many programs began to report in `output`, even where their reports cannot be read.
pub fn programs_in(output: &str) -> usize {
    json::count(output) + table::count(output)
}
