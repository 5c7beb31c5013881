//! Profiler captures, reduced to per-kernel figures. Nothing here names a host, user or path.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Bytes, Identity, Missing, Nanos, Rate, Reason, Verdict};

/// How far two saved runs of one benchmark may be apart. They were not measured side by side.
pub const SELF_REPORTED_LIMIT: f64 = 0.25;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Capture {
    pub format: u32,
    /// The kinds of file that were read.
    pub sources: Vec<&'static str>,
    pub rocm_version: Option<String>,
    pub devices: Vec<CapturedGpu>,
    /// Largest total time first.
    pub kernels: Vec<CapturedKernel>,
    pub rooflines: Vec<DevicePeaks>,
    /// How long AMDuProfCLI sampled.
    pub profile_seconds: Option<f64>,
    pub hot_spots: Vec<HotSpot>,
    pub system_metrics: Vec<SystemMetric>,
    pub notes: Vec<String>,
    /// Those of the notes that tell of results which may be lost, so that a diff repeats them.
    #[serde(skip)]
    pub gaps: Vec<String>,
    /// Every file met, by its name within the folder.
    #[serde(skip)]
    pub files: BTreeSet<String>,
    /// Why each result failed that its program reported as failed, by its name.
    #[serde(skip)]
    pub failures: BTreeMap<String, String>,
}

impl Capture {
    pub fn add_gap(&mut self, note: String) {
        self.notes.push(note.clone());
        self.gaps.push(note);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CapturedKernel {
    pub name: String,
    pub dispatches: u64,
    pub median_ns: Option<Nanos>,
    pub quartiles_ns: Option<[Nanos; 2]>,
    pub mean_ns: Option<Nanos>,
    pub total_ns: Option<Nanos>,
    pub time_source: Option<TimeSource>,
    /// With one, the times are for one of its units.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
    /// Those that a benchmark states.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, String>,
    /// Only a benchmark's result has one.
    #[serde(skip)]
    pub provenance: Option<Provenance>,
    /// Over `bytes_read_dispatches`: a counter pass may cover fewer dispatches than the trace.
    pub bytes_read_total: Option<Bytes>,
    pub bytes_read_dispatches: Option<u64>,
    pub bytes_source: Option<String>,
    pub bytes_not_measured: Option<Missing>,
    /// Of the GPU's L2, from 0 to 1.
    pub cache_hit_rate: Option<f64>,
    pub cache_hit_source: Option<String>,
    pub counters: BTreeMap<String, CounterTotal>,
    #[serde(flatten)]
    pub resources: Option<Resources>,
    /// Its traced times at each grid size.
    #[serde(skip)]
    pub grids: BTreeMap<Grid, GridTimes>,
}

/// A dispatch's work-items along each axis.
pub type Grid = [u32; 3];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridTimes {
    pub dispatches: u64,
    pub median_ns: Nanos,
    pub quartiles_ns: [Nanos; 2],
}

/// What a benchmark's result is of, and the files that it is pooled from.
#[derive(Clone, Debug, PartialEq)]
pub struct Provenance {
    pub identity: Identity,
    /// In order of `series`.
    pub parts: Vec<Part>,
}

/// A result's samples in one file, or in one series of numbered files.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// The files' name without its number.
    pub series: String,
    /// The first of them.
    pub file: String,
    pub median_ns: Nanos,
    pub quartiles_ns: [Nanos; 2],
    /// Each run's median.
    pub runs_ns: Vec<Nanos>,
}

impl Provenance {
    pub fn part(&self, series: &str) -> Option<&Part> {
        let place = self.parts.binary_search_by(|part| part.series.as_str().cmp(series));
        self.parts.get(place.ok()?)
    }
}

impl CapturedKernel {
    pub fn bytes_per_dispatch(&self) -> Option<f64> {
        Some(self.bytes_read_total?.0 as f64 / self.bytes_read_dispatches? as f64)
    }

    /// Copies and fills that the HIP runtime dispatches by itself.
    pub fn is_runtime_helper(&self) -> bool {
        self.name.starts_with("__amd_rocclr_")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeSource {
    Trace,
    /// Counting serialises and slows kernels, so these times never gate.
    CounterPass,
    /// A summary file: a mean and a total, but no median.
    Statistics,
    /// By a benchmark program; each sample is already a mean over many calls.
    SelfReported,
}

impl fmt::Display for TimeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Trace => "trace",
            Self::CounterPass => "counter pass",
            Self::Statistics => "statistics",
            Self::SelfReported => "self-reported",
        })
    }
}

/// One counter over a kernel's dispatches, in the counter's own unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct CounterTotal {
    pub total: f64,
    pub dispatches: u64,
}

/// What an analyzer's statistics say of a compiled kernel, under `harness isa`'s field names.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Resources {
    pub arch: String,
    pub vgprs: Option<u64>,
    pub sgprs: Option<u64>,
    pub vgpr_spills: Option<u64>,
    pub sgpr_spills: Option<u64>,
    pub lds_bytes: Option<u64>,
    pub scratch_bytes: Option<u64>,
    pub wave_size: Option<u64>,
    pub occupancy: Option<u64>,
    pub code_bytes: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CapturedGpu {
    /// The profiler's own number for it.
    pub index: Option<u64>,
    pub arch: String,
    pub product: Option<String>,
    pub compute_units: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DevicePeaks {
    pub device: u64,
    /// Under rocprof-compute's names: GB/s for `*Bw`, otherwise 10^9 operations a second.
    pub peaks: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HotSpot {
    pub function: String,
    /// The file name alone.
    pub module: Option<String>,
    pub metrics: BTreeMap<String, f64>,
}

/// An AMDuProfPcm figure. It counts every process on the machine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SystemMetric {
    pub scope: String,
    pub name: String,
    pub mean: f64,
    pub samples: u64,
}

/// Two captures, kernel by kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CaptureDiff {
    pub format: u32,
    /// 0.25 = 25% more.
    pub time_limit: f64,
    pub bytes_limit: f64,
    pub kernels: Vec<KernelDiff>,
    /// The failures that the new side's program reports of itself, such as wrong answers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelDiff {
    pub name: String,
    pub verdict: Verdict,
    /// Of `time` and `bytes`: what regressed.
    pub reasons: Vec<Reason>,
    /// Whether both sides had a figure that may gate.
    pub judged: bool,
    pub time_change: Option<f64>,
    /// Of bytes per dispatch.
    pub bytes_change: Option<f64>,
    pub notes: Vec<String>,
    pub old: Option<CapturedKernel>,
    pub new: Option<CapturedKernel>,
}

impl KernelDiff {
    pub fn new(name: &str, verdict: Verdict) -> Self {
        Self {
            name: name.to_owned(),
            verdict,
            reasons: Vec::new(),
            judged: false,
            time_change: None,
            bytes_change: None,
            notes: Vec::new(),
            old: None,
            new: None,
        }
    }
}
