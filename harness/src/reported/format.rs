//! The benchmark tools whose output is known.

use anyhow::Result;

use super::reading::Reading;
use super::{ck, criterion, ggml_ops, google, hyperfine, llama, nvbench};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
pub enum Format {
    #[strum(to_string = "Google Benchmark")]
    GoogleBenchmark,
    #[strum(to_string = "llama-bench")]
    LlamaBench,
    #[strum(to_string = "criterion")]
    Criterion,
    #[strum(to_string = "hyperfine")]
    Hyperfine,
    #[strum(to_string = "nvbench")]
    Nvbench,
    #[strum(to_string = "test-backend-ops")]
    TestBackendOps,
    #[strum(to_string = "ckProfiler")]
    CkProfiler,
}

impl Format {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    pub fn tool(self) -> &'static str {
        self.into()
    }

    /// `text` may be only the start of the output.
    pub fn recognises(self, text: &str) -> bool {
        match self {
            Self::GoogleBenchmark => google::recognises(text),
            Self::LlamaBench => llama::recognises(text),
            Self::Criterion => criterion::recognises(text),
            Self::Hyperfine => hyperfine::recognises(text),
            Self::Nvbench => nvbench::recognises(text),
            Self::TestBackendOps => ggml_ops::recognises(text),
            Self::CkProfiler => ck::recognises(text),
        }
    }

    pub fn read(self, output: &str) -> Result<Vec<Reading>> {
        match self {
            Self::GoogleBenchmark => google::read(output),
            Self::LlamaBench => llama::read(output),
            Self::Criterion => criterion::read(output),
            Self::Hyperfine => hyperfine::read(output),
            Self::Nvbench => nvbench::read(output),
            Self::TestBackendOps => ggml_ops::read(output),
            Self::CkProfiler => ck::read(output),
        }
    }

    /// What a command line needs, where the tool prints nothing to read without it.
    pub fn arguments(self) -> Option<&'static str> {
        match self {
            Self::Hyperfine => Some("--export-json -"),
            Self::Nvbench => Some("--json stdout"),
            Self::TestBackendOps => Some("perf"),
            Self::GoogleBenchmark | Self::LlamaBench | Self::Criterion | Self::CkProfiler => None,
        }
    }
}
