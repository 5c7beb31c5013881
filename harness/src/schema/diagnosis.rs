//! What `harness doctor` found.

use serde::Serialize;

use super::{Backend, BytesPerSecond, Exit, Machine, Missing};

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub format: u32,
    pub machine: Machine,
    pub checks: Vec<Check>,
    /// Backends whose kernels cannot run here.
    pub unusable: Vec<Backend>,
    pub speeds: Vec<Speed>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    /// What was found, or why nothing was.
    pub detail: String,
    /// What is lost without it; null when it is there.
    pub cost: Option<&'static str>,
    pub remedy: Option<Remedy>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub arch: String,
    pub debian: String,
}

/// From two builds of one kernel, timed against each other as `compare` would.
#[derive(Debug, Serialize)]
pub struct Speed {
    pub backend: Backend,
    pub threads: u32,
    pub ceiling_bytes_per_second: Option<BytesPerSecond>,
    /// The standard deviation of one build's time between processes, as a share.
    pub noise: Option<f64>,
    /// The least slowdown that these processes would have bounded above zero.
    pub smallest_change: Option<f64>,
    pub processes: usize,
}

/// What `doctor --selftest` found. It is meant for a bug report, so it names no host or user.
#[derive(Debug, Serialize)]
pub struct SelfTest {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    pub harness_version: &'static str,
    pub seconds: f64,
    pub selftest: Vec<Part>,
}

impl SelfTest {
    pub fn count(&self, state: PartState) -> usize {
        self.selftest.iter().filter(|part| part.outcome.state == state).count()
    }

    /// A pass needs a kernel that ran, and no part that fails.
    pub fn exit(&self) -> Exit {
        let has_run =
            |part: &Part| part.name.ends_with(LAUNCH) && part.outcome.state == PartState::Ok;
        let has_passed = self.selftest.iter().any(has_run) && self.count(PartState::Failed) == 0;
        if has_passed { Exit::Pass } else { Exit::CouldNotRun }
    }
}

/// Each backend's first part that runs a kernel.
pub const LAUNCH: &str = "launch";

#[derive(Debug, Serialize)]
pub struct Part {
    pub name: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Outcome {
    pub state: PartState,
    pub detail: String,
    /// The likely cause, and what to do; null for a part that is ok.
    pub advice: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PartState {
    Failed,
    /// It works less well than it should, or could not be settled.
    Warning,
    Ok,
    Absent,
}

impl Outcome {
    pub fn ok(detail: String) -> Self {
        Self { state: PartState::Ok, detail, advice: None }
    }

    pub fn failed(detail: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::of(PartState::Failed, Missing::new(detail, cause))
    }

    pub fn of(state: PartState, Missing { cause, remedy }: Missing) -> Self {
        Self { state, detail: cause, advice: Some(remedy) }
    }
}
