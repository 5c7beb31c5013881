//! A program, and what its runs have shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::answer::Answer;
use super::gpu::GpuProfiling;
use super::launch::Launcher;
use super::referee::{Referee, Side};
use crate::gate::finding::Finding;
use crate::reported::NamedResult;
use crate::schema::{Bytes, Case, CaseId};

#[derive(Clone)]
pub struct Known {
    pub launcher: Launcher,
    pub gpu: Option<GpuProfiling>,
    /// As the session names them, which need not be as a run of the program would.
    pub cases: Arc<Vec<Case>>,
    pub check: Arc<Check>,
    /// In a comparison, this has each run whose answer is judged.
    pub referees: BTreeMap<CaseId, (Side, Arc<Referee>)>,
    /// What comparing each run with the base's has shown, besides its answer.
    pub findings: BTreeMap<CaseId, Vec<Finding>>,
    /// The first fault seen in each measure, and under the id of its run in each answer. It stands
    /// even where the case had no more need of that run.
    pub wrong: BTreeMap<CaseId, String>,
}

/// What a program's check showed.
#[derive(Default)]
pub struct Check {
    pub runs: BTreeMap<CaseId, FirstRun>,
    /// The cases whose figures come from the GPU profiler.
    pub traced: Vec<CaseId>,
    /// Why a measure, or the answer of a run, is not as kernel.toml describes it.
    pub unreadable: BTreeMap<CaseId, String>,
}

pub struct FirstRun {
    pub results: Vec<NamedResult>,
    pub answer: Option<Arc<Answer>>,
    pub peak_memory: Bytes,
}

impl Known {
    pub fn new(launcher: Launcher, gpu: Option<GpuProfiling>) -> Self {
        let (cases, check, referees, findings, wrong) = Default::default();
        Self { launcher, gpu, cases, check, referees, findings, wrong }
    }
}
