use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a tool, a device or a figure is absent, and how to get it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Missing {
    pub cause: String,
    pub remedy: String,
}

impl Missing {
    pub fn new(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { cause: cause.into(), remedy: remedy.into() }
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.cause, self.remedy)
    }
}

impl std::error::Error for Missing {}

/// A figure, or why there is none.
pub type Measured<T> = Result<T, Missing>;
