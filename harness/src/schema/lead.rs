//! One kernel that must stay ahead of another.

use serde::{Deserialize, Serialize};

use super::CaseId;

/// An entry of `[[leads]]` in harness.toml.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lead {
    pub kernel: String,
    pub over: String,
    /// The other's time, as a multiple of this kernel's.
    pub factor: f64,
    /// A glob for SHAPE/tN, where it is not required of every case.
    pub at: Option<String>,
}

impl Lead {
    pub fn names(&self, kernel: &str) -> bool {
        self.kernel == kernel || self.over == kernel
    }
}

/// A lead as it was measured in one case, in pairs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeadResult {
    pub case: CaseId,
    pub over: String,
    pub required: f64,
    pub factor: f64,
    pub low: f64,
    pub high: f64,
}

impl LeadResult {
    /// How much faster the leader would have to be to hold its lead.
    pub fn shortfall(&self) -> f64 {
        self.required / self.factor - 1.0
    }

    /// A lead is lost only when its whole interval is short, so noise alone does not fail a suite.
    pub fn is_lost(&self) -> bool {
        self.high < self.required
    }
}

impl std::fmt::Display for LeadResult {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { over, required, factor, low, high, .. } = self;
        let standing = if self.is_lost() {
            "lost"
        } else if low < required {
            "not settled"
        } else {
            "held"
        };
        write!(
            f,
            "its lead over {over} is {standing}: {factor:.2}x [{low:.2}, {high:.2}] where {required}x is required"
        )
    }
}
