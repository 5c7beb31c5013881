//! What the history shows: levels, the steps between them, and who or what made each.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::timeline::{Timeline, Track};
use super::{CaseId, Commit, Reason, Statistic};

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
    pub warnings: Vec<Warning>,
}

pub struct Warning {
    pub text: String,
    /// `None` where it is of every track.
    pub track: Option<usize>,
    /// Empty where it is of every case.
    pub cases: Vec<CaseId>,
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
    /// One for each of the series' points.
    pub points: Vec<PointTrend>,
    /// Of the whole history.
    pub steps: Vec<PairedStep>,
    pub sight: Sight,
    pub levels: Vec<Level>,
    /// The smallest rise that one further unpaired record could show.
    pub visible: f64,
    pub drift: Option<Drift>,
}

#[derive(Clone, Copy, Debug)]
pub struct PointTrend {
    pub link: Link,
    /// The sum of the logarithms of the paired steps so far.
    pub explained: f64,
    pub paired: Option<PairedTime>,
}

/// How a point's code follows that of the point before it, best known first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// It is the same, or pairs join the two.
    Known,
    /// Pairs account for the sources, but not for how they were built.
    Rebuilt,
    Unpaired,
}

/// A code's time by paired ratios, scaled to the newest recorded time that they reach.
#[derive(Clone, Copy, Debug)]
pub struct PairedTime {
    pub log: f64,
    /// The standard error of `log` against that newest code.
    pub error: f64,
    /// The same for all times that pairs join.
    pub part: usize,
}

/// A step or a creep that paired ratios show.
#[derive(Clone, Debug)]
pub struct PairedStep {
    /// Of the commits before and after it.
    pub positions: [usize; 2],
    /// Their records. A commit that was only built to be paired with has that of the other side.
    pub points: [usize; 2],
    /// Of the ratio, with its standard error.
    pub log: f64,
    pub error: f64,
    /// The logarithms of the paired time just after it, and of the newest.
    pub after: f64,
    pub now: f64,
    /// How many changes of code it sums: several for a creep.
    pub changes: usize,
    /// The sources stayed the same.
    pub is_rebuild: bool,
    pub statistic: Statistic,
}

impl PairedStep {
    /// Whether the two tell of the same commits, and of sizes within `limit` of each other.
    pub fn is_like(&self, other: &Self, limit: f64) -> bool {
        self.positions == other.positions && (self.log - other.log).abs() < limit
    }
}

/// How well pairs saw one case in the period.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    /// There is an earlier commit to hold it against.
    pub has_past: bool,
    /// The smallest step that would have shown at each paired change of code, if there was one.
    pub reach: Option<f64>,
    /// The positions around the changes of source that no pair measured.
    pub unpaired: Option<[usize; 2]>,
    pub has_unpaired_toolchain: bool,
    /// Rises over the limit that are too noisy to count.
    pub doubts: Vec<PairedStep>,
}

/// A stretch with no step in the recorded times, once the paired steps are taken off them.
#[derive(Clone, Debug)]
pub struct Level {
    pub points: Range<usize>,
    /// The typical logarithm.
    pub mean: f64,
    /// The standard deviation of one record about it.
    pub noise: f64,
    /// No level comes before it, or that one was timed by another source.
    pub is_fresh: bool,
}

pub struct Drift {
    /// Of the record that stands for the pinned commit.
    pub position: usize,
    pub change: f64,
    /// The standard error of its logarithm; `None` where it is from unpaired times.
    pub error: Option<f64>,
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
    /// The code changed, and so did something else; or no pair measured it.
    Unclear,
    /// Many small changes.
    Gradual,
    /// The same sources gave other code.
    Toolchain,
    /// The very same code ran, or code that pairs found no different.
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
    /// What a change in time is of, where that is not the median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statistic: Option<Statistic>,
    /// 0.05 is 5% more; null for `isa`.
    pub change: Option<f64>,
    /// The standard error of a change in time that pairs measured; null for any other.
    pub error: Option<f64>,
    /// The change in time, times the case's launches a token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token_change_ns: Option<f64>,
    /// From what to what, in words.
    pub detail: String,
    /// The recorded commits on either side.
    pub last_before: String,
    pub first_after: String,
    /// An unpaired time that stands on one record on either side.
    pub unconfirmed: bool,
    /// The reason given, where it was accepted.
    pub accepted: Option<String>,
}

impl Report {
    pub fn tracks(&self) -> impl Iterator<Item = (&Track, &TrackTrend)> {
        self.timeline.tracks.iter().zip(&self.trends)
    }
}

impl Event {
    /// It is laid to the code on the strength of recorded times alone.
    pub fn is_unpaired(&self) -> bool {
        let step = &self.steps[0];
        self.cause.is_of_code()
            && matches!(step.measure, Reason::Time | Reason::Measure)
            && step.error.is_none()
    }

    /// Machine code is the same wherever it was built.
    pub fn is_of_any_machine(&self) -> bool {
        self.steps.iter().all(|step| step.measure == Reason::Isa)
    }
}

impl SeriesTrend {
    pub fn is_paired(&self) -> bool {
        self.points.iter().any(|point| point.paired.is_some())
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
