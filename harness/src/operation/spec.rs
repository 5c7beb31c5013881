//! An operation as plain data, which can be sent to a worker.

use serde::{Deserialize, Serialize};

use super::contract::Operation;
use super::ternary_gemv::TernaryGemv;
use crate::suite::{Interface, Kernel};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum OperationSpec {
    TernaryGemv(Interface),
}

impl OperationSpec {
    pub fn of(kernel: &Kernel) -> Self {
        Self::TernaryGemv(kernel.interface())
    }

    pub fn operation(&self) -> Box<dyn Operation> {
        match *self {
            Self::TernaryGemv(interface) => Box::new(TernaryGemv(interface)),
        }
    }

    /// Equal for kernels that get the same inputs and are judged alike, and so can share a problem.
    pub fn problem_key(&self) -> Self {
        match *self {
            Self::TernaryGemv(Interface { weights, output, .. }) => {
                Self::TernaryGemv(Interface { weights, output, ..Interface::default() })
            }
        }
    }
}
