//! What `harness bisect` found.

use serde::Serialize;

use super::{Commit, ComparedCase};

#[derive(Debug, Serialize)]
pub struct Bisection {
    pub format: u32,
    /// The worst case between the two ends, which the search went by. Null when none is worse.
    pub case: Option<ComparedCase>,
    pub culprit: Option<Commit>,
    /// The commit where the search ended, if that is not surely worse than the one before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<Commit>,
    /// Commits just before the culprit that could not be judged, and may be to blame instead.
    pub untested: Vec<Commit>,
    pub steps: Vec<BisectStep>,
}

#[derive(Debug, Serialize)]
pub struct BisectStep {
    pub commit: Commit,
    pub result: StepResult,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StepResult {
    Good,
    Bad,
    Skipped,
}
