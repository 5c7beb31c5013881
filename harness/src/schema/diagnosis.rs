//! What `harness doctor` found.

use serde::Serialize;

use super::{Backend, BytesPerSecond, Machine};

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
