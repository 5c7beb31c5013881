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
    /// From statistics files, which count only where the dispatches have no time.
    pub summaries: Vec<CapturedKernel>,
    /// From benchmark programs' own output.
    pub readings: Vec<Reading>,
    /// The files of the folder being read.
    pub listed: HashSet<PathBuf>,
    /// The file being read, by its name within that folder.
    pub file: String,
    /// All that needs no merging.
    pub capture: Capture,
}

pub enum FileKind {
    /// A capture, and its kind.
    Read(&'static str),
    /// Not a capture, or one without data, and why.
    Other(String),
    /// It looks like a benchmark's output, and yet gives no result. Holds why.
    Resultless(String),
}

/// The outcome for a table that had `rows` rows.
pub fn file_kind(source: &'static str, rows: u64) -> FileKind {
    match rows {
        0 => FileKind::Other(format!("{source} with no rows; check that the program ran a kernel")),
        _ => FileKind::Read(source),
    }
}
