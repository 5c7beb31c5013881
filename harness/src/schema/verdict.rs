use serde::{Deserialize, Serialize};
use strum::IntoStaticStr;

/// In the order a reader should meet them: worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Regressed,
    Missing,
    Inconclusive,
    Accepted,
    Faster,
    New,
    /// Its answers, bytes and executed work pass, and its time was not measured.
    Emulated,
    Same,
    SameCode,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Reason {
    Time,
    /// One of a command's `[measures]`.
    Measure,
    Bytes,
    Isa,
    /// It has lost a lead that the suite requires of it.
    Lead,
    /// It executes far more instructions under the emulator.
    Work,
}

impl Reason {
    pub fn name(self) -> &'static str {
        self.into()
    }
}
