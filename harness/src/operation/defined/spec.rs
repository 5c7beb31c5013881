//! What a worker is told of a defined operation.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::suite::operation::Signature;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defined {
    pub signature: Signature,
    /// The library with the reference and the fill hooks.
    pub hooks: Option<PathBuf>,
    /// Of that library's bytes.
    pub hooks_hash: Option<String>,
    pub has_reference: bool,
    /// Where the reference's answers are kept, or with none the kernel's own.
    pub answers: PathBuf,
    /// With no reference: where the base has left its answers, if it has.
    pub held_to: Option<PathBuf>,
    pub reads_private_copy: bool,
}
