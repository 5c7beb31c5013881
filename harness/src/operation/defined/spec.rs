//! What a worker is told of a defined operation.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::schema::Shape;
use crate::suite::operation::{Signature, SizedBuffer};
use crate::tensor::Tensor;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defined {
    pub signature: Signature,
    pub hooks: Option<HookLibrary>,
    /// What each buffer's `from` names.
    pub tensors: BTreeMap<String, Vec<Tensor>>,
    /// Of the hooks' library, the data in the operation's folder, and the tensors.
    pub content_hash: String,
    pub has_reference: bool,
    /// These sizes are costly, and a smaller one gets the hard forms that do not depend on size.
    pub light_sizes: Vec<Shape>,
    /// Where this run keeps the reference's answers, or with none the kernel's own.
    pub answers: PathBuf,
    /// Where a slow reference's answers are kept for later runs.
    pub lasting_answers: PathBuf,
    /// With no reference: where the base has left its answers, if it has.
    pub held_to: Option<PathBuf>,
    pub reads_private_copy: bool,
}

/// The library with the reference and the fill hooks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HookLibrary {
    pub path: PathBuf,
    /// The root of the revision that defines them, which is their working folder.
    pub root: PathBuf,
}

impl Defined {
    /// The buffer's tensors that fit it at its size.
    pub fn tensors_of(&self, buffer: &SizedBuffer) -> Vec<Tensor> {
        let all = self.tensors.get(&buffer.name).into_iter().flatten();
        all.filter(|tensor| tensor.bytes == buffer.bytes).cloned().collect()
    }

    /// Whether it holds blocks of a real tensor, which no seeded values could stand for.
    pub fn is_quantised(&self, buffer: &SizedBuffer) -> bool {
        self.tensors_of(buffer).first().is_some_and(|tensor| tensor.block.is_some())
    }
}
