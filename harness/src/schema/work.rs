//! What a case computes, as its suite says, and how its answers were judged.

use serde::{Deserialize, Serialize};

/// The built-in operation's name.
pub const TERNARY_GEMV: &str = "ternary-gemv";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Null for a command. Early records lack it, and hold only ternary GEMVs and commands.
    pub operation: Option<String>,
    /// Arithmetic operations a call, where operation.toml counts them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation_count: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launches_per_token: Option<u32>,
    /// Most of what it reads is in cache, so a read of memory is no yardstick for it.
    #[serde(skip)]
    pub is_mostly_cached: bool,
}

impl Work {
    /// The name of an operation that the user has defined.
    pub fn defined(&self) -> Option<&str> {
        self.operation.as_deref().filter(|&name| name != TERNARY_GEMV)
    }
}

/// What limits a perfect kernel. A share of the read ceiling is claimed only for `Memory`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Memory,
    Cache,
    Arithmetic,
}

/// Where the right answers of a defined operation came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Oracle {
    Reference,
    /// The base's own outputs.
    Base,
    /// The kernel's own first outputs, which shows only that it repeats itself.
    Itself,
}

/// A trial input that a kernel says it gets wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unhandled {
    /// Every 8-bit activation at its largest magnitude.
    Extreme,
}
