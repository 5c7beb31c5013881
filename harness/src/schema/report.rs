//! What the history shows: levels, the steps between them, and who or what made each.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::timeline::{Timeline, Track};
use super::{CaseId, Commit, Nanos, Reason};

pub struct Report {
    pub project: String,
    /// A commit's page is at this followed by its id.
    pub commit_url: Option<String>,
    pub period: Period,
    pub timeline: Timeline,
    /// One for each of the timeline's tracks.
    pub trends: Vec<TrackTrend>,
    /// Those of the period, worst first.
    pub events: Vec<Event>,
    /// What the report could not see.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Period {
    pub start: Timestamp,
    pub end: Timestamp,
    /// The position of its first commit; the line's length when it has none.
    #[serde(skip)]
    pub first: usize,
}

pub struct TrackTrend {
    /// The period's first column; the number of columns when it has none.
    pub first_column: usize,
    /// One for each of the track's series.
    pub series: Vec<SeriesTrend>,
    /// Columns where the toolchain or the machine's software differs from the one before.
    pub shifts: Vec<(usize, Vec<String>)>,
}

pub struct SeriesTrend {
    pub levels: Vec<Level>,
    /// The smallest rise that one further record could show.
    pub visible: f64,
    pub drift: Option<Drift>,
}

/// A stretch of a series with no step in it.
#[derive(Clone, Debug)]
pub struct Level {
    pub points: Range<usize>,
    /// The mean logarithm.
    pub centre: f64,
    /// The standard deviation of one record about it.
    pub noise: f64,
    pub onset: Onset,
}

/// How a level follows the one before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Onset {
    /// There is none, or it was timed by another source.
    Fresh,
    Step,
    /// A slope fits the two better than a step does.
    Slope,
}

pub struct Drift {
    /// Of the record that stands for the pinned commit.
    pub position: usize,
    pub then: Nanos,
    pub now: Nanos,
    pub change: f64,
    pub is_beyond_noise: bool,
    pub same_code: bool,
}

/// In the order a reader should meet them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Worse,
    Accepted,
    /// Worse for a while, and now as it was.
    Undone,
    Better,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    Commit,
    /// The code changed, and so did something else.
    Unclear,
    /// Many small changes.
    Gradual,
    /// The same sources gave other code.
    Toolchain,
    /// The very same code ran.
    Machine,
}

/// Steps that share a cause.
#[derive(Clone, Debug, Serialize)]
pub struct Event {
    #[serde(skip)]
    pub track: usize,
    pub machine: String,
    pub effect: Effect,
    pub cause: Cause,
    /// The commits that can have done it, oldest first; none where the sources stayed the same.
    pub suspects: Vec<Commit>,
    /// What else differs between the records on either side.
    pub circumstances: Vec<String>,
    /// Time, then bytes, then machine code; of each, the largest first.
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// The case; for `isa`, the kernel.
    pub name: String,
    #[serde(skip)]
    pub case: Option<CaseId>,
    pub measure: Reason,
    /// 0.05 is 5% more; null for `isa`.
    pub change: Option<f64>,
    /// From what to what, in words.
    pub detail: String,
    /// The recorded commits on either side.
    pub last_before: String,
    pub first_after: String,
    /// A time that stands on one record on either side.
    pub unconfirmed: bool,
    /// The reason given, where it was accepted.
    pub accepted: Option<String>,
}

impl Report {
    pub fn tracks(&self) -> impl Iterator<Item = (&Track, &TrackTrend)> {
        self.timeline.tracks.iter().zip(&self.trends)
    }
}

impl Cause {
    pub fn is_of_code(self) -> bool {
        !matches!(self, Self::Toolchain | Self::Machine)
    }
}

impl Step {
    pub fn size(&self) -> f64 {
        self.change.map_or(0.0, |change| change.ln_1p().abs())
    }
}
