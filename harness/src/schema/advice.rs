//! What may explain a verdict, and what to do about it.

use serde::{Deserialize, Serialize};

/// Something that differs between the two sides, and that could explain a regression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clue {
    pub kind: ClueKind,
    pub text: String,
}

/// Causes come before their effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum ClueKind {
    Flags,
    Toolchain,
    #[strum(to_string = "code path")]
    CodePath,
    Bytes,
    Vectorisation,
    Registers,
    #[strum(to_string = "inner loop")]
    InnerLoop,
    #[strum(to_string = "edited")]
    Files,
}

impl std::fmt::Display for Clue {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", <&str>::from(self.kind), self.text)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    /// Such as `reproduce`.
    pub purpose: String,
    /// Quoted for a shell.
    pub command: String,
}
