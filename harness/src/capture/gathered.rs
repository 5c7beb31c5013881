//! What the readers leave for `merge`.

use std::collections::HashSet;
use std::path::PathBuf;

use super::pass::Pass;
use crate::reported::Reading;
use crate::schema::capture::{Capture, CapturedKernel};

/// What the files read so far held.
#[derive(Default)]
pub struct Gathered {
    pub passes: Vec<Pass>,
    /// From statistics files, which count only where there are no dispatches to count.
    pub summaries: Vec<CapturedKernel>,
    /// From benchmark programs' own output.
    pub readings: Vec<Reading>,
    /// The files of the folder being read.
    pub listed: HashSet<PathBuf>,
    /// All that needs no merging.
    pub capture: Capture,
}

pub enum FileKind {
    /// A capture, and its kind.
    Read(&'static str),
    /// Not a capture, or one without data, and why.
    Other(String),
}

/// The outcome for a table that had `rows` rows.
pub fn file_kind(source: &'static str, rows: u64) -> FileKind {
    match rows {
        0 => FileKind::Other(format!("{source} with no rows; check that the program ran a kernel")),
        _ => FileKind::Read(source),
    }
}
